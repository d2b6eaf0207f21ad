"""Ramps: kernels that turn a set-point, which may jump, into one command a tick within the robot's limits.

There is one for each kind of control. Callers differ only in their `Tuning`.
"""

import math
from dataclasses import dataclass, field

from franka_sim._util.compiled.structs import Reals2, Reals7, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import Vector, add, clamp
from franka_sim.api.control import Gains
from franka_sim.robot.fci.enums import Controller
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm import governor
from franka_sim.robot.firmware.arm.checks import TORQUE_RATE
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.motion import Motion
from franka_sim.robot.firmware.records import RobotCommand, RobotState

MARGIN = 0.99
"""The share of a rate limit that a ramp uses."""
BASE_SPEED = 1.0
"""The most that any twist is given, in m/s and in rad/s."""
SPEEDS = (1.0, 1.0, 1.0, 1.2, 1.8, 1.8, 1.8)
"""The joints' top speeds under ROS, teleoperation and homing, in rad/s."""


@dataclass(frozen=True)
class Tuning:
    """The parameters of one caller's ramps. The defaults are those of `Rig` and `franka-sim plant`."""

    speeds: tuple[float, ...] = ()
    """The seven joints' top speeds towards a position, in rad/s. Without any, the robot's limits alone hold."""
    acceleration: float = Motion.acceleration
    """The joints' acceleration in rad/s^2."""
    smoothing: float = 0.0
    """The time constant in s of a low-pass on the joints' velocities towards a position."""
    clearance: float = governor.CLEARANCE
    """The least distance from a position to the end of its joint's range, in rad."""
    base_acceleration: float = 0.25
    """The base's acceleration in m/s^2 and rad/s^2. Above 0.5 it would trip the arms' usual collision thresholds."""
    controller: Controller = Controller.JointImpedance
    """The arm's controller under positions and velocities."""
    gains: Gains = field(default_factory=Gains)
    """The gains of DROID's controller."""


@struct
class SetPoint(Struct):
    """What one robot is told to follow, and the limits that its ramp keeps to."""

    target: Reals7
    """An arm's positions in rad, velocities in rad/s or torques in Nm. A base's vx and vy in m/s, and wz in rad/s."""
    is_stop: bool
    """Whether the robot is to come to rest wherever that may be, in place of any position."""
    clearance: float
    twist_speed: Reals2
    """The most of a twist's linear and angular norms, in m/s and rad/s."""
    twist_step: Reals2
    """The most by which those two parts change in a tick."""


@kernel
def stop(point: SetPoint) -> None:
    point.is_stop = True
    for i in range(7):
        point.target[i] = 0.0


@kernel
def positions(point: SetPoint, state: RobotState, command: RobotCommand, arm: ArmData) -> None:
    """q_c = the target, clipped to the joints' reach. It is an async goal, which `governor.follow_goal` approaches."""
    for i in range(7):
        wanted = governor.planned_position(arm, state, i) if point.is_stop else point.target[i]
        command.q_c[i] = point.target[i] = governor.within_reach(arm, i, wanted, point.clearance)


@kernel
def velocities(point: SetPoint, state: RobotState, command: RobotCommand, arm: ArmData) -> None:
    """dq_c follows the target by `governor.govern_velocities`. A joint brakes before its end, and waits there."""
    governor.govern_velocities(arm, state, point.target, command.dq_c)


@kernel
def torques(point: SetPoint, state: RobotState, command: RobotCommand) -> None:
    """tau = clamp(target, last - r DT, last + r DT), where `last` is the last command and r the torque rate limit."""
    step = MARGIN * TORQUE_RATE * DT
    for i in range(7):
        command.tau_J_d[i] = clamp(point.target[i], state.tau_J_d[i] - step, state.tau_J_d[i] + step)


@helper
def _shrunk(twist: Vector, linear: float, angular: float) -> Vector:
    """twist / max(1, |(vx, vy)| / linear, |wz| / angular): within both bounds, and in the same direction."""
    excess = max(1.0, math.hypot(twist[0], twist[1]) / linear, abs(twist[2]) / angular)
    return twist[0] / excess, twist[1] / excess, twist[2] / excess


@kernel
def twist(point: SetPoint, state: RobotState, command: RobotCommand) -> None:
    """V = last + shrunk(shrunk(target, speed) - last, step), where `last` is the last commanded twist.

    A twist is shrunk as a whole, so its path keeps its curvature. V goes along a straight line, which stays within any
    norm that both its ends are within.
    """
    size = max(1.0, abs(point.target[0]), abs(point.target[1]), abs(point.target[2]))  # so that no norm overflows
    wanted = (point.target[0] / size, point.target[1] / size, point.target[2] / size)
    wanted = _shrunk(wanted, point.twist_speed[0], point.twist_speed[1])
    last = (state.O_dP_EE_c[0], state.O_dP_EE_c[1], state.O_dP_EE_c[5])
    gap = add(wanted, last, -1.0)
    step = _shrunk(gap, point.twist_step[0], point.twist_step[1])
    command.O_dP_EE_c[0], command.O_dP_EE_c[1], command.O_dP_EE_c[5] = wanted if step == gap else add(last, step, 1.0)
