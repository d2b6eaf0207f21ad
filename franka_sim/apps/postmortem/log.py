"""Reads the CSV file of `franka::logToCSV`, and finds how far each of its numbers is rounded.

A row holds a command, and the state that came next. So a command answers the state of the row above it.
"""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.files.log_rows import log_rows
from franka_sim._util.files.table import number_in
from franka_sim._util.files.text import MB, read_text
from franka_sim._util.files.times import HEADING, exact_time, in_milliseconds
from franka_sim._util.schema import Invalid
from franka_sim.apps.postmortem.bounded import Bounded
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.firmware.cycle import WINDOW

MOST_ROWS = 1000
"""Of a longer log, only the last ones count."""
USUAL_DIGITS = 6
_EXAMPLE = "time,success_rate,state.q[0],..."
# Each signal's width, and the size that no real value has.
_STATE = {"q": (7, 10), "q_d": (7, 10), "dq": (7, 100), "dq_d": (7, 1e4), "tau_J": (7, 1e3)}
_STATE |= {"tau_ext_hat_filtered": (7, 1e3)}
_COMMAND = {"q_d": (7, 1e3), "dq_d": (7, 1e6), "O_T_EE_d": (16, 1e4), "O_dP_EE_d": (6, 1e6), "tau_J_d": (7, 1e6)}
_SIGNALS = {
    f"{side}.{name}": kind for side, own in (("state", _STATE), ("cmd", _COMMAND)) for name, kind in own.items()
}
COMMANDED = {
    Generator.JointPosition: "cmd.q_d",
    Generator.CartesianPosition: "cmd.O_T_EE_d",
    Generator.CartesianVelocity: "cmd.O_dP_EE_d",
    Generator.JointVelocity: "cmd.dq_d",
    Generator.NoGenerator: "cmd.tau_J_d",
}
_FLOAT32 = 2.0**-24  # protocol 10 sends the state in single precision


@dataclass(frozen=True)
class ExceptionLog:
    """One motion's last cycles. `times` are `state.time` in ms, and `lines` those of the file."""

    lines: list[int]
    times: NDArray[np.int64]
    success_rate: Array
    signals: Mapping[str, Bounded]
    """By their columns' names, with a row for each time. One that the file lacks is zero."""
    digits: int
    is_panda: bool = False
    """Whether its header shows a libfranka that speaks only to a Panda."""

    @cached_property
    def generator(self) -> Generator:
        used = (kind for kind, name in COMMANDED.items() if self.signals[name].value.any())
        return next(used, Generator.JointVelocity)

    @cached_property
    def lost(self) -> NDArray[np.int64]:
        """The cycles without a command that each row ends: a gap in the times, or a fall of the success rate.

        The rate is zero once the motion has ended, which says nothing.
        """
        fall = np.rint(-WINDOW * np.diff(self.success_rate, prepend=self.success_rate[0])) * (self.success_rate > 0)
        return np.asarray(np.maximum(np.diff(self.times, prepend=self.times[0] - 1) - 1, fall), np.int64)


def read_log(path: Path) -> ExceptionLog:
    text = read_text(path, 100 * MB)
    if not text.strip():
        raise SetupError(f"{path} is empty. libfranka keeps a log only in Robot::control, and if log_size is not 0")
    line, header, rows, is_panda = log_rows(path, text, _EXAMPLE)
    try:
        columns = _columns([name.lower() for name in header])
        kept = deque(rows, MOST_ROWS)
        if len(kept) < 2:
            raise Invalid("the log", "it needs two rows at least, a state and the command that answers it")
        wanted, cells = [column for own in columns.values() for column in own], []
        for line, row in kept:  # noqa: B007
            if any(row[len(header) :]):
                raise Invalid("the row", "it has more cells than the header; decimal commas need quotes or `;`")
            if len(row) <= max(wanted):
                raise Invalid("the row", "it is cut short; was the file closed before the program ended?")
            cells.append([_checked(header[column], row[column]) for column in wanted])
    except Invalid as error:
        raise SetupError(f"{path}, line {line}: {error}") from None
    ends = np.cumsum([len(own) for own in columns.values()])
    parts = dict(zip(columns, np.hsplit(np.array(cells, object), ends[:-1]), strict=True))
    log = _assemble(path, [line for line, _ in kept], parts, header[columns["time"][0]])
    return replace(log, is_panda=is_panda)


