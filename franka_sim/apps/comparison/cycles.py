"""Reads one robot's motions out of a run, a cycle at a time: the command that it took, and the state that followed."""

import bisect
import heapq
import itertools
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.recording.run import Rows, Run
from franka_sim.robot.fci.enums import Controller, Generator, RobotMode
from franka_sim.robot.fci.robot import COMMAND, STATE
from franka_sim.robot.firmware.motion import COMMANDED
from franka_sim.robot.firmware.timing import MOST_LOST
from franka_sim.server.ipc.ring import SOURCE

RATE = "control_command_success_rate"
COLLISIONS = frozenset({"joint_reflex", "cartesian_reflex"})
_MOVE = RobotMode.Move.value
_ECHOES = ("q_d", "tau_J_d", "O_dP_EE_c")


@dataclass(frozen=True)
class Feedback:
    """A client that sent kp (q_d - q) - kd dq, and perhaps the Coriolis torque, through a filter of this gain."""

    kp: Array
    kd: Array
    coriolis: bool
    filter_gain: float


@dataclass(frozen=True)
class Source:
    """A run whose states have modes, and whose commands are as the robot took them, or as near as the file allows."""

    run: Run
    fields: frozenset[str]  # of the states: those that the file itself holds
    is_exact: bool = True  # whether the commands are the client's own, bit for bit
    feedback: Feedback | None = None  # with this, each command's q_c is the client's q_d


@dataclass(eq=False)
class Leg:
    """A motion, or the part of one between two holes in the file."""

    generator: Generator
    controller: Controller
    before: bytes  # the state before its first cycle
    is_echo: bool  # whether its commands are made from the states' q_d, tau_J_d or O_dP_EE_c
    is_under_way: bool
    number: int = 0  # of its motion
    finish: bytes | None = None  # the command that ended it; known once the cycle after its last has been asked for


class Cycle(NamedTuple):
    """One tick of a leg. A state is a STATE's bytes, and a command a COMMAND's. Either may be missing."""

    tick: int
    leg: Leg
    state: bytes | None
    command: bytes | None


@dataclass
class Losses:
    """The cycles that have passed through `counting`, and those of them for which the robot had no command in time."""

    cycles: int = 0
    lost: int = 0
    most_in_a_row: int = 0
    worst_tick: int = 0  # the last of those
    starts: list[int] = field(default_factory=list)  # each motion's first tick

    def place(self, tick: int) -> tuple[int, int]:
        """The number of the motion in or after which an event of that tick came, and the ticks since its start."""
        number = bisect.bisect_right(self.starts, tick + 1)
        return number, tick - (self.starts[number - 1] if number else 0)

    def counting(self, cycles: Iterator[Cycle]) -> Iterator[Cycle]:
        in_a_row = 0
        for cycle in cycles:
            if cycle.leg.number > len(self.starts):
                self.starts.append(cycle.tick)
            is_lost = cycle.command is None and not cycle.leg.is_echo
            in_a_row = (in_a_row + 1) * is_lost
            self.cycles += 1
            self.lost += is_lost
            if in_a_row > self.most_in_a_row:
                self.most_in_a_row, self.worst_tick = in_a_row, cycle.tick
            yield cycle


class _Row(NamedTuple):
    tick: int
    state: bytes
    is_moving: bool
    generator: int
    controller: int
    has_losses: bool
    echo_changed: bool


class _Sent(NamedTuple):
    tick: int
    command: bytes
    finishes: bool


def record(data: bytes, dtype: np.dtype[np.void] = STATE) -> np.void:
    return np.frombuffer(data, dtype)[0]  # type: ignore[no-any-return]


def cycles(source: Source, role: str) -> Iterator[Cycle]:
    """The cycles from each motion's first command to its last.

    Where commands are missing and the robot's success rate shows no loss, the file lacks them, and a new leg begins.
    A motion that no client answered in each cycle, such as an async one or a mirrored one, is made from its echo.
    """
    run = source.run
    starts = [
        (at, each["message"]) for at, each in run.events if (each["kind"], each["role"]) == ("motion_started", role)
    ]
    echoed = [message.startswith(("async", "motion of")) for _, message in starts]
    start_ticks = [at for at, _ in starts]
    starved = {
        at
        for at, each in run.reflexes
        if each["role"] == role and "communication_constraints_violation" in each["errors"]
    }
    collisions = {at for at, each in run.reflexes if each["role"] == role and COLLISIONS.intersection(each["errors"])}
    resets = set(run.timeline.resets)
    leg: Leg | None = None
    last = 0  # the tick of the leg's last cycle
    waiting: dict[int, bytes] = {}  # the states since then
    previous: _Row | None = None
    number = announced = 0  # of the last leg's motion, and the starts that events had told of by then
    has_stopped = True  # since that leg began
    was_commanded = False  # since the robot began to move
    for tick, group in itertools.groupby(_in_order(run, role), operator.itemgetter(0)):
        items = list(group)
        row = next((each for each in items if isinstance(each, _Row)), None)
        sent = [each for each in items if isinstance(each, _Sent)]
        command = next((each.command for each in sent if not each.finishes), None)
        if tick - 1 in resets:
            leg, previous, has_stopped = None, None, True
        started = bisect.bisect_right(start_ticks, tick)
        is_echo = bool(started and echoed[started - 1])
        was_commanded = (was_commanded or command is not None) and (not row or row.is_moving)
        if is_echo or (not was_commanded and not command):
            goes_on = leg and leg.is_echo
            is_echo = bool(row and row.is_moving and (is_echo or goes_on or row.echo_changed))
            command = _echo(row) if row and is_echo else None
        if leg and tick - last > 1 and (command or tick in starved):
            seen = row or previous
            is_loss = leg.is_echo or tick in starved or (seen and seen.has_losses)
            if is_loss and tick - last <= MOST_LOST:
                yield from (Cycle(at, leg, waiting.get(at), None) for at in range(last + 1, tick + (not command)))
            else:
                leg = None
        if leg and command and leg.is_echo != is_echo:
            leg = None
        if command and not leg and previous and tick - previous.tick <= (MOST_LOST if is_echo else 1):
            leg = _leg(row if row and row.is_moving else previous, previous, command, is_echo)
            number += has_stopped or started != announced
            leg.number, has_stopped, announced = number, False, started
        if tick in collisions and started != announced and previous and not leg:  # before the motion's first command
            command = _echo(previous)
            leg = _leg(previous, previous, command, True)
            number += 1
            leg.number, announced = number, started
            yield Cycle(tick, leg, None, command)
            leg = None
        if leg and command:
            yield Cycle(tick, leg, row and row.state, command)
            last = tick
            waiting.clear()
        elif leg and row and len(waiting) < MOST_LOST:
            waiting[tick] = row.state
        for each in sent:
            if each.finishes and leg:
                leg.finish = each.command
                leg = None
        if (row and not row.is_moving) or any(each.finishes for each in sent):
            leg, has_stopped = None, True
        previous = row or previous


