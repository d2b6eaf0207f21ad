"""Makes a `Source` of a run. For a CSV log, it works out the modes and the commands that the columns imply."""

import functools
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim.api.answers import Event
from franka_sim.apps.calibration.client import Client
from franka_sim.apps.comparison.cycles import RATE, Feedback, Source
from franka_sim.apps.comparison.unknowns.stiffness import IMPEDANCES
from franka_sim.apps.recording.capture.magic import is_capture
from franka_sim.apps.recording.logs.reader import ROLE
from franka_sim.apps.recording.readers import is_recording, open_run
from franka_sim.apps.recording.run import Piece, Rows, Run, Wanted
from franka_sim.robot.fci.enums import Controller, Generator, RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm.checks import TORQUE_RATE
from franka_sim.robot.firmware.arm.filters import OFF, low_pass_gain
from franka_sim.robot.firmware.arm.sensing import DQ_GAIN
from franka_sim.server.rig.builder import arm_model
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.dynamics import shipped_dynamics

_LONGEST_GAP = 50  # ticks between two rows of one motion
_SMOOTHING = 41  # ticks; a logged q_d is too coarse to differentiate twice
MOST_TICKS = 4 * 3_600_000
_MOST_LOGGED = 600_000  # ticks of motion in a CSV log
_KEPT = 4  # pieces, which a run's robots read in turn
_PIECE = 1000
_JOINTS = ("q", "dq", "tau_J", "tau_ext_hat_filtered", "q_d", "dq_d", "ddq_d", "tau_J_d")
_TARGETS = ("q_d", "q_desired")
_TORQUES = ("tau_J_d", "tau_cmd")
_WITHOUT_TARGET = ("dq_d", "dq_desired", "O_T_EE_c", "O_T_EE_desired", "O_dP_EE_c", "O_dP_EE_desired")
_LOGGED = ("q", "dq", "tau_J", "tau_ext_hat_filtered", *_TARGETS, *_TORQUES, *_WITHOUT_TARGET)
_MODES = ("robot_mode", "motion_generator_mode", "controller_mode")
_STATE = np.dtype(
    [("message_id", "u8"), (RATE, "f8"), *((name, "u1") for name in _MODES)] + [(name, "f8", 7) for name in _JOINTS]
)
_COMMAND = np.dtype([("q_c", "f8", 7), ("tau_J_d", "f8", 7)])


def open_source(path: Path, client: Client, needs_commands: bool) -> Source:
    """The client's impedances count as setters before the run's start, for any kind of file."""
    is_log = not (is_capture(path) or is_recording(path))
    run = open_run(path, Wanted(state_fields=_LOGGED if is_log else None), warn=False)
    if run.last - run.first > MOST_TICKS:
        raise SetupError(f"{run.path}: a run may last {MOST_TICKS // 3_600_000} hours at most; cut it, or record less")
    for controller, values in zip(IMPEDANCES, (client.joint_impedance, client.cartesian_impedance), strict=True):
        if values:
            for role in run.robots:
                run = with_impedance(run, role, controller, values)
    if run.text:
        return _log_source(run, client, needs_commands)
    if not run.robots:
        raise SetupError(f"{run.path} holds no state of an arm or a base; capture UDP as well as TCP")
    if any(RATE not in each.state_fields for each in run.robots.values()):
        raise SetupError(f"{run.path}: its states are cut short; capture whole packets, with tcpdump -s 0")
    if client.kp:
        raise SetupError(f"{run.path} holds the client's own torques; --kp and --kd are for a CSV log without them")
    fields = frozenset.intersection(*(frozenset(each.state_fields) for each in run.robots.values()))
    return Source(replace(run, read_piece=functools.lru_cache(_KEPT)(run.read_piece)), fields)


