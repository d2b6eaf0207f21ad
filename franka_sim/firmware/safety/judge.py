"""Decides what a tick's breaches lead to: nothing, a warning or a reflex."""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

from franka_sim.api.answers import Breach
from franka_sim.fci.enums import Error
from franka_sim.firmware.journal import Journal
from franka_sim.firmware.motion import Motion
from franka_sim.firmware.policy import Policy
from franka_sim.firmware.safety.breaches import Breaches
from franka_sim.firmware.safety.explain import describe, explain
from franka_sim.firmware.safety.rules import (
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
from franka_sim.firmware.timing import CommandTiming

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
        self, role: str, policy: Policy, journal: Journal, timing: CommandTiming, cause: Callable[[Rule], str]
    ) -> None:
        """`cause` gives the robot's own account of a breach, or nothing."""
        self._role, self._policy, self._journal, self._timing, self._cause = role, policy, journal, timing, cause
        self.breaches = Breaches()
        self._level: _Level | None = None

    def excuse_skip(self, motion: Motion, absorb: Callable[[Motion, float], bool]) -> None:
        """Waives a jump that is within the limits on the wall clock, if our clock has just been out of step with it."""
        breaches, rates = self.breaches, _OF_POSITIONS if motion.commands_positions else _OF_VELOCITIES
        span = self._policy.cadence.span(motion.skips > 0)
        if span and breaches.broken & SMOOTHNESS and not self._is_sustained(rates):
            within = all(breaches.is_within(rule, span) for rule in rules_in(breaches.broken & rates.first))
            if within and absorb(motion, span):
                breaches.excuse(rates.first | rates.higher)
                motion.skips += 1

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

    def take_broken(self) -> int:
        """The mask of the rules that count as broken. It clears the record."""
        if leniency := self._timing.present_leniency():
            self.breaches.excuse(SMOOTHNESS if leniency < math.inf else SKIPPING, leniency)
        return self.breaches.take()

    def verdict(self, motion: Motion, broken: int) -> Verdict | None:
        """Where limits are not enforced, it warns of each rule once in a motion instead."""
        if self._policy.enforce_motion_limits or broken & mask(Rule.LOST_PACKETS):
            return self._reflex(motion, broken)
        if fresh := broken & ~motion.warned:
            text = self._reflex(motion, fresh).explanation
            log.warning("%s: a robot would stop here with a reflex: %s", self._role, text)
            self._journal.add("limit_warning", self._role, text)
            motion.warned |= broken
        return None

    def _reflex(self, motion: Motion, broken: int) -> Verdict:
        self.breaches.record["excused_for"] = 0  # what stops a motion counts among its margins
        rules = reported(broken)
        errors = errors_of(rules, motion.protocol, motion.is_cartesian)
        text = explain(errors, rules, self.breaches, motion, self._timing, self._cause(rules[0]))
        return Verdict(errors, text, describe(rules[0], *self.breaches.worst(rules[0])))
