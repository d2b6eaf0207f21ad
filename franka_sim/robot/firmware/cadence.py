"""The wall time between ticks, which tells a client's own discontinuity from one that our clock has put there.

A robot ticks once a millisecond. Our clock waits and then catches up, so a client that computes its commands from the
wall clock, as franka_ros2's asynchronous hardware does, seems to skip ahead and then to slow down. The most wall time
between computing two commands in a row is

    span = c[k - 1] + max(c[k], 1 + delay[k])

where c[k] is the wall time from the tick before to tick k, and delay[k] is the part of it before the command can have
been computed: until the states were out, or until a late answer came. All times are in cycles.
"""

import math
from typing import Annotated

from franka_sim._util.compiled.structs import Array, Struct, struct
from franka_sim._util.jit import kernel

FILTER_MEMORY = 12  # cycles in which libfranka's low-pass filter forgets a jump
_USUAL_SPAN = 2.0  # one command may be computed at the start of its cycle, and the next at the end of its own
_STALL = 2.5  # a span from which the clock counts as having stalled
_UNEVEN = 0.1  # the share by which a cycle may differ from the period
_KEPT = 64  # stalls


@struct
class Pulse(Struct):
    """How the latest ticks fell on the wall clock, in cycles. The two arrays are a ring of the latest stalls."""

    last: float  # the wall time from the last tick but one to the last
    now: float  # advances by one a tick, and by less while the clock catches up
    ahead: float  # the wall time less the robot time, over all ticks so far
    uneven_until: float  # the value of `now` up to which a filter may still show an uneven cycle
    stalls: int
    forgotten_at: Annotated[Array, _KEPT]  # `uneven_until` after each stall
    spans: Annotated[Array, _KEPT]


@kernel
def note_uneven(pulse: Pulse) -> None:
    pulse.uneven_until = pulse.now + FILTER_MEMORY


@kernel
def count_pulse(pulse: Pulse, cycles: float, planned: float, delay: float) -> None:
    """Notes, before each tick, the wall time since the last one, the time that was planned, and the delay."""
    span = pulse.last + max(cycles, 1.0 + delay)
    pulse.last = cycles
    pulse.now += min(cycles, 1.0)
    pulse.ahead += cycles - 1.0
    if span > _STALL or abs(cycles - planned) > _UNEVEN:
        note_uneven(pulse)
    if span > _STALL:
        pulse.forgotten_at[pulse.stalls % _KEPT] = pulse.uneven_until
        pulse.spans[pulse.stalls % _KEPT] = span
        pulse.stalls += 1


@kernel
def present_span(pulse: Pulse, follows_wall_clock: bool) -> float:
    """The greatest span that may still show in a client's commands. It is 1 while the clock explains no jump.

    A stall counts for every client. Catching up counts only for one that has skipped ahead at a stall.
    """
    if pulse.now > pulse.uneven_until:
        return 1.0
    span = _USUAL_SPAN if follows_wall_clock else 1.0
    for stall in range(min(pulse.stalls, _KEPT)):
        if pulse.forgotten_at[stall] >= pulse.now and pulse.spans[stall] > span:
            span = pulse.spans[stall]
    return span


class Cadence:
    """A rig's `pulse`, which its server's clock keeps. It stays even in lockstep and without a server."""

    def __init__(self) -> None:
        self.pulse = Pulse()
        self.forget()

    def forget(self) -> None:
        """Makes the pulse even, for when time stands and no result may depend on the wall clock."""
        self.pulse.last = 1.0
        self.pulse.uneven_until = -math.inf
        self.pulse.stalls = 0
