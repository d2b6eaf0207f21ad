"""Holds the arm still for 0.2 s. Usage: holder.py HOST THRESHOLD, which is the collision threshold in N."""

import sys

from pylibfranka import ControllerMode, JointVelocities, RealtimeConfig, Robot

robot = Robot(sys.argv[1], RealtimeConfig.kIgnore)
wrench = [float(sys.argv[2])] * 6
robot.set_collision_behavior([80.0] * 7, [80.0] * 7, wrench, wrench)
control = robot.start_joint_velocity_control(ControllerMode.JointImpedance)
for cycle in range(201):
    control.readOnce()
    command = JointVelocities([0.0] * 7)
    command.motion_finished = cycle == 200
    control.writeOnce(command)
