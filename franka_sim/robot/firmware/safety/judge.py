"""Decides what a tick's breaches lead to: nothing, a warning or a reflex."""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from franka_sim.api.answers import Breach
from franka_sim.robot.fci.enums import Error
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.cadence import FILTER_MEMORY
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.motion import Motion
from franka_sim.robot.firmware.policy import Policy
from franka_sim.robot.firmware.safety.breaches import Breaches
from franka_sim.robot.firmware.safety.explain import describe, explain
from franka_sim.robot.firmware.safety.jumps import JITTER
from franka_sim.robot.firmware.safety.probation import Probation, Terms
from franka_sim.robot.firmware.safety.rules import (
    SKIPPING,
    SMOOTHNESS,
    Rule,
    Trait,
    errors_of,
    having,
    mask,
    reported,
    rules_in,
)
from franka_sim.robot.firmware.timing import MOST_LOST, CommandTiming

log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    errors: list[Error]
    explanation: str
    breach: Breach


class _Rates(NamedTuple):
    """The rules on a motion's commands, as masks."""

    first: int
    """On their first derivative, which uneven timing stretches by the span at most."""
    higher: int
    """On higher derivatives, which it can break by any amount."""


class _Level(NamedTuple):
    """A rate that has kept its value from the first to the last of these cycles."""

    rule: Rule
    value: float
    first: int
    last: int


_LEVEL, _SUSTAINED = 0.05, 5  # a rate is sustained once it has kept within this share of its value for so many cycles
_JERK = having(Trait.JERK)
_ELBOW = having(Trait.ELBOW)  # a position, whatever the generator
_OF_POSITIONS = _Rates(having(Trait.VELOCITY | Trait.TORQUE_RATE), having(Trait.ACCELERATION | Trait.JERK))
_OF_VELOCITIES = _Rates(
    having(Trait.ACCELERATION | Trait.TORQUE_RATE) & ~_ELBOW | _OF_POSITIONS.first & _ELBOW,
    having(Trait.JERK) | _OF_POSITIONS.higher & _ELBOW,
)


class Judge:
    """Weighs one robot's breaches against the policy, and against what our own clock has done to its client."""

    def __init__(
        self,
        role: str,
        policy: Policy,
        journal: Journal,
        timing: CommandTiming,
        cause: Callable[[Rule], str],
        remark: Callable[[Rule], str],
        terms: Terms,
    ) -> None:
        """`cause` gives the robot's own account of a breach, or nothing. `remark` gives a line to add to any."""
        self._role, self._policy, self._journal, self._timing, self._cause = role, policy, journal, timing, cause
        self.breaches, self._remark = Breaches(), remark
        self.probation = Probation(timing, self.breaches, terms)
        self._level: _Level | None = None

    def excuse_skip(self, motion: Motion, absorb: Callable[[Motion, float], bool]) -> None:
        """Puts a jump on probation that is within the limits on the wall clock, if ours has just been out of step."""
        breaches, rates = self.breaches, _OF_POSITIONS if motion.commands_positions else _OF_VELOCITIES
        span = self._policy.cadence.span(motion.skips > 0)
        if span and breaches.broken & SMOOTHNESS and not self._is_sustained(rates):
            within = all(breaches.is_within(rule, span) for rule in rules_in(breaches.broken & rates.first))
            if within and absorb(motion, span):
                self.probation.admit(breaches.broken & (rates.first | rates.higher))
                breaches.excuse(rates.first | rates.higher)
                motion.skips += 1

    def excuse_steps(self, motion: Motion, steps: int) -> None:
        """Puts a twist's steps on probation that are within the limits, over the time for which it was held before.

        `steps` is the mask of the acceleration rules that they break.
        """
        trace = self._timing.trace("O_dP_EE_c")
        last = len(trace.times) - 1
        for rule in rules_in(steps):
            part = slice(0, 3) if rule is Rule.TRANSLATION_ACCELERATION else slice(3, 6)
            first = max(0, last - FILTER_MEMORY)
            way = np.linalg.norm(np.diff(trace.values[first:, part], axis=0), axis=1).sum()
            if way > self.breaches.worst(rule)[2] * (trace.duration(first, last) + JITTER) * DT:
                return self.breaches.count(rule, *self.breaches.worst(rule))
        self.probation.admit(steps)
        self.breaches.waive(steps)
        motion.skips += 1

    def review_jumps(self, motion: Motion, is_final: bool) -> Verdict | None:
        """After each command while any is on probation. `is_final` marks the last command of the motion."""
        if not (step := self.probation.review(motion, is_final)):
            return None
        return self.verdict(motion, self.breaches.take(), step)

    def _is_sustained(self, rates: _Rates) -> bool:
        """Whether one rate has stood beyond its limit for some cycles, by more than slow ticks explain.

        A skip is a spike, and a filter makes it decay. A rate that stays level is the client's own plan.
        """
        rule = next(iter(rules_in(self.breaches.broken & SMOOTHNESS & ~_JERK)), None)
        if rule is None:
            return False
        value, cycle, level = self.breaches.worst(rule)[1], self._timing.cycle.cycles, self._level
        if not (level and level.rule is rule and level.last == cycle - 1 and abs(value / level.value - 1) < _LEVEL):
            level = _Level(rule, value, cycle, cycle)
        self._level = level._replace(last=cycle)
        stretch = self._policy.cadence.last ** (1 if mask(rule) & rates.first else 2)
        return cycle - level.first >= _SUSTAINED and not self.breaches.is_within(rule, max(1.0, stretch))

    def take_broken(self, motion: Motion) -> int:
        """The mask of the rules that count as broken. It clears the record."""
        if leniency := self._timing.present_leniency():
            broken = self.breaches.broken
            self.breaches.excuse(SMOOTHNESS if leniency < math.inf else SKIPPING, leniency)
            excused = broken & ~self.breaches.broken & having(Trait.LIMIT)
            # After more losses the robot has slowed down by itself, and libfranka's filter follows it.
            if excused and motion.is_cyclic and self._timing.recent_losses(2 * MOST_LOST) < MOST_LOST:
                self.probation.admit(excused)
        return self.breaches.take()

    def verdict(self, motion: Motion, broken: int, cause: str = "") -> Verdict | None:
        """Where limits are not enforced, it warns of each rule once in a motion instead."""
        if self._policy.enforce_motion_limits or broken & mask(Rule.LOST_PACKETS):
            return self._reflex(motion, broken, cause)
        if fresh := broken & ~motion.warned:
            text = self._reflex(motion, fresh, cause).explanation
            log.warning("%s: a robot would stop here with a reflex: %s", self._role, text)
            self._journal.add("limit_warning", self._role, text)
            motion.warned |= broken
        return None

    def _reflex(self, motion: Motion, broken: int, cause: str) -> Verdict:
        self.breaches.record.excused_for = 0  # what stops a motion counts among its margins
        rules = reported(broken)
        errors = errors_of(rules, motion.protocol, motion.is_cartesian)
        cause = "\n    ".join(filter(None, [cause or self._cause(rules[0]), self._remark(rules[0])]))
        text = explain(errors, rules, self.breaches, motion, self._timing, cause)
        return Verdict(errors, text, describe(rules[0], *self.breaches.worst(rules[0])))
