"""Finds the arms of a URDF by their chains of joints, and gives each its role."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import pi
from typing import NamedTuple

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import transform
from franka_sim.robot.description.urdf import Joint, Urdf

log = logging.getLogger(__name__)

FLANGE = transform((0, 0, 0.107))
"""The pose of the flange in link 7."""
# The origins of joints 2 to 7, which the Panda and every FR3 share.
_ORIGINS = [
    transform(position, (roll * pi / 2, 0, 0))
    for position, roll in (
        *(((0, 0, 0), -1), ((0, -0.316, 0), 1), ((0.0825, 0, 0), 1)),
        *(((-0.0825, 0.384, 0), -1), ((0, 0, 0), 1), ((0.088, 0, 0), 1)),
    )
]
_CALIBRATED = 0.01  # m or rad by which a measured description may differ
_ROBOT = re.compile(r"panda|(?<![a-z])fer(?![a-z])|fr3v2_1|fr3v2|fr3")
_PANDAS_JOINT_6 = 0.2  # rad; its range starts below this, and an FR3's above
_ARM_JOINT = re.compile(r"(.*)(?<!finger_)joint[1-7]")


class ArmHint(NamedTuple):
    """How to tell which arm of a description has a role: by the start of its names, or by its side of the rig."""

    start: str = ""
    """What its names usually start with. If it is `required`, no other arm will do."""
    usual: str = ""
    """The prefix with which an error names its joints, if there is no such arm."""
    side: str = ""
    required: bool = False


@dataclass(frozen=True)
class Chain:
    """Joints 1 to 7 of an arm."""

    joints: list[Joint]

    @property
    def prefix(self) -> str:
        """What precedes `joint1` in its names. If they have another form, it is made from the first link's."""
        first = self.joints[0]
        return first.name.removesuffix("joint1") if first.name.endswith("joint1") else f"{first.parent}_"

    @property
    def robot(self) -> str:
        """The type of arm: by its names, or else by the range of joint 6."""
        if named := _ROBOT.findall(self.joints[0].name.lower()):
            return "panda" if named[-1] == "fer" else str(named[-1])
        return "panda" if self.joints[5].limits.get("lower", pi) < _PANDAS_JOINT_6 else "fr3"


def is_near(origin: np.ndarray, usual: np.ndarray) -> bool:
    return np.allclose(origin, usual, rtol=0, atol=_CALIBRATED)


def find_arms(urdf: Urdf, hints: Mapping[str, ArmHint], advice: str) -> dict[str, Chain]:
    """Each role's arm. `advice` is for a description with more arms than roles.

    Roles come from the joints' names, or else from the side on a duo and from the file's order in a cell.
    """
    free = [chain for first in urdf.joints.values() if (chain := _chain_from(urdf, first))]
    listed = ", ".join(chain.prefix for chain in free)
    found = {}
    for role, hint in hints.items():
        fitting = [chain for chain in free if hint.start and chain.prefix.startswith(hint.start)]
        if hint.required and not fitting:
            raise SetupError(f"no arm's names start with {hint.start}; the prefixes are: {listed or 'none'}")
        fitting = fitting or [each for each in free if hint.start and role in re.split(r"[\W_]", each.joints[0].name)]
        if fitting:
            found[role] = chain = min(fitting, key=lambda each: len(each.prefix))
            free = [each for each in free if each is not chain]
    left_over = [role for role in hints if role not in found]
    if len(left_over) > len(free):
        _refuse_missing(urdf, [hints[role] for role in left_over])
    if left_over and len(free) > len(left_over):
        raise SetupError(f"it describes several arms ({listed}); {advice}")
    if all(hints[role].side for role in left_over):
        poses = dict(urdf.subtree(urdf.root()))
        left_over.sort(key=lambda role: hints[role].side)
        free.sort(key=lambda chain: -poses[chain.joints[0].parent][1, 3])
    for role, chain in zip(left_over, free, strict=False):
        found[role] = chain
        if len(hints) > 1:
            log.info("%s is the arm of %s", role, chain.joints[0].name)
    return {role: found[role] for role in hints}


def _chain_from(urdf: Urdf, first: Joint) -> Chain | None:
    """The arm that starts at that joint, if each further joint sits where Franka's does, or is numbered so."""
    if first.kind != "revolute":
        return None
    joints = [first]
    for number, origin in enumerate(_ORIGINS, 2):
        name = f"{first.name.removesuffix('joint1')}joint{number}"
        turning = (joint for joint in urdf.children(joints[-1].child) if joint.kind == "revolute")
        following = next((each for each in turning if each.name == name or is_near(each.origin, origin)), None)
        if not following:
            return None
        joints.append(following)
    return Chain(joints)


def _refuse_missing(urdf: Urdf, hints: list[ArmHint]) -> None:
    names = [match[1] for name in urdf.joints if (match := _ARM_JOINT.fullmatch(name))]
    likeliest = sorted(set(names), key=lambda prefix: (-names.count(prefix), prefix))
    prefixes = [next((each for each in likeliest if each.startswith(h.start)), h.usual or h.start) for h in hints]
    urdf.require({f"{prefix}joint{number}": "revolute" for prefix in prefixes for number in range(1, 8)})
    raise SetupError(f"each of {prefixes[0]}joint2 to 7 must hang directly on the link that the joint before it moves")
