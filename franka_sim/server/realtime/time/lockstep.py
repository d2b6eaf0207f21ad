"""When the next tick may run while time stands: in lockstep, or paused. docs/architecture.md gives an overview.

Setters, Moves and finishing commands are settled between ticks, so that their timing cannot change a run. A thread may
be blocked on one device while it owes another an answer. After COURTESY, its calls are answered without waiting for the
robot to come to rest. After STANDOFF, time goes on without it if a gripper, the lift, a step or a new Move needs that.

A step is a request for so many ticks. An advance is a step that first waits for its motions and commands, and that ends
only when every client has answered its last state. A holder is a robot whose client's answer the next tick waits for.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Struct, struct
from franka_sim._util.compiled.system import yield_processor
from franka_sim._util.jit import kernel
from franka_sim.robot.firmware.motion import Motion, Phase
from franka_sim.server.realtime.time.clock import COURTESY
from franka_sim.server.realtime.time.wait import PYTHON, READ, TICK, Wait
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

STANDOFF = 5.0
"""Seconds after which a silent client is taken to be waiting for the very ticks that it holds up."""
AWAITED = 30.0
"""Seconds for which an advance waits for its motions and commands."""
_LONGEST_POLL = 0.1  # s, so that a signal to stop is seen
_SPIN = 0.00015  # s for which an answer is awaited awake, because waking from a sleep costs more than a tick


@dataclass
class Pace:
    """How robot time passes: at `rate` robot seconds per wall second, or only on demand."""

    rate: float
    lockstep: bool
    paused: bool = False
    last_tick: float = math.inf
    """A time limit: no tick runs once the rig has had so many."""

    @property
    def stands(self) -> bool:
        """Whether time passes only when something needs it."""
        return self.lockstep or self.paused


class Loop(Protocol):
    """The server's loop, as lockstep uses it. Tests put made-up time in its place."""

    def now(self) -> float: ...

    def poll_in_order(self, timeout: float, /) -> None: ...

    def tend(self, now: float, ticking: bool, /) -> float:
        """Sends the responses that are ready, and states to whoever waits for one. Returns when to call again."""


@dataclass
class _Steps:
    left: int
    done: Callable[[bool], None]
    may_begin: Callable[[], bool] | None
    """Set for an advance only."""
    give_up_at: float
    has_begun: bool


@struct
class _Demand(Struct):
    has_steps: bool
    is_busy: bool
    """Whether a device has shown in this round of the steady run that it needs time."""
    sleep_at: float


@kernel
def _note_busy(demand: _Demand) -> None:
    demand.is_busy = True


@kernel
def _choose(wait: Wait, demand: _Demand) -> bool:
    """Reads until every answer is in, and then ticks. Returns True instead if it sees nothing that needs a tick."""
    is_needed = wait.any_answered or demand.has_steps or demand.is_busy
    demand.is_busy = False
    if wait.reads == 0:
        demand.sleep_at = wait.now + _SPIN
    if wait.any_unsettled:
        wait.action = PYTHON
    elif wait.any_silent or wait.reads == 0:
        wait.action = READ
        wait.timeout = 0.0 if wait.now < demand.sleep_at else wait.until - wait.now
        if wait.is_drained:
            yield_processor()  # the client may need this very core
    else:
        wait.action = TICK
        return not is_needed
    return False


