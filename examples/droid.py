"""Solves `--scene droid`: the arm through pylibfranka, and the 2F-85 over its serial port."""

import math

import numpy as np
from robotiq import Robotiq
from skills import Arm, look

scene = look("scene")
block, plate = scene["objects"]["block"], scene["furniture"]["plate"]
side, yaw = block["size"][0], math.remainder(block["rpy"][2], math.pi / 2)
GRIP = 0.005  # m above the block's middle, which keeps the fingertips off the table

arm = Arm("arm", Robotiq("arm"))
arm.pick(np.add(block["position"], (0, 0, GRIP)), yaw, side)
arm.move(np.add(block["position"], (0, 0, 0.1)), yaw)
arm.place(np.add(plate["position"], (0, 0, (plate["size"][1] + side) / 2 + GRIP)), 0.0)
