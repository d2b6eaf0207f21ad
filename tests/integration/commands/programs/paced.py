"""A program for `eval`. Seed 0 needs 0.8 s of robot time and over 4 s of wall time. The others never end."""

import os
import time

from franka_sim.client import SimClient

sim, seed = SimClient(), int(os.environ["FRANKA_SIM_SEED"])
if seed == 0:
    for _ in range(8):
        time.sleep(0.5)
        sim.step(100)
else:
    if seed == 2:
        sim.time_limit(None)
    while True:
        sim.step(100)
