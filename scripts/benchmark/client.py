"""One pylibfranka client of the benchmark. Usage: client.py HOST arm|base|read SECONDS

It says when it is connected, waits for a line, runs, and prints its measurements as JSON.
"""

import json
import math
import os
import sys
import time

import numpy as np
from pylibfranka import CartesianVelocities, ControllerMode, JointPositions, RealtimeConfig, Robot

WARM_UP = 1.0

host, job, seconds = sys.argv[1], sys.argv[2], float(sys.argv[3])
robot = Robot(host, RealtimeConfig.kIgnore)
os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))  # as for a user who is not root
print("connected", flush=True)
input()
for _ in range(3):  # states queued during the wait are old
    start = robot.read_once().q
if job != "read":
    begin = robot.start_joint_position_control if job == "arm" else robot.start_cartesian_velocity_control
    control = begin(ControllerMode.JointImpedance)

arrivals = []
stamps = []
t = 0.0
began = time.perf_counter()
while time.perf_counter() < began + WARM_UP + seconds:
    state, period = (robot.read_once(), None) if job == "read" else control.readOnce()
    arrivals.append(time.perf_counter())
    stamps.append(state.time.to_sec())
    if period is not None:
        t += period.to_sec()
        swell = math.sin(t) ** 4
        if job == "arm":
            control.writeOnce(JointPositions([q + 0.1 * swell for q in start]))
        else:
            control.writeOnce(CartesianVelocities([0.2 * swell, 0.1 * swell, 0, 0, 0, 0.2 * swell]))

first = int(np.searchsorted(arrivals, began + WARM_UP))
rate = (stamps[-1] - stamps[first]) / (arrivals[-1] - arrivals[first])
jitter = np.percentile(np.abs(np.diff(arrivals[first:]) - 0.001), 99) * 1e6
print(json.dumps({"rate": rate, "jitter": jitter}), flush=True)
