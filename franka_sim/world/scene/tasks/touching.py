"""The conditions on contacts: touching, never touching, a force that is never passed, and a handover between arms."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval

from franka_sim._util.schema import Invalid, Shorthand, one_of
from franka_sim.api.answers import TaskStatus
from franka_sim.world.physics.collision_masks import FLOOR
from franka_sim.world.physics.props import MOUNT, WALLS
from franka_sim.world.physics.terms import GRAVITY
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.tasks.condition import Gauged, World

if TYPE_CHECKING:
    from franka_sim.world.scene.tasks.gauge import Gauge

_Others = dict[str, Annotated[list[str], Shorthand()]]
_Forces = dict[str, Annotated[float, Interval(gt=0, le=100_000)]]


def _bodies(config: RigConfig) -> list[str]:
    return [*config.scene.objects, *config.scene.furniture, *sorted(config.preset.bodies), *_surroundings(config)]


def _surroundings(config: RigConfig) -> list[str]:
    return [FLOOR, WALLS] if config.scene.room and config.scene.room.solid else [FLOOR]


class Touching(Gauged[list[str]]):
    """`touch = { sponge = "board" }`: each robot or prop touches that one, or all of that list."""

    KEY = "touch"
    SETTING = _Others | None

    @classmethod
    def check(cls, setting: _Others, config: RigConfig) -> None:
        fixed = {MOUNT, *_surroundings(config)}
        fixed |= {name for name, prop in config.scene.furniture.items() if not prop.mjcf}
        for name in (name for name, others in setting.items() if not others):
            raise Invalid(f"task.{cls.KEY}.{name}", "the list is empty")
        for name, other in cls.pairs(setting):
            one_of(f"task.{cls.KEY}", name, _bodies(config))
            one_of(f"task.{cls.KEY}.{name}", other, (each for each in _bodies(config) if each != name))
            if {name, other} <= fixed:
                raise Invalid(f"task.{cls.KEY}.{name}", f"neither it nor {other} can move, so they never meet")

    @staticmethod
    def pairs(setting: _Others) -> Iterable[tuple[str, str]]:
        return ((name, other) for name, others in setting.items() for other in others)

    def measure(self, subject: str, entry: list[str], gauge: "Gauge") -> str | None:
        for other in entry:
            gauge.require(gauge.feel(subject, [other]).pressing, 1, 1, f"does not touch {other}")
        return "; ".join(f"touch {other} with {subject}" for other in entry)


class NeverTouching(Touching):
    """`never_touch = { arm = ["vase", "floor"] }`: each robot or prop touches none of those, ever."""

    KEY = "never_touch"
    IS_CONSTRAINT = True

    def measure(self, subject: str, entry: list[str], gauge: "Gauge") -> None:
        for other in entry:
            gauge.require(gauge.feel(subject, [other]).pressing, 0, 0, f"touched {other}")


class MostForce(Gauged[float]):
    """`max_force = { socket = 40 }`: no other robot or prop ever presses on it with more, in N."""

    KEY = "max_force"
    SETTING = _Forces | None
    IS_CONSTRAINT = True

    @staticmethod
    def check(setting: _Forces, config: RigConfig) -> None:
        for name in setting:
            one_of("task.max_force", name, _bodies(config))

    def measure(self, subject: str, entry: float, gauge: "Gauge") -> None:
        if subject in self._world.config.scene.objects and entry <= (weight := GRAVITY * self._stage.mass(subject)):
            raise Invalid(f"task.max_force.{subject}", f"its own weight of {weight:.3g} N is more than that")
        others = sorted({*self._world.plant.contact_log.owners} - {subject})
        contacts = gauge.feel(subject, others)

        def complaint(force: float) -> str:
            return f"got {force:.1f} N from {others[contacts.strongest]}, over {entry:g} N,"

        gauge.require(contacts.force, 0, entry, complaint)


class Handover(Gauged[bool]):
    """`handover = true`: each object must be handed over, which it is once two arms touch it, and nothing else does."""

    KEY = "handover"
    SETTING = bool
    DEFAULT = False
    IS_PREREQUISITE = True
    PERIOD = 10  # a handover lasts far longer

    def __init__(self, setting: object, world: World) -> None:
        super().__init__({name: True for name in world.subjects if name in world.config.scene.objects}, world)

    @staticmethod
    def check(setting: object, config: RigConfig) -> None:
        if len(config.preset.arms) < 2:
            raise Invalid("task.handover", "it needs two arms: a rig of duo or mobile-duo, or a cell")

    def measure(self, subject: str, entry: bool, gauge: "Gauge") -> None:
        arms = self._world.config.preset.arms
        rest = {*self._world.plant.contact_log.owners} - {subject, *arms}
        gauge.require(gauge.feel(subject, arms).touching, 2, 2, "is not held by two arms")
        gauge.require(gauge.feel(subject, rest).touching, 0, 0, "touches something else")

    def status(self, held: Mapping[str, int]) -> Mapping[str, object]:
        return {"objects": {name: {"handed_over": bool(met)} for name, met in held.items()}}

    @classmethod
    def unmet(cls, status: TaskStatus) -> dict[str, str]:
        return {name: "was not handed over" for name, each in status["objects"].items() if each["handed_over"] is False}
