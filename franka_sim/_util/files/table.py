"""Reads the rows and numbers of a CSV file with a time column, as people and spreadsheets save it."""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from franka_sim._util.errors import SetupError
from franka_sim._util.files.text import MB
from franka_sim._util.schema import Invalid

MOST_LINE = MB
NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_LINE = re.compile(r"(?!\Z)([^\r\n]*)(\r\n?|\n|\Z)")


def rows_from_header(path: Path, text: str, time: re.Pattern[str], example: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their line numbers.

    The header is the first row with a cell that matches `time`, and it shows the delimiter.
    """
    lines = _lines(path, text)
    try:
        for skipped, line in enumerate(lines):
            for delimiter in ",;\t|":
                first = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                cells = [cell.strip() for cell in first]
                if sum(map(bool, cells)) > 1 and any(map(time.fullmatch, cells)):
                    reader = csv.reader(itertools.chain([line], lines), delimiter=delimiter, skipinitialspace=True)
                    for row in reader:
                        if any(cells := [cell.strip() for cell in row]) and not re.match(r"#(\s|$)", cells[0]):
                            yield skipped + reader.line_num, cells
                    return
    except csv.Error as error:
        raise SetupError(f"{path} is not CSV: {error}") from None
    raise SetupError(f"{path} has no header; it needs a row such as `{example}`")


def number_in(column: str, cell: str) -> float:
    """A cell's number, which may have a decimal point or a decimal comma."""
    if not NUMBER.fullmatch(text := cell.replace("\u2212", "-")):
        raise Invalid(column, f"{cell[:80]!r} is not a plain number")
    return float(text.replace(",", "."))


def _lines(path: Path, text: str) -> Iterator[str]:
    """Yields the lines, each ending in LF. StringIO would copy the text at four bytes a character."""
    for number, match in enumerate(_LINE.finditer(text), 1):
        if match.end(1) - match.start() > MOST_LINE:
            raise SetupError(f"{path}, line {number}: a line may have {MOST_LINE:,} characters at most")
        yield f"{match[1]}\n"
