"""Turns a log's time column, in s, ms, µs or ns, into the robot's cycles of 1 ms."""

import itertools
import re
import statistics
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.files.table import number_in
from franka_sim._util.schema import Invalid

_IN_MS = {"s": Decimal(1000), "ms": Decimal(1), "µs": Decimal("1e-3"), "ns": Decimal("1e-6")}
_SPELLINGS = {"sec": "s", "us": "µs", "\u03bcs": "µs"}
_LATEST = 1e15  # ms
_LONGEST_STEP = 500  # ms
HEADING = re.compile(r"(?:t|time|timestamp)(?:[ _]*[(\[]?(?<=[ _(\[])(sec|[muµ\u03bcn]?s)[)\]]?)?", re.IGNORECASE)
"""A time column's name, with or without a unit, as in `t`, `time (ms)`, `time [us]` or `timestamp_ns`."""


class Times(NamedTuple):
    """A time column in whole ms, and the unit in which the file has it."""

    ms: NDArray[np.int64]
    unit: str


def exact_time(heading: str, cell: str) -> Decimal:
    """A cell's time with all of its digits: a float has too few for nanoseconds since 1970."""
    rough = number_in(heading, cell)
    if len(cell) > 60 or abs(rough) > _LATEST / float(_IN_MS["ns"]):
        raise Invalid(heading, f"{cell[:60]} is too large for a time in s, ms, µs or ns")
    return Decimal(cell.replace("\u2212", "-").replace(",", ".") if rough else 0)


def in_milliseconds(heading: str, times: Sequence[Decimal]) -> Times:
    """Rounds times to cycles. Their unit is the heading's, or else the largest with a median step of 0.5 s at most."""
    unit = _named_unit(heading) or _likely_unit(times)
    if len(set(times)) < 2:
        return Times(np.zeros(len(times), np.int64), unit)
    scale = _IN_MS[unit]
    if (largest := max(times, key=abs)).copy_abs() * scale > _LATEST:
        raise Invalid(heading, f"{largest} is too large for a time in {unit}")
    first = round(times[0] * scale)
    later = np.array([float(time * scale - first) for time in times])
    # A host's stamps jitter about the cycles. Rounding about their mean phase keeps one row in each cycle.
    phase = np.angle(np.exp(2j * np.pi * later).sum()) / (2 * np.pi)
    return Times(first + np.rint(later - phase).astype(np.int64), unit)


def _named_unit(heading: str) -> str:
    match = HEADING.fullmatch(heading)
    unit = (match[1] or "").lower() if match else ""
    return _SPELLINGS.get(unit, unit)


def _likely_unit(times: Sequence[Decimal]) -> str:
    steps = [after - before for before, after in itertools.pairwise(times) if after > before]
    step = statistics.median_low(steps) if steps else 0
    return next((unit for unit, scale in _IN_MS.items() if step * scale <= _LONGEST_STEP), "ns")
