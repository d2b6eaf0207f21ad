"""Reads the rows of a robot's CSV log, and gives the columns of every libfranka's `logToCSV` the same names.

Up to 0.9.0 the header is `duration, success rate, q[0], ..., sent commands, q_d[0], ...`. Later it is
`time,success_rate,state.q[0],...,cmd.q_d[0],...`. The numbers are the same.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from franka_sim._util.errors import SetupError
from franka_sim._util.files.table import rows_from_header
from franka_sim._util.files.times import HEADING

_RENAMED = {"duration": "time", "success rate": "success_rate"}
_IN_A_HEADER = re.compile(f"{HEADING.pattern}|success rate", re.IGNORECASE)  # a title may well have a `duration`
_BEFORE_COMMANDS = ("sent commands", "tau_ext_hat_filtered[6]")
_LANDMARKS = ("q[0]", "dq[0]", "tau_ext_hat_filtered[6]", "sent commands", "tau_j_d[0]")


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
