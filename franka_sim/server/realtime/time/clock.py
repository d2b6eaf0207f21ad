"""When the next tick may run. docs/architecture.md gives the reasons for these rules."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

from franka_sim._util.compiled.program import Program, Step, call, sequence, unless, when
from franka_sim._util.compiled.structs import Struct, field, struct
from franka_sim._util.compiled.system import Arguments, monotonic, read_clock, select
from franka_sim._util.jit import bind, kernel
from franka_sim._util.spatial import clamp
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.cadence import Cadence, Pulse, count_pulse, note_uneven
from franka_sim.robot.firmware.cycle import Cycle
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.timing import MOST_LOST
from franka_sim.server.realtime.time.answers import Wait, gather_until
from franka_sim.server.realtime.time.lag import MOST_BEHIND, Lag
from franka_sim.server.realtime.time.pause import Pause
from franka_sim.server.realtime.time.scheduler import Witness

SLACK = 0.25
_REFILL = 0.1 * DT  # for each answer that comes in time
_WINDOW = 0.8 * DT  # the least time that a client gets to answer, however late the server is
COURTESY = 0.05  # the wait for a client that may itself be waiting for a tick, or for a core
_SLICE = 0.002  # between two looks at a silent client
_LEAST_OWN, _PROBE = 3, 15  # cycles of a client's own pause from which it counts, and at which one tick runs without it
_GENTLE = 10  # periods of lag that are made up without a burst of states,
_SHORTEST = 0.95  # by cycles of this share of the period


class Host(Protocol):
    """Time and sockets."""

    def now(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...

    def poll(self, timeout: float, /) -> None:
        """Serves requests and commands. Returns after the first batch, or after the timeout."""

    def crowded(self) -> bool:
        """Whether other tasks want every core just now."""


@struct
class _Pacing(Struct):
    period: float
    cycle: float
    """Above real time it is longer than the period: a stall counts only once it is one on a robot."""
    most_slack: float
    released: float
    """When the last tick's states began to go out."""
    sent: float
    deadline: float
    start: float
    """The next tick's time: its deadline, or later while a small lag is made up."""
    due: float
    """When the answers are."""
    sleep: float
    now: float
    last_tick: float
    is_waiting: bool


@struct
class _Slack(Struct):
    left: float


@kernel
def _advance(pacing: _Pacing, lag: Lag) -> bool:
    """Returns whether the next tick is too far behind."""
    pacing.deadline += pacing.period
    lag.behind = pacing.sent - pacing.deadline
    return lag.behind > MOST_BEHIND


@kernel
def _plan(pacing: _Pacing) -> None:
    latest = pacing.deadline + _GENTLE * pacing.period
    pacing.start = clamp(pacing.released + _SHORTEST * pacing.period, pacing.deadline, latest)
    pacing.due, pacing.is_waiting = clamp(pacing.start, pacing.sent + _WINDOW, pacing.sent + DT), True
    # Sleep through the answers: waking for each would cost more than reading it.
    pacing.sleep = clamp(pacing.start, pacing.sent, pacing.due) - pacing.sent


@kernel
def _nap(pacing: _Pacing, room: Arguments) -> None:
    if pacing.sleep > 0.0:
        select(room, 0, pacing.sleep / 2)


@kernel
def _gather(pacing: _Pacing, wait: Wait, room: Arguments) -> None:
    is_slowed = pacing.start > pacing.due
    gather_until(wait, room, pacing.due if is_slowed else pacing.start, pacing.due)
    wait.is_steady, now = wait.is_steady and not is_slowed, monotonic(room)
    pacing.now = now if now > pacing.start else pacing.start


@kernel
def _hold(pacing: _Pacing, room: Arguments) -> None:
    left = pacing.start - monotonic(room)
    if left > 0.0:
        select(room, 0, left)
    pacing.released = monotonic(room)


@kernel
def _refill(pacing: _Pacing, slack: _Slack, cycle: Cycle) -> None:
    """For a client that has answered in time, or owes no answer."""
    slack.left = clamp(slack.left + _REFILL, -math.inf, pacing.most_slack) if cycle.phase else pacing.most_slack


