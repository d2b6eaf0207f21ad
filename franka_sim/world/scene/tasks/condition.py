"""The interface of a task's conditions."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from franka_sim.api.answers import TaskStatus, Thresholds

if TYPE_CHECKING:
    from franka_sim.robot.description.robots import ArmDescription
    from franka_sim.world.physics.plant import Plant, Stage
    from franka_sim.world.scene.config import RigConfig

THRESHOLDS = Thresholds(margin=0.01, speed=0.01, angular_speed=0.1, hold_s=0.5)
"""In m, m/s, rad/s and s."""
HOLD = round(THRESHOLDS["hold_s"] * 1000)
"""The ticks for which all goals must hold together, unless the task says otherwise."""

Setting = TypeVar("Setting")
Table = TypeVar("Table", bound=Mapping[str, object])


@dataclass(frozen=True)
class World:
    """What a condition may observe."""

    config: "RigConfig"
    plant: "Plant"
    arms: Mapping[str, "ArmDescription"]
    hold_s: float
    subjects: Sequence[str] = ()
    """The subjects of the conditions that stand before it in `task.CONDITIONS`."""

    @property
    def stage(self) -> "Stage":
        return self.plant.stage

    def with_subjects(self, subjects: Sequence[str]) -> "World":
        return replace(self, subjects=subjects)


class Condition(ABC, Generic[Setting]):
    """One key of a scene file's `[task]` table, and all that it means.

    A condition is judged for each of its subjects, which are usually objects. It is one of three kinds:

    - A goal must hold, for `hold_s` in a row and together with all other goals.
    - A prerequisite must be met once. Until then, no goal counts for that subject.
    - A constraint must hold in every tick. Once it is broken, the task has failed.

    The referee does the counting. A new condition is a subclass, listed in `task.CONDITIONS`.
    """

    KEY: ClassVar[str]
    SETTING: ClassVar[object]
    """The type of the key's value, DEFAULT included, as pydantic checks it. A table can be a `Strict` dataclass."""
    DEFAULT: ClassVar[object] = None
    """The value at which the task does without this condition."""
    IS_PREREQUISITE: ClassVar[bool] = False
    IS_CONSTRAINT: ClassVar[bool] = False
    REMEMBERED: ClassVar[tuple[str, ...]] = ()
    """The attributes that a snapshot saves."""

    subjects: Sequence[str]
    description = ""
    """Its part of the description of a task that has none in its file."""

    @abstractmethod
    def __init__(self, setting: Setting, world: World) -> None:
        """Sets `subjects`. It may raise Invalid too. The props are laid out only later, before `clear`."""

    @staticmethod
    @abstractmethod
    def check(setting: Setting, config: "RigConfig") -> None:
        """Raises Invalid, when the file is loaded, if this scene or rig cannot meet the setting."""

    @classmethod
    def is_goal(cls) -> bool:
        return not (cls.IS_PREREQUISITE or cls.IS_CONSTRAINT)

    @staticmethod
    def pairs(setting: Setting) -> Iterable[tuple[str, str]]:
        """The contacts that the setting is about."""
        return ()

    def reason(self, subject: str) -> str:
        """Of a constraint that has just been broken: the rest of a sentence that says how."""
        return f"broke {self.KEY}"

    def clear(self) -> None:
        """Starts afresh, at the end of a reset."""

    def resume(self) -> None:
        """Drops what it has cached, after a reset or a restored snapshot has moved the furniture."""

    @abstractmethod
    def is_met(self, subject: str, time: int) -> bool:
        """Called after each tick, with robot time in ms, so it must be quick."""

    @abstractmethod
    def status(self, held: Mapping[str, int]) -> Mapping[str, object]:
        """Its entries of GET /sim/task/status. Tables that several conditions give are merged.

        `held` has, by subject, the ticks for which a goal has held, or 1 for a prerequisite that has been met.
        """

    @staticmethod
    @abstractmethod
    def unmet(status: TaskStatus) -> dict[str, str]:
        """For each subject that fails, the rest of a sentence that says why, such as "is moving".

        It runs in other processes, on the status alone, and also for tasks without this condition.
        """


class Measured(Condition[Table]):
    """A condition whose setting is a table by subject. A subclass gives `reason`, which is empty while it is met."""

    PERIOD: ClassVar[int] = 1
    """Ticks between readings."""
    REMEMBERED = ("_reasons",)

    def __init__(self, setting: Table, world: World) -> None:
        self._setting, self._world, self._stage, self.subjects = setting, world, world.stage, list(setting)
        self._reasons: dict[str, str] = {}

    def clear(self) -> None:
        self._reasons = {}

    def is_met(self, subject: str, time: int) -> bool:
        if time % self.PERIOD == 0 or subject not in self._reasons:
            self._reasons[subject] = self.reason(subject)
        return not self._reasons[subject]

    def status(self, held: Mapping[str, int]) -> Mapping[str, object]:
        def why(subject: str) -> str:
            return self.reason(subject) or "has not stayed so for long enough" * (
                held[subject] < 1000 * self._world.hold_s
            )

        return {"conditions": {self.KEY: {subject: why(subject) for subject in held}}} if self.is_goal() else {}

    @classmethod
    def unmet(cls, status: TaskStatus) -> dict[str, str]:
        return {subject: why for subject, why in status.get("conditions", {}).get(cls.KEY, {}).items() if why}
