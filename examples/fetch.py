"""Solves `--scene fetch --spine` with the base, the lift and the right arm."""

import math

import numpy as np
from skills import Arm, Base, lift, look

AHEAD, ASIDE = 0.92, 0.27  # m from the base to where the right hand works best
GRIP = 0.03  # m above the can's middle

scene = look("scene")
can, coaster = scene["objects"]["can"], scene["furniture"]["coaster"]
radius, height = can["size"]
base, arm = Base(), Arm("right")

lift(0.25)
base.drive(can["position"][0] - AHEAD, can["position"][1] + ASIDE, 0.0)
arm.pick(np.add(can["position"], (0, 0, GRIP)), math.pi / 2, 2 * radius)
arm.move(np.add(can["position"], (0, 0, GRIP + 0.12)), math.pi / 2)
base.drive(coaster["position"][0] - ASIDE, coaster["position"][1] - AHEAD, math.pi / 2)
lift(0.15)
arm.place(np.add(coaster["position"], (0, 0, (coaster["size"][1] + height) / 2 + GRIP)), math.pi)
