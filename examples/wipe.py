"""Solves `--scene wipe`. It is not told the board's height or slope: it feels for it, and then holds 8 N."""

import math

import numpy as np
from force_control import compliant
from skills import Arm, look, turn

MARKS, FORCE, SPEED = ((0.05, -0.12, 0), (-0.05, 0, 0), (0.05, 0.12, 0)), 8.0, 0.06
GRIP, SAFE_HEIGHT = 0.012, 0.15  # m above the sponge's middle, and in the world

scene = look("scene")
sponge, board = scene["objects"]["sponge"], scene["furniture"]["board"]
yaw = sponge["rpy"][2]
marks = [np.append(board["position"][:2], SAFE_HEIGHT) + turn((0, 0, 1), board["rpy"][2]) @ mark for mark in MARKS]

arm = Arm("arm")
arm.pick(np.add(sponge["position"], (0, 0, GRIP)), yaw, sponge["size"][1])
arm.move(np.append(sponge["position"][:2], SAFE_HEIGHT + 0.03), yaw)
arm.move(marks[0], yaw)
with compliant(arm.robot, (2000, 2000, 600)) as hand:
    hand.touch_down(5.0)
    hand.downward_force = FORCE
    for mark in marks:
        way = np.append((mark - hand.target)[:2], 0)
        hand.shift(way, 0.3 + math.hypot(*way) / SPEED)
        hand.shift((0, 0, 0), 0.3)
    hand.downward_force = None
    hand.shift((0, 0, 0.06), 1.0)
