"""franky-panda 0.10 (protocol 7) and 0.7 (protocol 6): Desk, motions, the hand and recovery. Neither has the model."""

import time
from pathlib import Path

import franky
import numpy as np
from common import ARM, DESK, assert_fci_is_off, raises

starts_from_q = not hasattr(franky, "JointMotion")  # 0.7


def move_joints(target):
    robot.move(franky.JointWaypointMotion([franky.JointWaypoint(target)]))


def move_tool(distance):
    target = franky.RobotPose(franky.Affine([distance, 0, 0]))
    robot.move(franky.CartesianWaypointMotion([franky.CartesianWaypoint(target, franky.ReferenceType.Relative)]))


def assert_tool_moves(distance):
    start = robot.current_pose.end_effector_pose
    move_tool(distance)
    travel = robot.current_pose.end_effector_pose.translation - start.translation
    assert np.allclose(start.matrix[:3, :3].T @ travel, [distance, 0, 0], atol=1e-3), travel


assert_fci_is_off()
with raises("401"):
    franky.RobotWebSession(DESK[0], "admin", "wrong").open()
desk = franky.RobotWebSession(*DESK)
with desk:
    desk.take_control()
    desk.enable_fci()
    robot = franky.Robot(ARM, realtime_config=franky.RealtimeConfig.Ignore)
    robot.relative_dynamics_factor = 0.1
    with raises("brakes"):
        move_tool(0.05)
    desk.execute_self_test()
    desk.unlock_brakes()
    assert_tool_moves(0.05)

    target = np.add(robot.state.q, 0.2)
    if starts_from_q:
        # Its joint motions start from the measured q, without a rate limiter. An offset of 1e-5 rad from q_d trips a
        # real FR3 (franka_ros2#55), and a real Panda's log has 5e-4 rad at the start of a motion.
        assert np.abs(np.subtract(robot.state.q, robot.state.q_d)).max() > 1e-4
        with raises("joint_motion_generator_acceleration_discontinuity"):
            move_joints(target)
        while "the first command must continue q_d" not in (Path.home() / "log").read_text():  # the server's
            time.sleep(0.05)
    else:
        move_joints(target)
        assert np.allclose(robot.state.q, target, atol=1e-3)
        with raises("reflex"):
            robot.relative_dynamics_factor = 1.0
            move_tool(0.2)
    assert robot.recover_from_errors()
    robot.relative_dynamics_factor = 0.1
    assert_tool_moves(-0.05)

    gripper = franky.Gripper(ARM)
    assert gripper.move(0.02, 0.1) and abs(gripper.state.width - 0.02) < 1e-3
    assert gripper.homing() and gripper.state.width > 0.079
    robot = gripper = None  # disconnects
    desk.lock_brakes()
