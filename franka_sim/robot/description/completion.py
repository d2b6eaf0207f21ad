"""Completes a description that was written for planning or drawing, from the built-in arm, tool and base."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, Matrix, combined
from franka_sim.robot.description.chains import FLANGE, Chain, is_near
from franka_sim.robot.description.elements import attach, replace_joint
from franka_sim.robot.description.end_effectors.tool import ToolDescription, ToolSource
from franka_sim.robot.description.robots import BaseDescription
from franka_sim.robot.description.running_gear import BASE_LINK, ROCKER_JOINT, Wheel, find_wheels, use_reported_masses
from franka_sim.robot.description.sources import built_in_arm, built_in_base, built_in_tool
from franka_sim.robot.description.urdf import Joint, Link, Urdf

ARM_LIMITS = ("lower", "upper", "velocity", "effort", "velocity_offset", "deceleration_limit")
# libfranka 0.18 and later want a velocity envelope, which the Panda lacks. This one is as good as flat.
_FLAT = {"velocity_offset": 0.0, "deceleration_limit": 1e4}
_TOO_LIGHT = 0.75  # of a real gripper's mass
_WHEELS = 4
_LIGHTEST_ROCKER = 5.0  # kg with its housings; a lighter one would flutter on the tyres in 1 ms steps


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


def complete_base(urdf: Urdf, base: BaseDescription) -> Iterator[str]:
    """Fills in the rocker, the casters and the inertials that a mobile base lacks, and yields the name of each kind.

    A rocker or a caster whose joints do not turn counts as missing, as in Franka's `reduced_version`. A rocker that
    weighs under 5 kg with its housings gets the built-in inertial.
    """
    built_in = functools.cache(built_in_base)
    if not base.rocker:
        _add_rocker(urdf, built_in(), base.wheels)
        yield "the base's rocker"
    if len(base.wheels) < _WHEELS:
        for wheel in find_wheels(built_in()):
            if wheel.name not in (each.name for each in base.wheels):
                _add_caster(urdf, built_in(), wheel)
        yield "the base's casters"
    gear = [joint.name for wheel in find_wheels(urdf) for joint in (wheel.swivel, wheel.axle)]
    for name in (None, ROCKER_JOINT, *gear, base.lift.name):
        link = urdf.joints[name].child if name else BASE_LINK
        part = _rigid_part(urdf, link)
        inertial = _inertial(urdf, part)
        if inertial.inertia.any() and (name != ROCKER_JOINT or inertial.mass >= _LIGHTEST_ROCKER):
            continue
        use_reported_masses(built_in())
        its_link = built_in().joints[name].child if name else BASE_LINK
        turn = np.eye(4)
        turn[:3, :3] = _in_base(urdf, link)[:3, :3].T @ _in_base(built_in(), its_link)[:3, :3]
        for each in part:
            urdf.links[each].inertial = Inertial()
        urdf.links[link].inertial = _inertial(built_in(), _rigid_part(built_in(), its_link)).moved(turn)
        yield "the base's inertials"


def _add_rocker(urdf: Urdf, built_in: Urdf, wheels: list[Wheel]) -> None:
    """Lets the description's rocker turn, or adds one, and hangs the rear wheels on it."""
    its = built_in.joints[ROCKER_JOINT]
    if own := urdf.joints.get(ROCKER_JOINT) or _joint_to(urdf, its.child):
        axis = _in_base(urdf, own.child)[:3, :3].T @ its.axis
        its = replace(own, name=its.name, kind=its.kind, axis=tuple(axis.tolist()), limits=its.limits)
        replace_joint(urdf, own.name, its)
    else:
        attach(urdf, its, Link(its.child))
    rocking = dict(urdf.subtree(its.child))
    rear = {wheel.name for wheel in find_wheels(built_in) if wheel.on_rocker}
    for joint in (wheel.swivel for wheel in wheels if wheel.name in rear and wheel.swivel.child not in rocking):
        replace_joint(urdf, joint.name, _rehung(urdf, joint, its.child, _in_base(urdf, joint.child)))


def _add_caster(urdf: Urdf, built_in: Urdf, wheel: Wheel) -> None:
    """Puts the built-in caster in the place of all that the description has under that caster's name."""
    prefix = wheel.axle.name.removesuffix("_joint")
    for joint in list(urdf.joints.values()):
        if joint.name in urdf.joints and (joint.name.startswith(prefix) or joint.child.startswith(prefix)):
            urdf.prune(joint)
    bracket = _joint_to(built_in, wheel.swivel.parent)
    assert bracket
    parent = urdf.joints[ROCKER_JOINT].child if wheel.on_rocker else BASE_LINK
    for joint in (_rehung(urdf, bracket, parent, _in_base(built_in, bracket.child)), wheel.swivel, wheel.axle):
        attach(urdf, joint, built_in.links[joint.child])


def _rehung(urdf: Urdf, joint: Joint, parent: str, pose: Matrix) -> Joint:
    """The joint on another parent, with its child at that pose in the base link."""
    return replace(joint, parent=parent, origin=np.linalg.inv(_in_base(urdf, parent)) @ pose)


def _joint_to(urdf: Urdf, link: str) -> Joint | None:
    return next((joint for joint in urdf.joints.values() if joint.child == link), None)


def _in_base(urdf: Urdf, link: str) -> Matrix:
    if (pose := dict(urdf.subtree(BASE_LINK)).get(link)) is None:
        raise SetupError(f"link {link} must hang on a link named {BASE_LINK}")
    return pose


def _rigid_part(urdf: Urdf, link: str) -> dict[str, Matrix]:
    """The link and all that is fixed to it, with their poses in that link."""
    part = {link: np.eye(4)}
    for joint in urdf.children(link):
        if joint.kind == "fixed":
            part |= {name: joint.origin @ pose for name, pose in _rigid_part(urdf, joint.child).items()}
    return part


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
