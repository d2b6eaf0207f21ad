"""Reads logs of an arm's motions: CSV files with columns by name, and flight recordings."""

import itertools
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.files.log_rows import log_rows
from franka_sim._util.files.table import number_in
from franka_sim._util.files.text import MB, read_text
from franka_sim._util.files.times import HEADING, Times, exact_time, in_milliseconds
from franka_sim._util.rigid import Inertial, combined
from franka_sim._util.schema import Invalid
from franka_sim.robot.fci.enums import Controller, RobotMode

if TYPE_CHECKING:
    from franka_sim.apps.recording.flight.reader import Flight

MOST_TICKS = 300_000
LONGEST_GAP, SHORTEST = 50, 500  # ticks
_USUAL_LOG_SIZE = 50  # rows that libfranka keeps
_JOINT_COLUMN = re.compile(r"(.+?)[ _]?\[?([0-7])\]?")
_SPELLINGS = {
    "q": ("state.q", "q", "q_actual"),
    "dq": ("state.dq", "dq", "dq_actual"),
    "theta": ("state.theta", "theta"),
    "tau_J": ("state.tau_j", "tau_j", "tau"),
    "q_d": ("state.q_d", "q_d"),
    "tau_J_d": ("state.tau_j_d", "cmd.tau_j_d", "tau_j_d"),
    "q_desired": ("q_desired",),
    "tau_cmd": ("tau_cmd",),
}
_LARGEST = {"q": 7.0, "theta": 7.0, "q_d": 7.0, "q_desired": 7.0, "dq": 20.0}  # rad and rad/s; a torque may be 1000 Nm
_RECORDED = ("q", "dq", "theta", "tau_J", "q_d", "tau_J_d")


@dataclass(frozen=True)
class Log:
    """One unbroken motion. Each signal has a row of seven values for each tick in `ticks`, which start at 0.

    The signals are fields of the robot's state, and what the client computed in answer to that state, before
    libfranka's filter: `q_desired` and `tau_cmd`.
    """

    path: Path
    name: str
    ticks: NDArray[np.int64]
    signals: Mapping[str, Array]
    end_effector: Inertial | None = None
    """With the load, if the log tells them."""
    is_panda: bool = False
    """Whether its header shows that it is a Panda's."""


def read_csv(path: Path) -> list[Log]:
    line, header, rows, is_panda = log_rows(path, read_text(path, 200 * MB), "time,q_1,...,q_7,tau_J_d_1,...")
    try:
        signals = _find_signals(header)
        clock = next(i for i, name in enumerate(header) if HEADING.fullmatch(name))
        wanted = list(itertools.chain(*signals.values()))
        values, lines = array("d"), array("q")
        stamps = []
        for line, cells in rows:
            if any(cells[len(header) :]):
                raise Invalid("the row", "it has more cells than the header; decimal commas need quotes or `;`")
            cells += [""] * (len(header) - len(cells))
            stamps.append(exact_time(header[clock], cells[clock]))
            values.extend(number_in(header[column], cells[column]) for column in wanted)
            lines.append(line)
            if len(lines) > MOST_TICKS:
                raise Invalid("the row", f"a log may have {MOST_TICKS:,} rows at most; cut it to its richest part")
        times = in_milliseconds(header[clock], stamps)
    except Invalid as error:
        raise SetupError(f"{path}, line {line}: {error}") from None
    table = np.frombuffer(values).reshape(-1, len(wanted))
    largest = np.repeat([_LARGEST.get(name, 1000.0) for name in signals], 7)
    for row, column in np.argwhere(np.abs(table) > largest)[:1]:
        problem = f"{table[row, column]:g} is too large; angles are in rad, and torques in Nm"
        raise SetupError(f"{path}, line {lines[row]}: {header[wanted[column]]}: {problem}")
    logs = list(_unbroken(path, times.ms, dict(zip(signals, np.hsplit(table, len(signals)), strict=True))))
    if not logs:
        lack = f"it has no stretch with a row at least every {LONGEST_GAP} ms that lasts {SHORTEST} ms"
        raise SetupError(f"{path}: {lack}; {_why_too_short(times)}")
    return _numbered([replace(log, is_panda=is_panda) for log in logs])


def read_recording(path: Path, flight: "Flight", role: str) -> list[Log]:
    """The motions of that arm under torque control or joint impedance."""
    logs: list[Log] = []
    for states in _recorded_motions(path, flight, role):
        signals = {name: np.ascontiguousarray(states[name]) for name in _RECORDED}
        carried = combined(
            Inertial(states[f"m_{part}"][0], states[f"F_x_C{part}"][0], states[f"I_{part}"][0].reshape(3, 3))
            for part in ("ee", "load")
        )
        ticks = states["message_id"].astype(np.int64)
        logs += (replace(log, end_effector=carried) for log in _unbroken(path, ticks, signals))
    if not logs:
        lack = f"{role} has no motion under torque control or joint impedance that lasts {SHORTEST} ms"
        raise SetupError(f"{path}: {lack}")
    return _numbered(logs)


