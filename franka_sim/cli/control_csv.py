"""Reads a table of controls over time, as people and spreadsheets save it."""

import csv
import io
import logging
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from franka_sim._errors import SetupError
from franka_sim._schema import Invalid
from franka_sim._text import MB, read_text

log = logging.getLogger(__name__)

Check = Callable[[dict[str, float]], dict[str, float]]
_NOTES = "#"
_TIME = re.compile(r"(t|time)\s*(\(s\)|\[s\])?", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")


def read_controls(path: Path, full_name: Callable[[str], str], check: Check) -> dict[int, dict[str, float]]:
    """The controls that begin at each tick. An empty cell keeps the value above it."""
    rows = _from_header(path, read_text(path, 200 * MB))
    (line, header), *body = rows
    schedule: dict[int, dict[str, float]] = {}
    try:
        names = [_name(cell, [cells[at : at + 1] for _, cells in body], full_name) for at, cell in enumerate(header)]
        if twice := [name for name in names if name not in ("", _NOTES) and names.count(name) > 1]:
            raise Invalid(twice[0], "it has two columns")
        last = 0.0
        for line, cells in body:  # noqa: B007 (for the message)
            if cells == header:  # repeated, as in tables that were pasted together
                continue
            values = _values(names, cells)
            time = values.pop("time", math.nan)
            if not last <= time < 1e9:
                raise Invalid("time", f"it must be given in seconds, and not be below {last:g}")
            last = time
            schedule.setdefault(round(time * 1000), {}).update(values)
            check(schedule[round(time * 1000)])
    except Invalid as error:
        raise SetupError(f"{path}, line {line}: {error}") from None
    if not schedule:
        raise SetupError(f"{path} has no row below its header")
    return schedule


def _from_header(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank. The header is the first with a time column, and it shows the delimiter."""
    lines = io.StringIO(text, newline=None).readlines()
    try:
        for skipped, line in enumerate(lines):
            for delimiter in ",;\t|":
                cells = [
                    cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                ]
                if sum(map(bool, cells)) > 1 and any(map(_TIME.fullmatch, cells)):
                    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
                    for row in reader:
                        if any(cells := [cell.strip() for cell in row]) and not re.match(r"#(\s|$)", cells[0]):
                            yield skipped + reader.line_num, cells
                    return
    except csv.Error as error:
        raise SetupError(f"{path} is not CSV: {error}") from None
    raise SetupError(f"{path} has no header; it needs a row such as `time,fr3_joint1,fr3_joint2`")


def _name(heading: str, column: list[list[str]], full_name: Callable[[str], str]) -> str:
    if _TIME.fullmatch(heading):
        return "time"
    try:
        return heading and full_name(heading)
    except Invalid:
        if any(_NUMBER.fullmatch(cell) for cells in column for cell in cells):
            raise
        log.warning("ignoring the column %r, which names no control and holds no number", heading)
        return _NOTES


def _values(names: list[str], cells: list[str]) -> dict[str, float]:
    values = {}
    for column, cell in enumerate(cells):
        if not cell or names[column : column + 1] == [_NOTES]:
            continue
        if column >= len(names) or not names[column]:
            raise Invalid(f"column {column + 1}", "it has a value but no name; decimal commas need quotes or `;`")
        if not _NUMBER.fullmatch(text := cell.replace("\u2212", "-")):
            raise Invalid(names[column], f"{cell!r} is not a plain number")
        values[names[column]] = float(text.replace(",", "."))
    return values
