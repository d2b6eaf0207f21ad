"""Finds the robots in a URDF, by the names that every franka_description from 2.6 to 2.8 keeps."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, Matrix, combined
from franka_sim.physics.description.meshes import resolve_meshes
from franka_sim.physics.description.sources import Variant, package_root, read_urdf
from franka_sim.physics.description.urdf import Joint, Urdf

log = logging.getLogger(__name__)

BASE_LINK = "base_link"
WHEEL_JOINTS = tuple(f"tmrv0_2_joint_{n}" for n in range(4))
"""Front steering, front wheel, rear steering, rear wheel."""
LIFT_JOINT = "franka_spine_vertical_joint"
ARM_LIMITS = ("lower", "upper", "velocity", "effort", "velocity_offset", "deceleration_limit")
# libfranka 0.18 and later want a velocity envelope, which the Panda lacks. This one is as good as flat.
_FLAT = {"velocity_offset": 0.0, "deceleration_limit": 1e4}
_ARM_JOINT = re.compile(r"(.*)(?<!finger_)joint[1-7]")


@dataclass(frozen=True)
class ArmDescription:
    prefix: str
    joints: list[Joint]
    """Joints 1 to 7, then the fixed joint to the flange."""
    fingers: list[Joint]
    end_effector: Inertial
    """All that hangs on the flange, fingers open, in the flange frame."""
    F_T_NE: Matrix
    mounting: Matrix
    """The pose of link0 in the root link."""
    cup: str | None
    """The link of the vacuum gripper, which sucks along its z axis."""

    @property
    def is_panda(self) -> bool:
        return _is_panda(self.prefix)

    def link(self, number: int) -> str:
        return f"{self.prefix}link{number}"


@dataclass(frozen=True)
class BaseDescription:
    modules: Matrix
    """x and y of the front and the rear drive module in the base link."""
    wheel_radius: float
    lift: Joint
    lifted_mass: float


@dataclass(frozen=True)
class Description:
    urdf: Urdf
    arms: dict[str, ArmDescription]
    base: BaseDescription | None
    text: str
    """The URDF, expanded."""

    def driven_joints(self) -> list[str]:
        """The joints that have a drive. Each device's joints are neighbours."""
        arms = [joint.name for arm in self.arms.values() for joint in (*arm.joints[:7], *arm.fingers)]
        return [*arms, *WHEEL_JOINTS, LIFT_JOINT] if self.base else arms


def load_description(path: Path, roles: Sequence[str], variant: Variant, mesh_root: Path | None = None) -> Description:
    """Reads a URDF or xacro file that must hold exactly the robots in `roles`."""
    try:
        mesh_root = mesh_root or package_root(path)
        urdf = Urdf(text := read_urdf(path, mesh_root, variant))
        prefixes = _arm_prefixes(urdf, roles)
        needed = {f"{prefix}joint{n}": "revolute" for prefix in prefixes.values() for n in range(1, 8)}
        needed |= {f"{prefix}joint8": "fixed" for prefix in prefixes.values()}
        if "base" in roles:
            needed |= dict.fromkeys(WHEEL_JOINTS, "continuous") | {LIFT_JOINT: "prismatic"}
        _require(urdf, needed)
        mountings = dict(urdf.subtree(urdf.root()))
        arms = {role: _arm(urdf, prefix, mountings) for role, prefix in prefixes.items()}
        description = Description(urdf, arms, _base(urdf) if "base" in roles else None, text)
        resolve_meshes(urdf, path.parent, mesh_root)
    except SetupError as error:
        raise SetupError(str(error) if str(path) in str(error).partition(":")[0] else f"{path}: {error}") from None
    known = set(description.driven_joints())
    if undriven := [
        joint.name
        for joint in urdf.joints.values()
        if joint.kind not in ("fixed", "floating")
        and joint.name not in known
        and not re.match("caster|rocker", joint.name)
    ]:
        log.warning("nothing drives these joints, so they are held at zero: %s", ", ".join(undriven))
    return description


