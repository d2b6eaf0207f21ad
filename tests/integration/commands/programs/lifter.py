"""Grasps the cube with 40 N and lifts it. It fails if the cube does not come along."""

import sys

import numpy as np
from skills import Arm, look

start = look("scene")["objects"]["cube"]["position"]
arm = Arm("arm")
arm.pick(start, 0.0, 0.04)
arm.move(np.add(start, (0, 0, 0.03)), 0.0)
sys.exit(look("scene")["objects"]["cube"]["position"][2] < start[2] + 0.01)
