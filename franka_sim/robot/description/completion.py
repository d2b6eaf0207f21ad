"""Completes a description that was written for planning or drawing, from the built-in arm and tool of its type."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, Matrix, combined
from franka_sim.robot.description.chains import FLANGE, Chain, is_near
from franka_sim.robot.description.sources import built_in_arm, built_in_tool
from franka_sim.robot.description.tool import ToolDescription, ToolSource
from franka_sim.robot.description.urdf import Joint, Link, Urdf

ARM_LIMITS = ("lower", "upper", "velocity", "effort", "velocity_offset", "deceleration_limit")
# libfranka 0.18 and later want a velocity envelope, which the Panda lacks. This one is as good as flat.
_FLAT = {"velocity_offset": 0.0, "deceleration_limit": 1e4}
_TOO_LIGHT = 0.75  # of a real gripper's mass


def flange_joint(urdf: Urdf, chain: Chain) -> Joint:
    """The joint from link 7 to the flange, which is added if there is none. A tool on link 7 is moved onto it."""
    wrist = chain.joints[6].child
    fixed = [joint for joint in urdf.children(wrist) if joint.kind == "fixed"]
    flange = next((joint for joint in fixed if joint.name == f"{chain.prefix}joint8"), None)
    if not (flange := flange or next((joint for joint in fixed if is_near(joint.origin, FLANGE)), None)):
        flange = Joint(f"{wrist}_flange", "fixed", wrist, f"{wrist}_flange", FLANGE, (1, 0, 0), {})
        urdf.links[flange.child] = Link(flange.child)
        urdf.joints[flange.name] = flange
    for joint in urdf.children(wrist):
        carried = [link for link, _ in urdf.subtree(joint.child)]
        moving = any(each.kind != "fixed" for each in urdf.joints_below(joint.child))
        if joint is not flange and (moving or any(urdf.links[link].inertial.mass for link in carried)):
            origin = np.linalg.inv(flange.origin) @ joint.origin
            urdf.joints[joint.name] = replace(joint, parent=flange.child, origin=origin)
    return flange


def complete_arm(urdf: Urdf, chain: Chain) -> Iterator[str]:
    """Fills in the limits and inertials that an arm lacks, and yields the name of each kind."""
    built_in = functools.cache(lambda: built_in_arm(chain.robot, ""))
    for number, joint in enumerate(chain.joints, 1):
        if joint.axis != (0, 0, 1):
            raise SetupError(f"joint {joint.name} must turn about its z axis")
        limits = joint.limits
        if chain.robot == "panda":
            limits.update(_FLAT)
        for name in ARM_LIMITS:
            # Exporters write 0 for a speed or an effort that they do not know.
            if name not in limits or (name in ("velocity", "effort") and not limits[name]):
                limits[name] = built_in().joints[f"joint{number}"].limits[name]
                yield f"limits ({name})"
        # MoveIt's Panda has its hard stops as the limits, and the robot's own limits as the soft ones.
        if limits.get("soft_lower_limit", 0) < limits.get("soft_upper_limit", 0):
            limits["lower"] = max(limits["lower"], limits.get("soft_lower_limit", 0))
            limits["upper"] = min(limits["upper"], limits.get("soft_upper_limit", 0))
        link = urdf.links[joint.child]
        if link.inertial.mass <= 0 or not link.inertial.inertia.any():
            link.inertial = built_in().links[f"link{number}"].inertial
            yield "the arm's inertials"


def complete_tool(urdf: Urdf, tool: ToolDescription, kind: ToolSource, is_asked_for: bool) -> Iterator[str]:
    """Fills in the inertials that a gripper lacks, and yields the name of each kind.

    A part without mass gets the inertial of the built-in gripper's nearest part. If the gripper `is_asked_for` and is
    far lighter than the real one, as CAD exports of its shell are, its body makes up the difference.
    """
    parts = _parts(urdf, tool)
    if not is_asked_for and all(_inertial(urdf, part).mass for part in parts):
        return
    built_in = built_in_tool(kind.macro, "", "flange")
    its_tool = kind.find(built_in, "", "flange")
    assert its_tool
    body, *moving = real_parts = [(part, _inertial(built_in, part)) for part in _parts(built_in, its_tool)]
    for index, part in enumerate(parts):
        if not _inertial(urdf, part).mass:
            link, pose = next(iter(part.items()))
            gaps = [np.linalg.norm(next(iter(other.values()))[:3, 3] - pose[:3, 3]) for other, _ in moving]
            _, inertial = moving[int(np.argmin(gaps))] if index and moving else body
            urdf.links[link].inertial = inertial.moved(np.asarray(np.linalg.inv(pose), float))
            yield "the gripper's inertials"
    own = sum(_inertial(urdf, part).mass for part in parts)
    real = combined(inertial for _, inertial in real_parts)
    if is_asked_for and own < _TOO_LIGHT * real.mass:
        missing = real.scaled(1 - own / real.mass).moved(tool.frame)
        urdf.links[tool.body].inertial = combined([urdf.links[tool.body].inertial, missing])
        yield "the gripper's true inertials"


def _parts(urdf: Urdf, tool: ToolDescription) -> list[dict[str, Matrix]]:
    """An open tool's rigid parts, its body first. Each has its links, with their poses in the tool's frame."""
    to_frame = np.linalg.inv(tool.frame)
    poses = {link: to_frame @ pose for link, pose in urdf.subtree(tool.body, tool.positions(tool.travel))}
    parts = {tool.body: {tool.body: poses[tool.body]}}
    part_of = {tool.body: tool.body}
    for link in poses:
        for joint in urdf.children(link):
            part_of[joint.child] = first = part_of[link] if joint.kind == "fixed" else joint.child
            parts.setdefault(first, {})[joint.child] = poses[joint.child]
    return list(parts.values())


def _inertial(urdf: Urdf, part: dict[str, Matrix]) -> Inertial:
    return combined(urdf.links[link].inertial.moved(pose) for link, pose in part.items())
