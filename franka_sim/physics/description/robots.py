"""Finds the robots in a URDF, by the names that every franka_description from 2.6 to 2.8 keeps."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, Matrix, combined
from franka_sim.physics.description.meshes import resolve_meshes
from franka_sim.physics.description.sources import Variant, package_root, read_urdf
from franka_sim.physics.description.tool import ToolDescription
from franka_sim.physics.description.urdf import Joint, Urdf
from franka_sim.physics.dynamics import Family

log = logging.getLogger(__name__)

BASE_LINK = "base_link"
WHEEL_JOINTS = tuple(f"tmrv0_2_joint_{n}" for n in range(4))
"""Front steering, front wheel, rear steering, rear wheel."""
LIFT_JOINT = "franka_spine_vertical_joint"
ARM_LIMITS = ("lower", "upper", "velocity", "effort", "velocity_offset", "deceleration_limit")
# libfranka 0.18 and later want a velocity envelope, which the Panda lacks. This one is as good as flat.
_FLAT = {"velocity_offset": 0.0, "deceleration_limit": 1e4}
_ARM_JOINT = re.compile(r"(.*)(?<!finger_)joint[1-7]")

ToolFinder: TypeAlias = Callable[[Urdf, str, str], ToolDescription | None]
"""Looks for one kind of tool on an arm, given its role and the prefix of its names."""


class ArmPrefix(NamedTuple):
    """How an arm is found: its names start with `start`. If none do, the error names joints with the `usual` prefix."""

    start: str
    usual: str


@dataclass(frozen=True)
class ExpectedRobots:
    """What to look for in a description."""

    arms: Mapping[str, ArmPrefix]
    """By role."""
    base: str | None
    """The role of the mobile base, if there must be one."""
    tools: Sequence[ToolFinder]
    flags_for_base: str
    flags_for_arms: str
    """What to advise for a description that has an unexpected base, or several arms in place of one."""


@dataclass(frozen=True)
class ArmDescription:
    """One arm with all that hangs on its flange. Poses are 4x4 matrices."""

    prefix: str
    """What precedes `joint1` and `link0` in its names."""
    joints: list[Joint]
    """Joints 1 to 7, then the fixed joint to the flange."""
    tool: ToolDescription | None
    end_effector: Inertial
    """All that hangs on the flange, fingers open, in the flange frame."""
    F_T_NE: Matrix
    mounting: Matrix
    """The pose of link0 in the root link."""

    @property
    def tool_joints(self) -> Sequence[Joint]:
        return self.tool.joints if self.tool else ()

    @property
    def driven_joints(self) -> list[Joint]:
        """Joints 1 to 7, then the tool's."""
        return [*self.joints[:7], *self.tool_joints]

    @property
    def has_franka_hand(self) -> bool:
        return bool(self.tool and self.tool.is_franka_hand)

    @property
    def is_panda(self) -> bool:
        return _is_panda(self.prefix)

    @property
    def family(self) -> Family:
        return "panda" if self.is_panda else "fr3v2" if "fr3v2" in self.prefix else "fr3"

    def link(self, number: int) -> str:
        return f"{self.prefix}link{number}"


@dataclass(frozen=True)
class BaseDescription:
    """The mobile base and its lift. Lengths are in m, and masses in kg."""

    role: str
    modules: Matrix
    """x and y of the front and the rear drive module in the base link."""
    wheel_radius: float
    lift: Joint
    lifted_mass: float


@dataclass(frozen=True)
class Description:
    """A URDF, and the robots that were found in it, by role."""

    urdf: Urdf
    arms: dict[str, ArmDescription]
    base: BaseDescription | None
    text: str
    """The URDF, expanded."""

    @property
    def roles(self) -> list[str]:
        """Those of the arms, then the base's."""
        return [*self.arms, self.base.role] if self.base else list(self.arms)

    @property
    def tools(self) -> dict[str, ToolDescription]:
        """By the role of their arm."""
        return {role: arm.tool for role, arm in self.arms.items() if arm.tool}

    def driven_joints(self) -> list[str]:
        """The joints that have a drive. Each device's joints are neighbours."""
        arms = [joint.name for arm in self.arms.values() for joint in arm.driven_joints]
        return [*arms, *WHEEL_JOINTS, LIFT_JOINT] if self.base else arms


