"""When the next tick may run in real time. docs/architecture.md describes what a client can notice of this.

A client's slack is the wall time for which the clock may still wait for its late answers. It is waited for from its
first command on, and never in an async motion. After a stall, ticks run as fast as the clients answer until the lag is
down to 10 periods, and then in cycles of 0.95 periods. Below real time, a client's pause is counted in cycles, not ms.

A thread that starts, stops or configures one robot sends no commands to its others. So while another robot needs a
tick, the clock waits only for COURTESY, free of slack, and those losses do not count towards an abort. A motion that is
starting then skips its 20 ms delay.
"""

import math
from collections.abc import Mapping, Sequence

from franka_sim._util.compiled.program import Program, Step, call, unless, when
from franka_sim._util.compiled.structs import Struct, field, struct
from franka_sim._util.jit import kernel
from franka_sim._util.spatial import clamp
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.cadence import Cadence, Pulse, count_pulse, note_uneven
from franka_sim.robot.firmware.cycle import Cycle, awaits_answer, note_late
from franka_sim.robot.firmware.records import RobotCommand
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.timing import MOST_LOST
from franka_sim.server.realtime.time.host import Host
from franka_sim.server.realtime.time.lag import MOST_BEHIND, Lag
from franka_sim.server.realtime.time.pause import Pause, Witness
from franka_sim.server.realtime.time.wait import PYTHON, READ, TICK, Wait

SLACK = 0.25  # s that a client has at most
COURTESY = 0.05  # s of waiting for a client that may itself be waiting for a tick, or for a core
_REFILL = 0.1 * DT  # s of slack for each answer that comes in time
_WINDOW = 0.8 * DT  # s that a client gets to answer, however late the server is
_SLICE = 0.002  # s between two looks at a silent client
_LEAST_OWN = 3  # cycles of a client's own pause from which they count as lost
_PROBE = 15  # cycles of a client's own pause after which one tick runs without it
_GENTLE = 10  # periods of lag that are made up without a burst of states
_SHORTEST = 0.95  # the length of a cycle that makes up such a lag, in periods
_MOST_READS = 32  # for one tick, after which a flood of datagrams does not hold it up


@struct
class _Pacing(Struct):
    """The timetable of one cycle. Times are of the wall clock, in s."""

    period: float  # the planned time from one tick to the next
    cycle: float  # the time that counts as one of a robot's cycles: the period, but at least 1 ms
    most_slack: float
    released: float  # when the last tick's states began to go out
    sent: float  # when they were all out
    wake: float
    """When the server wakes in mid-cycle. It sleeps through the answers, since waking for each would cost more."""
    due: float  # when the clients must have answered
    deadline: float  # when the next tick should run, to keep the rate
    start: float  # when it does run: at its deadline, or later while a small lag is made up
    now: float
    last_tick: float
    is_waiting: bool  # whether this cycle's wait has begun, and has not ended
    has_waited: bool  # whether the clock has waited past `due` for an answer


@struct
class _Slack(Struct):
    left: float


@kernel
def _advance(pacing: _Pacing, lag: Lag) -> bool:
    """Moves the deadline on by one period. Returns whether that is too far behind to catch up."""
    pacing.deadline += pacing.period
    lag.behind = pacing.sent - pacing.deadline
    return lag.behind > MOST_BEHIND


@kernel
def _plan(pacing: _Pacing) -> None:
    latest = pacing.deadline + _GENTLE * pacing.period
    pacing.start = clamp(pacing.released + _SHORTEST * pacing.period, pacing.deadline, latest)
    pacing.due = clamp(pacing.start, pacing.sent + _WINDOW, pacing.sent + DT)
    pacing.wake = (pacing.sent + clamp(pacing.start, pacing.sent, pacing.due)) / 2
    pacing.is_waiting = True


