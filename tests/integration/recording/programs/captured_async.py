"""pylibfranka, for a capture: an async goal that is reached, and one beyond a joint's range. Takes the address."""

import sys

import numpy as np
import pylibfranka as franka

Handler = franka.AsyncPositionControlHandler
robot = franka.Robot(sys.argv[1], franka.RealtimeConfig.kIgnore)
start = np.array(robot.read_once().q)
handler = Handler.configure(robot, Handler.Configuration([0.3] * 7, 0.001)).handler
handler.set_joint_position_target(Handler.JointPositionTarget(list(start + 0.02)))
while handler.get_target_feedback(robot.read_once()).status.name != "kTargetReached":
    pass
handler.set_joint_position_target(Handler.JointPositionTarget([3.5, *start[1:]]))
while robot.read_once().robot_mode != franka.RobotMode.Reflex:
    pass
robot.automatic_error_recovery()
