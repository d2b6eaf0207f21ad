"""From joint readings to the state's measured fields and force estimates.

The estimate is the measured torque less the nominal model's, as on the robot. It never sees the plant's contacts.
"""

import math

from franka_sim._util.jit import Array, kernel
from franka_sim._util.spatial import add, compose, cross, load, load_pose, store, store_pose, unrotate
from franka_sim.fci.robot import DT
from franka_sim.firmware.arm.impedance import ELBOW_FLIP
from franka_sim.firmware.arm.model import ALL_JOINTS, ELBOW, SINGULAR, forward, solve_gram, times_jacobian
from franka_sim.firmware.arm.records import ArmData, State

_ESTIMATE_GAIN = DT / (DT + 1.0 / (2.0 * math.pi * 30.0))  # a 30 Hz low-pass; Franka does not publish theirs
_FRICTION_GAIN = DT / 0.01
_ACCELERATING = 0.1  # rad/s^2 from which the acceleration thresholds apply; our guess


@kernel
def measure(arm: ArmData, state: State, q: Array, dq: Array, tau_J: Array, tau: Array, accelerometers: Array) -> None:
    for i in range(7):
        arm.ddq[i] = (dq[i] - state.dq[i]) / DT
        state.dtau_J[i] = (tau_J[i] - state.tau_J[i]) / DT
        state.tau_J[i] = tau_J[i]
        state.q[i] = state.theta[i] = q[i]
        state.dq[i] = state.dtheta[i] = dq[i]
        arm.friction[i] += _FRICTION_GAIN * (tau[i] - arm.armature[i] * arm.ddq[i] - tau_J[i] - arm.friction[i])
    for i in range(18):
        state.accelerometer_top[i], state.accelerometer_bottom[i] = accelerometers[i], accelerometers[18 + i]
    forward(arm, q, arm.measured)
    store_pose(state.O_T_EE, load_pose(arm.measured.frames[7]))
    state.elbow[0], state.elbow[1] = q[ELBOW], 1.0 if q[3] > ELBOW_FLIP else -1.0


@kernel
def refresh_poses(arm: ArmData, state: State) -> None:
    """For a change of the end effector's frame, or of q_d, between ticks and outside a motion."""
    forward(arm, state.q, arm.measured)
    forward(arm, state.q_d, arm.desired)
    store_pose(state.O_T_EE, load_pose(arm.measured.frames[7]))
    store_pose(state.O_T_EE_d, load_pose(arm.desired.frames[7]))
    store_pose(state.O_T_EE_c, load_pose(arm.desired.frames[7]))
    state.elbow_d[0] = state.q_d[ELBOW]


@kernel
def estimate_forces(arm: ArmData, state: State, expected: Array) -> None:
    """Fills the estimates and the contact flags. Wrenches are what the robot exerts on its surroundings."""
    external, wrench = state.tau_ext_hat_filtered, arm.vector
    arm.phase = 1
    for i in range(7):
        external[i] += _ESTIMATE_GAIN * (state.tau_J[i] - expected[i] - external[i])
        if abs(arm.feed_forward[i]) > _ACCELERATING:
            arm.phase = 0

    regular = solve_gram(arm, arm.measured, ALL_JOINTS, -SINGULAR * SINGULAR)
    times_jacobian(arm.measured, external if regular else arm.zeros, wrench)
    solve_gram(arm, arm.measured, ALL_JOINTS, 0.0 if regular else 1.0)
    EE = load_pose(state.O_T_EE)
    K = compose(EE, load_pose(state.EE_T_K))
    force = load(wrench, 0)
    about_base = add(load(wrench, 3), cross(EE[3], force), 1.0)
    store(state.O_F_ext_hat_K, 0, force)
    store(state.O_F_ext_hat_K, 3, about_base)
    store(state.K_F_ext_hat_K, 0, unrotate(K, force))
    store(state.K_F_ext_hat_K, 3, unrotate(K, add(about_base, cross(K[3], force), -1.0)))

    lower = arm.thresholds[arm.phase, 0]
    for i in range(7):
        state.joint_contact[i] = abs(external[i]) > lower[i]
    for axis in range(6):
        state.cartesian_contact[axis] = abs(state.O_F_ext_hat_K[axis]) > lower[7 + axis]
