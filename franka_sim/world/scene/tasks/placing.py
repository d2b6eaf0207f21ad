"""The goal `place = { cube = "tray" }`: each object rests on its zone."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval

from franka_sim._util.schema import Invalid, Strict, one_of, or_just
from franka_sim.api.answers import Placement, TaskStatus
from franka_sim.world.physics.props import Furniture
from franka_sim.world.scene.tasks.condition import THRESHOLDS, Condition, World

if TYPE_CHECKING:
    from franka_sim.world.scene.config import RigConfig


@dataclass(frozen=True)
class Place(Strict):
    zone: str
    margin: Annotated[float, Interval(ge=-1, le=50)] | None = None
    speed: Annotated[float, Interval(gt=0, le=100)] = THRESHOLDS["speed"]
    angular_speed: Annotated[float, Interval(gt=0, le=1000)] = THRESHOLDS["angular_speed"]


class Placing(Condition[dict[str, Place]]):
    """`place = { cube = "tray" }`: each object rests on its zone, with its centre inside, and no robot touches it."""

    KEY, SETTING = "place", dict[str, Annotated[Place, or_just("zone")]] | None

    def __init__(self, places: dict[str, Place], world: World) -> None:
        scene, setting = world.config.scene, dict(self.pairs(places))
        self._places, self._zone_names, self._stage, self._hold = places, setting, world.stage, 1000 * world.hold_s
        self._zones = {name: (scene.furniture | scene.objects)[zone] for name, zone in setting.items()}
        self._margins = {name: _margin(place, self._zones[name]) for name, place in places.items()}
        self._fixed = {zone for zone in setting.values() if zone in scene.furniture}
        self._frames: dict[str, list[list[float]]] = {}
        self._robot_parts = world.config.preset.bodies
        self.subjects = list(setting)
        self.description = "; ".join(f"put {name} on {zone}" for name, zone in setting.items())

    @staticmethod
    def check(setting: dict[str, Place], config: "RigConfig") -> None:
        scene = config.scene
        zones = [name for name, prop in (scene.furniture | scene.objects).items() if prop.shape in ("box", "cylinder")]
        for name, place in setting.items():
            one_of("task.place", name, scene.objects)
            one_of(f"task.place.{name}", place.zone, [other for other in zones if other != name])
            if (place.margin or 0) >= (room := _half_width((scene.furniture | scene.objects)[place.zone])):
                raise Invalid(
                    f"task.place.{name}.margin", f"it leaves no room on {place.zone}; it must be under {room:g} m"
                )

    @staticmethod
    def pairs(setting: dict[str, Place]) -> Iterable[tuple[str, str]]:
        return ((name, place.zone) for name, place in setting.items())

    def resume(self) -> None:
        self._frames = {zone: self._frame(zone) for zone in self._fixed}

    def is_met(self, subject: str, time: int) -> bool:
        centre, velocity, turning = self._stage.motion(subject)
        # The contact list comes last, because it costs the most.
        return (
            self._inside(subject, centre)
            and _at_rest(self._places[subject], velocity, turning)
            and self._zone_names[subject] in (touching := self._stage.touching(subject))
            and not touching & self._robot_parts
        )

    def status(self, held: Mapping[str, int]) -> Mapping[str, object]:
        return {"objects": {name: self._placement(name, ticks) for name, ticks in held.items()}}

    @staticmethod
    def unmet(status: TaskStatus) -> dict[str, str]:
        return {name: _first_reason(each) for name, each in status["objects"].items() if not each["placed"]}

    def _placement(self, name: str, held: int) -> Placement:
        (centre, velocity, turning), touching = self._stage.motion(name), self._stage.touching(name)
        return Placement(
            zone=self._zone_names[name],
            placed=held >= max(1, self._hold),
            held_s=held / 1000,
            touches_zone=self._zone_names[name] in touching,
            inside=self._inside(name, centre),
            at_rest=_at_rest(self._places[name], velocity, turning),
            released=not touching & self._robot_parts,
            handed_over=None,
            centre=centre,
            speed=math.hypot(*velocity),
            angular_speed=math.hypot(*turning),
        )

    def _frame(self, zone: str) -> list[list[float]]:
        """The zone's x, y and z axes and its origin, in the world."""
        columns: list[list[float]] = self._stage.pose(zone)[:3].T.tolist()
        return columns

    def _inside(self, name: str, centre: list[float]) -> bool:
        """Whether the centre is within the zone's outline, less the margin, as seen along the zone's own z axis."""
        zone, zone_name, margin = self._zones[name], self._zone_names[name], self._margins[name]
        x_axis, y_axis, _, origin = self._frames.get(zone_name) or self._frame(zone_name)
        dx, dy, dz = centre[0] - origin[0], centre[1] - origin[1], centre[2] - origin[2]
        x, y = x_axis[0] * dx + x_axis[1] * dy + x_axis[2] * dz, y_axis[0] * dx + y_axis[1] * dy + y_axis[2] * dz
        if zone.shape == "cylinder":
            return math.hypot(x, y) <= zone.size[0] - margin
        return abs(x) <= zone.size[0] / 2 - margin and abs(y) <= zone.size[1] / 2 - margin


def _half_width(zone: Furniture) -> float:
    return zone.size[0] if zone.shape == "cylinder" else min(zone.size[:2]) / 2


def _margin(place: Place, zone: Furniture) -> float:
    """The usual one, unless that would leave nothing of a small zone."""
    usual = THRESHOLDS["margin"] if _half_width(zone) > THRESHOLDS["margin"] else _half_width(zone) / 2
    return usual if place.margin is None else place.margin


def _at_rest(place: Place, velocity: list[float], turning: list[float]) -> bool:
    return math.hypot(*velocity) < place.speed and math.hypot(*turning) < place.angular_speed


def _first_reason(placement: Placement) -> str:
    if not placement["inside"]:
        return f"is not inside {placement['zone']}"
    if not placement["touches_zone"]:
        return f"does not touch {placement['zone']}"
    if not placement["released"]:
        return "is touched by the robot"
    return "has not been at rest for long enough" if placement["at_rest"] else "is moving"
