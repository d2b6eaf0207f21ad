"""The arm's controllers: from the desired motion, or the client's torque, to the joints' torques."""

from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import (
    add,
    clamp,
    compose,
    cross,
    load,
    load_pose,
    rotate,
    store,
    store_pose,
    turn_between,
    unrotate,
)
from franka_sim.robot.fci.enums import RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.model import (
    ALL_JOINTS,
    ELBOW,
    forward,
    inverse_dynamics,
    joint_share,
    solve_gram,
    times_jacobian,
)
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.joints import ArmJoints

ELBOW_FLIP = -0.467002423653011
"""The elbow's sign is that of joint 4 less this angle."""
_OFFSET_DECAY = 1.0 - DT / 0.05
_FEED_FORWARD_GAIN = 0.3  # smooths the noise that the float32 echo puts into a filtered client's acceleration
_MOST_FEED_FORWARD = 25.0  # rad/s^2; only commands beyond the limits get here
_NULLSPACE_DAMPING = 20.0
_STIFFEST = 0.9  # of the gear's own stiffness, which is in series and so cannot be passed
_MOVE = RobotMode.Move.value


@kernel
def update_desired(arm: ArmData, state: RobotState, keep_pose: bool, keep_elbow: bool) -> None:
    """Derives the other desired fields from q_d. What the client does not command follows q_d too."""
    forward(arm, state.q_d, arm.desired)
    times_jacobian(arm.desired, state.dq_d, state.O_dP_EE_d)
    store_pose(state.O_T_EE_d, load_pose(arm.desired.frames[7]))
    state.elbow_d[0], state.elbow_d[1] = state.q_d[ELBOW], 1.0 if state.q_d[3] > ELBOW_FLIP else -1.0
    if not keep_pose:
        store_pose(state.O_T_EE_c, load_pose(state.O_T_EE_d))
    if not keep_elbow and state.robot_mode == _MOVE:
        state.elbow_c[0], state.elbow_c[1] = state.elbow_d[0], state.elbow_d[1]
    for i in range(7):
        arm.start_offset[i] *= _OFFSET_DECAY
        wanted = clamp(state.ddq_d[i], -_MOST_FEED_FORWARD, _MOST_FEED_FORWARD)
        arm.feed_forward[i] += _FEED_FORWARD_GAIN * (wanted - arm.feed_forward[i])
        if abs(arm.feed_forward[i]) < 1e-12:  # else it decays into denormals, which some processors crawl through
            arm.feed_forward[i] = 0.0


@helper
def _lead(arm: ArmData, state: RobotState, i: int) -> float:
    """How far the reference lies from q_d. It trails by the tracking lag, and q_d is for the end of this tick."""
    speed = clamp(state.dq_d[i], -arm.velocity[i], arm.velocity[i])
    return float(arm.start_offset[i] - speed * (DT + arm.tracking_lag))


@helper
def _speed_error(arm: ArmData, state: RobotState, i: int) -> float:
    """Of the motor: a damper on the link's side of the spring would not be stable."""
    return float(state.dq_d[i] - arm.tracking_lag * arm.feed_forward[i] - state.dtheta[i])


@helper
def _output_speed_error(arm: ArmData, state: RobotState, joints: ArmJoints, i: int) -> float:
    """With ideal sensors, that of the gear's output, whose ripple they know."""
    return float(_speed_error(arm, state, i) - arm.ideal_sensors * joints[i].ripple_dq)


@helper
def _output(arm: ArmData, joints: ArmJoints, i: int, torque: float, damping: float) -> None:
    """Sends the joint this torque on top of `model_torque`."""
    joints[i].tau, joints[i].damping = clamp(arm.model_torque[i] + torque, -arm.effort[i], arm.effort[i]), damping


