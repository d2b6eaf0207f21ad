"""Solves `--scene droid-can`."""

import numpy as np
from robotiq import Robotiq
from skills import Arm, look

objects = look("scene")["objects"]
can, bowl = objects["can"], objects["bowl"]
radius, height = can["size"]
GRIP = 0.02  # m above the can's middle, which keeps the open fingers over the bowl's rim
BOTTOM = 0.006  # m, the thickness of the bowl's

arm = Arm("arm", Robotiq("arm"))
arm.pick(np.add(can["position"], (0, 0, GRIP)), 0.0, 2 * radius)
arm.move(np.add(can["position"], (0, 0, GRIP + 0.1)), 0.0)
arm.place(np.add(bowl["position"], (0, 0, BOTTOM + height / 2 + GRIP)), 0.0)
