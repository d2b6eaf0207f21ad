"""The base classes of a task's conditions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from franka_sim.api.answers import TaskStatus, Thresholds
from franka_sim.world.scene.config import RigConfig

if TYPE_CHECKING:  # reading a scene file does not load MuJoCo
    from franka_sim._util.compiled.program import Step
    from franka_sim.robot.description.robots import ArmDescription
    from franka_sim.world.physics.model.stage import Stage
    from franka_sim.world.physics.plant import Plant
    from franka_sim.world.scene.tasks.gauge import Gauge, Tally

THRESHOLDS = Thresholds(margin=0.01, speed=0.01, angular_speed=0.1, hold_s=0.5)
"""A task's default thresholds, in m, m/s, rad/s and s."""
HOLD = round(THRESHOLDS["hold_s"] * 1000)
"""The ticks for which all goals must hold together, unless the task says otherwise."""

Setting = TypeVar("Setting")
Entry = TypeVar("Entry")


@dataclass(frozen=True)
class World:
    """What a condition may observe."""

    config: RigConfig
    plant: "Plant"
    stage: "Stage"
    arms: Mapping[str, "ArmDescription"]
    new_gauge: Callable[[], "Gauge"]
    hold_s: float = THRESHOLDS["hold_s"]
    subjects: Sequence[str] = ()
    """The subjects of the same table's conditions that come earlier in `task.CONDITIONS`."""


class Condition(ABC, Generic[Setting]):
    """One key of a scene file's `[task]` table: how it is checked, judged and explained.

    A condition is judged for each of its subjects, which are usually objects. It is one of three kinds:

    - A goal must hold, for `hold_s` in a row and together with all other goals.
    - A prerequisite must be met once. Until then, no goal counts for that subject.
    - A constraint must hold in every tick. Once it is broken, the task has failed.

    The referee does the counting. A new condition is a subclass, listed in `task.CONDITIONS`. It adds a Python step to
    each tick, unless it derives from `Gauged`.
    """

    KEY: ClassVar[str]
    SETTING: ClassVar[object]
    """The type of the key's value, DEFAULT included, as pydantic checks it. A table can be a `Strict` dataclass."""
    DEFAULT: ClassVar[object] = None
    """The value at which the task does without this condition."""
    IS_PREREQUISITE: ClassVar[bool] = False
    IS_CONSTRAINT: ClassVar[bool] = False
    PERIOD: ClassVar[int] = 1
    """Ticks between verdicts. The last verdict stands in between."""
    REMEMBERED: ClassVar[tuple[str, ...]] = ()
    """The attributes that a snapshot saves."""

    subjects: Sequence[str]
    description = ""
    """What it asks for, in words. A task without a description in its file is described by these."""

    @abstractmethod
    def __init__(self, setting: Setting, world: World) -> None:
        """Sets `subjects`, or raises Invalid. The props are laid out only later, before `clear`."""

    @staticmethod
    @abstractmethod
    def check(setting: Setting, config: RigConfig) -> None:
        """Raises Invalid, when the file is loaded, if this scene or rig cannot meet the setting."""

    @classmethod
    def is_goal(cls) -> bool:
        return not (cls.IS_PREREQUISITE or cls.IS_CONSTRAINT)

    @staticmethod
    def pairs(setting: Setting) -> Iterable[tuple[str, str]]:
        """The pairs of bodies whose contact the setting needs or forbids."""
        return ()

    def names(self, subject: str) -> Sequence[str]:
        """The other bodies that it names for the subject, such as its zone."""
        return ()

    def reason(self, subject: str) -> str:
        """Why the subject fails now, as the rest of a sentence that starts with its name."""
        return f"broke {self.KEY}"

    def clear(self) -> None:
        """Starts afresh, at the end of a reset."""

    @abstractmethod
    def is_met(self, subject: str, time: int) -> bool:
        """The verdict after a tick, at this robot time in ms. It must be quick."""

    def judging(self, subject: str, tally: "Tally") -> "Step":
        """The step that clears `tally.met` if the subject fails."""

        def judge() -> None:
            tally.met = bool(self.is_met(subject, tally.time))

        return judge

    @abstractmethod
    def status(self, held: Mapping[str, int]) -> Mapping[str, object]:
        """Its entries of GET /sim/task/status. Tables that several conditions give are merged.

        To document a new entry, add it to `answers.TaskStatus`.

        `held` has, by subject, the ticks for which a goal has held, or 1 for a prerequisite that has been met.
        """

    @staticmethod
    @abstractmethod
    def unmet(status: TaskStatus) -> dict[str, str]:
        """For each subject that fails, the rest of a sentence that says why, such as "is moving".

        It runs in other processes, on the status alone, and also for tasks without this condition.
        """


class Measured(Condition[dict[str, Entry]]):
    """A condition with an entry for each subject. A subclass gives `reason`, which is empty while it is met."""

    def __init__(self, setting: dict[str, Entry], world: World) -> None:
        self._setting = setting
        self._world = world
        self._stage = world.stage
        self.subjects = list(setting)

    def names(self, subject: str) -> Sequence[str]:
        entry: object = self._setting[subject]
        values = entry if isinstance(entry, list) else vars(entry).values() if is_dataclass(entry) else [entry]
        return [value for value in values if isinstance(value, str)]

    def is_met(self, subject: str, time: int) -> bool:
        return not self.reason(subject)

    def status(self, held: Mapping[str, int]) -> Mapping[str, object]:
        def why(subject: str) -> str:
            early = held[subject] < 1000 * self._world.hold_s
            return self.reason(subject) or ("has not stayed so for long enough" if early else "")

        return {"conditions": {self.KEY: {subject: why(subject) for subject in held}}} if self.is_goal() else {}

    @classmethod
    def unmet(cls, status: TaskStatus) -> dict[str, str]:
        return {subject: why for subject, why in status["conditions"].get(cls.KEY, {}).items() if why}


class Gauged(Measured[Entry]):
    """A condition that kernels judge. A subclass gives `measure`, which states it as limits on measurements."""

    def __init__(self, setting: dict[str, Entry], world: World) -> None:
        super().__init__(setting, world)
        self._gauges = {subject: world.new_gauge() for subject in setting}
        wishes = [self.measure(subject, entry, self._gauges[subject]) for subject, entry in setting.items()]
        self.description = "; ".join(filter(None, wishes))

    @abstractmethod
    def measure(self, subject: str, entry: Entry, gauge: "Gauge") -> str | None:
        """Gives the subject's gauge its limits, or raises Invalid. A goal returns what it asks for, in words."""

    def judging(self, subject: str, tally: "Tally") -> "Step":
        return self._gauges[subject].judging(tally)

    def reason(self, subject: str) -> str:
        return next(iter(self._gauges[subject].complaints()), "")
