"""How fast the ticks run, and how long they take."""

import bisect
from collections import deque

from franka_sim.api.answers import TickTimes
from franka_sim.fci.robot import DT

_KEPT = 1000
_MARK_EVERY = 0.05  # s


class Meter:
    def __init__(self, now: float) -> None:
        self._durations: deque[float] = deque(maxlen=_KEPT)
        self._ticks = 0
        self._marks = deque([(now, 0)], maxlen=round(1 / _MARK_EVERY) + 1)
        self._next_mark = now

    def count(self, began: float, ended: float) -> None:
        if began >= self._next_mark:
            self._mark(began)
        self._ticks += 1
        self._durations.append(ended - began)

    def count_dozed(self, ticks: int, now: float) -> None:
        """They have passed by now, and say nothing about how long a tick takes."""
        self._ticks += ticks
        if now >= self._next_mark:
            self._mark(now)

    def _mark(self, now: float) -> None:
        self._marks.append((now, self._ticks))
        self._next_mark = now + _MARK_EVERY

    def rate(self, now: float) -> float:
        """Robot seconds per wall second, over the last second."""
        marks = list(self._marks)
        first = bisect.bisect_left(marks, (now - 1.0,))
        if first == len(marks):
            return 0.0
        since, ticks = marks[first]
        after_a_gap = first == 0 or since - marks[first - 1][0] > 0.5
        return (self._ticks - ticks) * DT / max(now - (max(marks[0][0], now - 1.0) if after_a_gap else since), DT)

    def tick_times(self) -> TickTimes:
        times = sorted(self._durations.copy()) or [0.0]
        mean, p99 = sum(times) / len(times), times[len(times) * 99 // 100]
        return TickTimes(mean=round(mean * 1e6, 1), p99=round(p99 * 1e6, 1), max=round(times[-1] * 1e6, 1))
