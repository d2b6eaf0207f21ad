"""The goals on where things are: inside a container, near a pose, and a prop's joint in a range."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from annotated_types import Interval

from franka_sim._util.rigid import Matrix, transform
from franka_sim._util.schema import Coordinate, Invalid, Strict, Triple, one_of, or_just
from franka_sim.world.scene.tasks.condition import Measured, World

if TYPE_CHECKING:
    from franka_sim.world.scene.config import RigConfig

_PERIOD = 5  # ticks between readings of poses, which cost a tenth of a tick
_REACH = 1.2  # m from an arm's base to its flange, stretched upwards


@dataclass(frozen=True)
class Containing(Strict):
    container: str
    margin: Annotated[float, Interval(ge=0, le=10)] = 0.0
    released: bool = True


class Inside(Measured[dict[str, Containing]]):
    """`inside = { ball = "bowl" }`: each object's centre is in its container's bounding box."""

    KEY, SETTING, PERIOD = "inside", dict[str, Annotated[Containing, or_just("container")]] | None, _PERIOD

    def __init__(self, setting: dict[str, Containing], world: World) -> None:
        super().__init__(setting, world)
        self.description = "; ".join(f"put {name} into {each.container}" for name, each in setting.items())
        for name, each in setting.items():
            room, size = (np.sort(np.ptp(self._stage.bounds(prop), axis=0)) for prop in (each.container, name))
            if 2 * each.margin >= room[0]:
                raise Invalid(f"task.inside.{name}.margin", f"it leaves no room in {each.container}")
            if size[0] >= room[2] or size[1] >= room[2]:
                raise Invalid(f"task.inside.{name}", f"it is too large for {each.container}")

    @staticmethod
    def check(setting: dict[str, Containing], config: "RigConfig") -> None:
        props = config.scene.furniture | config.scene.objects
        for name, each in setting.items():
            one_of("task.inside", name, config.scene.objects)
            one_of(f"task.inside.{name}", each.container, props.keys() - {name})
            if shape := props[each.container].shape:
                raise Invalid(
                    f"task.inside.{name}", f"{each.container} is a solid {shape}; give a mesh or an MJCF file"
                )

    def reason(self, subject: str) -> str:
        setting = self._setting[subject]
        (low, high), pose = self._stage.bounds(setting.container), self._stage.pose(setting.container)
        centre = (self._stage.motion(subject)[0] - pose[:3, 3]) @ pose[:3, :3]
        if (centre < low + setting.margin).any() or (centre > high - setting.margin).any():
            return f"is not inside {setting.container}"
        held = setting.released and self._stage.touching(subject) & self._world.config.preset.bodies
        return "is touched by the robot" if held else ""


@dataclass(frozen=True)
class Target(Strict):
    position: Triple = (0.0, 0.0, 0.0)
    rpy: Triple | None = None
    of: str | None = None
    """The prop in whose frame the pose is, or else it is in the world."""
    distance: Annotated[float, Interval(gt=0, le=100)] = 0.01
    angle: Annotated[float, Interval(gt=0, le=math.pi)] | None = None


class Near(Measured[dict[str, Target]]):
    """`near.cube = { position = [0.5, 0, 0.2] }`: each object, or arm's end effector, is near its pose."""

    KEY, SETTING, PERIOD = "near", dict[str, Target] | None, _PERIOD

    def __init__(self, setting: dict[str, Target], world: World) -> None:
        super().__init__(setting, world)
        self._poses = {name: transform(each.position, each.rpy or (0, 0, 0)) for name, each in setting.items()}
        self.description = "; ".join(
            f"bring {name} to {each.of or list(each.position)}" for name, each in setting.items()
        )
        for name, each in setting.items():
            if name in world.arms and not (world.config.preset.base or each.of):
                arm = world.arms[name]
                gap = np.linalg.norm(each.position - world.plant.pose(arm.link(0))[:3, 3]) - each.distance
                if gap > _REACH + np.linalg.norm(arm.F_T_NE[:3, 3]):
                    raise Invalid(
                        f"task.near.{name}.position", f"it is {gap:.2f} m from that arm, which cannot reach it"
                    )

    @staticmethod
    def check(setting: dict[str, Target], config: "RigConfig") -> None:
        scene = config.scene
        for name, each in setting.items():
            one_of("task.near", name, [*scene.objects, *config.preset.arms])
            if each.of is not None:
                one_of(f"task.near.{name}.of", each.of, (scene.furniture | scene.objects).keys() - {name})
            elif each.position[2] + each.distance < config.preset.floor:
                raise Invalid(f"task.near.{name}.position", "it is under the floor")
            if each.angle and not each.rpy:
                raise Invalid(f"task.near.{name}.angle", "it is for an orientation; give rpy too")

    def reason(self, subject: str) -> str:
        target, pose = self._setting[subject], self._pose(subject)
        goal = self._stage.pose(target.of) @ self._poses[subject] if target.of else self._poses[subject]
        if (gap := math.dist(pose[:3, 3], goal[:3, 3])) > target.distance:
            return f"is {1000 * gap:.0f} mm from its goal"
        angle = math.acos(min(1.0, max(-1.0, ((pose[:3, :3] * goal[:3, :3]).sum() - 1) / 2))) if target.rpy else 0.0
        return f"is turned {angle:.2f} rad from its goal" if angle > (target.angle or 0.1) else ""

    def _pose(self, subject: str) -> Matrix:
        arm = self._world.arms.get(subject)
        return self._world.plant.pose(arm.link(8)) @ arm.F_T_NE if arm else self._stage.pose(subject)


_Ranges = dict[str, dict[str, tuple[Coordinate, Coordinate]]]


class JointRange(Measured[_Ranges]):
    """`joint.cabinet.drawer = [0.15, 0.2]`: each of those joints of a prop is in its range."""

    KEY, SETTING, PERIOD = "joint", _Ranges | None, _PERIOD

    def __init__(self, setting: _Ranges, world: World) -> None:
        super().__init__(setting, world)
        self.description = "; ".join(f"move {prop}'s {joint}" for prop, joints in setting.items() for joint in joints)
        for prop, ranges in setting.items():
            joints = self._stage.joints.get(prop, {})
            for name, (low, high) in ranges.items():
                one_of(f"task.joint.{prop}", name, joints)
                if high < (joint := joints[name]).lower or low > joint.upper:
                    problem = f"the joint goes only from {joint.lower:g} to {joint.upper:g}, in m or rad"
                    raise Invalid(f"task.joint.{prop}.{name}", problem)

    @staticmethod
    def check(setting: _Ranges, config: "RigConfig") -> None:
        props = config.scene.furniture | config.scene.objects
        for prop, ranges in setting.items():
            one_of("task.joint", prop, (name for name, each in props.items() if each.mjcf))
            if not ranges:
                raise Invalid(f"task.joint.{prop}", "name a joint and its range, as in { drawer = [0.15, 0.2] }")
            for name, (low, high) in ranges.items():
                if low >= high:
                    raise Invalid(f"task.joint.{prop}.{name}", "a range is [lowest, highest], with room between")

    def reason(self, subject: str) -> str:
        for name, (low, high) in self._setting[subject].items():
            if not low <= (position := self._stage.joint_state(self._stage.joints[subject][name])[0]) <= high:
                return f"has {name} at {position:.3f}, outside {low:g} to {high:g}"
        return ""
