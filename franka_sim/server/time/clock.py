"""When the next tick may run. docs/architecture.md gives the reasons for these rules."""

from collections.abc import Sequence
from typing import Protocol

from franka_sim.fci.robot import DT
from franka_sim.firmware.cadence import Cadence
from franka_sim.firmware.robot import Robot
from franka_sim.server.time.lag import Lag

SLACK = 0.25
_REFILL = 0.1 * DT  # for each answer that comes in time
_WINDOW = 0.8 * DT  # the least time that a client gets to answer, however late the server is
COURTESY = 0.05  # the wait for a client that may itself be waiting for a tick, or for a core
_SLICE = 0.005


class Host(Protocol):
    """Time and sockets."""

    def now(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...

    def poll(self, timeout: float, /) -> None:
        """Serves requests and commands. Returns after the first batch, or after the timeout."""

    def crowded(self) -> bool:
        """Whether other tasks want every core just now."""


class Clock:
    """Paces ticks on the wall clock, and waits for each late client while its slack lasts. Times are in seconds."""

    def __init__(
        self, host: Host, robots: Sequence[Robot], rate: float, slack: float, cadence: Cadence, lag: Lag
    ) -> None:
        self._host, self._robots, self._period, self._most_slack = host, robots, DT / rate, slack
        self._slack = dict.fromkeys(robots, slack)
        self._deadline = self._last_tick = host.now()
        self._cadence, self._lag = cadence, lag
        self._cycle = max(DT, self._period)  # above real time, a stall counts only once it is one on a robot

    def wait(self) -> None:
        """Call it when the states are out; it returns when the next tick is due."""
        host = self._host
        sent = host.now()
        self._deadline = deadline = self._lag.deadline(self._deadline + self._period, sent)
        due = max(sent + _WINDOW, min(deadline, sent + DT))
        # Sleep through the answers: waking for each would cost more than reading it.
        if deadline > sent:
            host.sleep(min(deadline, due) - sent)
        host.poll(0.0)
        while (late := [robot for robot in self._robots if robot.timing.awaits_answer]) and (
            left := due - host.now()
        ) > 0:
            host.poll(left)
        silent = late and [robot for robot in late if not robot.timing.cycle.answered]
        for robot in self._robots:
            if robot.motion is None:
                self._slack[robot] = self._most_slack
            elif robot in silent:
                robot.timing.note_late()
            elif self._slack[robot] < self._most_slack:
                self._slack[robot] = min(self._most_slack, self._slack[robot] + _REFILL)
        if deadline > due and (left := deadline - host.now()) > 0:  # only below real time
            host.sleep(left)
            host.poll(0.0)
        if self._most_slack:
            self._spend_slack(late, silent)
        else:
            for robot in silent:
                robot.timing.drop_answer()
        last, self._last_tick, cycle = self._last_tick, host.now(), self._cycle
        computed = self._last_tick if silent and self._most_slack else sent
        self._cadence.count((self._last_tick - last) / cycle, self._period / cycle, (computed - last) / cycle)

    def take_due(self) -> int:
        """In place of `wait`, for a rig that dozes: the ticks whose time has come."""
        self._last_tick = now = self._host.now()
        self._deadline = self._lag.deadline(self._deadline, now)
        ticks = max(0, int((now - self._deadline) / self._period))
        self._deadline += ticks * self._period
        self._lag.behind = 0.0
        return ticks

    def _spend_slack(self, late: list[Robot], silent: list[Robot]) -> None:
        host, waited, slack = self._host, 0.0, self._slack.copy()
        while late := [
            robot
            for robot in late
            if robot.timing.awaits_answer
            and self._slack[robot] > 1e-6
            and (waited < COURTESY or not robot.timing.cycle.answered)
        ]:
            # The silent client may be the very thread that is blocked on another robot, until that one gets a tick.
            blocking = [robot for robot in self._robots if robot not in late and robot.needs_tick]
            if blocking and (waited >= COURTESY or all(robot.timing.lost_in_a_row for robot in late)):
                for robot in blocking:
                    robot.hurry()
                for robot in late:
                    robot.timing.excuse()
                    self._slack[robot] = min(
                        self._most_slack, self._slack[robot] + waited
                    )  # it was not slow, only blocked
                return
            timeout = min(_SLICE, *(self._slack[robot] for robot in late))
            queued, began = waited < COURTESY and host.crowded(), host.now()
            host.poll(timeout)
            spent = min(timeout, host.now() - began)  # any more is the server's own stall
            waited += spent
            for robot in () if queued else late:  # a client that waits for a core is not slow
                self._slack[robot] -= spent
        for robot in silent:
            robot.note_wait(slack[robot] - self._slack[robot])