def _columns(header: Sequence[str]) -> dict[str, list[int]]:
    clock = "time" if "time" in header else next(filter(HEADING.fullmatch, header))
    names = {"time": [clock], "success_rate": ["success_rate"]}
    names |= {name: [f"{name}[{index}]" for index in range(width)] for name, (width, _) in _SIGNALS.items()}
    columns = {}
    for signal, own in names.items():
        counts = {name: header.count(name.lower()) for name in own}
        if any(counts.values()) or not signal.startswith("cmd."):
            for name, count in counts.items():
                if count != 1:
                    raise Invalid(name, "it has two columns" if count else "no such column; is this from logToCSV?")
            columns[signal] = [header.index(name.lower()) for name in own]
    if not any(name.startswith("cmd.") for name in columns):
        raise Invalid("cmd", f"the commands are missing; they are in one of {', '.join(COMMANDED.values())}")
    return columns


def _checked(column: str, cell: str) -> str:
    """The cell as Python spells a number, with all of its digits."""
    if HEADING.fullmatch(column):
        return str(exact_time(column, cell))
    most = _SIGNALS.get(column.partition("[")[0], (1, 1e15))[1]
    if len(cell) > 60 or abs(number_in(column, cell)) > most:
        raise Invalid(column, f"{cell[:60]} is too large; did a spreadsheet take its point for a thousands separator?")
    return cell.replace("\u2212", "-").replace(",", ".")


def _assemble(path: Path, lines: list[int], parts: Mapping[str, NDArray[np.object_]], clock: str) -> ExceptionLog:
    try:
        times = in_milliseconds(clock, [Decimal(cell) for cell in parts["time"][:, 0]]).ms
    except Invalid as wrong:
        raise SetupError(f"{path}: {wrong}") from None
    for row in np.flatnonzero(np.diff(times) <= 0)[:1]:
        problem = "it must rise from row to row; keep one log in a file, in its order and with every digit of the time"
        raise SetupError(f"{path}, line {lines[row + 1]}: time: {problem}")
    shown = {name: _Shown(cells) for name, cells in parts.items() if name in _SIGNALS}
    digits, finest = max(each.digits for each in shown.values()), min(each.finest for each in shown.values())
    signals = {name: Bounded.zeros((len(lines), width)) for name, (width, _) in _SIGNALS.items()}
    for name, each in shown.items():
        error = each.error(min(digits, USUAL_DIGITS), finest)
        signals[name] = Bounded(each.values, error + np.abs(each.values) * _FLOAT32 * name.startswith("state."))
    return ExceptionLog(lines, times, parts["success_rate"].astype(float)[:, 0], signals, digits)


class _Shown:
    """How one signal's cells are written. C++ drops trailing zeros, so a short cell may still have six exact digits."""

    def __init__(self, cells: NDArray[np.object_]) -> None:
        self.values, texts = cells.astype(float), [str(cell) for cell in cells.flat]
        numbers = [Decimal(text).as_tuple() for text in texts]
        places = [10.0 ** min(int(number.exponent), 0) for number in numbers]
        self._last, self.digits = np.reshape(places, cells.shape), max(len(number.digits) for number in numbers)
        self.finest = min((at for at, text in zip(places, texts, strict=True) if "e" not in text.lower()), default=1.0)
        # A spreadsheet's fixed format pads with zeros, and its general one writes 5.80E-05. Neither has hidden digits.
        padded = any(re.search(r"\.\d*[1-9]0+$|\.00+$", text) for text in texts)
        self._as_shown = np.reshape([padded or "E" in text for text in texts], cells.shape)

    def error(self, least_digits: int, finest: float) -> Array:
        """`finest` is the least last decimal place in the file, beyond which a spreadsheet may have cut."""
        sizes = np.floor(np.log10(np.maximum(np.abs(self.values), 1e-300)))
        place = np.maximum(10.0 ** (sizes + 1 - min(max(self.digits, least_digits), 15)), finest)
        return np.asarray(np.where(self._as_shown & (self._last < 1), np.maximum(place, self._last), place) / 2)
