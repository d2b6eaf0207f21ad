"""Solves `--scene apartment --spine` from the rig's own sensors, and reads no true pose.

The base finds its way by lidar and odometry (navigation.py). The head camera finds the can and the coaster by their
colours and depths. The program knows the walls, where to stand, the heights of the furniture and the rig's geometry.

It drives between fixed stops, and neither plans a path nor avoids obstacles. The odometry drifts because each edge in
the floor turns the base a little, so at each stop the lidars' scans are fitted to the walls. A run takes about 40 s of
robot time. The camera needs EGL or OSMesa.
"""

import io
import itertools
import math

import numpy as np
from navigation import Navigator, Pose
from PIL import Image
from pylibfranka import ControllerMode, JointPositions
from skills import Arm, Array, ease, lift, turn

from franka_sim.client import SimClient

# The map: each room's corners, counter-clockwise from one side of the door to the other.
ROOMS = (
    (2.6 + 0.5j, 2.6 + 1.6j, -1.2 + 1.6j, -1.2 - 1.6j, 2.6 - 1.6j, 2.6 - 0.5j),
    (2.7 - 0.5j, 2.7 - 1.6j, 4.8 - 1.6j, 4.8 + 1.6j, 2.7 + 1.6j, 2.7 + 0.5j),
)
WALLS = [wall for corners in ROOMS for wall in itertools.pairwise(corners)]
# Each stop has all wheels on one surface, because a caster needs a run-up to climb an edge.
START, ON_RUG, IN_KITCHEN, AT_TABLE = Pose(0), Pose(1.3), Pose(3.25), Pose(0.1, math.pi / 2)
COUNTER, TABLE = 0.4, 0.3  # m: the lift's heights at which the hands pass over each
RED, GREEN = 0, 1
CAN_WIDTH, GRIP, CAN_HEIGHT = 0.052, 0.02, 0.1  # m; the grip is that far below its top
# In the base's frame, with the lift at 0, from the description.
REACH = 0.92 - 0.25j  # where the right hand works best
SHOULDER, SHOULDER_RPY = (0.442, -0.05018, 0.5), (0.89334809, -0.17456074, 0.46334506)
EYE, EYE_PITCH = (0.4548, -0.02, 0.8515), 0.7156


def see(channel: int, height: float) -> Array:
    """In the base's frame: the middle of the top of the thing with that colour, with the lift at that height."""
    lens = sim.intrinsics("head")
    colours = np.array(Image.open(io.BytesIO(sim.frame("head"))), float)
    depths = np.array(Image.open(io.BytesIO(sim.frame("head", depth=True)))) / 1000
    coloured = colours[..., channel] > 20 + 1.8 * np.delete(colours, channel, axis=2).max(axis=2)
    rows, columns = np.nonzero(coloured & (depths > 0.4) & (depths < 1.2))  # nearer are the arms, with lights
    if len(rows) < 50:
        raise SystemExit(f"the head camera sees nothing {('red', 'green')[channel]}")
    rays = np.column_stack([np.ones(len(rows)), (lens["cx"] - columns) / lens["fx"], (lens["cy"] - rows) / lens["fy"]])
    points = rays * depths[rows, columns, None] @ turn((0, 1, 0), EYE_PITCH).T + EYE + (0, 0, height)
    level = np.quantile(points[:, 2], 0.95)
    top = points[np.abs(points[:, 2] - level) < 0.003, :2]
    return np.append((top.min(axis=0) + top.max(axis=0)) / 2, level)


def approach(channel: int, height: float) -> Array:
    """Drives until the thing with that colour is under the right hand. Returns as `see` does."""
    arm.mount = {"position": (*SHOULDER[:2], SHOULDER[2] + height), "rpy": SHOULDER_RPY}
    x, y, _ = see(channel, height)
    base.drive(base.pose.then(Pose(complex(x, y) - REACH)))
    return see(channel, height)


def tuck() -> None:
    """Takes the right arm back to where it fits through the door."""
    control = arm.robot.start_joint_position_control(ControllerMode.JointImpedance)
    start, elapsed, seconds = np.array(control.readOnce()[0].q_d), 0.0, 1.5
    while True:
        command = JointPositions((start + ease(elapsed / seconds) * (tucked - start)).tolist())
        command.motion_finished = elapsed == seconds
        control.writeOnce(command)
        if elapsed == seconds:
            return
        elapsed = min(seconds, elapsed + control.readOnce()[1].to_sec())


sim = SimClient()
base, arm = Navigator(sim, WALLS, START), Arm("right")
tucked = np.array(arm.robot.read_once().q_d)

base.drive(ON_RUG)
lift(COUNTER)
base.drive(IN_KITCHEN)
arm.pick(approach(RED, COUNTER) - (0, 0, GRIP), math.pi / 2, CAN_WIDTH)
tuck()
base.drive(IN_KITCHEN)
base.drive(ON_RUG)  # backwards
lift(TABLE)
base.drive(START)
base.drive(AT_TABLE)
arm.place(approach(GREEN, TABLE) + np.array([0, 0, CAN_HEIGHT - GRIP]), math.pi / 2)
