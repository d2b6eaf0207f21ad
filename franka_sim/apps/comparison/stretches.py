"""`Stretch`: up to 50 ms of one robot in two runs, side by side. All that a comparison finds, it finds in these."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from franka_sim.apps.comparison.cycles import Cycle, Leg
from franka_sim.robot.fci.robot import STATE

LENGTH = 50
"""Ticks in a stretch. A replay of torques restarts from the recorded state after each."""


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
    legs = (itertools.groupby(each, lambda cycle: cycle.leg) for each in (first, other))
    counts = [0, 0]
    for number, (one, two) in enumerate(itertools.zip_longest(*legs), 1):
        counts = [counts[0] + bool(one), counts[1] + bool(two)]
        if not (one and two):
            continue
        lengths = [0, 0]
        rows: list[tuple[int, bytes, bytes]] = []
        a: Cycle | None
        b: Cycle | None
        for a, b in itertools.zip_longest(one[1], two[1]):
            lengths[0] += a is not None
            lengths[1] += b is not None
            if a and b and a.state and b.state:
                rows.append((a.tick, a.state, b.state))
            if rows and lengths[0] % LENGTH == 0:
                yield stretch_of(role, one[0], rows)
                rows = []
        if rows:
            yield stretch_of(role, one[0], rows)
        if abs(lengths[0] - lengths[1]) > max(20, max(lengths) // 50):
            mismatches.append(
                f"{role}: motion {number} lasts {lengths[0] / 1000:.3f} s in the first run, and "
                f"{lengths[1] / 1000:.3f} s in the second"
            )
    if counts[0] != counts[1]:
        mismatches.append(
            f"{role}: the number of motions is {counts[0]} in the first run, and {counts[1]} in the second"
        )
