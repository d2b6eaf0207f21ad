"""Puts the cube of pick-place on its tray or, with --aside, 2 cm from where it lies."""

import sys

import numpy as np

from franka_sim.client import SimClient

sim = SimClient()
scene = sim.scene()
if "--aside" in sys.argv:
    sim.place("cube", np.add(scene["objects"]["cube"]["position"], (0.02, 0, 0)))
else:
    sim.place("cube", np.add(scene["furniture"]["tray"]["position"], (0, 0, 0.04)))
