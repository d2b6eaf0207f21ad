"""Measures how late the hand and the base answer their commands.

    |w(t) - w0| = v (t - delay)                 the hand's width in mid-stroke, t after a command
    y += DT / (lag + DT) (c(t - delay) - y)    the base's twist y by its odometry, for the echoed command c

A hand sends only about 15 states a second, so the line is what tells its start to a few ms.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from scipy.optimize import least_squares
from scipy.signal import bilinear, lfilter

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.calibration.logs import has_whole_states
from franka_sim.apps.recording.run import Run
from franka_sim.robot.description.end_effectors.tool import ToolDescription
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.mobile.limits import SLOWEST, BaseResponse
from franka_sim.robot.tools.hand.fingers import MOST_SPEED

_AT_REST = 5e-5  # m between two states of a hand
_LEAST_STROKE = 0.003  # m
_BUSY = 1000  # ticks for which a hand is reported to be busy with a command that moves nothing
_LATEST = 10.0  # s, the longest delay that a scene takes
_MOST_BASE_TICKS = 300_000
_LONGEST_GAP = 50  # ticks
_BLOCK = 10  # ticks over which twists are averaged, because odometry comes in single precision
_STEERING = 1.0  # rad/s of a module, from which the base may be waiting for it
_CATCHING_UP = 1500  # ticks after that, in which it trails for that reason
_FINEST = 2e-4  # m/s and rad/s: no twist is trusted beyond this
_INDEPENDENT = 0.1  # the share of the blocks whose errors count as independent
_DETERMINED = 0.01  # s that a standard error must stay below
# The emulator's wheels ring a little under the chassis, which must not be taken out of the lag. With their servos'
# bandwidth w, and the chassis's inertia over a wheel's own r, they follow by (s + w)^2 / ((1 + r) s^2 + 2 w s + w^2).
_W, _R = 200.0, 5.0  # rad/s; and 211 kg on two wheels of 0.05 m and 0.053 kg m^2
_SERVO = bilinear([1, 2 * _W, _W**2], [1 + _R, 2 * _W, _W**2], 1 / DT)
_MOST_LEFT = 0.1  # the share of the commanded twist's RMS that may stay unexplained


class Figure(NamedTuple):
    """A time in s, or None if the runs cannot determine it, and in words how it was found or why it was not."""

    value: float | None
    words: str


def hand_delays(run: Run, role: str, tool: ToolDescription) -> list[float]:
    """The delay in s of each move and grasp that found that arm's hand at rest, and took it some way."""
    told = [
        (at, event["message"])
        for at, event in run.events
        if event["kind"] == "reset" or (event["kind"] == "command" and event["role"] == f"{role} hand")
    ]
    if not any(message.startswith(("Move", "Grasp")) for _, message in told):
        return []
    ticks, widths = _widths(run, role, tool)
    delays = []
    busy_until = -math.inf
    for (at, message), (end, _) in itertools.pairwise([*told, (run.last, "")]):
        first, last = np.searchsorted(ticks, [at, end], "right")
        rows = slice(max(0, first - 2), last)
        speed = re.search(r"speed=([0-9.e+-]+)", message)
        start = _start_of_stroke((ticks[rows] - at) * DT, widths[rows], float(speed[1])) if speed else None
        if start is not None and at >= busy_until and start <= _LATEST:
            delays.append(max(0.0, start))
        busy_until = at + _BUSY if speed and start is None else at
    return delays


def hand_delay(delays: Sequence[float]) -> Figure:
    if not delays:
        return Figure(None, "no move or grasp sets the fingers off from rest, for 3 mm or more")
    spread = f", from {min(delays):.3f} to {max(delays):.3f} s" if len(delays) > 1 else ""
    return Figure(float(np.median(delays)), f"the median of {len(delays)} of its strokes{spread}")


def _widths(run: Run, role: str, tool: ToolDescription) -> tuple[Array, Array]:
    """The ticks and widths of the hand's own states, or else of a recording's poses."""
    joint = tool.joints[0].name
    sizes = run.world.joints if run.world and not run.capture else {}
    column = sum(size for _, size in itertools.takewhile(lambda each: each[0] != joint, sizes.items()))
    parts = [np.zeros((2, 0))]
    for piece in run.pieces():
        if states := piece.tools.get(f"{role} hand"):
            parts.append(np.array([states.ticks, states.values["width"]]))
        elif joint in sizes:
            parts.append(np.array([piece.poses.ticks, piece.poses.values["positions"][:, column] * tool.scales[joint]]))
    ticks, widths = np.hstack(parts)
    return ticks, widths


def _start_of_stroke(seconds: Array, widths: Array, speed: float) -> float | None:
    """When the fingers set off, if they rested at the first states. One state in mid-stroke needs the `speed`."""
    resting = np.flatnonzero(np.abs(np.diff(widths[:4])) < _AT_REST)
    if not len(resting) or not speed > 0:
        return None
    seconds, travel = seconds[resting[0] + 1 :], np.abs(widths[resting[0] + 1 :] - widths[resting[0] + 1])
    if (whole := travel.max()) < _LEAST_STROKE:
        return None
    on_the_way = np.flatnonzero(travel[: np.argmax(travel > 0.9 * whole)] > 0.1 * whole)
    if len(on_the_way) > 1:
        return float(np.polyfit(travel[on_the_way], seconds[on_the_way], 1)[1])
    return float(seconds[on_the_way[0]] - travel[on_the_way[0]] / min(speed, MOST_SPEED)) if len(on_the_way) else None


