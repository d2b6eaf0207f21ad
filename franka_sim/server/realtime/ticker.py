"""The server's tick as compiled programs: once, or on and on for as long as the cycle is steady."""

import ctypes
import time
from collections.abc import Callable, Sequence

from franka_sim._util.compiled.program import LEAVE, Program, Step, call, every, unless, when
from franka_sim._util.compiled.structs import Field, field
from franka_sim.server.realtime.fci.robot_endpoint import RobotEndpoint
from franka_sim.server.realtime.feed import Feed
from franka_sim.server.realtime.handlers.view import ViewHandlers
from franka_sim.server.realtime.listener import Listener
from franka_sim.server.realtime.sockets import Poller
from franka_sim.server.realtime.time.answers import Answers, check_time, gather_all
from franka_sim.server.realtime.time.clock import Clock
from franka_sim.server.realtime.time.meter import Meter
from franka_sim.server.rig.film import PERIOD
from franka_sim.server.rig.rig import SimulatedRig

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
        self._answers = Answers([robot.timing.cycle for robot in rig.robots.values()])
        self._wait, self._feed, self._meter = self._answers.wait, feed, meter
        self._built_for: object = None
        self._clock: Clock | None = None

    @property
    def is_over(self) -> bool:
        """Whether the last run has ended for its time, and not for an event."""
        return self._wait.is_over

    def use(self, clock: Clock | None) -> None:
        """Without a clock, time stands."""
        self._clock, self._built_for = clock, None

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
        self._once, self._steadily = self._programs(sampler.publish if sampler else ())

    def _programs(self, sampling: Step) -> tuple[Program, Program]:
        rig, clock, meter, wait, room = self._rig, self._clock, self._meter, self._wait, self._answers.room
        elapsed, preparing = field(rig.ticks, "elapsed"), rig.plant.preparing()
        states = [endpoint.after_tick(clock is None) for endpoint in self._endpoints]
        sending: Step = [states, when(Field(self._poller, ctypes.addressof(self._poller.unsent), 1), self._respond)]
        feeding = self._feed.publish if self._feed else ()
        watching: Step = [sampling, feeding, every(PERIOD, elapsed, self._view.film.take)]
        ending = [call(check_time, wait, room, elapsed.address), when(field(wait, "is_over"), LEAVE)]
        tick: list[Step]
        if clock:  # all work is done in mid-cycle: right after the states, it would keep a client from its core
            waiting = [clock.napping(), ending, meter.timed(preparing), clock.gathering(wait, room)]
            tick = [meter.timed(rig.steps, watching), meter.counting, clock.holding(), meter.timed(sending)]
        else:  # the states go first, and the rest is done while the clients work on their answers
            waiting = [ending, call(gather_all, wait, room)]
            tick = [meter.timed(rig.steps, sending, watching, preparing), meter.counting]
        return Program(tick), Program(waiting, unless(field(wait, "is_steady"), LEAVE), tick, repeats=True)