def with_impedance(run: Run, role: str, controller: Controller, values: Iterable[float]) -> Run:
    """The run with a setter of that stiffness before its start."""
    kind = IMPEDANCES[controller]
    message = f"{kind.setter.name}({kind.field}={[*map(float, values)]})"
    event = Event(id=0, time=0, kind="command", role=role, message=message, errors=[], breach=None)
    return replace(run, events=[(run.first - 1, event), *run.events])


def _log_source(run: Run, client: Client, needs_commands: bool) -> Source:
    """Each unbroken stretch of rows becomes a motion under torque control or joint impedance."""
    ((role, robot),) = run.robots.items()
    if run.last - run.first < 1:
        raise SetupError(f"{run.path}: it needs rows at two different times at least")
    ticks, rows = (np.concatenate(part) for part in zip(*(piece.states[role] for piece in run.pieces()), strict=True))
    fresh = np.diff(ticks, prepend=-1) > 0
    ticks, rows = ticks[fresh], rows[fresh]
    if np.minimum(np.diff(ticks), _LONGEST_GAP).sum() > _MOST_LOGGED:
        raise SetupError(f"{run.path}: a CSV log may hold {_MOST_LOGGED // 1000} s of motion at most; cut it")
    if needs_commands and {*_TARGETS, *_TORQUES, *_WITHOUT_TARGET}.isdisjoint(robot.state_fields):
        raise SetupError(f"{run.path} holds no command; it needs tau_J_d, tau_cmd, q_d or q_desired for each joint")
    gain = low_pass_gain(client.low_pass) if client.low_pass < OFF else 1.0
    feedback = Feedback(np.array(client.kp), np.array(client.kd), client.coriolis, gain) if client.kp else None
    breaks = (np.diff(ticks) > _LONGEST_GAP) | np.isin(ticks[1:] - 1, run.timeline.resets)
    pieces: list[Piece] = []
    for part in np.split(np.arange(len(ticks)), np.flatnonzero(breaks) + 1):
        if len(part) > 1:
            signals = {name: rows[name][part] for name in robot.state_fields}
            if needs_commands and signals.keys().isdisjoint(_TARGETS):
                signals = _with_target(run, ticks[part], signals, client)
            states, commands = _motion(run, ticks[part], signals, gain, feedback, needs_commands)
            if client.cartesian_impedance:
                modes = states.values["controller_mode"]
                modes[modes == Controller.JointImpedance] = Controller.CartesianImpedance
            for first in range(states.ticks[0], states.ticks[-1] + 1, _PIECE):
                own, sent = (_between(each, first, first + _PIECE) for each in (states, commands))
                pieces.append(Piece({role: own}, {role: sent}, _between(states, 0, 0)))
    starts = np.array([piece.states[role].ticks[0] for piece in pieces], np.int64)
    return Source(
        replace(run, starts=starts, read_piece=pieces.__getitem__), frozenset(robot.state_fields), False, feedback
    )


def _with_target(run: Run, ticks: NDArray[np.int64], signals: dict[str, Array], client: Client) -> dict[str, Array]:
    """The signals with a joint target, if they have velocities or Cartesian commands and no torques."""
    if any(signals[name].any() for name in _TORQUES if name in signals) or signals.keys().isdisjoint(_WITHOUT_TARGET):
        return signals
    require("calibrate", "a log of velocities or poses")
    from franka_sim.apps.calibration.logs import Log
    from franka_sim.apps.calibration.targets import with_target

    model = arm_model(describe(RigConfig()), ROLE, shipped_dynamics("fr3"), True)  # all arms have its kinematics
    log = Log(run.path, run.path.name, ticks - ticks[0], signals)
    return dict(with_target(log, model, bool(client.joint_impedance or client.cartesian_impedance)).signals)


def _between(rows: Rows, first: int, end: int) -> Rows:
    part = slice(*np.searchsorted(rows.ticks, (first, end)))
    return Rows(rows.ticks[part], rows.values[part])


