"""Solves `--scene droid-stack`."""

import math

import numpy as np
from robotiq import Robotiq
from skills import Arm, look

objects = look("scene")["objects"]
red, green = objects["red"], objects["green"]
side = red["size"][0]
yaw, goal_yaw = (math.remainder(block["rpy"][2], math.pi / 2) for block in (red, green))
GRIP = 0.005  # m above the block's middle, which keeps the fingertips off the table

arm = Arm("arm", Robotiq("arm"))
arm.pick(np.add(red["position"], (0, 0, GRIP)), yaw, side)
arm.move(np.add(red["position"], (0, 0, 0.1)), yaw)
arm.place(np.add(green["position"], (0, 0, side + GRIP)), goal_yaw)