def _leg(shown: _Row, previous: _Row, command: bytes, is_echo: bool) -> Leg:
    """A reflex at the first command leaves no state that shows the modes, so then the command tells them."""
    generator, controller = Generator(shown.generator), Controller(shown.controller)
    if not shown.is_moving or generator is Generator.Idle:
        fields = record(command, COMMAND)
        generator = next((kind for kind, name in COMMANDED.items() if fields[name].any()), Generator.JointVelocity)
        controller = Controller.ExternalController if fields["tau_J_d"].any() else Controller.JointImpedance
    before = record(previous.state)
    if is_echo and controller is Controller.ExternalController:
        generator = Generator.NoGenerator
    elif is_echo and before["m_ee"] + np.abs(before["q"][4:]).sum() > 0:  # an arm
        generator = Generator.JointPosition
    is_under_way = previous.is_moving and any(before[name].any() for name in ("dq_d", "tau_J_d", "O_dP_EE_c"))
    return Leg(generator, controller, previous.state, is_echo, is_under_way or is_echo)


def _echo(row: _Row) -> bytes:
    state, command = record(row.state), np.zeros(1, COMMAND)
    command["q_c"], command["tau_J_d"], command["O_dP_EE_c"] = (state[name] for name in _ECHOES)
    return command.tobytes()


def _in_order(run: Run, role: str) -> Iterator[_Row | _Sent]:
    last = np.zeros(1, STATE)
    clock = _SourceClock()
    for piece in run.pieces():
        ticks, states = _widened(clock.timed(piece.states[role]) if role in piece.states else None, STATE)
        steps = (np.diff(np.concatenate([last[name], states[name]]), axis=0) for name in _ECHOES)
        changed = np.any([each.any(axis=1) for each in steps], axis=0)
        last = states[-1:] if len(states) else last
        modes = (states[name].tolist() for name in ("motion_generator_mode", "controller_mode"))
        flags = ((states["robot_mode"] == _MOVE).tolist(), *modes, (states[RATE] < 1).tolist())
        rows = map(_Row, ticks.tolist(), _split(states), *flags, changed.tolist())
        at, commands = _widened(piece.commands.get(role), COMMAND)
        finishes = (commands["motion_generation_finished"] | commands["torque_command_finished"]).astype(bool)
        sent = map(_Sent, at.tolist(), _split(commands), finishes.tolist())
        both: list[Iterator[_Row | _Sent]] = [rows, sent]
        yield from heapq.merge(*both, key=operator.itemgetter(0))


class _SourceClock:
    """Times a mirror's states by their own ids, since the mirror repeats and skips them to keep to its clock."""

    def __init__(self) -> None:
        self._tick = -1
        self._id: int | None = None

    def timed(self, rows: Rows) -> Rows:
        if "mirrored" not in (rows.values.dtype.names or ()) or not (self._id or rows.values["mirrored"].any()):
            return rows
        kept, ticks = [], []
        for index in np.flatnonzero(rows.values["mirrored"] == SOURCE).tolist():
            now = int(rows.values["message_id"][index])
            if now != self._id:
                goes_on = self._id is not None and 0 < now - self._id <= MOST_LOST
                self._tick = (
                    self._tick + now - (self._id or 0)
                    if goes_on
                    else max(self._tick + MOST_LOST + 1, int(rows.ticks[index]))
                )
                self._id = now
                kept.append(index)
                ticks.append(self._tick)
        return Rows(np.array(ticks, np.int64), rows.values[kept])


def _widened(rows: Rows | None, dtype: np.dtype[np.void]) -> Rows:
    """The rows in the firmware's layout, with zeros for the fields that they lack."""
    if rows is None:
        return Rows(np.zeros(0, np.int64), np.zeros(0, dtype))
    wide = np.zeros(len(rows.ticks), dtype)
    for name in set(dtype.names or ()) & set(rows.values.dtype.names or ()):
        values = rows.values[name]
        wide[name][(..., slice(values.shape[1])) if values.ndim > 1 else ...] = values
    return Rows(rows.ticks, wide)


def _split(records: NDArray[np.void]) -> Iterator[bytes]:
    data, size = records.tobytes(), records.dtype.itemsize
    return (data[start : start + size] for start in range(0, len(data), size))
