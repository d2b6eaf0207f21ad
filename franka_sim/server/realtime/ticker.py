"""The server's tick as compiled programs: a single tick, and a steady run of many.

All of a tick is kernels, with the variations' packet faults and the feed's sampling and spooling, except for these:

- Events: a request, a response, a late or lost answer, a broken rule, a new set-point, a task's stage or its end, and
  the start and end of a gripper's or the lift's move, of a push or of an obstacle's path.
- A motion's start, first three cycles, end and braking, and the cycles after a jump that the host's timing may explain.
- Every 40 to 70 ms: a gripper's state datagram, a frame for the episode's video, and upkeep.
- In each tick while they last: packet faults from the control API, and a Panda's filter on Cartesian poses.
- In each tick, where there is one: a condition or a gripper that is written in Python, a scene's added noise, the copy
  of the feed's sample into the ring, an open episode, and Genesis.

A Python step costs its own time, and under a microsecond more.
"""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass

from franka_sim._util.compiled.program import Program, Step, when
from franka_sim._util.compiled.structs import Field
from franka_sim._util.compiled.system import read_clock
from franka_sim.server.realtime.devices import DevicePorts
from franka_sim.server.realtime.fci.answers import reading
from franka_sim.server.realtime.handlers.episodes import EpisodeHandlers
from franka_sim.server.realtime.sockets import Poller
from franka_sim.server.realtime.time.clock import Clock
from franka_sim.server.realtime.time.lockstep import Lockstep
from franka_sim.server.realtime.time.meter import Meter
from franka_sim.server.realtime.time.wait import SteadyRun
from franka_sim.server.rig.rig import SimulatedRig

_LONGEST_RUN = 0.05  # s. Between runs, signals are seen, services are checked and long responses go on


@dataclass
class Ticker:
    """Joins the wait for the answers, the rig's steps and the sending of states, anew whenever one of them changes.

    A steady run ends at the first event that needs Python: a request, a response, a late answer or a signal.
    """

    rig: SimulatedRig
    poller: Poller
    ports: DevicePorts
    meter: Meter
    episodes: EpisodeHandlers
    watching: Step
    """The steps that take note of each tick, for viewers and recorders."""
    publish: Callable[[], None]
    """Sends the responses that a tick has made."""
    pacer: Clock | Lockstep
    """Decides when a tick runs."""

    def __post_init__(self) -> None:
        self._steadily = SteadyRun(list(self.rig.robots.values()), read_clock)
        self.wait = self._steadily.wait
        self._preparing = self.rig.plant.preparing()  # made once, since a rebuild holds up the other clients' tick
        self._built_for: object = None

    def tick(self) -> None:
        self._build()
        self.poller.unsent.value = True
        self._once()

    def run(self, until: float, ticks: float) -> None:
        """Waits and ticks while the cycle is steady, up to that wall time and for at most so many ticks."""
        self._build()
        self._steadily(min(until, time.monotonic() + _LONGEST_RUN), ticks)

    def _respond(self) -> None:
        self.poller.unsent.value = False
        self.wait.until = 0.0
        self.publish()

    def _build(self) -> None:
        rig = self.rig
        pacer = self.pacer
        sampler = self.episodes.open_sampler
        if self._built_for == (wanted := (self.poller.changes, rig.steps, sampler, pacer)):
            return
        self._built_for = wanted
        states = [listener.after_tick(isinstance(pacer, Lockstep)) for listener in self.ports.listeners]
        sending: Step = [states, when(Field(self.poller, ctypes.addressof(self.poller.unsent), 1), self._respond)]
        watching: Step = [sampler.publish if sampler else (), self.watching]
        first: Step = ()
        if isinstance(pacer, Clock):  # all work is done in mid-cycle: right after the states, it would delay a client
            first = pacer.napping(then=self.meter.timed(self._preparing))
            computing = self.meter.timed(rig.steps, watching)
            tick = [computing, self.meter.counting, pacer.holding, self.meter.timed(sending)]
        else:  # the states go first, and the rest is done while the clients work on their answers
            tick = [self.meter.timed(rig.steps, sending, watching, self._preparing), self.meter.counting]
        commanders = [stream for each in self.ports.robots if (stream := each.commander)]
        read = reading(self.wait, self.poller.callbacks, commanders)
        self._once = Program(tick)
        self._steadily.compose(pacer.rule(self.wait), read, tick, first)
