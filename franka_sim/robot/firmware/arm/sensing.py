"""From joint readings to the state's measured fields and force estimates.

The estimate is a joint's torque less the nominal model's for the links' true motion. It never sees the plant's
contacts. With real sensors that torque is tau_J, so their errors and the links' friction show in it, as on the robot.
"""

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import add, compose, cross, load, load_pose, store, store_pose, unrotate
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.filters import low_pass_gain
from franka_sim.robot.firmware.arm.impedance import ELBOW_FLIP
from franka_sim.robot.firmware.arm.model import (
    ALL_JOINTS,
    ELBOW,
    NO_WRENCH,
    forward,
    inverse_dynamics,
    solve_gram,
    times_jacobian,
)
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.joints import ArmJoints

DQ_GAIN = 1 / 3  # of the low-pass on the difference of q; measured on a Panda
_ESTIMATE_GAIN = low_pass_gain(30.0)  # Franka does not publish theirs
_FRICTION_GAIN = DT / 0.01
_ACCELERATING = 0.1  # rad/s^2 from which the acceleration thresholds apply; our guess


@helper
def read_joints(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    """Makes q and dq as a robot does. It has no encoder on the link, so it takes the gear's twist off theta."""
    for i in range(7):
        joint = joints[i]
        q = joint.theta - joint.tau_J / arm.stiffness[i]
        dq = state.dq[i] + DQ_GAIN * ((q - state.q[i]) / DT - state.dq[i])
        state.q[i], state.dq[i] = q, dq if abs(dq) > 1e-15 else 0.0  # else it decays into slow denormals
        state.theta[i], state.dtheta[i] = joint.theta, joint.dtheta
        state.tau_J[i], state.dtau_J[i] = joint.tau_J, (joint.tau_J - state.tau_J[i]) / DT


@kernel
def measure(arm: ArmData, state: RobotState, joints: ArmJoints, accelerometers: Array) -> None:
    read_joints(arm, state, joints)
    q = state.q
    for i in range(7):
        joint = joints[i]
        arm.link_ddq[i] = (joint.link_dq - arm.link_dq[i]) / DT
        arm.link_q[i], arm.link_dq[i] = joint.link_q, joint.link_dq
        arm.friction[i] += _FRICTION_GAIN * (joint.friction - arm.friction[i])
    for i in range(18):
        state.accelerometer_top[i], state.accelerometer_bottom[i] = accelerometers[i], accelerometers[18 + i]
    forward(arm, q, arm.measured)
    store_pose(state.O_T_EE, load_pose(arm.measured.frames[7]))
    state.elbow[0], state.elbow[1] = q[ELBOW], 1.0 if q[3] > ELBOW_FLIP else -1.0


@kernel
def refresh_poses(arm: ArmData, state: RobotState) -> None:
    """For a change of the end effector's frame, or of q_d, between ticks and outside a motion."""
    forward(arm, state.q, arm.measured)
    forward(arm, state.q_d, arm.desired)
    store_pose(state.O_T_EE, load_pose(arm.measured.frames[7]))
    store_pose(state.O_T_EE_d, load_pose(arm.desired.frames[7]))
    store_pose(state.O_T_EE_c, load_pose(arm.desired.frames[7]))
    state.elbow_d[0] = state.q_d[ELBOW]


@kernel
def estimate_forces(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    """Fills the estimates and the contact flags. Wrenches are what the robot exerts on its surroundings."""
    external, wrench, expected = state.tau_ext_hat_filtered, arm.vector, arm.torque
    forward(arm, arm.link_q, arm.links)
    inverse_dynamics(arm, state, arm.links, arm.link_dq, arm.link_ddq, expected)
    arm.phase = 1
    for i in range(7):
        torque = joints[i].link_torque if arm.ideal_sensors else state.tau_J[i]
        external[i] += _ESTIMATE_GAIN * (torque - expected[i] - external[i])
        if abs(arm.feed_forward[i]) > _ACCELERATING:
            arm.phase = 0

    regular = solve_gram(arm, arm.measured, ALL_JOINTS, -NO_WRENCH * NO_WRENCH)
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
