"""Solves `--scene carry-box --spine`: both hands squeeze the box, the lift raises it, and the base carries it off.

Two stiff arms on one box would fight each other. So each has a process that runs a soft Cartesian impedance on its
joint torques, with a target inside the box. The four fingertips then hold it by friction.
"""

import math
import multiprocessing
import select
from multiprocessing.connection import Connection

import numpy as np
from force_control import compliant
from skills import Arm, Base, hand_down, lift, look, turn

AHEAD = 0.92  # m from the base to the hands
GRIP, FINGER, GAP = 0.018, 0.009, 0.015  # m: below the box's top, half a finger's width, and beside the box
STIFFNESS, SQUEEZE = 1000.0, 36.0  # N/m, and N from each side, some of which the joints' friction takes
SWIVEL = 3.0  # Nm/rad about the hand's axis: so soft that both fingers meet the box, or it would hang askew from one
LIFT, CLEAR = 0.25, 0.08  # m: the lift's height at the counter, and how far it raises the box
SAG = 0.025  # m by which the soft arms may give under the box, so that it lands early


def hold(role: str, side: int, leader: Connection) -> None:
    """An arm's process, on the box's left (1) or right (-1). It answers after each step, and waits for the next."""
    box = look("scene")["objects"]["box"]
    _, width, height = box["size"]
    outwards = turn((0, 0, 1), box["rpy"][2]) @ (0, side, 0)
    beside = box["position"] + (width / 2 + FINGER + GAP) * outwards + (0, 0, height / 2 - GRIP)
    yaw = box["rpy"][2] - side * math.pi / 2  # the open fingers stand side by side along the box
    arm = Arm(role)
    arm.move(np.add(beside, (0, 0, 0.08)), yaw)
    arm.move(beside, yaw)
    inwards = hand_down(role, beside - outwards, yaw)[0] - hand_down(role, beside, yaw)[0]
    with compliant(arm.robot, [STIFFNESS] * 3) as hand:
        hand.turning_stiffness[2] = SWIVEL
        for way in (GAP + SQUEEZE / STIFFNESS, -2 * GAP - SQUEEZE / STIFFNESS, None):
            leader.send("done")
            while not select.select([leader], [], [], 0)[0]:
                hand.cycle()
            leader.recv()
            if way:
                hand.shift(way * inwards, 1.0)


def main() -> None:
    scene = look("scene")
    box, mat = scene["objects"]["box"], scene["furniture"]["mat"]
    (x, y, z), heading = box["position"], box["rpy"][2]
    base = Base()
    lift(LIFT)
    base.drive(x - AHEAD * math.cos(heading), y - AHEAD * math.sin(heading), heading)

    hands = []
    for role, side in (("left", 1), ("right", -1)):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.get_context("spawn").Process(target=hold, args=(role, side, theirs), daemon=True).start()
        theirs.close()  # so that `recv` raises if that process fails
        hands.append(ours)

    def both(step: str) -> None:
        for hand in hands:
            hand.send(step)
        for hand in hands:
            hand.recv()

    for hand in hands:
        hand.recv()
    both("squeeze")
    lift(LIFT + CLEAR)
    base.drive(mat["position"][0], mat["position"][1] - AHEAD, math.pi / 2)
    down = LIFT + mat["position"][2] + (mat["size"][2] + box["size"][2]) / 2 - z
    lift(down + SAG)
    lift(down, speed=0.02)
    both("let go")
    lift(LIFT)
    for hand in hands:
        hand.send("stop")
    for process in multiprocessing.active_children():
        process.join()


if __name__ == "__main__":
    main()
