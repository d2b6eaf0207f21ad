"""DROID's controller: Polymetis's hybrid joint impedance, as a client that sends one torque a tick.

    tau = (Kq + J^T Kx J) (q_target - q) - (Kqd + J^T Kxd J) dq + C(q, dq) dq + tau_limits

J is the flange's Jacobian in the base frame, and C the Coriolis matrix. tau_limits is the sum of Polymetis's soft
limits: springs near the ends of the joints' ranges and of a box around the base, and dampers at high joint speeds.
The torque is clipped, and then passes libfranka's 100 Hz filter and its rate limiter. Beyond a limit itself, Polymetis
stops with an error. Here that ends an episode, as a reflex does, but does not stop teleoperation.

All figures are those of DROID's and Polymetis's configuration files.
"""

import numpy as np

from franka_sim._util.compiled.structs import Reals6, Reals7, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import ZERO, add, clamp, cross, load, load_pose, norm, rotate, store, unrotate
from franka_sim.api.control import Gains
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm import model
from franka_sim.robot.firmware.arm.checks import TORQUE_RATE
from franka_sim.robot.firmware.arm.filters import low_pass_gain
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.records import RobotCommand, RobotState
from franka_sim.server.rig.drivers.ramps import MARGIN, SetPoint

JOINT_STEP = 0.2
"""The most by which one of DROID's steps puts a target ahead of its joint, in rad."""
_SHIFT_STEP = 0.075  # m by which such a step may lead the flange
_TURN_STEP = 0.15  # rad by which it may lead the flange's orientation
_FILTER_GAIN = low_pass_gain(100.0)
_MOST_TORQUE = (86.0, 86.0, 86.0, 86.0, 11.5, 11.5, 11.5)  # Nm
# Polymetis's limits. Each soft limit begins a margin inside its limit.
_PANDA_RANGE = ((-2.8, -1.66, -2.8, -2.97, -2.8, 0.08, -2.8), (2.8, 1.66, 2.8, -0.17, 2.8, 3.65, 2.8))
_FR3_RANGE = ((-2.65, -1.68, -2.8, -2.95, -2.7, 0.45, -2.9), (2.65, 1.68, 2.8, -0.16, 2.7, 4.4, 2.9))
_RANGE_MARGIN = 0.2  # rad
_RANGE_STIFFNESS = 50.0  # Nm/rad
_SPEED = (2.075, 2.075, 2.075, 2.075, 2.51, 2.51, 2.51)  # rad/s
_SPEED_MARGIN = 0.5  # rad/s
_SPEED_DAMPING = 20.0  # Nm s/rad
_BOX = 1.0  # m from the base, along each axis
_BOX_MARGIN = 0.05  # m
_BOX_STIFFNESS = 200.0  # N/m


@struct
class Law(Struct):
    """The controller's gains, as `Gains` describes them, and its memory."""

    Kq: Reals7
    Kqd: Reals7
    Kx: Reals6
    Kxd: Reals6
    lower: Reals7  # rad
    upper: Reals7
    leads_by_a_step: bool
    """Whether a far target counts as one of DROID's steps in its direction."""
    is_holding: bool
    """Whether the goal is the position at which a stop came."""
    goal: Reals7  # rad
    # Scratch space.
    error: Reals7
    moving: Reals7
    resting: Reals7
    wrench: Reals6


def configure(law: Law, gains: Gains, is_panda: bool) -> None:
    for name, values in vars(gains).items():
        law[name] = values
    law.lower, law.upper = np.array(_PANDA_RANGE if is_panda else _FR3_RANGE)


@helper
def _beyond(value: float, low: float, high: float) -> float:
    """How far a value is above `high`, or below `low` as a negative number."""
    return value - clamp(value, low, high)


