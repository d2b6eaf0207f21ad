"""Solves `--scene pick-place`."""

import math

import numpy as np
from skills import Arm, look

scene = look("scene")
cube, tray = scene["objects"]["cube"], scene["furniture"]["tray"]
side, yaw = cube["size"][0], math.remainder(cube["rpy"][2], math.pi / 2)

arm = Arm("arm")
arm.pick(cube["position"], yaw, side)
arm.move(np.add(cube["position"], (0, 0, 0.1)), yaw)
arm.place(np.add(tray["position"], (0, 0, (tray["size"][2] + side) / 2)), 0.0)
