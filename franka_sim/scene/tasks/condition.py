"""The interface of a task's conditions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from franka_sim.api.answers import TaskStatus, Thresholds

if TYPE_CHECKING:
    from franka_sim.physics.plant import Stage
    from franka_sim.scene.config import RigConfig

THRESHOLDS = Thresholds(margin=0.01, speed=0.01, angular_speed=0.1, hold_s=0.5)
"""In m, m/s, rad/s and s."""
HOLD = round(THRESHOLDS["hold_s"] * 1000)
"""The ticks for which all goals must hold together."""

Setting = TypeVar("Setting")


@dataclass(frozen=True)
class World:
    """What a condition may observe."""

    config: "RigConfig"
    stage: "Stage"
    subjects: Sequence[str]
    """The subjects of the conditions that stand before it in `task.CONDITIONS`."""


class Condition(ABC, Generic[Setting]):
    """One key of a scene file's `[task]` table, and all that it means.

    A condition is judged for each of its subjects, which are usually objects. It is one of two kinds:

    - A goal must hold, for HOLD ticks in a row and together with all other goals.
    - A prerequisite must be met once. Until then, no goal counts for that subject.

    The referee does the counting. A new condition is a subclass, listed in `task.CONDITIONS`.
    """

    KEY: ClassVar[str]
    SETTING: ClassVar[object]
    """The type of the key's value, DEFAULT included, as pydantic checks it. A table can be a `Strict` dataclass."""
    DEFAULT: ClassVar[object] = None
    """The value at which the task does without this condition."""
    IS_PREREQUISITE: ClassVar[bool] = False
    REMEMBERED: ClassVar[tuple[str, ...]] = ()
    """The attributes that a snapshot saves."""

    subjects: Sequence[str]
    description = ""
    """Its part of the description of a task that has none in its file."""

    @abstractmethod
    def __init__(self, setting: Setting, world: World) -> None:
        """Sets `subjects`. The props are laid out only later, before `clear`."""

    @staticmethod
    @abstractmethod
    def check(setting: Setting, config: "RigConfig") -> None:
        """Raises Invalid, when the file is loaded, if this scene or rig cannot meet the setting."""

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
