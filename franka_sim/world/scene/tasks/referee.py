"""Scores a scene's task, on robot time."""

from collections.abc import Mapping
from typing import Any, cast

from franka_sim._util.memory import Remembered
from franka_sim._util.schema import Invalid
from franka_sim.api.answers import StageStatus, TaskStatus
from franka_sim.robot.description.robots import ArmDescription
from franka_sim.robot.firmware.journal import Journal
from franka_sim.world.physics.plant import Plant
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.tasks.condition import THRESHOLDS, Condition, World
from franka_sim.world.scene.tasks.task import Table, Task, tables


class Scorecard:
    """Judges the conditions of one table, a stage's or the task's own, and counts for how long its goals have held."""

    REMEMBERED = ("held", "reached_at", "_counts", "_waiting")

    def __init__(self, table: Table, world: World) -> None:
        self.table, self.hold = table, max(1, round(table.hold_s * 1000))
        self.conditions: list[Condition[Any]] = []
        for kind, setting in table.settings.items():
            subjects = list(dict.fromkeys(subject for each in self.conditions for subject in each.subjects))
            try:
                self.conditions.append(kind(setting, world.with_subjects(subjects)))
            except Invalid as error:
                raise table.blame(error) from None
        self._pairs = [(each, subject) for each in self.conditions for subject in each.subjects]
        checks = [(each, (i, each.is_met, subject)) for i, (each, subject) in enumerate(self._pairs)]
        self._goals = [check for each, check in checks if each.is_goal()]
        self._prerequisites = [check for each, check in checks if each.IS_PREREQUISITE]
        self.constraints = [(each, subject) for each, subject in self._pairs if each.IS_CONSTRAINT]
        self.clear()

    @property
    def description(self) -> str:
        return self.table.description or "; ".join(each.description for each in self.conditions if each.description)

    def clear(self) -> None:
        self.held = 0
        """The ticks for which all goals have held."""
        self.reached_at: int | None = None
        self._counts = [0] * len(self._pairs)
        """For each pair of a condition and a subject: the ticks that a goal has held, or 1 for a met prerequisite."""
        self._waiting = {subject for _, _, subject in self._prerequisites}
        """The subjects that have a prerequisite still to meet."""
        for condition in self.conditions:
            condition.clear()

    def count(self, time: int) -> None:
        counts, waiting, held = self._counts, self._waiting, self.held + 1
        for i, is_met, subject in self._goals:
            counts[i] = count = counts[i] + 1 if subject not in waiting and is_met(subject, time) else 0
            if count < held:
                held = count
        if waiting:
            held = 0
            for i, is_met, subject in self._prerequisites:
                if not counts[i] and is_met(subject, time):
                    counts[i] = 1
                    self._waiting = {name for other, _, name in self._prerequisites if not counts[other]}
        self.held = held

    def add_status(self, status: dict[str, object]) -> None:
        counted = list(zip(self._pairs, self._counts, strict=True))
        for condition in self.conditions:
            _merge(status, condition.status({name: count for (each, name), count in counted if each is condition}))


class Referee:
    """Takes a task through its stages, in order, and then judges its own goals. A broken constraint ends it.

    A stage stays reached. The task's own goals, if it has any, count only for as long as they hold.
    """

    REMEMBERED = ("_current", "_failure", "_announced")

    def __init__(
        self, task: Task, config: RigConfig, plant: Plant, arms: Mapping[str, ArmDescription], journal: Journal
    ) -> None:
        self._journal = journal
        own, *stages = tables(task)
        self._stages = [Scorecard(table, World(config, plant, arms, table.hold_s)) for table in stages]
        self._own = Scorecard(own, World(config, plant, arms, own.hold_s))
        self._cards = [*self._stages, self._own] if own.has_goals else self._stages
        cards = [*self._stages, self._own]
        self.parts: list[Remembered] = [*cards, *(each for card in cards for each in card.conditions)]
        """What a snapshot must remember beside the referee."""
        self.description = own.description or ", then ".join(card.description for card in self._cards)
        self.thresholds = THRESHOLDS | {"hold_s": own.hold_s}
        self.clear()

    @property
    def success(self) -> bool:
        last = self._cards[-1]
        return not self._failure and (last.held >= last.hold if last is self._own else last.reached_at is not None)

    @property
    def failure(self) -> str | None:
        """Which constraint was broken, and when."""
        return self._failure

    @property
    def score(self) -> float:
        """The share of the credit that has been earned."""
        earned = sum(card.table.credit for card in self._stages if card.reached_at is not None)
        return 1.0 if self.success else earned / sum(card.table.credit for card in self._cards)

    @property
    def held(self) -> int:
        """The ticks for which the last goals have held."""
        return self._cards[-1].held

    def clear(self) -> None:
        """Starts afresh, at the end of a reset."""
        self._current, self._announced = 0, False
        self._failure: str | None = None
        for card in (*self._stages, self._own):
            card.clear()
        self.resume()

    def resume(self) -> None:
        """Goes on after the furniture has moved."""
        for card in (*self._stages, self._own):
            for condition in card.conditions:
                condition.resume()

    def after_step(self, time: int) -> None:
        if self._failure:
            return
        card = self._cards[self._current]
        is_open = card.reached_at is None and card is not self._own
        for condition, subject in (*self._own.constraints, *card.constraints) if is_open else self._own.constraints:
            if not condition.is_met(subject, time):
                self._failure = f"{subject} {condition.reason(subject)} at {time / 1000:.3f} s"
                return
        if is_open or card is self._own:
            card.count(time)
        if card.held >= card.hold:
            if is_open:
                card.reached_at, self._current = time, min(self._current + 1, len(self._cards) - 1)
            if card is self._cards[-1] and not self._announced:
                self._announced = True
                self._journal.add("success", None, self.description)

    def status(self) -> TaskStatus:
        status: dict[str, object] = {
            "description": self.description,
            "success": self.success,
            "held_s": self.held / 1000,
            "objects": {},
            "thresholds": self.thresholds.copy(),
            "score": self.score,
            "failure": self._failure,
            "stages": [
                StageStatus(name=card.table.name, reached=card.reached_at is not None, time=_seconds(card.reached_at))
                for card in self._stages
            ],
            "conditions": {},
        }
        self._cards[self._current].add_status(status)
        return cast(TaskStatus, status)


def _seconds(time: int | None) -> float | None:
    return None if time is None else time / 1000


def _merge(table: dict[str, object], entries: Mapping[str, object]) -> None:
    for key, value in entries.items():
        if isinstance(inner := table.get(key), dict) and isinstance(value, dict):
            _merge(inner, value)
        else:
            table[key] = value
