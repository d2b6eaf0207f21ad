"""Cuts a run into the unbroken motions of one arm that a calibration can replay."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial, combined
from franka_sim.apps.recording.run import Run, Wanted
from franka_sim.robot.fci.enums import Command, Controller, RobotMode

MOST_TICKS = 100_000  # that a fit gets; more would cost time and memory, and add little
_WINDOW = 10_000  # ticks in each of the parts from which those are picked
_GOLDEN = 0.618034  # its multiples spread evenly over 0 to 1, however many there are
_MOVES = 0.02  # rad that some joint covers in a part that is worth picking
_ROLLING = 0.02  # rad/s of a base's wheel
_LONGEST_GAP = 50  # ticks between two rows of one motion
_SHORTEST = 500  # ticks in a motion
_USUAL_LOG_SIZE = 50  # rows that libfranka keeps
_SIGNALS = ("q", "dq", "theta", "tau_J", "q_d", "tau_J_d", "q_desired", "tau_cmd")
_OTHER_COMMANDS = ("dq_d", "dq_desired", "O_T_EE_c", "O_T_EE_desired", "O_dP_EE_c", "O_dP_EE_desired")
WANTED = Wanted(state_fields=(*_SIGNALS, *_OTHER_COMMANDS))
_USUAL = (Controller.JointImpedance, Controller.ExternalController)


@dataclass(frozen=True)
class Setup:
    """What a run says of the robot during a motion. None is what it does not say."""

    end_effector: Inertial | None = None
    """The end effector and the load that the robot was configured for, as one body."""
    gravity: Array | None = None  # m/s^2, in the base frame
    joint_impedance: Sequence[float] | None = None  # Nm/rad
    cartesian_impedance: Sequence[float] | None = None  # N/m and Nm/rad
    frames: tuple[Array, Array] | None = None
    """F_T_EE and EE_T_K, column-major, for a motion under Cartesian impedance."""
    tool: tuple[Inertial, Array] | None = None
    """The end effector as Desk has it, and its F_T_NE."""

    @property
    def is_known(self) -> bool:
        """Whether the run has the robot's whole states, as a CSV log has not."""
        return self.end_effector is not None


@dataclass(frozen=True)
class Log:
    """One unbroken motion, or a part of one. Each signal has a row for each tick in `ticks`, which start at 0.

    The signals are fields of the robot's state, and what the client computed in answer to that state, before
    libfranka's filter: `tau_cmd`, and those that end in `_desired`.
    """

    path: Path
    name: str
    ticks: NDArray[np.int64]
    signals: Mapping[str, Array]
    setup: Setup = Setup()
    is_relative: bool = False
    """Whether its target was worked out from velocities or poses, and so is known only up to a constant."""
    rank: float | None = None
    """For a part of a long run, its place in the order in which parts are picked."""


def logs_of(run: Run, role: str) -> list[Log]:
    """That arm's motions, or their `richest` parts. A run without modes is taken to be one motion.

    Those under Cartesian impedance count only where there are no others, because its damping is our guess.

    Parts in which the arm's base drives are left out.
    """
    if run.capture and not has_whole_states(run, role):
        why = "the program did not connect to it, or the capture lacks UDP, or its snap length is too short"
        raise SetupError(f"{run.path} has no whole states of {role}: {why}")
    fields = run.robots[role].state_fields
    if has_modes := "controller_mode" in fields:
        logs = richest(_motions(run, role, _USUAL)) or richest(_motions(run, role, [Controller.CartesianImpedance]))
    else:
        names = [name for name in _SIGNALS if name in fields]
        if not {"q_d", "q_desired"}.intersection(names):
            names += [name for name in _OTHER_COMMANDS if name in fields]
        logs = richest(_unbroken(run.path, (_columns(states, names) for states in run.states(role)), Setup()))
    if not logs:
        lack = f"{role} has no motion on a still base that lasts {_SHORTEST} ms"
        raise SetupError(f"{run.path}: {lack if has_modes else _why_none(run, role)}")
    return [replace(log, name=f"{log.name} ({n})") for n, log in enumerate(logs, 1)] if len(logs) > 1 else logs


def richest(logs: Iterable[Log]) -> list[Log]:
    """The logs or, beyond MOST_TICKS, parts of them: evenly from each file and controller, and still ones last."""
    kept: list[Log] = []
    counts = defaultdict[tuple[Path, bool], Iterator[int]](itertools.count)

    def parts(log: Log) -> Iterator[Log]:
        edges = np.searchsorted(log.ticks, np.linspace(0, log.ticks[-1] + 1, math.ceil(log.ticks[-1] / _WINDOW) + 1))
        for rows in itertools.starmap(slice, itertools.pairwise(edges)):
            signals = {name: values[rows].copy() for name, values in log.signals.items()}
            is_still = np.ptp(signals["q"], axis=0).max() < _MOVES
            count = counts[log.path, "tau_J_d" in signals and bool(signals["tau_J_d"].any())]
            ticks = log.ticks[rows] - log.ticks[rows][0]
            yield replace(log, ticks=ticks, signals=signals, rank=1.0 if is_still else next(count) * _GOLDEN % 1)

    for log in logs:
        kept.append(log)
        if sum(each.ticks[-1] for each in kept) > MOST_TICKS:
            kept = [part for each in kept for part in (parts(each) if each.rank is None else [each])]
            order = np.argsort([each.rank or 0.0 for each in kept], kind="stable")
            fitting = np.cumsum([kept[index].ticks[-1] for index in order]) <= MOST_TICKS
            kept = [kept[index] for index in sorted(order[fitting])]
    return kept


