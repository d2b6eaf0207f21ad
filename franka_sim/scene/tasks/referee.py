"""Scores a scene's task, on robot time."""

from collections.abc import Mapping
from typing import Any, cast

from franka_sim.api.answers import TaskStatus
from franka_sim.firmware.journal import Journal
from franka_sim.physics.plant import Stage
from franka_sim.scene.config import RigConfig
from franka_sim.scene.tasks.condition import HOLD, THRESHOLDS, Condition, World
from franka_sim.scene.tasks.task import Task, settings


class Referee:
    """Judges a task's conditions after each tick, and counts for how long its goals have held.

    A snapshot must remember the referee and each of its `conditions`.
    """

    REMEMBERED = ("held", "_counts", "_waiting", "_announced")

    def __init__(self, task: Task, config: RigConfig, stage: Stage, journal: Journal) -> None:
        self._journal = journal
        self.conditions: list[Condition[Any]] = []
        for kind, setting in settings(task).items():
            subjects = list(dict.fromkeys(subject for each in self.conditions for subject in each.subjects))
            self.conditions.append(kind(setting, World(config, stage, subjects)))
        parts = [each.description for each in self.conditions if each.description]
        self.description = task.description or "; ".join(parts)
        pairs = [(each, subject) for each in self.conditions for subject in each.subjects]
        self._pairs = pairs
        checks = [(each.IS_PREREQUISITE, (i, each.is_met, subject)) for i, (each, subject) in enumerate(pairs)]
        self._goals = [check for is_prerequisite, check in checks if not is_prerequisite]
        self._prerequisites = [check for is_prerequisite, check in checks if is_prerequisite]
        self.clear()

    @property
    def success(self) -> bool:
        return self.held >= HOLD

    def clear(self) -> None:
        """Starts afresh, at the end of a reset."""
        self.held = 0
        """The ticks for which all goals have held."""
        self._counts = [0] * len(self._pairs)
        """For each pair of a condition and a subject: the ticks that a goal has held, or 1 for a met prerequisite."""
        self._waiting = {subject for _, _, subject in self._prerequisites}
        """The subjects that have a prerequisite still to meet."""
        self._announced = False
        for condition in self.conditions:
            condition.clear()
        self.resume()

    def resume(self) -> None:
        """Goes on after the furniture has moved."""
        for condition in self.conditions:
            condition.resume()

    def after_step(self, time: int) -> None:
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
        if held >= HOLD and not self._announced:
            self._announced = True
            self._journal.add("success", None, self.description)

    def status(self) -> TaskStatus:
        status: dict[str, object] = {
            "description": self.description,
            "success": self.success,
            "held_s": self.held / 1000,
            "objects": {},
            "thresholds": THRESHOLDS.copy(),
        }
        counted = list(zip(self._pairs, self._counts, strict=True))
        for condition in self.conditions:
            _merge(
                status, condition.status({subject: count for (each, subject), count in counted if each is condition})
            )
        return cast(TaskStatus, status)


def _merge(table: dict[str, object], entries: Mapping[str, object]) -> None:
    for key, value in entries.items():
        if isinstance(inner := table.get(key), dict) and isinstance(value, dict):
            _merge(inner, value)
        else:
            table[key] = value
