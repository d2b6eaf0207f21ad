"""Tells the grippers of a description, of whatever make, from what else hangs on a flange."""

import math
import re
from dataclasses import replace

import numpy as np

from franka_sim._util.rigid import transform
from franka_sim.robot.description.elements import add_joint
from franka_sim.robot.description.urdf import Joint, Urdf

_GRIPPER = re.compile(r"finger|knuckle|jaw|gripper|robotiq|suction|vacuum|(?<![a-z])hande?(?![a-z])")
# As in hand_camera, robotiq_ft300 and gripper_coupling.
_ACCESSORY = re.compile(r"cam|realsense|zed|sensor|(?<![a-z])fts?(?![a-z])|mount|coupl|adapt|bracket|holder|cable")


def is_gripper(urdf: Urdf, branch: Joint) -> bool:
    """Whether what hangs on that joint has jaws that slide or mimic, or a solid part that is named as a gripper's."""
    joints = [branch, *urdf.joints_below(branch.child)]
    if any(joint.kind == "prismatic" or joint.mimic for joint in joints):
        return True
    links = (urdf.links[joint.child] for joint in joints)
    names = [link.name for link in links if link.inertial.mass or link.collisions or link.visuals]
    names += [joint.name for joint in joints if joint.kind != "fixed"]
    return any(_GRIPPER.search(name) and not _ACCESSORY.search(name) for name in map(str.lower, names))


def opening_angle(urdf: Urdf, flange: str, branch: Joint) -> float | None:
    """The direction in which a gripper's jaws open, in rad about the flange's z axis. None if it has no such jaws."""
    poses = dict(urdf.subtree(flange))
    directions = []
    for joint in (branch, *urdf.joints_below(branch.child)):
        if joint.kind != "fixed" and joint.child in poses:
            axis = poses[joint.child][:3, :3] @ joint.axis
            directions.append(axis if joint.kind == "prismatic" else np.cross(axis, (0, 0, 1)))
    if not directions or math.hypot(*directions[0][:2]) < 0.9:
        return None
    first = directions[0] / np.linalg.norm(directions[0])
    is_parallel = np.allclose(np.cross(directions, first), 0, atol=0.05)
    return math.atan2(first[1], first[0]) if is_parallel else None


def aligned(tool: Urdf, angle: float) -> Urdf:
    """The tool, whose root is the flange, turned by the least that makes its jaws open at that angle."""
    (mount,) = tool.children(flange := tool.root())
    own = opening_angle(tool, flange, mount)
    return tool if own is None else turned(tool, math.remainder(angle - own, math.pi))


def turned(tool: Urdf, angle: float) -> Urdf:
    """The tool, whose root is the flange, turned by that angle about the flange's z axis."""
    (mount,) = tool.children(tool.root())
    turn = transform(rpy=(0, 0, angle))
    robot = tool.element
    robot[:] = [each for each in robot if (each.tag, each.get("name")) != ("joint", mount.name)]
    add_joint(robot, replace(mount, origin=turn @ mount.origin))
    return Urdf.of(robot)
