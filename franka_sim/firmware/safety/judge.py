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
from franka_sim.firmware.safety.explain import breach_of, explain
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

    def excuse_skip(self, motion: Motion, absorb: Callable[[Motion, float], bool]) -> None:
        """Waives a jump that is within the limits on the wall clock, if our clock has just been out of step with it."""
        breaches, rates = self.breaches, _OF_POSITIONS if motion.commands_positions else _OF_VELOCITIES
        span = self._policy.cadence.span(motion.skips > 0)
        if span and breaches.broken & SMOOTHNESS:
            within = all(breaches.is_within(rule, span) for rule in rules_in(breaches.broken & rates.first))
            if within and absorb(motion, span):
                breaches.waive(rates.first | rates.higher)
                motion.skips += 1

    def take_broken(self) -> int:
        """The mask of the rules that count as broken. It clears the record."""
        if leniency := self._timing.present_leniency():
            self.breaches.waive(SMOOTHNESS if leniency < math.inf else SKIPPING, leniency)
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
        rules = reported(broken)
        errors = errors_of(rules, motion.protocol, motion.is_cartesian)
        text = explain(errors, rules, self.breaches, motion, self._timing, self._cause(rules[0]))
        return Verdict(errors, text, breach_of(rules[0], self.breaches))
