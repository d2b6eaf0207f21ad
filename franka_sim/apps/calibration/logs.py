"""Cuts a run into the unbroken motions of one arm that a calibration can replay."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, combined
from franka_sim.apps.recording.run import Run, Wanted
from franka_sim.robot.fci.enums import Controller, RobotMode

MOST_TICKS = 300_000
_LONGEST_GAP = 50  # ticks between two rows of one motion
_SHORTEST = 500  # ticks in a motion
_USUAL_LOG_SIZE = 50  # rows that libfranka keeps
_SIGNALS = ("q", "dq", "theta", "tau_J", "q_d", "tau_J_d", "q_desired", "tau_cmd")
WANTED = Wanted(state_fields=_SIGNALS)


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
    """The end effector and the load that the robot was configured for, as one body, if the run has them."""


def logs_of(run: Run, role: str) -> list[Log]:
    """That arm's motions under torque control or joint impedance. A run without modes is taken to have no others."""
    fields = run.robots[role].state_fields
    has_modes = "controller_mode" in fields
    logs: list[Log] = []
    for states in _motions(run, role) if has_modes else [np.concatenate([*run.states(role)])]:
        signals = {name: np.ascontiguousarray(states[name]) for name in _SIGNALS if name in fields}
        parts = ((states[f"m_{x}"][0], states[f"F_x_C{x}"][0], states[f"I_{x}"][0]) for x in ("ee", "load"))
        carried = combined(Inertial(m, c, i.reshape(3, 3)) for m, c, i in parts) if "m_ee" in fields else None
        motions = _unbroken(run.path, states["message_id"].astype(np.int64), signals)
        logs += (replace(log, end_effector=carried) for log in motions)
    if not logs:
        lack = f"{role} has no motion under torque control or joint impedance that lasts {_SHORTEST} ms"
        raise SetupError(f"{run.path}: {lack if has_modes else _why_none(run, role)}")
    return [replace(log, name=f"{log.name} ({n})") for n, log in enumerate(logs, 1)] if len(logs) > 1 else logs


def _motions(run: Run, role: str) -> Iterator[NDArray[np.void]]:
    def stretches() -> Iterator[tuple[int, NDArray[np.void]]]:
        """The states in stretches of one controller, which is Other outside a motion."""
        for states in run.states(role):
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
                    raise SetupError(f"{run.path}: {role} may move for {MOST_TICKS // 1000} s at most; record less")
            states = np.concatenate(parts)
            # Until a client's first torque and after its last, the arm holds its pose, which is another controller.
            if controller == Controller.ExternalController:
                changing = np.flatnonzero(np.diff(states["tau_J_d"], axis=0).any(axis=1))
                states = states[changing[0] : changing[-1] + 1] if len(changing) else states[:0]
            if len(states):
                yield states


def _why_none(run: Run, role: str) -> str:
    """What a log without modes lacks, if it gives no motion."""
    lack = f"it has no stretch with a row at least every {_LONGEST_GAP} ms that lasts {_SHORTEST} ms"
    times = np.concatenate([*run.states(role)])["message_id"]
    if len(times) <= _USUAL_LOG_SIZE:
        return f"{lack}; libfranka keeps only {_USUAL_LOG_SIZE} rows unless Robot gets a log_size"
    steps = np.diff(times)
    if not (steps > 0).any():
        return f"{lack}; its time does not rise. Has a spreadsheet rounded it, or sorted the rows?"
    assert run.text
    return (
        f"{lack}; with its times in {run.text.time_unit}, it spans {np.ptp(times) / 1000:g} s in steps of "
        f"{np.median(steps[steps > 0]):g} ms. For another unit, name the column time (s), (ms), (us) or (ns)"
    )


def _unbroken(path: Path, ticks: NDArray[np.int64], signals: Mapping[str, Array]) -> Iterator[Log]:
    """The logs in those rows, split where time jumps or the controller changes. A repeated time counts once."""
    fresh = np.flatnonzero(np.diff(ticks, prepend=ticks[:1] - 1))
    steps = np.diff(ticks[fresh])
    changes = np.diff(_is_internal(signals)[fresh])
    for rows in np.split(fresh, np.flatnonzero((steps < 0) | (steps > _LONGEST_GAP) | changes) + 1):
        if len(rows) and ticks[rows[-1]] - ticks[rows[0]] >= _SHORTEST:
            yield Log(path, path.name, ticks[rows] - ticks[rows[0]], {name: signals[name][rows] for name in signals})


def _is_internal(signals: Mapping[str, Array]) -> NDArray[np.bool_]:
    """For each row, whether it lies in a stretch without torques in which q_d moves."""
    internal = np.zeros(len(signals["q"]), bool)
    if signals.keys() >= {"q_d", "tau_J_d"}:
        silent = ~signals["tau_J_d"].any(axis=1)
        for first, end in np.flatnonzero(np.diff(silent, prepend=False, append=False)).reshape(-1, 2):
            internal[first:end] = end - first > _LONGEST_GAP and np.ptp(signals["q_d"][first:end], axis=0).any()
    return internal
