"""The wall time between ticks, which tells a client's own discontinuity from one that our clock has put there.

A robot ticks once a millisecond. Our clock waits and then catches up, so a client that computes its commands from the
wall clock, as franka_ros2's asynchronous hardware does, seems to skip ahead and then to slow down.
"""

import math
from collections import deque
from typing import NamedTuple

FILTER_MEMORY = 12
"""Cycles in which libfranka's low-pass filter forgets a jump."""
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

    def count(self, cycles: float, planned: float = 1.0, delay: float = 0.0) -> None:
        """Call it before each tick, with the wall time since the last one and the time that was planned.

        `delay` is the part of it before the commands can have been computed: until the states were out, or until a late
        answer came. It puts two commands further apart even if the tick itself is nearly on time.
        """
        span, self.last = self.last + max(cycles, 1.0 + delay), cycles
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
