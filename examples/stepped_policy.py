"""A policy over FCI whose inference time cannot change its result. Usage: python stepped_policy.py [SECONDS_A_STEP]

franky runs the 1 kHz loop on a thread of its own. Robot time passes only in `advance`.
"""

import os
import sys
import time

import franky

from franka_sim.client import SimClient

STEP = 100  # ms
host, thinking = os.environ.get("FRANKA_SIM_ARM", "127.0.0.1"), float(sys.argv[1]) if len(sys.argv) > 1 else 0.0
sim = SimClient()
sim.pause()
robot = franky.Robot(host, relative_dynamics_factor=0.1, realtime_config=franky.RealtimeConfig.Ignore)
gripper = franky.Gripper(host)

for step in range(10):
    q = robot.state.q.copy()
    time.sleep(thinking)
    q[0] += 0.2
    robot.move(franky.JointMotion(q), asynchronous=True)
    if step == 1:
        closing = gripper.move_async(0.02, 0.1)
    sim.advance(STEP, roles=["arm"], commands=int(step == 1))

arm = sim.state()["robots"]["arm"]
print(sim.health()["time"], arm["q"], arm["hand_width"])
sim.resume()
robot.join_motion()
closing.wait(10)
