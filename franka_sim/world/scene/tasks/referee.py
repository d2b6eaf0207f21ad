"""Scores a scene's task, on robot time."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

from franka_sim._util.compiled.program import Handler, Step, call, unless, when
from franka_sim._util.compiled.structs import Field, Struct, field, struct, table
from franka_sim._util.memory import Remembered, remember
from franka_sim._util.schema import Invalid
from franka_sim.api.answers import StageStatus, TaskStatus
from franka_sim.robot.description.robots import ArmDescription
from franka_sim.robot.firmware.journal import Journal
from franka_sim.world.physics.plant import Plant
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.tasks.condition import THRESHOLDS, Condition, World
from franka_sim.world.scene.tasks.gauge import Gauge, Streak, Tally, count, open_tally
from franka_sim.world.scene.tasks.interventions import Interventions
from franka_sim.world.scene.tasks.task import Table, tables


class _Check(NamedTuple):
    """One condition on one subject, with its verdict."""

    condition: Condition[Any]
    subject: str
    tally: Tally

    @property
    def met(self) -> Field:
        return field(self.tally, "met")

    def judging(self, time: Field) -> Step:
        verdict = self.condition.judging(self.subject, self.tally)
        return [call(open_tally, self.tally, time.address), when(field(self.tally, "due"), verdict)]


class Scorecard:
    """The conditions of one table, a stage's or the task's own, with a tally for each of their subjects."""

    REMEMBERED = ("streak", "_tallies")

    def __init__(self, source: Table, world: World) -> None:
        self.table = source
        self.streak = Streak(needed=max(1, round(source.hold_s * 1000)))
        self.conditions: list[Condition[Any]] = []
        for kind, setting in source.settings.items():
            subjects = list(dict.fromkeys(subject for each in self.conditions for subject in each.subjects))
            try:
                self.conditions.append(kind(setting, replace(world, hold_s=source.hold_s, subjects=subjects)))
            except Invalid as error:
                raise source.blame(error) from None
        pairs = [(each, subject) for each in self.conditions for subject in each.subjects]
        self._tallies = table(Tally, len(pairs))
        self._tallies["period"] = [each.PERIOD for each, _ in pairs]
        self._checks = [_Check(*pair, Tally.over(self._tallies[i : i + 1])) for i, pair in enumerate(pairs)]
        self.goals = [(subject, each.names(subject)) for each, subject in pairs if each.is_goal()]
        """Each goal's subject, with the other bodies that it names."""
        self.constraints = [check for check in self._checks if check.condition.IS_CONSTRAINT]
        self.description = source.description or "; ".join(filter(None, (each.description for each in self.conditions)))

    @property
    def time(self) -> int:
        """Robot time in ms at the last verdict."""
        return int(self._tallies["time"].max())

    def counting(self, time: Field, completed: Handler) -> Step:
        """Judges the goals and counts. A prerequisite is judged last, so its subject counts from the next tick on."""
        prerequisites = [check for check in self._checks if check.condition.IS_PREREQUISITE]

        def once_allowed(goal: _Check) -> Step:
            step = goal.judging(time)
            for check in prerequisites:
                step = when(check.met, step) if check.subject == goal.subject else step
            return step

        return [
            [once_allowed(check) for check in self._checks if check.condition.is_goal()],
            call(count, self.streak, self._tallies, then=completed),
            [unless(check.met, check.judging(time)) for check in prerequisites],
        ]

    def add_status(self, status: dict[str, object]) -> None:
        for condition in self.conditions:
            tallies = {check.subject: check.tally for check in self._checks if check.condition is condition}
            held = {name: each.held if condition.is_goal() else int(each.met) for name, each in tallies.items()}
            _merge(status, condition.status(held))


@struct
class _Progress(Struct):
    stages: int  # how many have been reached
    failed: bool
    announced: bool  # the journal has the success


