"""The server's tick as compiled programs: once, or on and on for as long as the cycle is steady."""

import ctypes
import time
from collections.abc import Callable, Sequence

from franka_sim._util.compiled.program import LEAVE, Program, Step, call, every, sequence, unless, when
from franka_sim._util.compiled.structs import Field, field
from franka_sim.rig.film import PERIOD
from franka_sim.rig.rig import SimulatedRig
from franka_sim.server.fci.robot_endpoint import RobotEndpoint
from franka_sim.server.feed import Feed
from franka_sim.server.handlers.view import ViewHandlers
from franka_sim.server.listener import Listener
from franka_sim.server.sockets import Poller
from franka_sim.server.time.answers import Answers, gather_all, is_over
from franka_sim.server.time.clock import Clock
from franka_sim.server.time.meter import Meter

_LONGEST_RUN = 0.05  # s. Between runs, signals are seen, services are checked and long responses go on


class Ticker:
    """Joins the rig's steps, the states' and the wait for the answers, anew whenever a socket or a driver changes.

    A steady run ends at the first event that Python must see to: a request, a response, a late answer or a signal.
    """

    def __init__(
        self,
        rig: SimulatedRig,
        poller: Poller,
        endpoints: Sequence[Listener],
        view: ViewHandlers,
        feed: Feed | None,
        meter: Meter,
        publish: Callable[[], None],
    ) -> None:
        """`publish` sends the responses that a tick has made."""
        self._rig, self._poller, self._endpoints, self._view, self._publish = rig, poller, endpoints, view, publish
        self._answers = answers = Answers([robot.timing.cycle for robot in rig.robots.values()])
        self._wait, elapsed = answers.wait, field(rig.ticks, "elapsed")
        self._steady = field(self._wait, "is_steady")
        self._beginning = sequence(
            call(is_over, answers.wait, answers.room, elapsed.address), unless(self._steady, LEAVE)
        )
        self._in_lockstep = call(gather_all, answers.wait, answers.room)
        self._starting = meter.starting()
        self._responding = when(Field(poller, ctypes.addressof(poller.unsent), 1), self._respond)
        self._ending = sequence(
            feed.publish if feed else (),
            every(PERIOD, elapsed, view.film.take),
            rig.plant.preparing(),  # while the clients work on their answers
            meter.stopping(),
        )
        self._built_for: object = None
        self._clock: Clock | None = None

    def use(self, clock: Clock | None) -> None:
        """Without a clock, time stands."""
        self._clock, self._built_for = clock, None
        self._waiting: Step = self._in_lockstep
        if clock:
            self._waiting = clock.waiting(self._wait, self._answers.room)

    def tick(self) -> None:
        self._build()
        self._poller.unsent.value = True
        self._once()

    def run(self, until: float, last_tick: float) -> bool:
        """Waits and ticks while the cycle is steady. Returns whether it has read a command that awaits its tick."""
        self._build()
        wait = self._wait
        wait.until, wait.last_tick = min(until, time.monotonic() + _LONGEST_RUN), last_tick
        self._steadily()
        if wait.troubled:
            next(each for each in self._commanders if ctypes.addressof(each.record) == wait.troubled).complain()
            wait.troubled = 0
        return wait.has_read

    def _respond(self) -> None:
        self._poller.unsent.value, self._wait.until = False, 0.0
        self._publish()

    def _build(self) -> None:
        sampler = self._view.sampler if self._view.sampler and not self._view.sampler.ended else None
        if self._built_for == (wanted := (self._poller.changes, len(self._rig.drivers), sampler)):
            return
        self._built_for = wanted
        robots = (each for each in self._endpoints if isinstance(each, RobotEndpoint))
        self._commanders = [stream for each in robots if (stream := each.commander)]
        self._answers.watch(self._poller.descriptors, [stream.record for stream in self._commanders])
        states = [endpoint.after_tick(self._clock is None) for endpoint in self._endpoints]
        sampling = sampler.publish if sampler else ()
        tick = sequence(self._starting, self._rig.steps, states, self._responding, sampling, self._ending)
        self._once = Program(tick)
        self._steadily = Program(self._beginning, self._waiting, unless(self._steady, LEAVE), tick, repeats=True)