@kernel
def _end(pacing: _Pacing, pulse: Pulse, has_waited: bool) -> None:
    last, pacing.last_tick, pacing.is_waiting, cycle = pacing.last_tick, pacing.now, False, pacing.cycle
    computed = pacing.now if has_waited else pacing.sent
    count_pulse(pulse, (pacing.now - last) / cycle, pacing.period / cycle, (computed - last) / cycle)
    if pacing.start > pacing.deadline:  # it catches up too gently for the count to notice
        note_uneven(pulse)


class Clock:
    """Paces ticks on the wall clock, and waits for each late client while its slack lasts. Times are in seconds."""

    def __init__(
        self,
        host: Host,
        robots: Sequence[Robot],
        rate: float,
        slack: float,
        cadence: Cadence,
        lag: Lag,
        witnesses: Mapping[Robot, Witness] | None = None,
    ) -> None:
        self._host, self._robots, self._most_slack, self._lag, self._pulse = host, robots, slack, lag, cadence.pulse
        self._pacing = pacing = _Pacing(period=DT / rate, cycle=max(DT, DT / rate), most_slack=slack)
        pacing.deadline = pacing.last_tick = host.now()
        self._witnesses, self._pauses = witnesses or {}, dict[Robot, Pause]()
        self._slack = {robot: _Slack(left=slack) for robot in robots}
        self._planning = sequence(call(_advance, pacing, lag, then=self._give_up), call(_plan, pacing))
        self._plan, self._end = Program(self._planning), bind(_end, pacing, cadence.pulse)
        self._refills = {robot: bind(_refill, pacing, own, robot.timing.cycle) for robot, own in self._slack.items()}

    # `napping`, `gathering` and `holding` are `wait` as steps, on the real clock and sockets. The tick is computed
    # between the last two, ahead of its time, so that nothing but a sleep comes before its states go out.

    def napping(self) -> Step:
        """Begins a wait, unless one is open, and sleeps through its first half."""
        pacing = self._pacing
        begin = [read_clock(field(pacing, "sent")), self._planning, call(_nap, pacing, Arguments())]
        return unless(field(pacing, "is_waiting"), begin)

    def gathering(self, wait: Wait, room: Arguments) -> Step:
        """Ends the wait only if `wait.is_steady` comes out true."""
        pacing = self._pacing
        refills = [call(_refill, pacing, own, robot.timing.cycle) for robot, own in self._slack.items()]
        return [
            call(_gather, pacing, wait, room),
            when(field(wait, "is_steady"), refills, call(_end, pacing, self._pulse, False)),
        ]

    def holding(self) -> Step:
        """Sleeps until the tick's time."""
        return call(_hold, self._pacing, Arguments())

    def wait(self) -> None:
        """Call it when the states are out; it returns when the next tick is due."""
        host, pacing = self._host, self._pacing
        if not pacing.is_waiting:
            pacing.sent = host.now()
            self._plan()
            host.sleep(pacing.sleep)
        host.poll(0.0)
        while (late := [robot for robot in self._robots if robot.timing.awaits_answer]) and (
            left := pacing.due - host.now()
        ) > 0:
            host.poll(left)
        silent = late and [robot for robot in late if not robot.timing.cycle.answered]
        for robot, refill in self._refills.items():
            if robot in silent:
                robot.timing.note_late()
            else:
                refill()
        if (left := pacing.start - host.now()) > 0:
            host.sleep(left)
            host.poll(0.0)
        if not self._most_slack:
            for robot in silent:
                robot.timing.drop_answer()
        elif late:
            self._spend_slack(late, silent)
        pacing.now = pacing.released = host.now()
        self._end(bool(silent and self._most_slack))

    def take_due(self) -> int:
        """In place of `wait`, for a rig that dozes: the ticks whose time has come."""
        pacing = self._pacing
        if pacing.is_waiting:  # that tick has not run
            pacing.deadline, pacing.is_waiting = pacing.deadline - pacing.period, False
        pacing.last_tick = pacing.sent = self._host.now()
        self._give_up()
        ticks = max(0, int((pacing.sent - pacing.deadline) / pacing.period))
        pacing.deadline += ticks * pacing.period
        self._lag.behind = 0.0
        return ticks

    def _give_up(self) -> None:
        self._pacing.deadline = self._lag.deadline(self._pacing.deadline, self._pacing.sent)

    def _spend_slack(self, late: list[Robot], silent: list[Robot]) -> None:
        host, waited, slack = self._host, 0.0, {robot: self._slack[robot].left for robot in silent}
        pauses = {robot: self._pause_of(robot) for robot in silent if robot in self._witnesses}
        while late := [
            robot
            for robot in late
            if robot.timing.awaits_answer
            and self._slack[robot].left > 1e-6
            and (waited < COURTESY or not robot.timing.cycle.answered)
            and not (robot in pauses and self._runs_on_without(robot, pauses[robot]))
        ]:
            # The silent client may be the very thread that is blocked on another robot, until that one gets a tick.
            blocking = [robot for robot in self._robots if robot not in late and robot.needs_tick]
            may_block = bool(blocking) or any(robot.may_need_tick for robot in self._robots)
            if (may_block and waited >= COURTESY) or (blocking and all(robot.timing.lost_in_a_row for robot in late)):
                for robot in blocking:
                    robot.hurry()
                for robot in late:
                    robot.timing.excuse()
                    own = self._slack[robot]  # it was not slow, only blocked
                    own.left = min(self._most_slack, own.left + waited)
                self._pauses.clear()
                return
            timeout = min(_SLICE, *(self._slack[robot].left for robot in late))
            is_crowded, began = host.crowded(), host.now()
            host.poll(timeout)
            spent = min(timeout, host.now() - began)  # any more is the server's own stall
            for robot in () if is_crowded and waited < COURTESY else late:  # a client that waits for a core is not slow
                self._slack[robot].left -= spent
            waited += spent
            self._look_at({robot: pauses[robot] for robot in late if robot in pauses}, is_crowded, may_block)
        for robot in silent:
            spent, pause = slack[robot] - self._slack[robot].left, pauses.get(robot)
            if not (pause and pause.is_witnessed):
                robot.note_wait(spent)
            elif robot.timing.cycle.answered:
                self._charge(robot, pause, spent)

    def _charge(self, robot: Robot, pause: Pause, spent: float) -> None:
        """For a pause that has ended in an answer. One that the probing tick has ended was a wait for that tick."""
        cycles = int(pause.own / self._pacing.cycle)
        if cycles >= (_PROBE + 1 if pause.is_probed else _LEAST_OWN) and not pause.is_lost:
            cycles = min(cycles, MOST_LOST - 1) - pause.is_probed
            robot.timing.count_pause(cycles, str(pause))
            robot.note_wait(cycles * DT)
            self._slack[robot].left -= max(0.0, pause.own - spent)  # a crowded machine does not excuse it

    def _pause_of(self, robot: Robot) -> Pause:
        pause, taken = self._pauses.get(robot), robot.timing.commands_taken
        if not pause or pause.commands_taken != taken:
            pause = self._pauses[robot] = Pause(taken)
        return pause

    def _look_at(self, pauses: Mapping[Robot, Pause], is_crowded: bool, may_be_blocked: bool) -> None:
        for robot, pause in pauses.items():
            if may_be_blocked:
                pause.forget()
            elif not robot.timing.cycle.answered:
                now, figures = self._host.now(), self._witnesses[robot].look()
                self._host.poll(0.0)  # a client that has answered meanwhile sleeps by right
                if not robot.timing.cycle.answered:
                    pause.note(figures, now, is_crowded, 2 * _SLICE)

    def _runs_on_without(self, robot: Robot, pause: Pause) -> bool:
        """Whether a client's own pause has grown too long to wait for.

        One tick runs first, because a client that waits for a state seems to sleep too. If that does not wake it, it
        has lost as many packets as make a robot abort.
        """
        cycles = pause.own / self._pacing.cycle
        if cycles >= _PROBE and not pause.is_probed:
            pause.is_probed, pause.own = True, _PROBE * self._pacing.cycle  # no more, so that it has time to answer
            robot.timing.count_pause(0, str(pause))
            return True
        if cycles >= MOST_LOST - 1 and not pause.is_lost:
            pause.is_lost = True
            robot.timing.lose_to_pause(str(pause))
        return pause.is_lost