def _motions(run: Run, role: str, wanted: Collection[Controller]) -> Iterator[Log]:
    others = [each for each in run.robots if each != role and is_base(run, each)]

    def stretches() -> Iterator[tuple[int, int, NDArray[np.void]]]:
        """The states in stretches of one controller, each with its first tick. Outside a motion that is Other."""
        for piece in run.pieces():
            ticks, states = piece.states[role]
            counts = states["robot_mode"] == RobotMode.Move
            for at, base in (piece.states[each] for each in others if len(piece.states[each].ticks)):
                counts &= np.interp(ticks, at, np.abs(base["dq"][:, [1, 3]]).max(axis=1)) < _ROLLING
            controllers = np.where(counts, states["controller_mode"], Controller.Other).astype(int)
            for first, end in itertools.pairwise([*np.flatnonzero(np.diff(controllers, prepend=-1)), len(states)]):
                yield int(controllers[first]), int(ticks[first]), states[first:end]

    for controller, group in itertools.groupby(stretches(), key=lambda stretch: stretch[0]):
        if controller in wanted:
            _, tick, states = first = next(group)
            setup = _setup(run, role, tick, states[0], controller == Controller.CartesianImpedance)
            parts = (_columns(part, _SIGNALS[:6]) for *_, part in itertools.chain([first], group))
            yield from _unbroken(run.path, parts, setup, controller == Controller.ExternalController)


def is_base(run: Run, role: str) -> bool:
    robot = run.robots[role]
    return robot.is_base or (robot.limits is not None and "lower" not in robot.limits)


def has_whole_states(run: Run, role: str) -> bool:
    """A capture has none of a robot that it saw only by TCP, or with too short a snap length."""
    return role in run.robots and "robot_mode" in run.robots[role].state_fields


def _setup(run: Run, role: str, tick: int, state: np.void, is_cartesian: bool) -> Setup:
    parts = ((state[f"m_{x}"], state[f"F_x_C{x}"], state[f"I_{x}"]) for x in ("ee", "load"))
    tool, load = (Inertial(float(m), np.array(c, float), np.array(i, float).reshape(3, 3)) for m, c, i in parts)
    frame = "F_T_NE" if "F_T_NE" in run.robots[role].state_fields else "F_T_EE"
    has_gravity = "O_ddP_O" in run.robots[role].state_fields and state["O_ddP_O"].any()
    return Setup(
        combined([tool, load]),
        np.array(state["O_ddP_O"], float) if has_gravity else None,
        _last_set(run, role, tick, Command.SetJointImpedance),
        _last_set(run, role, tick, Command.SetCartesianImpedance),
        (np.array(state["F_T_EE"], float), np.array(state["EE_T_K"], float)) if is_cartesian else None,
        (tool, np.array(state[frame], float)),
    )


def _last_set(run: Run, role: str, tick: int, setter: Command) -> list[float] | None:
    """The values of the last such setter up to that tick which the robot took, unless a reset has undone it."""
    taken: list[list[float] | None] = [None]
    for at, event in run.events:
        if at > tick:
            break
        if event["kind"] == "reset":
            taken.append(None)
        elif event["role"] == role and event["message"].startswith(setter.name):
            if event["kind"] == "command" and (values := re.search(r"\[(.*)\]", event["message"])):
                taken.append([float(each) for each in values[1].split(",")])
            elif event["kind"] == "rejected" and len(taken) > 1:
                taken.pop()
    return taken[-1]


def _columns(states: NDArray[np.void], names: Sequence[str]) -> dict[str, Array]:
    return {name: np.array(states[name], float) for name in ("message_id", *names)}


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


def _unbroken(path: Path, parts: Iterator[dict[str, Array]], setup: Setup, has_torque: bool = False) -> Iterator[Log]:
    """The logs in those rows, split where time jumps or the controller changes. A repeated time counts once."""
    while True:
        taken, count = [], 0
        while count < 1.2 * MOST_TICKS and (part := next(parts, None)):  # a long motion is never held whole
            taken.append(part)
            count += len(part["q"])
        if not count:
            return
        signals = {name: np.concatenate([part.pop(name) for part in taken]) for name in list(taken[0])}
        ticks = signals.pop("message_id").astype(np.int64)
        fresh = np.flatnonzero(np.diff(ticks, prepend=ticks[:1] - 1))
        # Until a client's first torque and after its last, the arm holds its pose, which is another controller.
        if has_torque:
            changing = np.flatnonzero(np.diff(signals["tau_J_d"], axis=0).any(axis=1))
            fresh = fresh[(changing[0] <= fresh) & (fresh <= changing[-1])] if len(changing) else fresh[:0]
        steps = np.diff(ticks[fresh])
        changes = np.diff(_is_internal(signals)[fresh])
        for rows in np.split(fresh, np.flatnonzero((steps < 0) | (steps > _LONGEST_GAP) | changes) + 1):
            if len(rows) and ticks[rows[-1]] - ticks[rows[0]] >= _SHORTEST:
                own = {name: signals[name][rows] for name in signals}
                yield Log(path, path.name, ticks[rows] - ticks[rows[0]], own, setup)


def _is_internal(signals: Mapping[str, Array]) -> NDArray[np.bool_]:
    """For each row, whether it lies in a stretch without torques in which q_d moves."""
    internal = np.zeros(len(signals["q"]), bool)
    if signals.keys() >= {"q_d", "tau_J_d"}:
        silent = ~signals["tau_J_d"].any(axis=1)
        for first, end in np.flatnonzero(np.diff(silent, prepend=False, append=False)).reshape(-1, 2):
            internal[first:end] = end - first > _LONGEST_GAP and np.ptp(signals["q_d"][first:end], axis=0).any()
    return internal
