"""From joint readings to the state's measured fields and force estimates.

    q = theta - tau_J / stiffness            the motor's angle, less the gear's twist: the link has no encoder
    dq += ((q - last q) / DT - dq) / 3
    tau_ext += gain (tau - M ddq - C dq - g - tau_ext)    a 30 Hz low-pass filter; M, C and g as in model.py
    wrench = (J J^T)^-1 J tau_ext            or zero near a singularity

The nominal model's torque is that for the links' true motion, and it never sees the plant's contacts. With real sensors
tau is tau_J, so their errors and the links' friction show in tau_ext, as on the robot. With ideal ones it is exact.

The law of q, and that dtheta is exactly zero at rest, are measured on real arms. How a robot filters dtheta is unknown.
A base's or a lift's acceleration shows in tau_ext. The contact flags are 1 while an estimate is above its lower
threshold, as documented.
"""

from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import add, compose, cross, load, load_pose, store, unrotate
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm import model
from franka_sim.robot.firmware.arm.filters import low_pass_gain
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.joints import ArmJoints

DQ_GAIN = 1 / 3  # of the low-pass on the difference of q; measured on a Panda
_ESTIMATE_GAIN = low_pass_gain(30.0)  # Franka does not publish theirs
_FRICTION_GAIN = DT / 0.01  # of a low-pass with a time constant of 10 ms
_ACCELERATING = 0.1  # rad/s^2 from which the acceleration thresholds apply; our guess


@helper
def read_joints(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    """Fills the state's joint fields from the motors' encoders and the torque sensors, as a robot does."""
    for i in range(7):
        joint = joints[i]
        q = joint.theta - joint.tau_J / arm.stiffness[i]
        dq = state.dq[i] + DQ_GAIN * ((q - state.q[i]) / DT - state.dq[i])
        state.q[i] = q
        state.dq[i] = dq if abs(dq) > 1e-15 else 0.0  # else it decays into slow denormals
        state.theta[i], state.dtheta[i] = joint.theta, joint.dtheta
        state.dtau_J[i] = (joint.tau_J - state.tau_J[i]) / DT
        state.tau_J[i] = joint.tau_J


@kernel
def measure(arm: ArmData, state: RobotState, joints: ArmJoints, accelerometers: Array) -> None:
    """Fills the state's measured fields. `accelerometers` has the 18 values of the top, then those of the bottom."""
    read_joints(arm, state, joints)
    for i in range(7):
        joint = joints[i]
        arm.link_ddq[i] = (joint.link_dq - arm.link_dq[i]) / DT
        arm.link_q[i], arm.link_dq[i] = joint.link_q, joint.link_dq
        arm.friction[i] += _FRICTION_GAIN * (joint.friction - arm.friction[i])
    for i in range(18):
        state.accelerometer_top[i], state.accelerometer_bottom[i] = accelerometers[i], accelerometers[18 + i]
    model.forward(arm, state.q, arm.measured)
    model.store_end_effector(state.O_T_EE, arm.measured)
    model.store_elbow(state.elbow, state.q)


@kernel
def refresh_poses(arm: ArmData, state: RobotState) -> None:
    """Updates the state's poses after the end effector's frame or q_d has changed outside a motion."""
    model.forward(arm, state.q, arm.measured)
    model.forward(arm, state.q_d, arm.desired)
    model.store_end_effector(state.O_T_EE, arm.measured)
    model.store_end_effector(state.O_T_EE_d, arm.desired)
    model.store_end_effector(state.O_T_EE_c, arm.desired)
    state.elbow_d[0] = state.q_d[model.ELBOW]


@kernel
def estimate_forces(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    """Fills the estimates and the contact flags. Wrenches are what the robot exerts on its surroundings."""
    external = state.tau_ext_hat_filtered
    wrench, expected = arm.vector, arm.torque  # scratch space
    model.forward(arm, arm.link_q, arm.links)
    model.inverse_dynamics(arm, state, arm.links, arm.link_dq, arm.link_ddq, expected)
    arm.phase = 1
    for i in range(7):
        torque = joints[i].link_torque if arm.ideal_sensors else state.tau_J[i]
        external[i] += _ESTIMATE_GAIN * (torque - expected[i] - external[i])
        if abs(arm.feed_forward[i]) > _ACCELERATING:
            arm.phase = 0

    regular = model.solve_gram(arm, arm.measured, model.ALL_JOINTS, -model.NO_WRENCH * model.NO_WRENCH)
    model.times_jacobian(arm.measured, external if regular else arm.zeros, wrench)
    model.solve_gram(arm, arm.measured, model.ALL_JOINTS, 0.0 if regular else 1.0)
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