def _motion(
    run: Run,
    ticks: NDArray[np.int64],
    signals: Mapping[str, Array],
    gain: float,
    feedback: Feedback | None,
    needs_commands: bool,
) -> tuple[Rows, Rows]:
    """One motion's states and commands. q_d and tau_J_d echo the command of their row; the others answer it."""
    every = np.arange(ticks[0], ticks[-1] + 1)
    logged = ticks - ticks[0]
    is_complete = np.median(np.diff(ticks)) == 1

    def held(name: str, delay: int) -> Array:
        return np.asarray(signals[name][np.maximum(np.searchsorted(ticks, every - delay, "right") - 1, 0)])

    def joined(name: str, delay: int = 0) -> Array:
        values = np.column_stack([np.interp(every, ticks, column) for column in signals[name].T])
        return np.vstack([2 * values[0] - values[1], values[:-1]]) if delay else values

    torque = next((name for name in _TORQUES if name in signals and signals[name].any()), None)
    target = next((name for name in _TARGETS if name in signals), None)
    if needs_commands and not (torque or target):
        raise SetupError(f"{run.path}: its commands are all zero or constant, and it has no q_d; log that too")
    commands = np.zeros(len(every), _COMMAND)
    states = np.zeros(len(ticks), _STATE)
    for name in {"message_id", *_JOINTS} & signals.keys():
        states[name] = signals[name]
    if "dq" not in signals:
        q = joined("q")
        states["dq"] = _low_pass(np.diff(q, axis=0, prepend=[2 * q[0] - q[1]]) / DT, DQ_GAIN)[logged]
    if feedback and not target:
        raise SetupError(f"{run.path}: --kp needs the client's target, as q_d or q_desired for each joint")
    if feedback and target:
        commands["q_c"] = held(target, 1)
        states["q_d"] = commands["q_c"][logged]
    elif torque:
        if needs_commands and not is_complete:
            raise SetupError(f"{run.path}: a log of torques needs a row for each ms; or log q_d, and give --kp")
        commands["tau_J_d"] = (
            held(torque, 0) if torque == "tau_J_d" else _low_pass(held(torque, 1), gain, TORQUE_RATE * DT)
        )
        states["tau_J_d"] = commands["tau_J_d"][logged]
    elif target:
        path = _smoothed(joined(target) if target == "q_d" else _low_pass(joined(target, 1), gain))
        commands["q_c"] = path[2:]
        for order, name in enumerate(("q_d", "dq_d", "ddq_d")):
            states[name] = np.diff(path, order, axis=0)[2 - order :][logged] / DT**order
    is_torque = bool(feedback or torque or not target)
    states[RATE] = 0.99  # so that a missing row counts as a lost packet
    states["robot_mode"] = RobotMode.Move
    states["motion_generator_mode"] = Generator.NoGenerator if is_torque else Generator.JointPosition
    states["controller_mode"] = Controller.ExternalController if is_torque else Controller.JointImpedance
    taken = logged[:-1] + 1 if is_complete else np.arange(1, len(every))  # a state that was not read got no answer
    return Rows(ticks, states), Rows(every[taken], commands[taken])


def _low_pass(values: Array, gain: float, most: float = np.inf) -> Array:
    """libfranka's filter and rate limit: y += clamp(gain (x - y), most)."""
    steps = itertools.accumulate(values, lambda y, x: y + np.maximum(np.minimum(gain * (x - y), most), -most))
    return np.array(list(steps))


def _smoothed(path: Array) -> Array:
    """The path by a Savitzky-Golay filter of the fourth order, with two more rows before its first."""
    size = min(_SMOOTHING, len(path) - 1 + len(path) % 2)
    half = size // 2
    powers = np.vander(np.arange(-half - 2, half + 1) / _SMOOTHING, min(5, size))
    weights = powers @ np.linalg.pinv(powers[2:])
    middle = np.lib.stride_tricks.sliding_window_view(path, size, axis=0) @ weights[half + 2]
    return np.vstack([weights[: half + 2] @ path[:size], middle, weights[half + 3 :] @ path[-size:]])