class Referee:
    """Takes a task through its stages, in order, and then judges its own goals. A broken constraint ends it.

    A stage stays reached. The task's own goals, if it has any, count only for as long as they hold. Goals that the
    control API has reached, by moving props, fail the task.
    """

    REMEMBERED = ("_progress", "_reached_at", "failure", "interventions")

    def __init__(
        self,
        task: Mapping[str, object],
        config: RigConfig,
        plant: Plant,
        arms: Mapping[str, ArmDescription],
        journal: Journal,
    ) -> None:
        self._journal = journal
        world = World(config, plant, plant.stage, arms, lambda: Gauge(plant))
        self._own, *self._stages = cards = [Scorecard(each, world) for each in tables(task)]
        self._cards = [*self._stages, self._own] if self._own.table.has_goals else self._stages
        """The scorecards that have goals, in the order in which they are judged."""
        self._conditions = [each for card in cards for each in card.conditions]
        self._progress = _Progress()
        self._reached_at: list[float] = []
        """The robot time in s of each stage that has been reached."""
        self.failure: str | None = None
        """Which constraint was broken, or which goal was not a robot's work, and when."""
        self.interventions = Interventions(plant.contact_log, config.preset.bodies)
        self._props = config.scene.furniture | config.scene.objects
        self._named = {name for card in cards for subject, others in card.goals for name in (subject, *others)}
        self.parts: list[Remembered] = [self, *cards, *self._conditions]
        """All that a snapshot must remember."""
        self.description = self._own.table.description or ", then ".join(card.description for card in self._cards)
        self.thresholds = THRESHOLDS | {"hold_s": self._own.table.hold_s}
        self._start_again = remember(self, *cards)
        self.clear()

    @property
    def success(self) -> bool:
        streak = self._cards[-1].streak
        return not self.failure and streak.held >= streak.needed

    @property
    def score(self) -> float:
        """The share of the credit that has been earned."""
        earned = sum(card.table.credit for card in self._stages[: self._progress.stages])
        return 1.0 if self.success else earned / sum(card.table.credit for card in self._cards)

    @property
    def held(self) -> int:
        """The ticks for which the last goals have held."""
        return self._cards[-1].streak.held

    @property
    def standing(self) -> tuple[Streak, Field]:
        """For a kernel: the last goals' streak, and whether the task has failed."""
        return self._cards[-1].streak, field(self._progress, "failed")

    def clear(self) -> None:
        """Starts afresh, at the end of a reset."""
        self._start_again()
        for condition in self._conditions:
            condition.clear()

    def after_step(self, time: Field) -> Step:
        """Judges a tick. `time` is robot time in ms. Python runs only as goals are reached or a constraint breaks."""
        failed = field(self._progress, "failed")

        def guarding(card: Scorecard) -> Step:
            return [
                unless(failed, check.judging(time), unless(check.met, functools.partial(self._fail, check)))
                for check in card.constraints
            ]

        def judging(card: Scorecard) -> Step:
            counting = card.counting(time, functools.partial(self._complete, card))
            return [guarding(card) if card is not self._own else (), unless(failed, counting)]

        stages = field(self._progress, "stages")
        cards = [when(stages, judging(card), equals=index) for index, card in enumerate(self._cards)]
        return [guarding(self._own), cards[::-1]]  # backwards, so that the next stage begins with the next tick

    def status(self) -> TaskStatus:
        stages = itertools.zip_longest(self._stages, self._reached_at)
        status: dict[str, object] = {
            "description": self.description,
            "success": self.success,
            "held_s": self.held / 1000,
            "objects": {},
            "thresholds": self.thresholds.copy(),
            "score": self.score,
            "failure": self.failure,
            "placed_props": sorted(self._named & self.interventions.placed.keys()),
            "stages": [StageStatus(name=card.table.name, reached=at is not None, time=at) for card, at in stages],
            "conditions": {},
        }
        self._cards[min(self._progress.stages, len(self._cards) - 1)].add_status(status)
        return cast(TaskStatus, status)

    def _fail(self, check: _Check) -> None:
        self._progress.failed = True
        self.failure = f"{check.subject} {check.condition.reason(check.subject)} at {check.tally.time / 1000:.3f} s"

    def _complete(self, card: Scorecard) -> None:
        """The card's goals have held for long enough."""
        for subject, others in card.goals:
            if subject in self._props and (objection := self.interventions.objection(subject, others)):
                self._progress.failed = True
                self.failure = objection
                return
        if card is not self._own:
            self._progress.stages += 1
            self._reached_at.append(card.time / 1000)
        if card is self._cards[-1] and not self._progress.announced:
            self._progress.announced = True
            self._journal.add("success", None, self.description)


def _merge(table: dict[str, object], entries: Mapping[str, object]) -> None:
    for key, value in entries.items():
        if isinstance(inner := table.get(key), dict) and isinstance(value, dict):
            _merge(inner, value)
        else:
            table[key] = value
