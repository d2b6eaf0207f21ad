"""Reads a table of controls over time, as people and spreadsheets save it."""

import itertools
import logging
import math
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim._util.files.table import NUMBER, number_in, rows_from_header
from franka_sim._util.files.text import MB, read_text
from franka_sim._util.schema import Invalid

log = logging.getLogger(__name__)

Check = Callable[[dict[str, float]], object]
_NOTES = "#"  # the name of a column of remarks
_TIME = re.compile(r"(t|time)\s*(\(s\)|\[s\])?", re.IGNORECASE)


class Schedule:
    """A parsed table: the controls that change at each tick.

    It is kept in flat arrays, at 10 bytes for a value and 10 for a tick, so that a long table fits in memory.
    """

    def __init__(self, names: list[str]) -> None:
        self._numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        self._ticks = array("q")
        self._counts = array("H")  # of the values at each of those ticks
        self._controls = array("H")  # the number of each value's control
        self._values = array("d")

    @property
    def last_tick(self) -> int:
        return self._ticks[-1]

    def append(self, tick: int, controls: dict[str, float]) -> None:
        """Adds the controls of a tick that is later than all before it."""
        self._ticks.append(tick)
        self._counts.append(len(controls))
        self._controls.extend(map(self._numbers.__getitem__, controls))
        self._values.extend(controls.values())

    def __iter__(self) -> Iterator[tuple[int, dict[str, float]]]:
        """Each tick that has a row, with its new controls."""
        pairs = zip(map(list(self._numbers).__getitem__, self._controls), self._values, strict=True)
        for tick, count in zip(self._ticks, self._counts, strict=True):
            yield tick, dict(itertools.islice(pairs, count))


def read_controls(path: Path, full_name: Callable[[str], str], check: Check) -> Schedule:
    """Reads and checks the whole table, one row at a time. An empty cell keeps the value above it."""
    rows = rows_from_header(path, read_text(path, 200 * MB), _TIME, "time,fr3_joint1,fr3_joint2")
    header_line, header = next(rows, (0, [""]))
    line = header_line
    last: float | None = None  # the time of the row before, in s
    names, unknown = _names(header, full_name)
    schedule = Schedule(names)
    controls: dict[str, float] = {}
    try:
        if twice := [name for name, count in Counter(names).items() if name not in ("", _NOTES) and count > 1]:
            raise Invalid(twice[0], "it has two columns")
        for line, cells in rows:  # noqa: B007 (for the message)
            if cells == header:  # repeated, as in tables that were pasted together
                continue
            for column, cell in enumerate(cells) if unknown else ():
                if column in unknown and NUMBER.fullmatch(cell):  # so it is a misspelt control, not remarks
                    raise SetupError(f"{path}, line {header_line}: {unknown[column]}")
            values = _values(names, cells)
            time = values.pop("time", math.nan)
            if not (last or 0) <= time < 1e9:
                raise Invalid("time", f"it must be given in seconds, and not be below {last or 0:g}")
            if last is not None and round(time * 1000) > round(last * 1000):
                schedule.append(round(last * 1000), controls)
                controls = {}
            last = time
            controls |= values
            check(controls)
    except Invalid as error:
        raise SetupError(f"{path}, line {line}: {error}") from None
    if last is None:
        raise SetupError(f"{path} has no row below its header")
    schedule.append(round(last * 1000), controls)
    for column in unknown:
        log.warning("ignoring the column %r, which names no control and holds no number", header[column])
    return schedule


def _names(header: list[str], full_name: Callable[[str], str]) -> tuple[list[str], dict[int, str]]:
    """Each column's control, and by column, why a heading names none."""
    names = []
    unknown = {}
    for column, heading in enumerate(header):
        try:
            names.append("time" if _TIME.fullmatch(heading) else heading and full_name(heading))
        except Invalid as error:
            names.append(_NOTES)
            unknown[column] = str(error)
    return names, unknown


def _values(names: list[str], cells: list[str]) -> dict[str, float]:
    values = {}
    for column, cell in enumerate(cells):
        if not cell or names[column : column + 1] == [_NOTES]:
            continue
        if column >= len(names) or not names[column]:
            raise Invalid(f"column {column + 1}", "it has a value but no name; decimal commas need quotes or `;`")
        values[names[column]] = number_in(names[column], cell)
    return values
