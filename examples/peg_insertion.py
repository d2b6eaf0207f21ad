"""Solves `--scene peg-insertion`. It aims 2 mm off, as a camera might, and lets the hole's edge guide the peg."""

import numpy as np
from force_control import compliant
from skills import Arm, look

ERROR, GRIP, DEPTH = (0.0016, -0.0012, 0), 0.03, 0.035  # m; the grip is above the peg's middle

scene = look("scene")
peg, socket = scene["objects"]["peg"], scene["furniture"]["socket"]
half = peg["size"][0] + peg["size"][1] / 2
above = np.sum([socket["position"], ERROR, (0, 0, 0.04 + half + GRIP + 0.004)], axis=0)

arm = Arm("arm")
arm.pick(np.add(peg["position"], (0, 0, GRIP)), 0.0, 2 * peg["size"][0])
arm.move(np.add(peg["position"], (0, 0, GRIP + 0.08)), 0.0)
arm.move(above, 0.0)
with compliant(arm.robot, (400, 400, 1000)) as hand:
    hand.downward_force = 10.0
    for _ in range(10_000):
        hand.cycle()
        if hand.position[2] < above[2] - DEPTH and -hand.force[2] > 7:
            break
arm.let_go(look("state")["robots"]["arm"]["end_effector"]["position"], 0.0)