@helper
def hold_joints(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    """The law of joint impedance. Friction is left to act, as on the robot, so a small error remains at rest."""
    for i in range(7):
        error = clamp(state.q_d[i], arm.lowest[i], arm.highest[i]) + _lead(arm, state, i) - state.q[i]
        stiffness = clamp(arm.K_theta[i], 0.0, _STIFFEST * arm.stiffness[i])
        damping = arm.damping_ratio * arm.D_theta[i]
        feedback = stiffness * error + damping * _speed_error(arm, state, i)
        _output(arm, joints, i, feedback + arm.motor_inertia[i] * arm.feed_forward[i], damping)


@helper
def pass_torques(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    """The law of torque control: the client's torque, through the delay and the response of the torque loops."""
    history, ticks = arm.tau_history, int(arm.delay_ticks)
    for i in range(7):
        for age in range(ticks + 1, 0, -1):
            history[age, i] = history[age - 1, i]
        history[0, i] = state.tau_J_d[i]
        delayed = history[ticks, i] + (arm.delay_ticks - ticks) * (history[ticks + 1, i] - history[ticks, i])
        arm.tau_step[i] = arm.torque_momentum[i] * arm.tau_step[i] + arm.torque_gain[i] * (delayed - arm.tau_lagged[i])
        arm.tau_lagged[i] += arm.tau_step[i]
        _output(arm, joints, i, arm.tau_lagged[i], 0.0)


@kernel
def joint_impedance(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    inverse_dynamics(arm, state, arm.measured, state.dq, arm.feed_forward, arm.model_torque)
    hold_joints(arm, state, joints)


@kernel
def external_controller(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    inverse_dynamics(arm, state, arm.measured, arm.zeros, arm.zeros, arm.model_torque)
    pass_torques(arm, state, joints)


@kernel
def cartesian_impedance(arm: ArmData, state: RobotState, outputs: ArmJoints) -> None:
    """A spring along the axes of the stiffness frame K, and another in the Jacobian's nullspace.

    With ideal sensors it cancels the joints' friction and ripple, so that a push meets the set stiffness alone.
    """
    inverse_dynamics(arm, state, arm.measured, state.dq, arm.feed_forward, arm.model_torque)
    chain, vector, joints = arm.measured, arm.vector, arm.torque
    EE_T_K = load_pose(state.EE_T_K)
    K, K_d = compose(load_pose(state.O_T_EE), EE_T_K), compose(load_pose(state.O_T_EE_d), EE_T_K)
    lever = add(K[3], load(state.O_T_EE, 12), -1.0)
    force, moment = add(K_d[3], K[3], -1.0), turn_between(K, K_d)
    # The first pass weighs the pose error by the stiffness, the second the velocity error by the damping.
    spring = (force, moment)
    for damper in range(2):
        for i in range(7):
            joints[i] = _output_speed_error(arm, state, outputs, i) if damper else _lead(arm, state, i)
        times_jacobian(chain, joints, vector)
        linear, angular = add(load(vector, 0), cross(load(vector, 3), lever), 1.0), load(vector, 3)
        store(vector, 0, unrotate(K_d, add(linear, spring[0], 1.0 - damper)))
        store(vector, 3, unrotate(K_d, add(angular, spring[1], 1.0 - damper)))
        for axis in range(6):
            vector[axis] *= arm.D_x[axis] if damper else arm.K_x[axis]
        force = add(rotate(K_d, load(vector, 0)), force, float(damper))
        moment = add(rotate(K_d, load(vector, 3)), moment, float(damper))

    for i in range(7):
        error = state.q_d[i] + _lead(arm, state, i) - state.q[i]
        joints[i] = arm.K_nullspace * error + _NULLSPACE_DAMPING * _output_speed_error(arm, state, outputs, i)
    times_jacobian(chain, joints, vector)
    solve_gram(arm, chain, ALL_JOINTS, 1e-6)
    store(vector, 0, add(force, load(vector, 0), -1.0))
    store(vector, 3, add(add(moment, cross(lever, force), 1.0), load(vector, 3), -1.0))
    for i in range(7):
        cancelled = arm.friction[i] - arm.motor_inertia[i] * outputs[i].ripple_ddq
        ahead = arm.motor_inertia[i] * arm.feed_forward[i] + arm.ideal_sensors * cancelled
        linear, angular = add(load(chain.J[i], 0), cross(load(chain.J[i], 3), lever), 1.0), load(chain.J[i], 3)
        linear, angular, damping = unrotate(K_d, linear), unrotate(K_d, angular), 0.0
        for axis in range(3):
            damping += arm.D_x[axis] * linear[axis] ** 2 + arm.D_x[3 + axis] * angular[axis] ** 2
        _output(arm, outputs, i, ahead + joints[i] + joint_share(chain, i, vector), damping)
