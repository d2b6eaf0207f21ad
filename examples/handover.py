"""Solves `--scene handover`: the right hand takes one end of the bar, and offers the other to the left hand."""

import math

import numpy as np
from skills import Arm, Array, look, turn

GRIP = 0.1  # m from the bar's middle
MEETING = np.array([0.52, 0.0, 0.14])
ACROSS = math.pi / 2


def end(side: int) -> tuple[Array, float]:
    """Where the bar's left (1) or right (-1) end is, and the yaw of a hand across it."""
    bar = look("state")["objects"]["bar"]
    return bar["position"] + turn((0, 0, 1), bar["rpy"][2]) @ (0, side * GRIP, 0), bar["rpy"][2] - side * ACROSS


scene = look("scene")
mat, thickness = scene["furniture"]["mat"], scene["objects"]["bar"]["size"][0]
left, right = Arm("left"), Arm("right")

position, yaw = end(-1)
right.pick(position, yaw, thickness)
right.move(np.add(position, (0, 0, 0.1)), yaw)
right.move(np.add(MEETING, (0, -GRIP, 0)), ACROSS)
left.pick(*end(1), thickness)
right.let_go(np.add(MEETING, (0, -GRIP, 0)), ACROSS)
left.place(np.add(mat["position"], (0, GRIP, (mat["size"][2] + thickness) / 2)), -ACROSS)