def _arm_prefixes(urdf: Urdf, roles: Sequence[str]) -> dict[str, str]:
    names = [match[1] for name in urdf.joints if (match := _ARM_JOINT.fullmatch(name))]
    found = sorted(set(names), key=lambda prefix: (-names.count(prefix), prefix))
    if "base" not in roles and LIFT_JOINT in urdf.joints:
        raise SetupError("it describes the mobile rig; add --mobile-duo")
    if "arm" in roles:
        if sum(f"{prefix}joint7" in urdf.joints for prefix in found) > 1:
            raise SetupError(f"it describes several arms ({', '.join(found)}); add --duo")
        return {"arm": found[0] if found else "fr3_"}
    return {
        role: next((prefix for prefix in found if prefix.startswith(f"{role}_")), f"{role}_fr3v2_")
        for role in roles
        if role != "base"
    }


def _require(urdf: Urdf, kinds: dict[str, str]) -> None:
    if missing := [name for name in kinds if name not in urdf.joints]:
        raise SetupError(f"it lacks joints that this rig needs: {', '.join(missing)}")
    for name, kind in kinds.items():
        if urdf.joints[name].kind != kind:
            raise SetupError(f"joint {name} must be {kind}, not {urdf.joints[name].kind}")


def _require_limits(joint: Joint, names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in joint.limits]:
        raise SetupError(f"joint {joint.name} lacks these limits: {', '.join(missing)}")


def _arm(urdf: Urdf, prefix: str, mountings: dict[str, Matrix]) -> ArmDescription:
    joints = [urdf.joints[f"{prefix}joint{n}"] for n in range(1, 9)]
    for n, joint in enumerate(joints):
        if (joint.parent, joint.child) != (f"{prefix}link{n}", f"{prefix}link{n + 1}"):
            raise SetupError(f"joint {joint.name} must join {prefix}link{n} to {prefix}link{n + 1}")
    for joint in joints[:7]:
        if _is_panda(prefix):
            joint.limits.update(_FLAT)
        _require_limits(joint, ARM_LIMITS)
        if joint.axis != (0, 0, 1):
            raise SetupError(f"joint {joint.name} must turn about its z axis")
    finger_names = [f"{prefix}finger_joint{n}" for n in (1, 2)]
    fingers = []
    if any(name in urdf.joints for name in finger_names):
        _require(urdf, dict.fromkeys(finger_names, "prismatic"))
        fingers = [urdf.joints[name] for name in finger_names]
    for finger in fingers:
        _require_limits(finger, ("lower", "upper"))
    tool = dict(urdf.subtree(f"{prefix}link8", {finger.name: finger.limits["upper"] for finger in fingers}))
    end_effector = combined(urdf.links[name].inertial.moved(pose) for name, pose in tool.items())
    tcp = next((pose for name, pose in tool.items() if name.endswith("_tcp")), np.eye(4))
    cup = next((name for name in tool if name.endswith("cobot_pump")), None)
    return ArmDescription(prefix, joints, fingers, end_effector, tcp, mountings[f"{prefix}link0"], cup)


def _is_panda(prefix: str) -> bool:
    return bool(re.search(r"(^|_)(panda|fer)_", prefix))


def _base(urdf: Urdf) -> BaseDescription:
    poses = dict(urdf.subtree(BASE_LINK))
    lift = urdf.joints[LIFT_JOINT]
    for name in (*WHEEL_JOINTS, LIFT_JOINT):
        if urdf.joints[name].child not in poses:
            raise SetupError(f"joint {name} must hang on a link named {BASE_LINK}")
    _require_limits(lift, ("lower", "upper", "velocity"))
    hubs = np.array([poses[urdf.joints[name].child][:3, 3] for name in WHEEL_JOINTS[1::2]])
    lifted_mass = sum(urdf.links[name].inertial.mass for name, _ in urdf.subtree(lift.child))
    # The base link lies on the floor, so a hub's height is its wheel's radius.
    return BaseDescription(hubs[:, :2].copy(), float(hubs[0, 2]), lift, lifted_mass)