class Drive(NamedTuple):
    """An unbroken stretch of a base's motion. Twists are (vx, vy, wz) in its own frame."""

    commanded: Array  # at each tick
    measured: Array  # the mean of each block of ticks
    counts: NDArray[np.bool_]  # for each block, whether the base was not held up by its steering


def drives_of(run: Run, role: str) -> Iterator[Drive]:
    """The stretches in which the base is commanded to move, up to a limit, each with a piece or so of its stop."""
    parts, total, was_driven = [np.zeros((0, 8))], 0, False
    for states in run.states(role) if has_whole_states(run, role) else ():
        is_driven = bool(states["O_dP_EE_c"].any())
        if is_driven or was_driven:
            pose = states["O_T_EE"].astype(float)
            place = (pose[:, 12:14], np.arctan2(pose[:, 1], pose[:, 0]))
            steering = np.abs(states["dq"][:, [0, 2]]).max(axis=1)
            parts.append(np.column_stack([states["message_id"], states["O_dP_EE_c"][:, [0, 1, 5]], *place, steering]))
            if (total := total + len(states)) > _MOST_BASE_TICKS:
                break
        was_driven = is_driven or (was_driven and not len(states))
    table = np.vstack(parts)
    table = table[np.diff(table[:, 0], prepend=-1) != 0]
    steps = np.diff(table[:, 0])
    for rows in np.split(table, np.flatnonzero((steps < 0) | (steps > _LONGEST_GAP)) + 1):
        if len(rows) > 10 * _BLOCK:
            rows[:, 6] = np.unwrap(rows[:, 6])
            ticks = rows[0, 0] + np.arange((rows[-1, 0] - rows[0, 0]) // _BLOCK * _BLOCK + 1)
            yield _drive(np.column_stack([np.interp(ticks, rows[:, 0], column) for column in rows.T[1:]]))


def _drive(rows: Array) -> Drive:
    commanded, places, is_held_up = rows[:, :3], rows[::_BLOCK, 3:6], rows[:, 6] > _STEERING
    is_held_up[0] |= np.abs(commanded[0]).max() > 10 * _FINEST  # the run began in mid-motion
    x, y, turn = np.diff(places, axis=0).T / (_BLOCK * DT)
    own = (x + 1j * y) * np.exp(-0.5j * (places[1:, 2] + places[:-1, 2]))
    trails = maximum_filter1d(is_held_up, _CATCHING_UP, origin=_CATCHING_UP // 2 - 2 * _BLOCK)
    return Drive(commanded, np.column_stack([own.real, own.imag, turn]), ~trails[_BLOCK::_BLOCK])


def base_response(drives: Sequence[Drive], start: BaseResponse) -> dict[str, Figure]:
    """The delay and the lag. Where only their sum shows, the lag keeps its start."""
    why = "the base does not speed up or slow down for long enough while its modules keep their angles"
    if not any(np.diff(each.commanded[_BLOCK::_BLOCK][each.counts], axis=0).any() for each in drives):
        return dict.fromkeys(("delay", "lag"), Figure(None, why))
    measured = np.vstack([each.measured[each.counts] for each in drives])

    def misses(figures: Array) -> Array:
        """Odometry may have a scale of its own, which must not pass for a delay."""
        scale, delay, lag = (*figures, start.lag)[:3]
        answers = np.vstack([_answer(each.commanded, delay, lag)[each.counts] for each in drives])
        return np.asarray((scale * answers - measured).ravel())

    figures = {}
    for size in (3, 2):
        bounds = np.array([[0.5, 0, 0], [2, SLOWEST, SLOWEST]])[:, :size]
        best = least_squares(misses, [1, 0.0305, 0.03][:size], bounds=bounds, loss="soft_l1", f_scale=10 * _FINEST)
        left = math.sqrt(np.mean(best.fun**2))
        knowledge = _INDEPENDENT * best.jac.T @ best.jac / max(left, _FINEST) ** 2
        errors = np.sqrt(np.diag(np.linalg.inv(knowledge + np.eye(size))))
        if left > _MOST_LEFT * math.sqrt(np.mean(measured**2)) or best.x[1:].max() > 0.999 * SLOWEST:
            why = f"no delay and lag of up to {SLOWEST:g} s each explain its odometry; was it blocked?"
        elif errors[1:].max() < _DETERMINED:
            for name, value, error in zip(("delay", "lag"), best.x[1:], errors[1:], strict=False):
                figures[name] = Figure(float(value), f"+- {error:.1g}, fitted to its odometry")
            why = "the run shows only its sum with the delay"
            break
    return {name: figures.get(name, Figure(None, why)) for name in ("delay", "lag")}


def _answer(commanded: Array, delay: float, lag: float) -> Array:
    """The mean twist in each block, of a base with that response."""
    ticks = np.arange(len(commanded))
    delayed = np.column_stack([np.interp(ticks - delay / DT, ticks, axis) for axis in commanded.T])
    gain = DT / (lag + DT)
    answer = delayed[0] + lfilter([gain], [1, gain - 1], delayed - delayed[0], axis=0)
    answer = answer[0] + lfilter(*_SERVO, answer - answer[0], axis=0)
    return np.asarray(answer[1:].reshape(-1, _BLOCK, 3).mean(axis=1))
