"""How a capture's packets kept time in cyclic motions: the client's answers, and the robot's states."""

import heapq
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.recording.run import Run
from franka_sim.robot.fci.robot import DT

_STEP = 1e-5  # s: the width of a histogram's bin
_BINS = 10_000
_WORST = 3


class _Times:
    """Durations in s, in bounded memory: a histogram, the count of those above a bound, and the longest."""

    def __init__(self, bound: float) -> None:
        self.over = 0
        self.counts = np.zeros(_BINS, np.int64)
        self._bound = bound
        self._longest: list[tuple[float, int]] = []  # with their ticks

    def add(self, ticks: NDArray[np.int64], seconds: Array) -> None:
        ticks, seconds = ticks[np.isfinite(seconds)], seconds[np.isfinite(seconds)]
        self.counts += np.bincount(np.clip(np.rint(seconds / _STEP), 0, _BINS - 1).astype(int), minlength=_BINS)
        self.over += int((seconds > self._bound).sum())
        worst = np.argsort(seconds)[-_WORST:]
        own = zip(seconds[worst].tolist(), ticks[worst].tolist(), strict=True)
        self._longest = heapq.nlargest(_WORST, [*self._longest, *own])

    def in_words(self, run: Run) -> str:
        total = self.counts.sum()
        median, most = np.searchsorted(self.counts.cumsum(), [0.5 * total, 0.99 * total]) * _STEP * 1000
        said = f"{median:.2f} ms as a median, and 99% within {most:.2f} ms; "
        said += f"{self.over:,} of {total:,} over {self._bound * 1000:g} ms"
        shown = [each for each in self._longest if each[0] > self._bound] or self._longest[:1]
        return f"{said}; longest " + ", ".join(
            f"{1000 * time:.2f} ms at {run.timeline.stamp(at)}" for time, at in shown
        )


def network_report(run: Run) -> Iterator[str]:
    """Lines on each robot that had a cyclic motion. A first answer has no deadline, and does not count."""
    answers = {role: _Times(DT) for role in run.robots}
    spacings = {role: _Times(2 * DT) for role in run.robots}
    streaks = dict.fromkeys(run.robots, (0, 0))  # the most commands lost in a row, and the tick
    lost = dict.fromkeys(run.robots, 0)
    last: dict[str, tuple[int, float, int]] = {}  # the last state's tick, arrival and `lost_in_a_row`
    starts = [(at, event) for at, event in run.events if event["kind"] == "motion_started"]
    motions = {
        role: np.array(
            [(-1, 0), *((at, each["message"].startswith("async")) for at, each in starts if each["role"] == role)]
        )
        for role in run.robots
    }
    for piece in run.pieces():
        for role, (ticks, states) in piece.states.items():
            if not len(ticks):
                continue
            in_a_row = states["lost_in_a_row"].astype(np.int64)
            is_async = motions[role][np.searchsorted(motions[role][:, 0], ticks, "right") - 1, 1] == 1
            running = (np.isin(ticks, piece.commands[role].ticks) | (in_a_row > 0)) & ~is_async
            answers[role].add(ticks[running], (states["answered"] - states["arrived"])[running])
            tick, arrived, before = last.get(role, (-2, np.nan, 0))
            follows = running & (np.diff(ticks, prepend=tick) == 1)
            spacings[role].add(ticks[follows], np.diff(states["arrived"], prepend=arrived)[follows])
            lost[role] += int(np.maximum(0, np.diff(in_a_row, prepend=before)).sum())
            if in_a_row.max() > streaks[role][0]:
                streaks[role] = int(in_a_row.max()), int(ticks[in_a_row.argmax()])
            last[role] = int(ticks[-1]), float(states["arrived"][-1]), int(in_a_row[-1])
    for role in run.robots:
        if answers[role].counts.any() and spacings[role].counts.any():
            count, at = streaks[role]
            yield f"{role}'s packets in motions, where they were captured:"
            yield f"    from a state to its answer: {answers[role].in_words(run)}"
            yield f"    from a state to the next: {spacings[role].in_words(run)}"
            if "lost_in_a_row" in run.robots[role].state_fields:
                most = f"; at most {count} in a row, at {run.timeline.stamp(at)}" if count else ""
                yield f"    commands that the robot counts as lost: {lost[role]:,}{most}"
