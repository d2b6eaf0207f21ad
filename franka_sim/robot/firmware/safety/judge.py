"""Decides what a tick's breaches lead to: nothing, a warning or a reflex."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from franka_sim.api.answers import Breach
from franka_sim.robot.fci.enums import Error
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.cadence import FILTER_MEMORY, present_span
from franka_sim.robot.firmware.cycle import RUNNING, present_leniency
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.motion import Motion
from franka_sim.robot.firmware.policy import Policy
from franka_sim.robot.firmware.safety import rules
from franka_sim.robot.firmware.safety.breaches import Breaches
from franka_sim.robot.firmware.safety.explain import describe, explain
from franka_sim.robot.firmware.safety.probation import JITTER, Jump, Terms, trace_of
from franka_sim.robot.firmware.safety.rules import SKIPPING, SMOOTHNESS, Rule, Trait, having, mask, rules_in
from franka_sim.robot.firmware.timing import MOST_LOST, CommandTiming

log = logging.getLogger(__name__)


class _Level(NamedTuple):
    """A rate that has kept its value from the first to the last of these cycles."""

    rule: Rule
    value: float
    first: int
    last: int


_LEVEL = 0.05  # the share of its value within which a rate counts as level
_SUSTAINED = 5  # cycles for which a rate must be level to count as sustained
_JERK = having(Trait.JERK)
_ELBOW = having(Trait.ELBOW)  # a position, whatever the generator
# The masks of the rules on the first derivative of a motion's commands, which uneven timing stretches by the span at
# most. It can break the rules on higher derivatives by any amount.
_OF_POSITIONS = having(Trait.VELOCITY | Trait.TORQUE_RATE)
_OF_VELOCITIES = having(Trait.ACCELERATION | Trait.TORQUE_RATE) & ~_ELBOW | _OF_POSITIONS & _ELBOW


@dataclass
class Judge:
    """Weighs one robot's breaches against the policy, and against what our own clock has done to its client."""

    role: str
    policy: Policy
    journal: Journal
    timing: CommandTiming
    terms: Terms
    cause: Callable[[Rule], str]  # the robot's own account of a breach, or nothing
    remark: Callable[[Rule], str]  # a line to add to any account
    trip: Callable[[list[Error], str, Breach], None]  # raises a reflex, given its errors and its explanation

    def __post_init__(self) -> None:
        self.breaches = Breaches()
        self.probation: list[Jump] = []  # the jumps that are not yet explained
        self._level: _Level | None = None

    def tolerates_loss(self) -> bool:
        """Checks the cycles lost in a row, after one more. Returns whether the robot may go on."""
        aborts = self.timing.counts.charged_in_a_row >= MOST_LOST and self.policy.abort_on_lost_packets
        self._bound_losses(0, 0.0 if aborts else math.inf)
        return not aborts

    def note_wait(self, seconds: float) -> None:
        """Notes, among the margins, the cycles that a robot would have lost while the clock waited for the client."""
        if self.timing.cycle.phase == RUNNING:
            self._bound_losses(math.ceil(seconds / DT - 1e-9), math.inf)

    def _bound_losses(self, more: int, tolerance: float) -> None:
        self.breaches.bound(Rule.LOST_PACKETS, [self.timing.lost_in_a_row + more], MOST_LOST - 1, tolerance)

    def excuse_skip(self, motion: Motion, absorb: Callable[[Motion, float], bool]) -> None:
        """Puts a jump on probation that is within the limits on the wall clock, if ours has just been out of step."""
        breaches = self.breaches
        slopes = _OF_POSITIONS if motion.commands_positions else _OF_VELOCITIES
        span = present_span(self.policy.cadence.pulse, motion.skips > 0)
        if span > 1 and breaches.broken & SMOOTHNESS and not self._is_sustained(slopes):
            within = all(breaches.is_within(rule, span) for rule in rules_in(breaches.broken & slopes))
            if within and absorb(motion, span):
                self._admit(breaches.broken & (slopes | SMOOTHNESS))
                breaches.excuse(slopes | SMOOTHNESS)
                motion.skips += 1

    def excuse_steps(self, motion: Motion, steps: int) -> None:
        """Puts a twist's steps on probation that are within the limits, over the time for which it was held before.

        `steps` is the mask of the acceleration rules that they break.
        """
        trace = trace_of(self.timing, "O_dP_EE_c")
        last = len(trace.times) - 1
        first = max(0, last - FILTER_MEMORY)
        for rule in rules_in(steps):
            part = slice(0, 3) if rule is Rule.TRANSLATION_ACCELERATION else slice(3, 6)
            way = np.linalg.norm(np.diff(trace.values[first:, part], axis=0), axis=1).sum()
            if way > self.breaches.worst(rule)[2] * (trace.duration(first, last) + JITTER) * DT:
                return self.breaches.count(rule, *self.breaches.worst(rule))
        self._admit(steps)
        self.breaches.waive(steps)
        motion.skips += 1

    def review_jumps(self, motion: Motion, is_final: bool) -> bool:
        """Reviews the jumps on probation after a command, and returns whether the motion survives."""
        for jump in list(self.probation):
            age = self.timing.counts.taken - jump.number
            if not is_final and (age == 0 or age % FILTER_MEMORY):
                continue
            if not (step := jump.as_step(self.timing, motion, self.terms)):
                self.probation.remove(jump)
            elif is_final or age >= self.terms.patience:
                self.probation.clear()
                for rule, worst in jump.breaches.items():
                    self.breaches.count(rule, *worst)
                return self.sentence(motion, step)
        return True

    def _admit(self, broken: int) -> None:
        """Puts the last command on probation, for the rules of this mask."""
        taken = self.timing.counts.taken
        if not self.probation or taken >= self.probation[-1].number + FILTER_MEMORY:
            breaches = {rule: self.breaches.worst(rule) for rule in rules_in(broken)}
            self.probation.append(Jump(taken, self.timing.cycle.time, breaches))

    def _is_sustained(self, slopes: int) -> bool:
        """Whether one rate has stood beyond its limit for some cycles, by more than slow ticks explain.

        A skip is a spike, and a filter makes it decay. A rate that stays level is the client's own plan.
        """
        rule = next(iter(rules_in(self.breaches.broken & SMOOTHNESS & ~_JERK)), None)
        if rule is None:
            return False
        value = self.breaches.worst(rule)[1]
        cycle = self.timing.counts.cycles
        level = self._level
        if not (level and level.rule is rule and level.last == cycle - 1 and abs(value / level.value - 1) < _LEVEL):
            level = _Level(rule, value, cycle, cycle)
        self._level = level._replace(last=cycle)
        stretch = self.policy.cadence.pulse.last ** (1 if mask(rule) & slopes else 2)
        return cycle - level.first >= _SUSTAINED and not self.breaches.is_within(rule, max(1.0, stretch))

    def still_broken(self, motion: Motion) -> bool:
        """Excuses the breaches that the present leniency covers. Returns whether any others are left."""
        if (leniency := present_leniency(self.timing.cycle)) > 1:
            broken = self.breaches.broken
            self.breaches.excuse(SMOOTHNESS if leniency < math.inf else SKIPPING, leniency)
            excused = broken & ~self.breaches.broken & having(Trait.LIMIT)
            # After more losses the robot has slowed down by itself, and libfranka's filter follows it.
            if excused and motion.is_cyclic and self.timing.recent_losses(2 * MOST_LOST) < MOST_LOST:
                self._admit(excused)
        return bool(self.breaches.broken)

    def sentence(self, motion: Motion, cause: str = "") -> bool:
        """Raises the reflex for the broken rules, and clears them. Returns whether the motion survives.

        It survives where limits are not enforced. The log then warns of each rule once in a motion.
        """
        broken, self.breaches.broken = self.breaches.broken, 0
        if self.policy.enforce_motion_limits or broken & mask(Rule.LOST_PACKETS):
            self.trip(*self._reflex(motion, broken, cause))
            return False
        if fresh := broken & ~motion.warned:
            _, text, _ = self._reflex(motion, fresh, cause)
            log.warning("%s: a robot would stop here with a reflex: %s", self.role, text)
            self.journal.add("limit_warning", self.role, text)
            motion.warned |= broken
        return True

    def _reflex(self, motion: Motion, broken: int, cause: str) -> tuple[list[Error], str, Breach]:
        self.breaches.excused_for = 0  # what stops a motion counts among its margins
        reported = rules.reported(broken)
        errors = rules.errors_of(reported, motion.protocol, motion.is_cartesian)
        cause = "\n    ".join(filter(None, [cause or self.cause(reported[0]), self.remark(reported[0])]))
        text = explain(errors, reported, self.breaches, motion, self.timing, cause)
        return errors, text, describe(reported[0], *self.breaches.worst(reported[0]))