class Lockstep:
    """Lets a tick run only when something needs one, and no client in a motion still owes its answer."""

    def __init__(self, loop: Loop, rig: SimulatedRig, pace: Pace) -> None:
        self._loop = loop
        self._rig = rig
        self._pace = pace
        self._demand = _Demand()
        self._robots = list(rig.robots.values())
        self._steps: deque[_Steps] = deque()
        self._together: list[str] = []
        self._holders: list[str] = []
        self._given_up: dict[str, tuple[Motion | None, bool]] = {}
        """By role, each motion that time goes on without, and whether its lost cycles are excused."""
        self._held_since: float | None = None
        self._polled = self._warned = False

    @property
    def waiting_for(self) -> list[str]:
        """The roles whose clients hold up the next tick, or a common start."""
        missing = [role for role in self._together if not self._is_queued(role)]
        return [*self._holders, *missing] if self._pace.stands else []

    def step(self, ticks: int, done: Callable[[bool], None], may_begin: Callable[[], bool] | None = None) -> None:
        """Asks for a step or, with `may_begin`, for an advance. `done` is told whether all the ticks have run."""
        self._steps.append(_Steps(ticks, done, may_begin, self._loop.now() + AWAITED, has_begun=not may_begin))

    def cancel_steps(self) -> None:
        while self._steps:
            self._steps.popleft().done(False)

    def start_together(self, roles: Sequence[str]) -> None:
        self._together = list(roles)
        for robot in self._robots:
            robot.hold_back(robot.role in roles)

    def due(self) -> bool:
        """Returns True if a tick is to run now. Otherwise it serves the sockets for a moment."""
        loop = self._loop
        if self._together and all(map(self._is_queued, self._together)):
            self.start_together([])
        answered = False
        holders: list[str] = []
        opened: list[str] = []  # the motions that await their first command
        for robot in self._robots:
            robot.settle()
            if robot.timing.cycle.answered:
                answered = True
            elif (motion := robot.motion) and motion.is_cyclic and not robot.timing.cycle.state_lost:
                if motion.phase is Phase.RUNNING:
                    holders.append(robot.role)
                elif motion.phase is Phase.OPEN:
                    opened.append(robot.role)
        advance = self._steps[0] if self._steps and self._steps[0].may_begin else None
        if answered or advance:
            holders += opened
        if self._given_up:
            holders = self._still_awaited(holders)
        self._holders = holders
        ready = not holders and (bool(self._steps) or (not self._pace.paused and (answered or self._rig.busy)))
        if advance:
            ready = self._may_run(advance, ready)
        if ready and self._rig.elapsed >= self._pace.last_tick:
            ready = False
            self.cancel_steps()
        if ready and self._polled:
            self._polled = self._warned = False
            self._held_since = None
            return True
        now = loop.now()
        if not holders:
            self._held_since = None
        elif self._held_since is None:
            self._held_since = now
        elif now - self._held_since >= COURTESY:
            self._held_up(now - self._held_since, answered, opened)
        wake = min(loop.tend(now, ready), now + (COURTESY if holders else _LONGEST_POLL))
        loop.poll_in_order(0.0 if ready else max(0.0, wake - now))
        self._polled = True
        return False

    def ticked(self, ticks: int = 1, has_command: bool = False) -> None:
        """Notes ticks that have run. `has_command` says that one for the next tick was read, so nothing goes first."""
        self._polled = has_command
        if self._steps:
            self._steps[0].left -= ticks
            if not (self._steps[0].left or self._steps[0].may_begin):
                self._steps.popleft().done(True)

    def steady_ticks(self) -> float:
        """How many ticks a steady run may take on from here. It is 0 if the next tick needs more than `rule` knows."""
        self._demand.has_steps = bool(self._steps)
        if self._together or self._given_up or (self._steps and not self._steps[0].has_begun):
            return 0
        wanted = self._steps[0].left if self._steps else 0 if self._pace.paused else math.inf
        return min(wanted, self._pace.last_tick - self._rig.elapsed)

    def rule(self, wait: Wait) -> Step:
        """The steps that choose the steady run's next action. Python is asked only if no device shows that it works."""

        def ask() -> None:
            wait.action = TICK if self._rig.busy else PYTHON

        rig = self._rig
        flags = [each.working for each in (*self._robots, *rig.accessories, *rig.drivers) if hasattr(each, "working")]
        noting = call(_note_busy, self._demand)
        return [[when(flag, noting) for flag in flags], call(_choose, wait, self._demand, then=ask)]

    def _may_run(self, advance: _Steps, all_answered: bool) -> bool:
        advance.has_begun = advance.has_begun or bool(advance.may_begin and advance.may_begin())
        if not advance.has_begun:
            if self._loop.now() > advance.give_up_at:
                self._steps.popleft().done(False)
            return False
        if all_answered and not advance.left:
            self._steps.popleft().done(True)
        return all_answered and advance.left > 0

    def _is_queued(self, role: str) -> bool:
        robot = self._rig.robots[role]
        return bool(robot.motion and robot.motion.phase is Phase.QUEUED and not robot.braking)

    def _held_up(self, waited: float, answered: bool, opened: list[str]) -> None:
        """Acts on a long wait, in which the silent client may be the very thread that is blocked on another device."""
        for robot in self._robots:
            robot.settle(hurried=True)  # answers its calls now; its braking goes on when time does
        restarting = any(robot.braking and robot.motion for robot in self._robots)
        blocked = bool(self._steps) or (
            not self._pace.paused and (restarting or any(device.busy for device in self._rig.accessories))
        )
        if not (blocked or answered) or (self._pace.paused and not self._steps):
            self._held_since = self._loop.now() - COURTESY  # nobody else needs time, so the standoff has not begun
        elif waited >= STANDOFF:
            for role in self._holders:
                if blocked or role in opened:
                    log.warning("%s: no command for %g s, while others need time; going on without", role, STANDOFF)
                    self._given_up[role] = (self._rig.robots[role].motion, restarting)
                elif not self._warned:
                    log.warning("%s: no command for %g s; all robots wait until it writes or leaves", role, STANDOFF)
            self._warned = True

    def _still_awaited(self, holders: list[str]) -> list[str]:
        """The holders, less those that time goes on without. A client that answers again is waited for again."""
        for role, (motion, excused) in list(self._given_up.items()):
            robot = self._rig.robots[role]
            if robot.timing.cycle.answered or robot.motion is not motion or (excused and not self._rig.busy):
                del self._given_up[role]
            else:
                robot.timing.excuse(excused)
        return [role for role in holders if role not in self._given_up]
