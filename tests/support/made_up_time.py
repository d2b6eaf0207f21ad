"""The real-time clock's steady run on made-up time."""

import ctypes
import math

from franka_sim._util.compiled.program import Program
from franka_sim.server.realtime.time.clock import SLACK, Clock
from franka_sim.server.realtime.time.lag import Lag
from franka_sim.server.realtime.time.wait import SteadyRun


class MadeUpHost:
    """A subclass's `poll(timeout)` passes time until its next event, and returns whether there was one."""

    is_crowded = False

    def __init__(self, rig, rate=1.0, slack=SLACK, witnesses=None):
        self.time, self.lag, robots = 0.0, Lag(), list(rig.robots.values())
        self.clock = clock = Clock(self, robots, rate, slack, rig.cadence, self.lag, witnesses)
        self._run, self.hold = SteadyRun(robots, self.read_clock), Program(clock.holding)
        self._wait = self._run.wait
        self._run.compose(clock.rule(self._wait), self._read_sockets, self._note_tick, clock.napping())

    def now(self):
        return self.time

    def crowded(self):
        return self.is_crowded

    def poll(self, timeout):
        self.time += timeout
        return False

    def read_clock(self, to):
        return lambda: setattr(ctypes.c_double.from_address(to.address), "value", self.time)

    def sleep_until(self, when):
        return lambda: setattr(self, "time", max(self.time, ctypes.c_double.from_address(when.address).value))

    def wait(self):
        """Returns the time at which the tick may be computed, once it is time for its states to go out."""
        try:
            while True:
                self._run(math.inf, math.inf)
                if self.clock.end_wait():
                    break
        except _Tick:
            pass
        computed_at = self.time
        self.hold()
        return computed_at

    def _read_sockets(self):
        self._wait.is_drained = not self.poll(self._wait.timeout)
        self._wait.reads += 1

    def _note_tick(self):
        raise _Tick


class _Tick(Exception):
    """Leaves the run where its tick would be."""
