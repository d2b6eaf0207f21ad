"""The lockstep benchmark's pylibfranka client: a joint PD law. Usage: torque_client.py HOST SECONDS

It prints the robot seconds that pass in a wall second.
"""

import math
import os
import sys
import time

from pylibfranka import RealtimeConfig, Robot, Torques

WARM_UP = 0.5

robot = Robot(sys.argv[1], RealtimeConfig.kIgnore)
os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # as for a user who is not root
start = robot.read_once().q
control = robot.start_torque_control()
t = 0.0
for seconds in (WARM_UP, float(sys.argv[2])):
    began = time.perf_counter()
    first = t
    while time.perf_counter() < began + seconds:
        state, period = control.readOnce()
        t += period.to_sec()
        offset = 0.1 * math.sin(t) ** 4
        control.writeOnce(
            Torques([30 * (q0 + offset - q) - 2 * dq for q0, q, dq in zip(start, state.q, state.dq, strict=True)])
        )
print((t - first) / (time.perf_counter() - began))
