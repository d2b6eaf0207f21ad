"""Follows one robot's states and commands through a capture: their ticks, its motions, and what is missing.

A capture shows what was on the wire, and not what the robot took. `control_command_success_rate` tells that: it is the
share of the last 100 cycles that had a command. A command that the capture lacks while the rate holds was dropped by
the capture. One that it has while the rate falls came too late, or was lost further on.
"""

from collections import Counter, deque
from collections.abc import Sized
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from franka_sim.apps.recording.capture.layouts import COMMANDS, STATES, Layout
from franka_sim.apps.recording.capture.network import Holes
from franka_sim.apps.recording.capture.spool import Spool, Track
from franka_sim.apps.recording.run import Gap
from franka_sim.robot.fci.enums import Error, RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.timing import MOST_LOST

MOST_KEPT = 100_000
"""Of a device's requests, and of its motions, its reflexes and its gaps."""
_WINDOW = 100  # cycles in the success rate
_RATE_LAG = 3  # cycles by which a robot's success rate may trail a loss; ours, as none is documented
_REORDERED = 100  # ms by which an id may go back without the robot's clock having started anew
_SILENT = 0.02  # s without a state, after which a client's stream is taken to have stopped
_LONGEST_PAUSE = 7 * 86400.0  # s; a longer one is a damaged time stamp
_MOVE = RobotMode.Move.value
_REFLEX = RobotMode.Reflex.value
_STARVED = Error.communication_constraints_violation.value

Cause: TypeAlias = Literal["capture", "network", "no client", "unknown"]


class Clock:
    """The run's ticks. Each robot's follow its own `message_id`, and the capture's time aligns their starts."""

    def __init__(self) -> None:
        self.tick = 0  # of the latest state
        self.time: float | None = None
        self.offsets: dict[RobotStream, int] = {}  # each robot's tick less its id

    def now(self, time: float) -> int:
        """The latest state's tick. While no states come, the capture's time counts on from there."""
        if self.time is None:
            self.time = time
        passed = min(time - self.time, _LONGEST_PAUSE)
        return self.tick + (0 if passed < _SILENT else int(passed / DT))

    def offset_for(self, message_id: int, time: float) -> int:
        """Robots whose ids agree, as the emulator's do, get the same offset."""
        own = self.now(time) - message_id
        doubt = 3 + own + message_id - self.tick
        shared = (each for each in self.offsets.values() if abs(each - own) <= doubt and each + message_id >= 0)
        return min(shared, key=lambda each: abs(each - own), default=own)


@dataclass(slots=True)
class SeenMotion:
    """A motion as the states show it. It ends at the first state that does not show it."""

    start: int
    generator: int
    controller: int
    end: int | None = None
    cycles: int = 0
    late: int = 0
    lost: int = 0


class Change(NamedTuple):
    """A state whose errors differ from those of the state before it, with a byte for each."""

    tick: int
    before: bytes | None
    errors: bytes


@dataclass(slots=True)
class _Command:
    tick: int
    time: float
    data: bytes
    finishes: bool


