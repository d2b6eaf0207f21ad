"""How fast the ticks run, and how long they take."""

import bisect
from collections import deque
from collections.abc import Callable
from typing import Annotated

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array, Field, Struct, field, struct
from franka_sim._util.compiled.system import read_clock
from franka_sim._util.jit import kernel
from franka_sim.api.answers import TickTimes
from franka_sim.robot.fci.robot import DT

_KEPT = 1000  # ticks whose durations are kept
_MARK_EVERY = 0.05  # s between the marks, each a time and a count of ticks, from which the rate comes


@struct
class _Times(Struct):
    began: float
    ended: float
    busy: float  # the seconds in timed steps since the last tick was counted
    next_mark: float
    ticks: int
    timed: int
    durations: Annotated[Array, _KEPT]


@kernel
def _add(times: _Times) -> None:
    times.busy += times.ended - times.began


@kernel
def _count(times: _Times) -> bool:
    times.durations[times.timed % _KEPT] = times.busy
    times.busy = 0.0
    times.timed += 1
    times.ticks += 1
    return times.began >= times.next_mark


class Meter:
    """Times the ticks with steps of their own program, for the status line and GET /sim/health."""

    def __init__(self, now: float, read_clock: Callable[[Field], Step] = read_clock) -> None:
        self._times = times = _Times(next_mark=now)
        self._beginning = read_clock(field(times, "began"))
        self._ending = [read_clock(field(times, "ended")), call(_add, times)]
        self._marks = deque([(now, 0)], maxlen=round(1 / _MARK_EVERY) + 1)
        self.counting = call(_count, times, then=lambda: self._mark(times.began, times.ticks - 1))
        """A step that counts a tick, which has taken as long as all `timed` steps since the last one."""

    def timed(self, *steps: Step) -> Step:
        """The steps, with their wall time added to this tick's."""
        return [self._beginning, steps, self._ending]

    def count_dozed(self, ticks: int, now: float) -> None:
        """Counts ticks that have passed without physics. They add to the rate, and not to the ticks' times."""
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
        mean = sum(times) / len(times)
        p99 = times[len(times) * 99 // 100]
        return TickTimes(mean=round(mean * 1e6, 1), p99=round(p99 * 1e6, 1), max=round(times[-1] * 1e6, 1))
