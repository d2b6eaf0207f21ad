"""How fast the ticks run, and how long they take."""

import bisect
import ctypes
from collections import deque
from typing import Annotated

from franka_sim._util.compiled.program import Program, Step, call
from franka_sim._util.compiled.structs import Struct, field, struct
from franka_sim._util.compiled.system import read_clock
from franka_sim._util.jit import kernel
from franka_sim.api.answers import TickTimes
from franka_sim.fci.robot import DT

_KEPT = 1000
_MARK_EVERY = 0.05  # s


@struct
class _Times(Struct):
    began: float
    ended: float
    next_mark: float
    ticks: int
    timed: int
    durations: Annotated[list[float], ctypes.c_double * _KEPT]


@kernel
def _count(times: _Times) -> bool:
    times.durations[times.timed % _KEPT] = times.ended - times.began
    times.timed += 1
    times.ticks += 1
    return times.began >= times.next_mark


class Meter:
    def __init__(self, now: float) -> None:
        self._times = times = _Times(next_mark=now)
        self._marks = deque([(now, 0)], maxlen=round(1 / _MARK_EVERY) + 1)
        self._counting = call(_count, times, then=lambda: self._mark(times.began, times.ticks - 1))

    def starting(self) -> Step:
        return read_clock(field(self._times, "began"))

    def stopping(self) -> Step:
        return [read_clock(field(self._times, "ended")), self._counting]

    def count(self, began: float, ended: float) -> None:
        """Does what those two steps do, with the times given."""
        self._times.began, self._times.ended = began, ended
        Program(self._counting)()

    def count_dozed(self, ticks: int, now: float) -> None:
        """They have passed by now, and say nothing about how long a tick takes."""
        self._times.ticks += ticks
        if now >= self._times.next_mark:
            self._mark(now, self._times.ticks)

    def _mark(self, now: float, ticks: int) -> None:
        self._marks.append((now, ticks))
        self._times.next_mark = now + _MARK_EVERY

    def rate(self, now: float) -> float:
        """Robot seconds per wall second, over the last second."""
        marks = list(self._marks)
        first = bisect.bisect_left(marks, (now - 1.0,))
        if first == len(marks):
            return 0.0
        since, ticks = marks[first]
        after_a_gap = first == 0 or since - marks[first - 1][0] > 0.5
        return (self._times.ticks - ticks) * DT / max(now - (max(marks[0][0], now - 1.0) if after_a_gap else since), DT)

    def tick_times(self) -> TickTimes:
        times = sorted(self._times.durations[: min(_KEPT, self._times.timed)]) or [0.0]
        mean, p99 = sum(times) / len(times), times[len(times) * 99 // 100]
        return TickTimes(mean=round(mean * 1e6, 1), p99=round(p99 * 1e6, 1), max=round(times[-1] * 1e6, 1))
