"""The arm's three controllers, which turn the desired motion or the client's torque into the joints' torques tau.

    joint impedance        tau = tau_ff + K_theta (q_r - q) + damping_ratio D_theta (v_r - dtheta)
    Cartesian impedance    tau = tau_ff + J^T (K_x e + D_x J (v_r - dtheta)) + N (K_n (q_r - q) + D_n (v_r - dtheta))
    torque control         tau = g(q) + y,    y += s,    s = m s + b (tau_J_d(t - delay) - y)

    tau_ff = (M(q) + B) a + C(q, dq) dq + g(q)    with the nominal model of model.py, and the motors' inertia B
    a += 0.3 (ddq_d - a)                          the feed-forward acceleration
    q_r = q_d + start_offset - (DT + T) dq_d      the reference, which trails the command by the tracking lag T
    v_r = dq_d - T a                              the reference's velocity

q and dq are the measured joints, and dtheta the motors' speeds. J is the Jacobian of the stiffness frame K, and N
projects into its nullspace, with the stiffness K_n and damping D_n there. e is the pose error of K, plus J (q_r - q_d).
K_x and D_x act along the axes of the desired K. y is the output of the torque loop, a second-order filter with the
coefficients m and b. Each torque is clipped to the joint's limit.

Franka documents that gravity is added to a client's torque. The other laws, and the cap on K_theta, are our guesses.
"""

from franka_sim._util.jit import helper, kernel
from franka_sim._util.spatial import add, clamp, compose, cross, load, load_pose, rotate, store, turn_between, unrotate
from franka_sim.robot.fci.enums import RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm import model
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.joints import ArmJoints

_OFFSET_DECAY = 1.0 - DT / 0.05  # of the start offset in a tick, for a time constant of 50 ms
_FEED_FORWARD_GAIN = 0.3  # smooths the noise that the float32 echo puts into a filtered client's acceleration
_MOST_FEED_FORWARD = 25.0  # rad/s^2; only commands beyond the limits get here
_NULLSPACE_DAMPING = 20.0  # Nm s/rad
_STIFFEST = 0.9  # the most K_theta, as a share of the gear's stiffness, which is in series with it
_MOVE = RobotMode.Move.value


@kernel
def update_desired(arm: ArmData, state: RobotState, is_stopping: bool) -> None:
    """Derives the other desired fields from q_d. The Cartesian echo follows too, unless the client commands it.

    A Panda is reported to be able to send zeros in O_T_EE_c and elbow_c throughout, which we do not emulate.
    """
    keep_pose = arm.commands_pose and not is_stopping
    model.forward(arm, state.q_d, arm.desired)
    model.times_jacobian(arm.desired, state.dq_d, state.O_dP_EE_d)
    model.store_end_effector(state.O_T_EE_d, arm.desired)
    model.store_elbow(state.elbow_d, state.q_d)
    if not keep_pose:
        model.store_end_effector(state.O_T_EE_c, arm.desired)
    if not (keep_pose and arm.commands_elbow) and state.robot_mode == _MOVE:
        model.store_elbow(state.elbow_c, state.q_d)
    for i in range(7):
        arm.start_offset[i] *= _OFFSET_DECAY
        wanted = clamp(state.ddq_d[i], -_MOST_FEED_FORWARD, _MOST_FEED_FORWARD)
        arm.feed_forward[i] += _FEED_FORWARD_GAIN * (wanted - arm.feed_forward[i])
        if abs(arm.feed_forward[i]) < 1e-12:  # else it decays into denormals, which some processors crawl through
            arm.feed_forward[i] = 0.0


@helper
def _lead(arm: ArmData, state: RobotState, i: int) -> float:
    """q_r - q_d of joint i. The extra DT is because q_d is for the end of this tick."""
    speed = clamp(state.dq_d[i], -arm.velocity[i], arm.velocity[i])
    return float(arm.start_offset[i] - speed * (DT + arm.tracking_lag))


@helper
def _speed_error(arm: ArmData, state: RobotState, i: int) -> float:
    """v_r - dtheta of joint i. It takes the motor's speed, since a damper on the link's side would be unstable."""
    return float(state.dq_d[i] - arm.tracking_lag * arm.feed_forward[i] - state.dtheta[i])


@helper
def _output_speed_error(arm: ArmData, state: RobotState, joints: ArmJoints, i: int) -> float:
    """v_r - dtheta of joint i, less the ripple of the gear's output where ideal sensors know it."""
    return float(_speed_error(arm, state, i) - arm.ideal_sensors * joints[i].ripple_dq)


@helper
def _output(arm: ArmData, joints: ArmJoints, i: int, torque: float, damping: float) -> None:
    """Sends the joint this torque on top of `model_torque`, and the damping gain in Nm s/rad that it includes."""
    joints[i].tau = clamp(arm.model_torque[i] + torque, -arm.effort[i], arm.effort[i])
    joints[i].damping = damping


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
    history = arm.tau_history
    ticks = int(arm.delay_ticks)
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
    model.inverse_dynamics(arm, state, arm.measured, state.dq, arm.feed_forward, arm.model_torque)
    hold_joints(arm, state, joints)


@kernel
def external_controller(arm: ArmData, state: RobotState, joints: ArmJoints) -> None:
    model.inverse_dynamics(arm, state, arm.measured, arm.zeros, arm.zeros, arm.model_torque)
    pass_torques(arm, state, joints)


@kernel
def cartesian_impedance(arm: ArmData, state: RobotState, outputs: ArmJoints) -> None:
    """The law of Cartesian impedance.

    With ideal sensors it cancels the joints' friction and ripple, so that a push meets the set stiffness alone.
    """
    model.inverse_dynamics(arm, state, arm.measured, state.dq, arm.feed_forward, arm.model_torque)
    chain = arm.measured
    vector, joints = arm.vector, arm.torque  # scratch space for six axes and seven joints
    EE_T_K = load_pose(state.EE_T_K)
    K, K_d = compose(load_pose(state.O_T_EE), EE_T_K), compose(load_pose(state.O_T_EE_d), EE_T_K)
    lever = add(K[3], load(state.O_T_EE, 12), -1.0)
    force, moment = add(K_d[3], K[3], -1.0), turn_between(K, K_d)
    # The first pass weighs the pose error by the stiffness, the second the velocity error by the damping.
    spring = (force, moment)
    for damper in range(2):
        for i in range(7):
            joints[i] = _output_speed_error(arm, state, outputs, i) if damper else _lead(arm, state, i)
        model.times_jacobian(chain, joints, vector)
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
    model.times_jacobian(chain, joints, vector)
    model.solve_gram(arm, chain, model.ALL_JOINTS, 1e-6)
    store(vector, 0, add(force, load(vector, 0), -1.0))
    store(vector, 3, add(add(moment, cross(lever, force), 1.0), load(vector, 3), -1.0))
    for i in range(7):
        cancelled = arm.friction[i] - arm.motor_inertia[i] * outputs[i].ripple_ddq
        ahead = arm.motor_inertia[i] * arm.feed_forward[i] + arm.ideal_sensors * cancelled
        linear, angular = add(load(chain.J[i], 0), cross(load(chain.J[i], 3), lever), 1.0), load(chain.J[i], 3)
        linear, angular = unrotate(K_d, linear), unrotate(K_d, angular)
        damping = 0.0
        for axis in range(3):
            damping += arm.D_x[axis] * linear[axis] ** 2 + arm.D_x[3 + axis] * angular[axis] ** 2
        _output(arm, outputs, i, ahead + joints[i] + model.joint_share(chain, i, vector), damping)
