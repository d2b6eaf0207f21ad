"""The goal `place = { cube = "tray" }`: each object rests on its zone."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval

from franka_sim._util.schema import Invalid, Shorthand, Strict, one_of
from franka_sim.api.answers import Placement, TaskStatus
from franka_sim.world.physics.props import Furniture
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.tasks.condition import THRESHOLDS, Gauged

if TYPE_CHECKING:
    from franka_sim.world.scene.tasks.gauge import Gauge


@dataclass(frozen=True)
class Place(Strict):
    """The zone for one object, with its margin in m, and the speeds in m/s and rad/s under which it is at rest."""

    zone: str
    margin: Annotated[float, Interval(ge=-1, le=50)] | None = None
    speed: Annotated[float, Interval(gt=0, le=100)] = THRESHOLDS["speed"]
    angular_speed: Annotated[float, Interval(gt=0, le=1000)] = THRESHOLDS["angular_speed"]


class Placing(Gauged[Place]):
    """`place = { cube = "tray" }`: each object rests on its zone, with its centre inside, and no robot touches it.

    The centre of mass is seen along the zone's z axis. For a zone of 2 cm or less, the default margin is a quarter of
    its width.
    """

    KEY = "place"
    SETTING = dict[str, Annotated[Place, Shorthand("zone")]] | None

    @staticmethod
    def check(setting: dict[str, Place], config: RigConfig) -> None:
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

    def measure(self, subject: str, entry: Place, gauge: "Gauge") -> str:
        """Each limit is named after the flag of `Placement` that it decides."""
        config = self._world.config
        zone = (config.scene.furniture | config.scene.objects)[entry.zone]
        margin = _margin(entry, zone)
        centre = gauge.locate_centre(subject, entry.zone).position
        if zone.shape == "cylinder":
            gauge.require(centre[:2], 0, zone.size[0] - margin, "inside")
        else:
            for axis in range(2):
                room = zone.size[axis] / 2 - margin
                gauge.require(centre[axis : axis + 1], -room, room, "inside")
        _, velocity, turning = self._stage.live_motion(subject)
        gauge.require(velocity, 0, entry.speed, "at_rest")
        gauge.require(turning, 0, entry.angular_speed, "at_rest")
        gauge.require(gauge.feel(subject, [entry.zone]).touching, 1, 1, "touches_zone")
        gauge.require(gauge.feel(subject, config.preset.bodies).touching, 0, 0, "released")
        return f"put {subject} on {entry.zone}"

    def status(self, held: Mapping[str, int]) -> Mapping[str, object]:
        return {"objects": {name: self._placement(name, ticks) for name, ticks in held.items()}}

    @classmethod
    def unmet(cls, status: TaskStatus) -> dict[str, str]:
        return {name: _first_reason(each) for name, each in status["objects"].items() if not each["placed"]}

    def _placement(self, name: str, held: int) -> Placement:
        centre, velocity, turning = self._stage.motion(name)
        failed = self._gauges[name].complaints()
        return Placement(
            zone=self._setting[name].zone,
            placed=held >= max(1, 1000 * self._world.hold_s),
            held_s=held / 1000,
            touches_zone="touches_zone" not in failed,
            inside="inside" not in failed,
            at_rest="at_rest" not in failed,
            released="released" not in failed,
            handed_over=None,
            centre=centre,
            speed=math.hypot(*velocity),
            angular_speed=math.hypot(*turning),
        )


def _half_width(zone: Furniture) -> float:
    return zone.size[0] if zone.shape == "cylinder" else min(zone.size[:2]) / 2


def _margin(place: Place, zone: Furniture) -> float:
    """The margin in m. The default shrinks for a zone so small that it would leave no room."""
    usual = THRESHOLDS["margin"] if _half_width(zone) > THRESHOLDS["margin"] else _half_width(zone) / 2
    return usual if place.margin is None else place.margin


def _first_reason(placement: Placement) -> str:
    if not placement["inside"]:
        return f"is not inside {placement['zone']}"
    if not placement["touches_zone"]:
        return f"does not touch {placement['zone']}"
    if not placement["released"]:
        return "is touched by the robot"
    return "has not been at rest for long enough" if placement["at_rest"] else "is moving"
