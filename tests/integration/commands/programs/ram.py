"""Drives the base 0.2 m ahead, and checks that neither it nor the left arm has an error. Usage: ram.py BASE LEFT"""

import math
import sys

from pylibfranka import CartesianVelocities, ControllerMode, RealtimeConfig, Robot, RobotMode


def ram(base, left):
    robot = Robot(base, RealtimeConfig.kIgnore)
    control = robot.start_cartesian_velocity_control(ControllerMode.JointImpedance)
    elapsed = 0.0
    while elapsed < 2:
        elapsed = min(elapsed + control.readOnce()[1].to_sec(), 2)
        command = CartesianVelocities([0.2 * math.sin(math.pi * elapsed / 2) ** 2, 0, 0, 0, 0, 0])
        command.motion_finished = elapsed == 2
        control.writeOnce(command)
    for state in (robot.read_once(), Robot(left, RealtimeConfig.kIgnore).read_once()):
        assert state.robot_mode == RobotMode.Idle and not state.current_errors


if __name__ == "__main__":
    ram(*sys.argv[1:])