@kernel
def is_beyond_limits(law: Law, state: RobotState) -> bool:
    for i in range(7):
        if _beyond(state.q[i], law.lower[i], law.upper[i]) or abs(state.dq[i]) > _SPEED[i]:
            return True
    return bool(max(abs(state.O_T_EE[12]), abs(state.O_T_EE[13]), abs(state.O_T_EE[14])) > _BOX)


def broken_limit(law: Law, state: RobotState) -> str:
    """The limit that `is_beyond_limits` has found, in words."""
    for i, (q, dq, lower, upper) in enumerate(zip(state.q, state.dq, law.lower, law.upper, strict=True)):
        if not lower <= q <= upper:
            return f"joint {i + 1} is at {q:.4f} rad, and Polymetis allows {lower:g} to {upper:g}"
        if abs(dq) > _SPEED[i]:
            return f"joint {i + 1} turns at {abs(dq):.3f} rad/s, and Polymetis allows {_SPEED[i]:g}"
    return f"the end effector is over {_BOX:g} m from the base along an axis, which Polymetis does not allow"


@kernel
def follow(law: Law, point: SetPoint, state: RobotState, command: RobotCommand, arm: ArmData) -> None:
    """Writes this tick's torque. A stop holds the position at which it came."""
    for i in range(7):
        if not law.is_holding or not point.is_stop:
            law.goal[i] = state.q[i] if point.is_stop else point.target[i]
        law.error[i] = law.goal[i] - state.q[i]
    law.is_holding = point.is_stop

    chain = arm.measured
    wrench = law.wrench
    EE, F_T_EE = load_pose(state.O_T_EE), load_pose(state.F_T_EE)
    to_flange = add(ZERO, rotate(EE, unrotate(F_T_EE, F_T_EE[3])), -1.0)
    model.times_jacobian(chain, law.error, wrench)
    turn = load(wrench, 3)
    shift = add(load(wrench, 0), cross(turn, to_flange), 1.0)
    model.times_jacobian(chain, state.dq, wrench)
    angular = load(wrench, 3)
    linear = add(load(wrench, 0), cross(angular, to_flange), 1.0)

    steps = 1.0
    if law.leads_by_a_step:
        steps = max(1.0, norm(shift) / _SHIFT_STEP, norm(turn) / _TURN_STEP)
        for i in range(7):
            steps = max(steps, abs(law.error[i]) / JOINT_STEP)
    for axis in range(3):
        wrench[axis] = law.Kx[axis] * shift[axis] / steps - law.Kxd[axis] * linear[axis]
        wrench[3 + axis] = law.Kx[3 + axis] * turn[axis] / steps - law.Kxd[3 + axis] * angular[axis]
    store(wrench, 3, add(load(wrench, 3), cross(to_flange, load(wrench, 0)), 1.0))  # now about the end effector
    for axis in range(3):
        wrench[axis] -= _BOX_STIFFNESS * _beyond(EE[3][axis], _BOX_MARGIN - _BOX, _BOX - _BOX_MARGIN)

    model.inverse_dynamics(arm, state, chain, state.dq, arm.zeros, law.moving)
    model.inverse_dynamics(arm, state, chain, arm.zeros, arm.zeros, law.resting)
    most_change = MARGIN * TORQUE_RATE * DT
    for i in range(7):
        tau = law.Kq[i] * law.error[i] / steps - law.Kqd[i] * state.dq[i] + model.joint_share(chain, i, wrench)
        tau += law.moving[i] - law.resting[i]
        tau -= _RANGE_STIFFNESS * _beyond(state.q[i], law.lower[i] + _RANGE_MARGIN, law.upper[i] - _RANGE_MARGIN)
        tau -= _SPEED_DAMPING * _beyond(state.dq[i], _SPEED_MARGIN - _SPEED[i], _SPEED[i] - _SPEED_MARGIN)
        change = _FILTER_GAIN * (clamp(tau, -_MOST_TORQUE[i], _MOST_TORQUE[i]) - state.tau_J_d[i])
        command.tau_J_d[i] = state.tau_J_d[i] + clamp(change, -most_change, most_change)
