"""Reads a CSV log of one arm as a `Run`. The file's size is limited, so it is held in memory.

In a file of `franka::logToCSV`, a row holds a command and the state that came next.
"""

from array import array
from collections import deque
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim._util.files.table import number_in
from franka_sim._util.files.text import MB, read_text
from franka_sim._util.schema import Invalid
from franka_sim.apps.recording.logs.columns import RATE, Signals, command_signals, joint_signals
from franka_sim.apps.recording.logs.rounding import rounding
from franka_sim.apps.recording.logs.rows import HEADING, exact_time, in_milliseconds, log_rows
from franka_sim.apps.recording.run import Piece, Robot, Rows, Run, Text, Wanted
from franka_sim.apps.recording.timeline import Timeline

ROLE = "arm"
MOST_ROWS = 500_000
_PIECE = 1000  # rows


def read_log(path: Path, wanted: Wanted) -> Run:
    content = read_text(path, 300 * MB)
    if wanted.commands and not content.strip():
        raise SetupError(f"{path} is empty. libfranka keeps a log only in Robot::control, and if log_size is not 0")
    example = "time,success_rate,state.q[0],..." if wanted.commands else "time,q_1,...,q_7,tau_J_d_1,..."
    line, header, rows, is_panda = log_rows(path, content, example)
    names = [name.lower() for name in header]
    is_libfrankas = "success_rate" in names
    clock = names.index("time" if is_libfrankas and "time" in names else next(filter(HEADING.fullmatch, names)))
    values = array("d")
    lines = array("q")
    stamps = []
    try:
        commands = command_signals(names, clock) if wanted.commands else {}
        signals = {"states": joint_signals(header, wanted.state_fields), "commands": commands}
        columns = [(at, each.largest) for side in signals.values() for each in side.values() for at in each.columns]
        width = 1 + max(clock, *(at for at, _ in columns))
        kept = deque(rows, wanted.last_rows) if wanted.last_rows else deque()
        if wanted.last_rows and len(kept) < 2:
            raise Invalid("the log", "it needs two rows at least, a state and the command that answers it")
        for line, cells in kept or rows:
            if any(cells[len(header) :]):
                raise Invalid("the row", "it has more cells than the header; decimal commas need quotes or `;`")
            if is_libfrankas and len(cells) < width:
                raise Invalid("the row", "it is cut short; was the file closed before the program ended?")
            cells += [""] * (len(header) - len(cells))
            stamps.append(exact_time(header[clock], cells[clock]))
            values.append(0)  # the place of `message_id`, which needs all the times
            values.extend([_number(header[at], cells[at], largest, is_libfrankas) for at, largest in columns])
            lines.append(line)
            if len(lines) > MOST_ROWS:
                raise Invalid("the row", f"a log may have {MOST_ROWS:,} rows at most; cut it to its richest part")
    except Invalid as error:
        raise SetupError(f"{path}, line {line}: {error}") from None
    try:
        times = in_milliseconds(header[clock], stamps)
    except Invalid as error:
        raise SetupError(f"{path}: {error}") from None
    table = np.frombuffer(values, _row_type(signals))
    table["states"]["message_id"] = times.ms
    text = Text(lines, times.unit, *(rounding([cells for _, cells in kept], signals) if kept else ()))
    robot = Robot(["message_id", *signals["states"]], [*commands], model="panda" if is_panda else None)
    return _as_run(path, table, robot, text, wanted)


def _number(heading: str, cell: str, largest: float, is_libfrankas: bool) -> float:
    value = number_in(heading, cell)
    if is_libfrankas and (abs(value) > largest or len(cell) > 60):  # its units cannot be wrong
        raise Invalid(heading, f"{cell[:60]} is too large; did a spreadsheet take its point for a thousands separator?")
    if abs(value) > largest:
        raise Invalid(heading, f"{value:g} is too large; angles are in rad, and torques in Nm")
    return value


def _row_type(signals: Signals) -> np.dtype[np.void]:
    states, commands = (
        [(name, "f8", () if name == RATE else (len(each.columns),)) for name, each in side.items()]
        for side in (signals["states"], signals["commands"])
    )
    return np.dtype([("states", [("message_id", "i8", ()), *states]), ("commands", commands)])


def _as_run(path: Path, table: NDArray[np.void], robot: Robot, text: Text, wanted: Wanted) -> Run:
    """Where the time goes back, as between two logs in one file, the run has a reset."""
    times = table["states"]["message_id"]
    steps = np.diff(times, prepend=times[:1])
    ticks = np.cumsum(np.where(steps < 0, 1, steps))
    jumps = [(int(ticks[row]) - 1, int(times[row]) - 1) for row in np.flatnonzero(steps < 0)]
    span = slice(np.searchsorted(ticks, wanted.first), np.searchsorted(ticks, wanted.last, "right"))
    ticks, table, times = ticks[span], table[span], times[span]
    timeline = Timeline(int(ticks[0]), int(ticks[-1]), int(times[0]), jumps) if len(ticks) else Timeline(0, -1, 0, [])

    def read_piece(index: int) -> Piece:
        part = slice(index * _PIECE, (index + 1) * _PIECE)
        at, rows = ticks[part], table[part]
        return Piece({ROLE: Rows(at, rows["states"])}, {ROLE: Rows(at, rows["commands"])}, Rows(at[:0], rows[:0]))

    starts = ticks[::_PIECE] if len(ticks) else np.zeros(1, np.int64)  # without rows, one empty piece
    return Run(path=path, robots={ROLE: robot}, timeline=timeline, starts=starts, read_piece=read_piece, text=text)
