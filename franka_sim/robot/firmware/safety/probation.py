"""Decides whether a jump in a client's commands is only a stretch of its own ramp, which the robot has not seen.

A client that follows the wall clock skips such a stretch when our clock stalls, and one that samples another thread's
ramp does when that thread is late. The ramp may begin or end within the stretch, so the commands on both sides count,
and a jump is let through on probation until they have come.

For each element of a command, the part of a jump that its ramp does not explain is

    excess = max(0, travel - 1.5 rate duration)

where travel is the way that the element goes within the stretch, duration is the most time that the stretch can have
taken, and rate is the steepest lasting ramp before or after it. All times are in cycles.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.firmware.cadence import FILTER_MEMORY
from franka_sim.robot.firmware.cycle import KEPT
from franka_sim.robot.firmware.motion import COMMANDED, Motion
from franka_sim.robot.firmware.safety.rules import Rule
from franka_sim.robot.firmware.timing import CommandTiming

MOST_HELD = 100  # cycles for which a repeated command may be a stale sample of a ramp
JITTER = 3  # cycles by which the time between two samples of a ramp is uncertain
UNCHANGED = 1e-7  # a command that differs from the last by no more than this repeats it
_POSITIONS = ("q_c", "O_T_EE_c", "elbow_c")  # the fields of a command that do not start from zero
_RAMP = 5  # changes in a row, whose median rate is a ramp's; a step or two among them does not count
_BEND = 1.5  # by this factor a ramp may be steeper within the stretch than beside it
# The size of a jump that needs no ramp to explain it: about what an arm's limits allow from rest in one cycle.
_FREE = {"q_c": 2e-5, "O_T_EE_c": 2e-5, "elbow_c": 2e-5, "dq_c": 0.01, "O_dP_EE_c": 0.009, "tau_J_d": 1.0}
_RELAXATION = 100  # cycles in which a feedback torque relaxes again, after it has jumped with its set-point
_STALE_ECHO = 0.01  # rad or m by which libfranka's filter swings towards the old echo after a late first position


@dataclass(frozen=True)
class Trace:
    """One field of a motion's latest commands, oldest first, with the robot time and the wall time of each."""

    values: Array
    times: Array
    walls: Array

    def duration(self, first: int, last: int) -> float:
        """The most time that can lie between computing those two commands. `first` may be a stale sample."""
        stretch = slice(self._computed_after(first), last + 1)
        return float(np.maximum(np.diff(self.times[stretch]), np.diff(self.walls[stretch])).sum())

    def travel(self, first: int, last: int) -> Array:
        """Each element's way between those commands, there and back alike."""
        way: Array = self._steps(first, last).sum(axis=0)
        return way

    def unexplained(self, first: int, last: int, relaxation: float = 0.0) -> Array:
        """For each element, its travel beyond what the ramps before and after those commands cover in that time."""
        duration = self.duration(first, last)
        earliest = max(0, self._computed_after(first) - round(max(2 * FILTER_MEMORY, duration)))
        rate = np.maximum(self._steepest(earliest, first), self._steepest(last, len(self.times) - 1))
        return np.maximum(0.0, self.travel(first, last) - _BEND * rate * (duration + relaxation))

    def largest_change(self, first: int, last: int) -> float:
        """The most that an element changes in one cycle between those commands, if single ones have been dropped."""
        cycles = np.clip(np.diff(self.times[first : last + 1]), 1, 2)
        return float((self._steps(first, last).max(axis=1) / cycles).max())

    def _steps(self, first: int, last: int) -> Array:
        """The size of each element's change, with a row for each command after `first`."""
        return np.abs(np.diff(self.values[first : last + 1], axis=0))

    def _changes(self, first: int, last: int) -> NDArray[np.intp]:
        """The commands after `first` that differ from the one before."""
        return first + 1 + np.flatnonzero(self._steps(first, last).max(axis=1) > UNCHANGED)

    def _computed_after(self, index: int) -> int:
        """The command after which that one was computed, at the earliest: the one before the last change but one.

        A thread can be held up between computing a value and storing it.
        """
        changes = self._changes(0, index)
        oldest = int(np.searchsorted(self.times, self.times[index] - MOST_HELD))
        return max(oldest, int(changes[-2]) - 1 if len(changes) > 1 else 0)

    def _steepest(self, first: int, last: int) -> Array:
        """Each element's greatest rate that has lasted, on the wall clock."""
        at = np.concatenate([[first], self._changes(first, last)])
        if len(at) <= _RAMP:
            return np.zeros(self.values.shape[1])
        rates = np.abs(np.diff(self.values[at], axis=0)) / np.maximum(np.diff(self.walls[at]), 1e-3)[:, None]
        steepest: Array = np.sort(sliding_window_view(rates, _RAMP, axis=0))[..., _RAMP // 2].max(axis=0)
        return steepest


def trace_of(timing: CommandTiming, field: str) -> Trace:
    """That field of the motion's latest commands. The rest from which the motion was asked for counts as the first."""
    slots = timing.latest_slots(KEPT)
    values = timing.kept[field][slots]
    ids = timing.kept["message_id"][slots].astype(np.int64)
    # Each has the time of the state that it answers. A connection's ids may run ahead of robot time.
    times = ids + (timing.history.times[slots] - ids).min()
    aheads = timing.history.aheads[slots]
    if timing.counts.taken <= KEPT:
        values = np.vstack([values[0] * (field in _POSITIONS), values])
        times = np.r_[np.clip(timing.began[0], times[0] - MOST_HELD, times[0]), times]
        aheads = np.r_[timing.began[1], aheads]
    return Trace(values, times.astype(float), times + aheads)


class Terms(NamedTuple):
    """How strictly a kind of robot judges a jump."""

    patience: int  # commands after the jump, by which a ramp must have shown
    free: float | None = None  # the size of a jump that needs no ramp to explain it; None for an arm's sizes


class Jump(NamedTuple):
    """A command that broke a rule, which also stands for the next ones, over which a filter may spread its jump."""

    number: int  # the command's, in its motion
    time: int  # robot time in ms
    breaches: dict[Rule, tuple[int, float, float]]  # as `Breaches.worst` gives them

    def as_step(self, timing: CommandTiming, motion: Motion, terms: Terms) -> str:
        """Describes the jump as a step, or returns nothing if the commands so far show a ramp that explains it."""
        age = timing.counts.taken - self.number
        fields = ["tau_J_d"] if Rule.TORQUE_RATE in self.breaches else []
        if motion.generator is not Generator.NoGenerator and set(self.breaches) != {Rule.TORQUE_RATE}:
            fields += [COMMANDED[motion.generator], *["elbow_c"] * motion.is_cartesian]
        for field in fields:
            trace = trace_of(timing, field)
            at = len(trace.times) - 1 - age
            first, last = at - 1, at + min(age, FILTER_MEMORY - 1)
            if field == "tau_J_d" and trace.largest_change(first, last) <= _FREE[field]:
                continue  # a ramp within the limit, which may be too short to show beside the command that it has lost
            excess = trace.unexplained(first, last, _RELAXATION if field == "tau_J_d" else 0)
            is_starting = field in _POSITIONS and self.number <= FILTER_MEMORY
            if excess.max() > (_STALE_ECHO if is_starting else terms.free or _FREE[field]):
                element = int(excess.argmax())
                way = trace.travel(first, last)[element]
                return (
                    f"a step. At {self.time / 1000:.3f} s, {field}[{element}] jumped by {way:.3g}, and the client's "
                    f"own ramp before and after that explains {way - excess[element]:.3g}"
                )
        return ""
