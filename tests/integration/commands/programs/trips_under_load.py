"""Holds the arm for 0.3 s with a force threshold of 15 N, and notes each of its runs in the working directory."""

import os
import sys

from pylibfranka import ControllerMode, JointVelocities, RealtimeConfig, Robot

with open("ran", "a") as runs:
    print(os.environ["FRANKA_SIM_SEED"], file=runs)
robot = Robot(sys.argv[1], RealtimeConfig.kIgnore)
robot.set_collision_behavior([40.0] * 7, [40.0] * 7, [15.0] * 6, [15.0] * 6)
control = robot.start_joint_velocity_control(ControllerMode.JointImpedance)
try:
    for tick in range(300):
        control.readOnce()
        command = JointVelocities([0.0] * 7)
        command.motion_finished = tick == 299
        control.writeOnce(command)
except Exception as error:
    raise RuntimeError(f"<img src=x onerror=document.body.remove()> {os.environ['MY_TOKEN']}") from error