@kernel
def _choose(pacing: _Pacing, wait: Wait) -> None:
    """Reads until the awaited answers are in or due. Then the tick is computed ahead, unless an answer is late."""
    wait.timeout = 0.0
    must_drain = not wait.is_drained and wait.reads < _MOST_READS
    if not must_drain and wait.any_awaited:
        wait.timeout = pacing.due - wait.now
    elif not must_drain and (wait.any_silent or wait.any_lagging):  # such as a first command, which may still come
        wait.timeout = min(pacing.start, pacing.due) - wait.now
    if must_drain or wait.timeout > 0.0:
        wait.action = READ
    else:  # below real time, requests are served once more before the tick
        wait.action = PYTHON if wait.any_awaited or pacing.start > pacing.due else TICK
    pacing.now = max(wait.now, pacing.start)


@kernel
def _judge(pacing: _Pacing, slack: _Slack, cycle: Cycle, command: RobotCommand) -> None:
    """Counts an answer that is missing when it is due, and otherwise refills the client's slack."""
    if awaits_answer(cycle, command) and not cycle.answered:
        note_late(cycle)
    else:
        slack.left = min(slack.left + _REFILL if cycle.has_motion else math.inf, pacing.most_slack)


@kernel
def _end(pacing: _Pacing, pulse: Pulse) -> None:
    """Ends the wait, and tells the robots how long this cycle has taken."""
    last = pacing.last_tick
    cycle = pacing.cycle
    computed = pacing.now if pacing.has_waited else pacing.sent
    count_pulse(pulse, (pacing.now - last) / cycle, pacing.period / cycle, (computed - last) / cycle)
    if pacing.start > pacing.deadline:  # it catches up too gently for the count to notice
        note_uneven(pulse)
    pacing.last_tick = pacing.now
    pacing.is_waiting = pacing.has_waited = False


