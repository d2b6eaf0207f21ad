"""Tells a discontinuity in a client's commands from one that our clock has put there.

A robot ticks once a millisecond. Our clock waits and then catches up, so a client that computes its commands from the
wall clock, as franka_ros2's asynchronous hardware does, seems to skip ahead and then to slow down.
"""

import math
from collections import deque
from typing import NamedTuple

from franka_sim.fci.enums import Generator
from franka_sim.firmware.motion import FILTER_MEMORY
from franka_sim.firmware.safety.rules import Rule, mask

_USUAL_SPAN = 2.0  # one command may be computed at the start of its cycle, and the next at the end of its own
_STALL = 2.5  # a span from which the clock counts as having stalled
_UNEVEN = 0.1  # the share by which a cycle may differ from the period


class _Stall(NamedTuple):
    forgotten_at: float
    span: float


class Cadence:
    """The wall time that a rig's latest cycles took, in cycles. It stays even in lockstep and without a server."""

    def __init__(self) -> None:
        self.last = 1.0
        self._now = 0.0  # advances by one a cycle, and by less while the clock catches up
        self._uneven_until = -math.inf
        self._stalls: deque[_Stall] = deque(maxlen=64)

    def count(self, cycles: float, planned: float = 1.0) -> None:
        """Call it before each tick, with the wall time since the last one and the time that was planned."""
        span, self.last = self.last + cycles, cycles
        self._now += min(cycles, 1.0)
        if span > _STALL or abs(cycles - planned) > _UNEVEN:
            self._uneven_until = self._now + FILTER_MEMORY
            if span > _STALL:
                self._stalls.append(_Stall(self._uneven_until, span))

    def forget(self) -> None:
        """For when time stands, where no result may depend on the wall clock."""
        self.last, self._uneven_until = 1.0, -math.inf
        self._stalls.clear()

    def span(self, follows_wall_clock: bool) -> float:
        """The most cycles of wall time between two commands just now, or 0 if the clock explains no jump.

        A stall counts for every client. Catching up counts only for one that has skipped ahead at a stall.
        """
        if self._now > self._uneven_until:
            return 0.0
        stalls = (stall.span for stall in self._stalls if stall.forgotten_at >= self._now)
        return max(stalls, default=_USUAL_SPAN if follows_wall_clock else 0.0)


class Rates(NamedTuple):
    """The rules on a motion's commands, as masks."""

    first: int
    """On their first derivative, which uneven timing stretches by the span at most."""
    higher: int
    """On higher derivatives, which it can break by any amount."""


_VELOCITIES = mask(rule for rule in Rule if rule.name.endswith("_VELOCITY") and rule < Rule.MEASURED_WRENCH)
_ACCELERATIONS = mask(rule for rule in Rule if rule.name.endswith("_ACCELERATION"))
_JERKS = mask(rule for rule in Rule if rule.name.endswith("_JERK"))
_TORQUE, _ELBOW = mask([Rule.TORQUE_RATE]), mask([Rule.ELBOW_ACCELERATION])
_OF_POSITIONS = Rates(_VELOCITIES | mask([Rule.IK_ENVELOPE]) | _TORQUE, _ACCELERATIONS | _JERKS)
_OF_VELOCITIES = Rates(_ACCELERATIONS & ~_ELBOW | mask([Rule.ELBOW_VELOCITY]) | _TORQUE, _JERKS | _ELBOW)


def rates_of(generator: Generator) -> Rates:
    return _OF_POSITIONS if generator in (Generator.JointPosition, Generator.CartesianPosition) else _OF_VELOCITIES
