"""Reads the rows of a robot's CSV log, and turns its time column, in s, ms, µs or ns, into cycles of 1 ms.

The columns of every libfranka's `logToCSV` get the same names. Up to 0.9.0 the header is `duration, success rate, q[0],
..., sent commands, q_d[0], ...`. Later it is `time,success_rate,state.q[0],...,cmd.q_d[0],...`, with the same numbers.

The earlier header marks a log as a Panda's.
"""

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim._util.files.table import number_in, rows_from_header
from franka_sim._util.schema import Invalid

_IN_MS = {"s": Decimal(1000), "ms": Decimal(1), "µs": Decimal("1e-3"), "ns": Decimal("1e-6")}
_SPELLINGS = {"sec": "s", "us": "µs", "\u03bcs": "µs"}
_LATEST = 1e15  # ms
_LONGEST_STEP = 500  # ms
HEADING = re.compile(r"(?:t|time|timestamp)(?:[ _]*[(\[]?(?<=[ _(\[])(sec|[muµ\u03bcn]?s)[)\]]?)?", re.IGNORECASE)
"""A time column's name, with or without a unit, as in `t`, `time (ms)`, `time [us]` or `timestamp_ns`."""
_RENAMED = {"duration": "time", "success rate": "success_rate"}
_IN_A_HEADER = re.compile(f"{HEADING.pattern}|success rate", re.IGNORECASE)  # a title may well have a `duration`
_BEFORE_COMMANDS = ("sent commands", "tau_ext_hat_filtered[6]")
_LANDMARKS = ("q[0]", "dq[0]", "tau_ext_hat_filtered[6]", "sent commands", "tau_j_d[0]")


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


class LogRows(NamedTuple):
    """A log's table. `line` is the header's line number, and one of the header's names matches HEADING."""

    line: int
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]
    """Each row with its line number. Repeats of the header, as in tables that were pasted together, are left out."""
    is_panda: bool
    """Whether the header is that of libfranka up to 0.9.0, which speaks only to a Panda."""


def log_rows(path: Path, text: str, example: str) -> LogRows:
    rows = rows_from_header(path, text, _IN_A_HEADER, example)
    for line, header in rows:
        names = [name.lower() for name in header]
        if (is_old := _RENAMED.keys() <= set(names)) or any(map(HEADING.fullmatch, names)):
            if is_old and not _is_in_order(names):
                problem = "only their order tells the state from the command, so keep it as libfranka wrote it"
                raise SetupError(f"{path}, line {line}: the columns have been moved; {problem}")
            others = (row for row in rows if row[1] != header)
            return LogRows(line, _renamed(header, names) if is_old else header, others, is_old)
    raise SetupError(f"{path} has no header; it needs a row such as `{example}`")


def _is_in_order(names: list[str]) -> bool:
    places = [names.index(name) for name in _LANDMARKS if name in names]
    return places == sorted(places)


def _renamed(header: list[str], names: list[str]) -> list[str]:
    last_state = next((names.index(name) for name in _BEFORE_COMMANDS if name in names), len(names))
    return [
        f"{'cmd' if at > last_state else 'state'}.{cell}" if cell.endswith("]") else _RENAMED.get(cell.lower(), cell)
        for at, cell in enumerate(header)
    ]