class RobotStream:
    """One robot's datagrams. Where it has several clients, it follows the one that commands it."""

    def __init__(self, spool: Spool, clock: Clock) -> None:
        self._clock = clock
        self.states = Track(spool)  # their count is `lost_in_a_row`
        self.commands = Track(spool)
        self.answers = Track(spool)  # the time of the first answer, at the tick of the state that it answers
        self.first = self.last = -1  # ticks
        self.offsets: list[tuple[int, int]] = []  # from each of these ticks on, the tick less the id
        self.first_q: tuple[float, ...] = ()
        self.motions: list[SeenMotion] = []
        self.changes: list[Change] = []
        self.gaps: list[tuple[Gap, Cause]] = []
        self.missing: Counter[Cause] = Counter()  # states
        self.uncaptured = 0  # commands that the robot took, and that the capture lacks
        self.unsound = 0  # states that cannot be a robot's
        self.is_overfull = False
        self.cut_states: set[str] = set()  # fields that the snap length has cost
        self.cut_commands: set[str] = set()
        self.is_cyclic = True  # whether the client owes an answer to each state; its requests tell
        self.asked_at = -1  # the tick of the latest Move request
        self._unserved: set[int] = set()  # clients that have connected, and have had no state yet
        self._has_left = False  # whether the client that is followed has closed its connection
        self._cuts: dict[tuple[int, Holes], set[str]] = {}
        self._client = self._offset = 0
        self._time = self._rate = 0.0
        self._shows_modes = True
        self._errors: bytes | None = None
        self._seen_motion: SeenMotion | None = None
        self._is_running = self._has_finished = False
        self._waiting: _Command | None = None  # for the state that tells whether it was taken
        self._latest = b""  # command
        self._answered = -1  # the tick of the latest state that has an answer
        self._late_at = -1  # a client that works off a backlog is late once in a cycle
        self._unshown = 0  # commands since the last state, whose own states are missing
        self._lost: deque[int] = deque(maxlen=_WINDOW)  # ticks
        self._in_a_row = 0
        self._absent = 0  # commands since the last one that neither came nor count as lost
        self._absent_at = 0

    @property
    def has_client(self) -> bool:
        return self.last >= 0 and not self._has_left

    def connect(self, client: int) -> None:
        self._unserved.add(client)

    def disconnect(self, client: int | None) -> None:
        """None is a client whose Connect is not captured."""
        self._has_left |= self.last >= 0 and client in (self._client, None)

    def state(self, time: float, client: int, data: bytes, holes: Holes) -> None:
        layout = STATES[len(data)]
        cut = self._cut(layout, holes, self.cut_states) if holes else ()
        message_id, *q, generator, controller, errors, reason, mode, rate = layout.peek.unpack_from(data)
        if "message_id" in cut:
            return
        if not (message_id < 2**48 and -1e9 < sum(q) < 1e9 and mode <= 6 and -1 <= rate <= 2):
            self.unsound += 1
            return
        tick = message_id + self._offset
        if tick != self.last + 1 or client != self._client or not self.offsets:
            if (placed := self._place(message_id, time, client)) is None:
                return
            tick = placed
            self.first_q = self.first_q or (() if "q" in cut else tuple(q))
        self._shows_modes = "control_command_success_rate" not in cut and "motion_generator_mode" not in cut
        if mode == _REFLEX and not any(errors):
            errors = reason  # from which libfranka takes the names
        is_starved = mode != _MOVE and errors[_STARVED] != 0
        is_gap = tick != self.last + 1 and self.last >= 0
        is_same = mode == _MOVE and not (is_gap and self._is_another_motion(tick, client, generator, controller))
        lost = self._settle(tick, rate if is_same else None, is_starved)
        if is_gap:
            self._note_gap(tick, client, lost, is_same or is_starved)
            if self._seen_motion and mode == _MOVE and not is_same:
                self._end_motion(self.last + 1)
        if self._shows_modes and (errors != self._errors or (mode == _MOVE) != (self._seen_motion is not None)):
            self._note_change(tick, mode == _MOVE, generator, controller, errors)
        self.states.add(tick, time, self._in_a_row, data)
        self.last = tick
        self._client = client
        self._time = time
        self._rate = rate
        self._unshown = 0
        clock = self._clock
        clock.tick = tick
        clock.time = time

    def command(self, time: float, client: int, data: bytes, holes: Holes) -> None:
        layout = COMMANDS[len(data)]
        if data == self._latest or self.last < 0:  # `-i any` shows a packet on each interface that it crosses
            return
        if holes and "message_id" in self._cut(layout, holes, self.cut_commands):
            return
        message_id, *flags = layout.peek.unpack_from(data)
        answers = message_id + self._offset
        if answers != self.last and not -10_000 < answers - self.last <= 1000 + 2 * abs(time - self._time) / DT:
            return
        self._latest = data
        self._client = client
        seen = self._seen_motion
        if answers > self._answered:
            self._answered = answers
            self.answers.add(answers, time, 0, b"")
            is_late = answers < self.last or (answers == self.last and time - self._time > DT)
            if is_late and seen and self._is_running and self.is_cyclic and self._late_at != self.last:
                seen.late += 1
                self._late_at = self.last
        is_open = seen is not None and answers >= seen.start and not self._has_finished
        if not (is_open or not self._shows_modes or (not seen and answers > self.last)):
            return  # a straggler
        tick = (answers if answers > self.last else self.last) + 1
        if (waiting := self._waiting) and waiting.tick != tick:
            if waiting.tick > tick:
                return
            self._keep(waiting)
            self._unshown += 1
        self._waiting = _Command(tick, time, data, any(flags))
        self._is_running = seen is not None

    def finish(self) -> None:
        """A last command whose effect no state shows is left out, as in a recording."""
        for track in (self.states, self.commands, self.answers):
            track.flush()

    def _cut(self, layout: Layout, holes: Holes, all_cut: set[str]) -> set[str]:
        if (key := (layout.dtype.itemsize, holes)) not in self._cuts:
            if len(self._cuts) > 100:
                self._cuts.clear()
            self._cuts[key] = layout.cut_by(holes)
            all_cut |= self._cuts[key]
        return self._cuts[key]

    def _place(self, message_id: int, time: float, client: int) -> int | None:
        """The tick of a state that is not simply the next, or None for one that is seen twice or overtaken."""
        step = message_id + self._offset - self.last
        passed = time - self._time
        takes_over = client in self._unserved and (self._has_left or passed >= _SILENT)
        self._unserved.discard(client)
        if self.last >= 0:
            is_other = client != self._client and not self._has_left and 0 <= passed < _SILENT and step != 1
            is_old = -_REORDERED < step <= 0 and (client == self._client or passed < 1)
            if (is_other or is_old) and not takes_over:
                return None
            self._has_left &= client == self._client and not takes_over
            if 0 < step <= 1000 + 100 * min(abs(passed), _LONGEST_PAUSE) / DT:  # an emulator may outrun the wall clock
                return self.last + step
        self._offset = max(self._clock.offset_for(message_id, time), self.last + 1 - message_id)
        self._clock.offsets[self] = self._offset
        tick = message_id + self._offset
        if self._has_room(self.offsets):
            self.offsets.append((tick, self._offset))
        if self.last < 0:
            self.first = tick
        self._answered = min(self._answered, tick - 1)
        return tick

    def _settle(self, tick: int, rate: float | None, is_starved: bool) -> int:
        """Decides on the cycles up to this state, and returns how many of them the robot has lost."""
        waiting = self._waiting if self._waiting and self._waiting.tick <= tick else None
        lost = 0
        is_taken = True
        if self._is_running and self.is_cyclic and self._seen_motion:
            cycles = tick - self.last
            absent = 0 if waiting and cycles == 1 else max(0, cycles - self._unshown - (waiting is not None))
            if rate is None:  # the motion has ended, at some time in these cycles
                lost = min(cycles, max(1, MOST_LOST - self._in_a_row)) if is_starved else 0
                cycles = min(cycles, self._unshown + max(1, lost))
                is_taken = not is_starved
            elif absent or rate != self._rate or self._lost:
                lost = self._lost_by_rate(tick, rate)
                trailing = min(max(0, lost - absent), self._absent) if tick - self._absent_at <= _RATE_LAG else 0
                self._absent += max(0, absent - lost) - trailing
                self._absent_at = tick if absent else self._absent_at
                is_taken = lost - trailing <= absent
            has_lost_last = lost and not (waiting and is_taken and waiting.tick == tick)
            self._in_a_row = self._in_a_row + lost if has_lost_last else 0
            self._seen_motion.cycles += cycles
            self._seen_motion.lost += lost
        if waiting:
            self._waiting = None
            if is_taken:
                self._keep(waiting)
        return lost

    def _lost_by_rate(self, tick: int, rate: float) -> int:
        forgotten = 0
        while self._lost and self._lost[0] <= tick - _WINDOW:
            self._lost.popleft()
            forgotten += 1
        before = self._rate if self._seen_motion and self._seen_motion.cycles else max(rate, self._rate)
        lost = min(max(0, round((before - rate) * _WINDOW) + forgotten), tick - self.last, _WINDOW)
        self._lost.extend(range(tick - lost + 1, tick + 1))
        return lost

    def _keep(self, command: _Command) -> None:
        self.commands.add(command.tick, command.time, 0, command.data)
        if self._absent:  # only now is it certain that the client had not stopped sending
            self.uncaptured += self._absent
            self._absent = 0
        if command.finishes and self._seen_motion:
            self._has_finished = True
            self._is_running = False

    def _note_gap(self, tick: int, client: int, lost: int, is_judged: bool) -> None:
        """`is_judged` tells whether `lost` counts the losses of all cycles in the gap."""
        cause: Cause = "unknown"
        if client != self._client:
            cause = "no client"
        elif self._answered > self.last:
            cause = "capture"
        elif self._is_running and self.is_cyclic and is_judged:
            cause = "network" if 2 * lost >= min(tick - self.last - 1, MOST_LOST) else "capture"
        self.missing[cause] += tick - self.last - 1
        if self._has_room(self.gaps):
            self.gaps.append((Gap(self.last, tick, False), cause))
        if cause == "no client" and not is_judged:
            self._end_motion(self.last + 1)

    def _is_another_motion(self, tick: int, client: int, generator: int, controller: int) -> bool:
        """Whether the motion that shows after a gap has begun within it."""
        if not (motion := self._seen_motion):
            return False
        has_left = client != self._client and tick - self.last > MOST_LOST
        has_finished = self._has_finished and tick - self.last > MOST_LOST
        is_asked = self.asked_at > motion.start and self.asked_at >= self.last
        return has_left or has_finished or is_asked or (generator, controller) != (motion.generator, motion.controller)

    def _note_change(self, tick: int, moves: bool, generator: int, controller: int, errors: bytes) -> None:
        if errors != self._errors and self._has_room(self.changes):
            self.changes.append(Change(tick, self._errors, errors))
        self._errors = errors
        if not moves:
            self._end_motion(tick)
        elif not self._seen_motion:
            self._seen_motion = SeenMotion(tick, generator, controller)
            if self._has_room(self.motions):
                self.motions.append(self._seen_motion)

    def _end_motion(self, tick: int) -> None:
        if self._seen_motion:
            self._seen_motion.end = tick
        self._seen_motion = None
        self._is_running = self._has_finished = False
        self._in_a_row = self._absent = 0
        self._lost.clear()

    def _has_room(self, kept: Sized) -> bool:
        self.is_overfull |= len(kept) >= MOST_KEPT
        return len(kept) < MOST_KEPT
