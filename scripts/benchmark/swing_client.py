"""The evaluation benchmark's pylibfranka client: a motion of 2 s. Usage: swing_client.py HOST SEED EVERY

At its end, every EVERYth seed asks for a jump in speed, which is a reflex. With 0, none does.
"""

import math
import os
import sys

from pylibfranka import ControllerMode, JointVelocities, RealtimeConfig, Robot

seed, every = map(int, sys.argv[2:])
robot = Robot(sys.argv[1], RealtimeConfig.kIgnore)
os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # as for a user who is not root
control = robot.start_joint_velocity_control(ControllerMode.JointImpedance)
t = 0.0
while t < 2:
    t += control.readOnce()[1].to_sec()
    jump = every and not seed % every and t > 1.99
    command = JointVelocities([0.4 * math.sin(math.pi * min(t, 2)) ** 3 + jump, 0, 0, 0, 0, 0, 0])
    command.motion_finished = t >= 2
    control.writeOnce(command)
