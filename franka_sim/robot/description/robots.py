"""The robots of a rig, as its URDF has them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from math import pi

import numpy as np

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, Matrix
from franka_sim.robot.description.dynamics import Family
from franka_sim.robot.description.end_effectors.tool import ToolDescription
from franka_sim.robot.description.running_gear import BASE_LINK, ROCKER_JOINT, WHEEL_JOINTS, Wheel, find_wheels
from franka_sim.robot.description.urdf import Gear, Joint, Urdf

LIFT_JOINT = "franka_spine_vertical_joint"
START_POSE = (0.0, -pi / 4, 0.0, -3 * pi / 4, 0.0, pi / 2, pi / 4)
"""The arm's usual posture, which libfranka's examples start from."""


@dataclass(frozen=True)
class ArmDescription:
    """One arm with all that hangs on its flange. Poses are 4x4 matrices."""

    prefix: str
    """What precedes `joint1` and `link0` in its names."""
    robot: str
    """Its type, as `--robot` names it."""
    joints: list[Joint]
    """Joints 1 to 7, then the fixed joint to the flange."""
    tool: ToolDescription | None
    end_effector: Inertial
    """All that hangs on the flange, fingers open, in the flange frame."""
    F_T_NE: Matrix
    mounting: Matrix
    """The pose of link0 in the root link."""
    tool_turn: float
    """The angle in rad by which the scene has turned the gripper on the flange."""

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
        return self.robot == "panda"

    @property
    def family(self) -> Family:
        return "panda" if self.is_panda else "fr3v2" if "fr3v2" in self.robot else "fr3"

    def link(self, number: int) -> str:
        """The name of a link. Link 0 is the arm's foot, and link 8 its flange."""
        return self.joints[number - 1].child if number else self.joints[0].parent


@dataclass(frozen=True)
class BaseDescription:
    """The mobile base and its lift. Lengths are in m."""

    role: str
    wheels: list[Wheel]
    """The front and the rear driven wheel, then the casters."""
    rocker: Joint | None
    lift: Joint

    @property
    def modules(self) -> Matrix:
        """x and y of the front and the rear drive module in the base link."""
        return np.array([wheel.hub[:2] for wheel in self.wheels[:2]])

    @property
    def wheel_radius(self) -> float:
        """That of the driven wheels."""
        return self.wheels[0].radius

    @property
    def passive_joints(self) -> list[Joint]:
        """The rocker's joint, then the casters'."""
        casters = [joint for wheel in self.wheels if not wheel.driven for joint in (wheel.swivel, wheel.axle)]
        return [self.rocker, *casters] if self.rocker else casters

    @classmethod
    def of(cls, urdf: Urdf, role: str) -> "BaseDescription":
        urdf.require(dict.fromkeys(WHEEL_JOINTS, "continuous") | {LIFT_JOINT: "prismatic"})
        poses = dict(urdf.subtree(BASE_LINK))
        for name in (*WHEEL_JOINTS, LIFT_JOINT):
            if urdf.joints[name].child not in poses:
                raise SetupError(f"joint {name} must hang on a link named {BASE_LINK}")
        urdf.joints[LIFT_JOINT].require_limits(("lower", "upper", "velocity"))
        rocker = urdf.joints.get(ROCKER_JOINT)
        turns = rocker and rocker.kind == "revolute" and rocker.limits.get("lower", 0) < rocker.limits.get("upper", 0)
        return cls(role, find_wheels(urdf), rocker if turns else None, urdf.joints[LIFT_JOINT])


@dataclass(frozen=True)
class Description:
    """A URDF, and the robots that were found in it, by role."""

    urdf: Urdf
    arms: dict[str, ArmDescription]
    base: BaseDescription | None

    @property
    def roles(self) -> list[str]:
        """The roles of the arms, then the base's."""
        return [*self.arms, self.base.role] if self.base else list(self.arms)

    @property
    def tools(self) -> dict[str, ToolDescription]:
        """The grippers, by the role of their arm."""
        return {role: arm.tool for role, arm in self.arms.items() if arm.tool}

    def driven_joints(self) -> list[str]:
        """The joints that have a drive. Each device's joints are neighbours."""
        arms = [joint.name for arm in self.arms.values() for joint in arm.driven_joints]
        return [*arms, *WHEEL_JOINTS, LIFT_JOINT] if self.base else arms

    @functools.cached_property
    def followers(self) -> dict[str, Gear]:
        """The joints that move without a drive, each geared to the driven joint that it mimics, directly or not."""
        driven = self.driven_joints()
        gears = {name: Gear(name, name) for name in driven}
        leaders = list(driven)
        for leader in leaders:
            for joint in self.urdf.joints.values():
                if (mimic := joint.mimic) and mimic.other == leader and joint.name not in gears:
                    _, first, ratio, offset = gears[leader]
                    offset = mimic.ratio * offset + mimic.offset
                    gears[joint.name] = Gear(joint.name, first, mimic.ratio * ratio, offset)
                    leaders.append(joint.name)
        return {name: gear for name, gear in gears.items() if name not in driven}

    @property
    def base_origin(self) -> Matrix:
        """The 4x4 pose in the world from which a mobile base's place counts: where the URDF has its base link."""
        return dict(self.urdf.subtree(self.urdf.root()))[BASE_LINK] if self.base else np.eye(4)

    @property
    def lifted_mass(self) -> float:
        """All that the lift carries, in kg."""
        lifted = self.urdf.subtree(self.urdf.joints[LIFT_JOINT].child)
        return sum(self.urdf.links[name].inertial.mass for name, _ in lifted)
