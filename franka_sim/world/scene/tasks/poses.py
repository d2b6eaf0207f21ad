"""The goals on where things are: inside a container, near a pose, and a prop's joint in a range."""

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from annotated_types import Interval

from franka_sim._util.rigid import transform
from franka_sim._util.schema import Coordinate, Invalid, Shorthand, Strict, Triple, one_of
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.tasks.condition import Gauged

if TYPE_CHECKING:
    from franka_sim.world.scene.tasks.gauge import Gauge

_PERIOD = 5  # ticks between verdicts: poses are sampled at 200 Hz
_REACH = 1.2  # m from an arm's base to its flange, stretched upwards


@dataclass(frozen=True)
class Containing(Strict):
    """The container for one object, the margin in m, and whether the robot must have let go."""

    container: str
    margin: Annotated[float, Interval(ge=0, le=10)] = 0.0
    released: bool = True


class Inside(Gauged[Containing]):
    """`inside = { ball = "bowl" }`: each object's centre is in its container's bounding box."""

    KEY = "inside"
    SETTING = dict[str, Annotated[Containing, Shorthand("container")]] | None
    PERIOD = _PERIOD

    @staticmethod
    def check(setting: dict[str, Containing], config: RigConfig) -> None:
        props = config.scene.furniture | config.scene.objects
        for name, each in setting.items():
            one_of("task.inside", name, config.scene.objects)
            one_of(f"task.inside.{name}", each.container, props.keys() - {name})
            if shape := props[each.container].shape:
                raise Invalid(
                    f"task.inside.{name}", f"{each.container} is a solid {shape}; give a mesh or an MJCF file"
                )

    def measure(self, subject: str, entry: Containing, gauge: "Gauge") -> str:
        room, size = (self._sides(subject, prop) for prop in (entry.container, subject))
        if 2 * entry.margin >= room[0]:
            raise Invalid(f"task.inside.{subject}.margin", f"it leaves no room in {entry.container}")
        if size[1] >= room[2]:
            raise Invalid(f"task.inside.{subject}", f"it is too large for {entry.container}")
        depth = gauge.enclose(subject, entry.container).depth
        gauge.require(depth, entry.margin, math.inf, f"is not inside {entry.container}")
        if entry.released:
            robot = self._world.config.preset.bodies
            gauge.require(gauge.feel(subject, robot).touching, 0, 0, "is touched by the robot")
        return f"put {subject} into {entry.container}"

    def _sides(self, subject: str, prop: str) -> list[float]:
        """The sides of a prop's bounding box in m, the shortest first."""
        gauge = self._world.new_gauge()
        location = gauge.enclose(subject, prop)
        gauge.complaints()
        return sorted(location.size)


@dataclass(frozen=True)
class Target(Strict):
    """A pose, and how near to it a subject must be, in m and rad."""

    position: Triple = (0.0, 0.0, 0.0)
    rpy: Triple | None = None
    of: str | None = None
    """The prop in whose frame the pose is, or else it is in the world."""
    distance: Annotated[float, Interval(gt=0, le=100)] = 0.01
    angle: Annotated[float, Interval(gt=0, le=math.pi)] | None = None


class Near(Gauged[Target]):
    """`near.cube = { position = [0.5, 0, 0.2] }`: each object, or arm's end effector, is near its pose."""

    KEY = "near"
    SETTING = dict[str, Target] | None
    PERIOD = _PERIOD

    @staticmethod
    def check(setting: dict[str, Target], config: RigConfig) -> None:
        scene = config.scene
        for name, each in setting.items():
            one_of("task.near", name, [*scene.objects, *config.preset.arms])
            if each.of is not None:
                one_of(f"task.near.{name}.of", each.of, (scene.furniture | scene.objects).keys() - {name})
            elif each.position[2] + each.distance < config.preset.floor:
                raise Invalid(f"task.near.{name}.position", "it is under the floor")
            if each.angle and not each.rpy:
                raise Invalid(f"task.near.{name}.angle", "it is for an orientation; give rpy too")

    def measure(self, subject: str, entry: Target, gauge: "Gauge") -> str:
        plant = self._world.plant
        if arm := self._world.arms.get(subject):
            flange = plant.frame(arm.link(8))
            frame = flange._replace(offset=flange.offset @ arm.F_T_NE)
            gap = np.linalg.norm(entry.position - plant.pose(arm.link(0))[:3, 3]) - entry.distance
            if not (self._world.config.preset.base or entry.of) and gap > _REACH + np.linalg.norm(arm.F_T_NE[:3, 3]):
                problem = f"it is {gap:.2f} m from that arm, which cannot reach it"
                raise Invalid(f"task.near.{subject}.position", problem)
        else:
            frame = self._stage.frame(subject)
        goal = self._stage.frame(entry.of) if entry.of else gauge.WORLD
        goal = goal._replace(offset=transform(entry.position, entry.rpy or (0, 0, 0)))
        location = gauge.locate(frame, goal, on_link=bool(arm))
        gauge.require(location.position, 0, entry.distance, lambda gap: f"is {1000 * gap:.0f} mm from its goal")
        if entry.rpy:
            gauge.require(location.angle, 0, entry.angle or 0.1, "is turned {:.2f} rad from its goal".format)
        return f"bring {subject} to {entry.of or list(entry.position)}"


_Ranges = dict[str, tuple[Coordinate, Coordinate]]


class JointRange(Gauged[_Ranges]):
    """`joint.cabinet.drawer = [0.15, 0.2]`: each of those joints of a prop is in its range."""

    KEY = "joint"
    SETTING = dict[str, _Ranges] | None
    PERIOD = _PERIOD

    @staticmethod
    def check(setting: dict[str, _Ranges], config: RigConfig) -> None:
        props = config.scene.furniture | config.scene.objects
        for prop, ranges in setting.items():
            one_of("task.joint", prop, (name for name, each in props.items() if each.mjcf))
            if not ranges:
                raise Invalid(f"task.joint.{prop}", "name a joint and its range, as in { drawer = [0.15, 0.2] }")
            for name, (low, high) in ranges.items():
                if low >= high:
                    raise Invalid(f"task.joint.{prop}.{name}", "a range is [lowest, highest], with room between")

    def measure(self, subject: str, entry: _Ranges, gauge: "Gauge") -> str:
        def complaint(name: str, position: float) -> str:
            return f"has {name} at {position:.3f}, outside {entry[name][0]:g} to {entry[name][1]:g}"

        joints = self._stage.joints.get(subject, {})
        for name, (low, high) in entry.items():
            one_of(f"task.joint.{subject}", name, joints)
            if high < (joint := joints[name]).lower or low > joint.upper:
                problem = f"the joint goes only from {joint.lower:g} to {joint.upper:g}, in m or rad"
                raise Invalid(f"task.joint.{subject}.{name}", problem)
            gauge.require(self._stage.live_position(joint), low, high, functools.partial(complaint, name))
        return "; ".join(f"move {subject}'s {name}" for name in entry)