class Clock:
    """Paces ticks on the wall clock, and waits for each late client while its slack lasts. Times are in seconds.

    A cycle is the steps `napping`, `rule`, the tick, and `holding` before its states go out. So the tick is computed
    ahead of its time. If the rule asks for Python instead, `end_wait` serves requests and waits for late clients.
    """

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
        self._host = host
        self._robots = robots
        self._lag = lag
        self._witnesses = witnesses or {}
        self._pauses: dict[Robot, Pause] = {}
        self._slack = {robot: _Slack(left=slack) for robot in robots}
        self._pacing = pacing = _Pacing(period=DT / rate, cycle=max(DT, DT / rate), most_slack=slack)
        pacing.deadline = pacing.last_tick = host.now()
        planning = [call(_advance, pacing, lag, then=self._give_up), call(_plan, pacing)]
        nap = host.sleep_until(field(pacing, "wake"))
        self._napping: Step = [host.read_clock(field(pacing, "sent")), planning, nap]
        self._judging = [call(_judge, pacing, self._slack[r], r.timing.cycle, r.timing.command) for r in robots]
        self._ending = call(_end, pacing, cadence.pulse)
        self.holding = [host.sleep_until(field(pacing, "start")), host.read_clock(field(pacing, "released"))]
        """The steps that sleep until the tick's time."""
        self._judge_and_hold = Program(self._judging, self.holding)
        self._end = Program(self._ending)

    def napping(self, then: Step = ()) -> Step:
        """The steps that begin a wait, unless one is open: they plan the cycle, and sleep through its first half."""
        return unless(field(self._pacing, "is_waiting"), self._napping, then)

    def rule(self, wait: Wait) -> Step:
        """The steps that choose the steady run's next action, and end the wait if that is a tick."""
        return [
            call(_choose, self._pacing, wait),
            when(field(wait, "action"), self._judging, self._ending, equals=TICK),
        ]

    def end_wait(self) -> bool:
        """Serves what the steady run has left. Returns True when the tick is to run, or False if the wait goes on."""
        host = self._host
        pacing = self._pacing
        host.poll(0.0)
        late = [robot for robot in self._robots if robot.timing.awaits_answer]
        if late and host.now() < pacing.due:
            return False
        silent = [robot for robot in late if not robot.timing.cycle.answered]
        is_early = host.now() < pacing.start
        self._judge_and_hold()
        if is_early:
            host.poll(0.0)
        if not pacing.most_slack:
            for robot in silent:
                robot.timing.drop_answer()
        elif late:
            self._spend_slack(late, silent)
            pacing.has_waited = bool(silent)
        pacing.now = host.now()
        self._end()
        return True

    def take_due(self) -> int:
        """For a rig that dozes, in place of a wait: returns how many ticks are due, and counts them as run."""
        pacing = self._pacing
        if pacing.is_waiting:  # that tick has not run
            pacing.deadline -= pacing.period
            pacing.is_waiting = False
        pacing.last_tick = pacing.sent = self._host.now()
        self._give_up()
        ticks = max(0, int((pacing.sent - pacing.deadline) / pacing.period))
        pacing.deadline += ticks * pacing.period
        self._lag.behind = 0.0
        return ticks

    def _give_up(self) -> None:
        self._pacing.deadline = self._lag.deadline(self._pacing.deadline, self._pacing.sent)

    def _spend_slack(self, late: list[Robot], silent: list[Robot]) -> None:
        """Waits on for the `late` robots' clients. Those of the `silent` ones have not even answered an older state."""
        host = self._host
        waited = 0.0
        slack = {robot: self._slack[robot].left for robot in silent}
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
                    own.left = min(self._pacing.most_slack, own.left + waited)
                self._pauses.clear()
                return
            timeout = min(_SLICE, *(self._slack[robot].left for robot in late))
            is_crowded = host.crowded()
            began = host.now()
            host.poll(timeout)
            spent = min(timeout, host.now() - began)  # any more is the server's own stall
            for robot in () if is_crowded and waited < COURTESY else late:  # a client that waits for a core is not slow
                self._slack[robot].left -= spent
            waited += spent
            self._look_at({robot: pauses[robot] for robot in late if robot in pauses}, is_crowded, may_block)
        for robot in silent:
            spent = slack[robot] - self._slack[robot].left
            pause = pauses.get(robot)
            if not (pause and pause.is_witnessed):
                robot.note_wait(spent)
            elif robot.timing.cycle.answered:
                self._charge(robot, pause, spent)

    def _charge(self, robot: Robot, pause: Pause, spent: float) -> None:
        """Counts a pause that has ended as lost packets, unless the client only waited for the probing tick."""
        cycles = int(pause.own / self._pacing.cycle)
        if cycles >= (_PROBE + 1 if pause.is_probed else _LEAST_OWN) and not pause.is_lost:
            cycles = min(cycles, MOST_LOST - 1) - pause.is_probed
            robot.timing.count_pause(cycles, str(pause))
            robot.note_wait(cycles * DT)
            self._slack[robot].left -= max(0.0, pause.own - spent)  # a crowded machine does not excuse it

    def _pause_of(self, robot: Robot) -> Pause:
        pause = self._pauses.get(robot)
        taken = robot.timing.commands_taken
        if not pause or pause.commands_taken != taken:
            pause = self._pauses[robot] = Pause(taken)
        return pause

    def _look_at(self, pauses: Mapping[Robot, Pause], is_crowded: bool, may_be_blocked: bool) -> None:
        for robot, pause in pauses.items():
            if may_be_blocked:
                pause.forget()
            elif not robot.timing.cycle.answered:
                now = self._host.now()
                figures = self._witnesses[robot].look()
                self._host.poll(0.0)  # a client that has answered meanwhile is right to sleep
                if not robot.timing.cycle.answered:
                    pause.note(figures, now, is_crowded, 2 * _SLICE)

    def _runs_on_without(self, robot: Robot, pause: Pause) -> bool:
        """Whether a client's own pause has grown too long to wait for.

        One tick runs first, because a client that waits for a state seems to sleep too. If that does not wake it, it
        has lost as many packets as make a robot abort.
        """
        cycles = pause.own / self._pacing.cycle
        if cycles >= _PROBE and not pause.is_probed:
            pause.is_probed = True
            pause.own = _PROBE * self._pacing.cycle  # no more, so that it has time to answer
            robot.timing.count_pause(0, str(pause))
            return True
        if cycles >= MOST_LOST - 1 and not pause.is_lost:
            pause.is_lost = True
            robot.timing.lose_to_pause(str(pause))
        return pause.is_lost
