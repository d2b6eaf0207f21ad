"""Solves `--scene drawer`. It pulls towards the robot with a force, and the drawer's rails choose the direction."""

import math

import numpy as np
from force_control import DT, compliant
from skills import Arm, look, turn

HANDLE, WIDTH, TRAVEL = (-0.2, 0, 0.169), 0.02, 0.165  # m, in the cabinet's frame
SPEED, MOST_FORCE = 0.08, 25.0

cabinet = look("scene")["furniture"]["cabinet"]
yaw = cabinet["rpy"][2]
handle = cabinet["position"] + turn((0, 0, 1), yaw) @ HANDLE

arm = Arm("arm")
arm.pick(handle, yaw, WIDTH)
with compliant(arm.robot, (800, 200, 500)) as hand:
    start = hand.position
    for _ in range(10_000):
        if math.dist(hand.position, start) > TRAVEL:
            break
        hand.target[0] = max(hand.target[0] - SPEED * DT, hand.position[0] - MOST_FORCE / hand.stiffness[0])
        hand.target[1] = hand.position[1]
        hand.cycle()
    hand.shift(hand.position - hand.target, 0.4)
arm.let_go(np.array(look("state")["robots"]["arm"]["end_effector"]["position"]), yaw)
