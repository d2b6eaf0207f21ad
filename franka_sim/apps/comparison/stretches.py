"""`Stretch`: up to 50 ms of one robot in two runs, side by side. All that a comparison finds, it finds in these."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from franka_sim.apps.comparison.cycles import Cycle, Leg
from franka_sim.robot.fci.robot import STATE

LENGTH = 50
"""Ticks in a stretch. A replay of torques restarts from the recorded state after each."""
_SAME_LENGTH = 100  # ticks by which two motions may differ, or else 2%


class Stretch(NamedTuple):
    """The states of the first run and of the other, which may be a replay, at the ticks for which both have one."""

    role: str
    leg: Leg  # of the first run
    ticks: NDArray[np.int64]
    first: NDArray[np.void]
    other: NDArray[np.void]


def stretch_of(role: str, leg: Leg, rows: Sequence[tuple[int, bytes, bytes]]) -> Stretch:
    ticks, *states = zip(*rows, strict=True)
    first, other = (np.frombuffer(b"".join(each), STATE) for each in states)
    return Stretch(role, leg, np.array(ticks), first, other)


def paired(role: str, first: Iterator[Cycle], other: Iterator[Cycle], mismatches: list[str]) -> Iterator[Stretch]:
    """Pairs the runs' motions in their order, each from its first command. Adds to `mismatches` where that fails."""
    motions = (itertools.groupby(each, lambda cycle: cycle.leg.number) for each in (first, other))
    counts = [0, 0]
    for number, (one, two) in enumerate(itertools.zip_longest(*motions), 1):
        counts = [counts[0] + bool(one), counts[1] + bool(two)]
        if not (one and two):
            continue
        lengths = [0, 0]
        merged = heapq.merge(_timed(one[1], 0, lengths), _timed(two[1], 1, lengths))
        groups = ([cycle for _, _, cycle in group] for _, group in itertools.groupby(merged, lambda each: each[0]))
        both = (each for each in groups if len(each) == 2)
        for (leg, _), part in itertools.groupby(both, lambda each: (each[0].leg, each[0].tick // LENGTH)):
            if rows := [(a.tick, a.state, b.state) for a, b in part if a.state and b.state]:
                yield stretch_of(role, leg, rows)
        if abs(lengths[0] - lengths[1]) > max(_SAME_LENGTH, max(lengths) // 50):
            mine, theirs = (f"{each / 1000:.3f} s" for each in lengths)
            mismatches.append(f"{role}: motion {number} lasts {mine} in the first run, and {theirs} in the second")
    if counts[0] != counts[1]:
        mismatches.append(
            f"{role}: the number of motions is {counts[0]} in the first run, and {counts[1]} in the second"
        )


def _timed(cycles: Iterator[Cycle], side: int, lengths: list[int]) -> Iterator[tuple[int, int, Cycle]]:
    """Each cycle with the ticks since the first. It keeps the motion's length in `lengths`."""
    start = None
    for cycle in cycles:
        start = cycle.tick if start is None else start
        lengths[side] = cycle.tick - start + 1
        yield cycle.tick - start, side, cycle