def load_description(
    path: Path, expected: ExpectedRobots, variant: Variant, mesh_root: Path | None = None
) -> Description:
    """Reads a URDF or xacro file that must hold the expected robots."""
    try:
        mesh_root = mesh_root or package_root(path)
        urdf = Urdf(text := read_urdf(path, mesh_root, variant))
        prefixes = _arm_prefixes(urdf, expected)
        needed = {f"{prefix}joint{n}": "revolute" for prefix in prefixes.values() for n in range(1, 8)}
        needed |= {f"{prefix}joint8": "fixed" for prefix in prefixes.values()}
        if expected.base:
            needed |= dict.fromkeys(WHEEL_JOINTS, "continuous") | {LIFT_JOINT: "prismatic"}
        urdf.require(needed)
        mountings = dict(urdf.subtree(urdf.root()))
        arms = {role: _arm(urdf, role, prefix, mountings, expected.tools) for role, prefix in prefixes.items()}
        description = Description(urdf, arms, _base(urdf, expected.base) if expected.base else None, text)
        resolve_meshes(urdf, path.parent, mesh_root)
    except SetupError as error:
        raise SetupError(str(error) if str(path) in str(error).partition(":")[0] else f"{path}: {error}") from None
    known = {*description.driven_joints(), *(name for tool in description.tools.values() for name in tool.armatures)}
    if undriven := [
        joint.name
        for joint in urdf.joints.values()
        if joint.kind not in ("fixed", "floating")
        and joint.name not in known
        and not re.match("caster|rocker", joint.name)
    ]:
        log.warning("nothing drives these joints, so they are held at zero: %s", ", ".join(undriven))
    return description


def _arm_prefixes(urdf: Urdf, expected: ExpectedRobots) -> dict[str, str]:
    names = [match[1] for name in urdf.joints if (match := _ARM_JOINT.fullmatch(name))]
    found = sorted(set(names), key=lambda prefix: (-names.count(prefix), prefix))
    if not expected.base and LIFT_JOINT in urdf.joints:
        raise SetupError(f"it describes the mobile rig; add {expected.flags_for_base}")
    wants_the_only_arm = any(not arm.start for arm in expected.arms.values())
    if wants_the_only_arm and sum(f"{prefix}joint7" in urdf.joints for prefix in found) > 1:
        raise SetupError(f"it describes several arms ({', '.join(found)}); add {expected.flags_for_arms}")
    return {
        role: next((prefix for prefix in found if prefix.startswith(arm.start)), arm.usual or arm.start)
        for role, arm in expected.arms.items()
    }


def _arm(
    urdf: Urdf, role: str, prefix: str, mountings: dict[str, Matrix], finders: Sequence[ToolFinder]
) -> ArmDescription:
    joints = [urdf.joints[f"{prefix}joint{n}"] for n in range(1, 9)]
    for n, joint in enumerate(joints):
        if (joint.parent, joint.child) != (f"{prefix}link{n}", f"{prefix}link{n + 1}"):
            raise SetupError(f"joint {joint.name} must join {prefix}link{n} to {prefix}link{n + 1}")
    for joint in joints[:7]:
        if _is_panda(prefix):
            joint.limits.update(_FLAT)
        joint.require_limits(ARM_LIMITS)
        if joint.axis != (0, 0, 1):
            raise SetupError(f"joint {joint.name} must turn about its z axis")
    tool = next((found for find in finders if (found := find(urdf, role, prefix))), None)
    opened = {joint.name: joint.limits["upper"] for joint in tool.joints if joint.kind == "prismatic"} if tool else {}
    links = dict(urdf.subtree(f"{prefix}link8", opened))
    end_effector = combined(urdf.links[name].inertial.moved(pose) for name, pose in links.items())
    tcp = next((pose for name, pose in links.items() if name.endswith("_tcp")), np.eye(4))
    return ArmDescription(prefix, joints, tool, end_effector, tcp, mountings[f"{prefix}link0"])


def _is_panda(prefix: str) -> bool:
    return bool(re.search(r"(^|_)(panda|fer)_", prefix))


def _base(urdf: Urdf, role: str) -> BaseDescription:
    poses = dict(urdf.subtree(BASE_LINK))
    lift = urdf.joints[LIFT_JOINT]
    for name in (*WHEEL_JOINTS, LIFT_JOINT):
        if urdf.joints[name].child not in poses:
            raise SetupError(f"joint {name} must hang on a link named {BASE_LINK}")
    lift.require_limits(("lower", "upper", "velocity"))
    hubs = np.array([poses[urdf.joints[name].child][:3, 3] for name in WHEEL_JOINTS[1::2]])
    lifted_mass = sum(urdf.links[name].inertial.mass for name, _ in urdf.subtree(lift.child))
    # The base link lies on the floor, so a hub's height is its wheel's radius.
    return BaseDescription(role, hubs[:, :2].copy(), float(hubs[0, 2]), lift, lifted_mass)
