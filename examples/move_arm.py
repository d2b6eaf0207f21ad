"""Swings an arm's joint 4 by 0.3 rad and back. Usage: python move_arm.py [ADDRESS]"""

import math
import sys

from pylibfranka import ControllerMode, JointPositions, RealtimeConfig, Robot

SECONDS = 2.0

# kIgnore lets libfranka run without a real-time kernel. Nothing else differs from a program for the real robot.
robot = Robot(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1", RealtimeConfig.kIgnore)
start = robot.read_once().q_d
control = robot.start_joint_position_control(ControllerMode.JointImpedance)

elapsed, worst = 0.0, 0.0
while elapsed < SECONDS:
    state, period = control.readOnce()
    elapsed = min(elapsed + period.to_sec(), SECONDS)
    worst = max(worst, abs(state.q[3] - state.q_d[3]))
    q = list(start)
    q[3] += 0.15 * (1 - math.cos(2 * math.pi * elapsed / SECONDS))
    command = JointPositions(q)
    command.motion_finished = elapsed == SECONDS
    control.writeOnce(command)

print(f"done; the largest tracking error was {worst * 1000:.2f} mrad")