def _recorded_motions(path: Path, flight: "Flight", role: str) -> Iterator[NDArray[np.void]]:
    def stretches() -> Iterator[tuple[int, NDArray[np.void]]]:
        """The states in stretches of one controller, which is Other outside a motion."""
        for states in flight.states(role):
            controllers = np.where(states["robot_mode"] == RobotMode.Move, states["controller_mode"], Controller.Other)
            changes = np.flatnonzero(np.diff(controllers)) + 1
            for part, kinds in zip(np.split(states, changes), np.split(controllers, changes), strict=True):
                if len(part):
                    yield int(kinds[0]), part

    total = 0
    for controller, group in itertools.groupby(stretches(), key=lambda stretch: stretch[0]):
        if controller in (Controller.JointImpedance, Controller.ExternalController):
            parts = []
            for _, part in group:
                parts.append(part)
                if (total := total + len(part)) > MOST_TICKS:
                    raise SetupError(f"{path}: {role} may move for {MOST_TICKS // 1000} s at most; record less")
            states = np.concatenate(parts)
            # Until a client's first torque and after its last, the arm holds its pose, which is another controller.
            if controller == Controller.ExternalController:
                changing = np.flatnonzero(np.diff(states["tau_J_d"], axis=0).any(axis=1))
                states = states[changing[0] : changing[-1] + 1] if len(changing) else states[:0]
            if len(states):
                yield states


def _find_signals(header: Sequence[str]) -> dict[str, list[int]]:
    """The seven columns of each signal. Joints count from 0 or from 1."""
    stems: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for column, heading in enumerate(header):
        if match := _JOINT_COLUMN.fullmatch(heading.lower()):
            stems[match[1]].append((int(match[2]), column))
    signals = {}
    for name, spellings in _SPELLINGS.items():
        if stem := next((spelling for spelling in spellings if spelling in stems), None):
            numbers, columns = zip(*sorted(stems[stem]), strict=True)
            if twice := [number for number, count in Counter(numbers).items() if count > 1]:
                raise Invalid(header[columns[numbers.index(twice[0])]], "it has two columns")
            if list(numbers) not in (list(range(7)), list(range(1, 8))):
                raise Invalid(stem, "it needs seven columns, numbered from 0 to 6 or from 1 to 7")
            signals[name] = list(columns)
    if "q" not in signals:
        raise Invalid("q", "the joint positions are missing; name them state.q[0], q0, q_1 or q_actual_1, and so on")
    return signals


def _why_too_short(times: Times) -> str:
    if len(times.ms) <= _USUAL_LOG_SIZE:
        return f"libfranka keeps only {_USUAL_LOG_SIZE} rows unless Robot gets a log_size"
    steps = np.diff(times.ms)
    if not (steps > 0).any():
        return "its time does not rise. Has a spreadsheet rounded it, or sorted the rows?"
    return (
        f"with its times in {times.unit}, it spans {np.ptp(times.ms) / 1000:g} s in steps of "
        f"{np.median(steps[steps > 0]):g} ms. For another unit, name the column time (s), (ms), (us) or (ns)"
    )


def _unbroken(path: Path, ticks: NDArray[np.int64], signals: Mapping[str, Array]) -> Iterator[Log]:
    """Splits where time jumps or the controller changes. Of rows with the same time, the first counts."""
    fresh = np.flatnonzero(np.diff(ticks, prepend=ticks[:1] - 1))
    steps, changes = np.diff(ticks[fresh]), np.diff(_is_internal(signals)[fresh])
    for rows in np.split(fresh, np.flatnonzero((steps < 0) | (steps > LONGEST_GAP) | changes) + 1):
        if len(rows) and ticks[rows[-1]] - ticks[rows[0]] >= SHORTEST:
            yield Log(path, path.name, ticks[rows] - ticks[rows[0]], {name: signals[name][rows] for name in signals})


def _is_internal(signals: Mapping[str, Array]) -> NDArray[np.bool_]:
    """For each row, whether it lies in a stretch without torques in which q_d moves."""
    internal = np.zeros(len(signals["q"]), bool)
    if signals.keys() >= {"q_d", "tau_J_d"}:
        silent = ~signals["tau_J_d"].any(axis=1)
        for first, end in np.flatnonzero(np.diff(silent, prepend=False, append=False)).reshape(-1, 2):
            internal[first:end] = end - first > LONGEST_GAP and np.ptp(signals["q_d"][first:end], axis=0).any()
    return internal


def _numbered(logs: list[Log]) -> list[Log]:
    return [replace(log, name=f"{log.name} ({n})") for n, log in enumerate(logs, 1)] if len(logs) > 1 else logs
