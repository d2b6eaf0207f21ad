"""franky programs, which cannot share a process with pylibfranka. Tests call each function through `python_call`."""

import json
import time

import numpy as np
from franky import (
    Affine,
    CartesianMotion,
    CartesianVelocityMotion,
    ControlException,
    Duration,
    ElbowState,
    Frame,
    Gripper,
    JointMotion,
    JointVelocityMotion,
    JointWaypoint,
    JointWaypointMotion,
    RealtimeConfig,
    ReferenceType,
    Robot,
    RobotPose,
    Twist,
)


def _connect(host):
    """The robot without errors, and its joint positions."""
    robot = Robot(host, realtime_config=RealtimeConfig.Ignore)
    robot.recover_from_errors()
    return robot, robot.state.q


def compare_poses_with_the_model(host):
    robot, home = _connect(host)
    robot.relative_dynamics_factor = 0.3
    for goal in (home + 0.3, home):
        robot.move(JointMotion(goal))
        state = robot.state
        assert np.abs(state.q - goal).max() < 1e-3
        assert np.abs(robot.model.pose(Frame.EndEffector, state).matrix - state.O_T_EE.matrix).max() < 1e-6


def move_with_the_panda_s_limits_and_then_the_fr3_s(host, cutoff):
    robot, home = _connect(host)
    try:
        robot.move(JointMotion(home + 0.3), cutoff_frequency=cutoff)
        raise AssertionError("20 rad/s^2 passed")
    except ControlException as error:
        assert "discontinuity" in str(error)
    robot.recover_from_errors()
    robot.joint_acceleration_limit.set([10, 7.5, 10, 10, 10, 10, 10])
    robot.joint_jerk_limit.set([5000, 3750, 5000, 5000, 5000, 5000, 5000])
    for goal in (home + 0.3, home - 0.1, home):
        robot.move(JointMotion(goal), cutoff_frequency=cutoff)


def run_the_stock_motions(host, joints, cartesian):
    robot, home = _connect(host)
    robot.relative_dynamics_factor = joints
    robot.move(JointWaypointMotion([JointWaypoint(home + 0.2), JointWaypoint(home - 0.1), JointWaypoint(home)]))
    robot.move(JointVelocityMotion([0.1, 0, 0, 0.1, 0, 0, -0.1], duration=Duration(300)))
    robot.relative_dynamics_factor = joints / 2  # a new target in mid-motion costs jerk (docs/reflexes.md)
    robot.move(JointMotion(home + 0.3), asynchronous=True)
    time.sleep(0.05)
    robot.move(JointMotion(home))
    robot.relative_dynamics_factor = cartesian
    start = robot.state.O_T_EE
    step = Affine([0.03, 0.04, 0], [0, 0, np.sin(0.1), np.cos(0.1)])
    robot.move(CartesianMotion(step, ReferenceType.Relative))
    assert np.abs(robot.state.O_T_EE.matrix - (start * step).matrix).max() < 2e-3
    robot.move(CartesianMotion(RobotPose(start, ElbowState(0.2))))
    assert abs(robot.state.q[2] - 0.2) < 1e-3
    robot.move(CartesianVelocityMotion(Twist([0.02, 0, 0.02], [0, 0.05, 0]), duration=Duration(300)))
    robot.move(JointMotion(home))
    robot.set_guiding_mode([True] * 6, False)


def press_into_the_floor(host):
    robot, _ = _connect(host)
    robot.relative_dynamics_factor = 0.02
    try:
        robot.move(CartesianMotion(Affine([0, 0, 0.3]), ReferenceType.Relative))
    except ControlException as error:
        assert '["cartesian_reflex"]' in str(error), error
    state = robot.state
    assert state.cartesian_collision[2] == 1 and abs(state.O_T_EE.translation[2] - 0.0095) < 0.003
    robot.recover_from_errors()
    robot.move(CartesianMotion(Affine([0, 0, -0.05]), ReferenceType.Relative))


def move_the_arm_and_the_hand(host):
    """Prints the joint positions at the end."""
    robot = Robot(host, realtime_config=RealtimeConfig.Ignore, relative_dynamics_factor=0.2)
    robot.move(CartesianMotion(Affine([0.1, 0, 0]), ReferenceType.Relative))
    Gripper(host).move(0.02, 0.1)
    robot.move(JointMotion([0.3, -0.5, 0.0, -2.0, 0.0, 1.5, 0.7]))
    print(robot.state.q.tolist())


def print_the_model_s_frames(host, q):
    """Prints JSON: a tool's pose, and each frame's pose, zero Jacobian and body Jacobian. All are column-major."""
    model = Robot(host, realtime_config=RealtimeConfig.Ignore).model
    tool = Affine([0.1, 0.2, 0.3], [0, 0.6, 0, 0.8])
    frames = [(frame, q, tool, Affine()) for frame in list(Frame.__members__.values())[:9]]
    rows = [(model.pose(*each).matrix, model.zero_jacobian(*each), model.body_jacobian(*each)) for each in frames]
    print(json.dumps([tool.matrix.T.ravel().tolist(), [[matrix.T.ravel().tolist() for matrix in row] for row in rows]]))
