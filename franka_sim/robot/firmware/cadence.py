"""The wall time between ticks, which tells a client's own discontinuity from one that our clock has put there.

A robot ticks once a millisecond. Our clock waits and then catches up, so a client that computes its commands from the
wall clock, as franka_ros2's asynchronous hardware does, seems to skip ahead and then to slow down.
"""

import math
from typing import Annotated

from franka_sim._util.compiled.structs import Array, Struct, struct
from franka_sim._util.jit import bind, kernel

FILTER_MEMORY = 12
"""Cycles in which libfranka's low-pass filter forgets a jump."""
_USUAL_SPAN = 2.0  # one command may be computed at the start of its cycle, and the next at the end of its own
_STALL = 2.5  # a span from which the clock counts as having stalled
_UNEVEN = 0.1  # the share by which a cycle may differ from the period
_KEPT = 64


@struct
class Pulse(Struct):
    last: float
    now: float
    """It advances by one a cycle, and by less while the clock catches up."""
    ahead: float
    """The wall time less the robot time, over all ticks so far."""
    uneven_until: float
    stalls: int
    forgotten_at: Annotated[Array, _KEPT]
    spans: Annotated[Array, _KEPT]


@kernel
def note_uneven(pulse: Pulse) -> None:
    pulse.uneven_until = pulse.now + FILTER_MEMORY


@kernel
def count_pulse(pulse: Pulse, cycles: float, planned: float, delay: float) -> None:
    """Call it before each tick, with the wall time since the last one and the time that was planned.

    `delay` is the part of it before the commands can have been computed: until the states were out, or until a late
    answer came. It puts two commands further apart even if the tick itself is nearly on time.
    """
    span, pulse.last = pulse.last + (cycles if cycles > 1.0 + delay else 1.0 + delay), cycles
    pulse.now += cycles if cycles < 1.0 else 1.0
    pulse.ahead += cycles - 1.0
    if span > _STALL or abs(cycles - planned) > _UNEVEN:
        note_uneven(pulse)
        if span > _STALL:
            pulse.forgotten_at[pulse.stalls % _KEPT], pulse.spans[pulse.stalls % _KEPT] = pulse.uneven_until, span
            pulse.stalls += 1


@kernel
def present_span(pulse: Pulse, follows_wall_clock: bool) -> float:
    """The most cycles of wall time between two commands just now, or 0 if the clock explains no jump.

    A stall counts for every client. Catching up counts only for one that has skipped ahead at a stall.
    """
    if pulse.now > pulse.uneven_until:
        return 0.0
    span = _USUAL_SPAN if follows_wall_clock else 0.0
    for stall in range(pulse.stalls if pulse.stalls < _KEPT else _KEPT):
        if pulse.forgotten_at[stall] >= pulse.now and pulse.spans[stall] > span:
            span = pulse.spans[stall]
    return span


class Cadence:
    """The wall time that a rig's latest cycles took, in cycles. It stays even in lockstep and without a server."""

    def __init__(self) -> None:
        self.pulse = Pulse()
        self.count, self.span = bind(count_pulse, self.pulse), bind(present_span, self.pulse)
        self.forget()

    @property
    def last(self) -> float:
        return self.pulse.last

    def forget(self) -> None:
        """For when time stands, where no result may depend on the wall clock."""
        self.pulse.last, self.pulse.uneven_until, self.pulse.stalls = 1.0, -math.inf, 0
