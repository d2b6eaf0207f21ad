"""The real-time process's loop: wait for the clients' answers, tick, and send every state."""

import contextlib
import functools
import gc
import logging
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from franka_sim._util.compiled.program import every
from franka_sim._util.compiled.structs import field
from franka_sim.api.answers import Event
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.dispatcher import Dispatcher
from franka_sim.server.ipc.messages import view
from franka_sim.server.ipc.messages.spine import CommandSpine, MoveSpine
from franka_sim.server.ipc.messages.startup import HttpSetup, RecorderSetup, Started, TimedEvent
from franka_sim.server.ipc.spool import Spool
from franka_sim.server.realtime.devices import DevicePorts, ToolPort
from franka_sim.server.realtime.feed import Feed
from franka_sim.server.realtime.handlers.desk import DeskHandlers
from franka_sim.server.realtime.handlers.drive import DriveHandlers
from franka_sim.server.realtime.handlers.episodes import EpisodeHandlers
from franka_sim.server.realtime.handlers.policy import PolicyHandlers
from franka_sim.server.realtime.handlers.recorder import RecorderWatch
from franka_sim.server.realtime.handlers.sim import SideJobs, SimHandlers
from franka_sim.server.realtime.handlers.spine import spine_handlers
from franka_sim.server.realtime.handlers.view import view_handlers
from franka_sim.server.realtime.service_link import ServiceLink
from franka_sim.server.realtime.sockets import Poller, Port
from franka_sim.server.realtime.ticker import Ticker
from franka_sim.server.realtime.time.clock import SLACK, Clock
from franka_sim.server.realtime.time.host import Host
from franka_sim.server.realtime.time.idleness import CHECK_EVERY, Idleness
from franka_sim.server.realtime.time.lag import Lag
from franka_sim.server.realtime.time.lockstep import Lockstep, Pace
from franka_sim.server.realtime.time.meter import Meter
from franka_sim.server.rig.drivers.owners import LASTING
from franka_sim.server.rig.film import PERIOD, FilmStrip
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_NAP = 0.05  # s for which the loop sleeps while it dozes, or waits for the recorder


class Server:
    """Joins a rig to its devices' ports and to its services, and ticks it, all on one thread.

    Time runs at a rate, or on demand while paused or in lockstep. Sockets are served between ticks.
    """

    def __init__(
        self,
        rig: SimulatedRig,
        robot_ports: Mapping[str, Port],
        tool_ports: Sequence[ToolPort],
        services: Mapping[str, ServiceLink],
        ring: int | None,
        pace: Pace,
        protocol: int | None,
        together: Sequence[str],
        spool: Spool | None = None,
    ) -> None:
        """`ring` is the file descriptor of the feed, and `protocol` the only FCI version to accept, if there is one."""
        self.rig = rig
        self.pace = pace
        self.meter = Meter(time.monotonic())
        self._services = services
        self._stopping = False
        self._lag = Lag()
        self._poller = poller = Poller()
        self._host = Host(poller.poll)
        self.now = self._host.now
        self.poll_in_order = poller.poll_in_order
        self._lockstep = Lockstep(self, rig, pace)
        self.ports = ports = DevicePorts(rig, robot_ports, tool_ports, pace, protocol, poller)
        self._feed = feed = Feed(rig, ring, spool) if ring is not None or spool else None
        self._film = film = FilmStrip(rig)
        self._recorder = RecorderWatch(services.get(RecorderSetup.key), feed)
        self._episodes = EpisodeHandlers(rig)
        self._drive = DriveHandlers(rig, feed)
        self._start_services(self._dispatcher(together))
        watching = [feed.steps if feed else (), every(PERIOD, field(rig.ticks, "elapsed"), film.take)]
        self._ticker = Ticker(rig, poller, ports, self.meter, self._episodes, watching, self._publish, self._lockstep)

    def _dispatcher(self, together: Sequence[str]) -> Dispatcher:
        timing = (self.rig, self.pace, self._lockstep)
        stopwatches = {each.role: each.stopwatch for each in self.ports.robots}
        sim = SimHandlers(*timing, self.meter, self._lag, self.ports.set_link, self._side_jobs, together, stopwatches)
        groups = (sim, PolicyHandlers(*timing), DeskHandlers(self.rig.desks), self._episodes, self._drive)
        return Dispatcher(
            [
                *(handler for group in groups for handler in group.handlers()),
                *view_handlers(self.rig, self._film, {each.role: each.closed_because for each in self.ports.robots}),
                *(spine_handlers(self.rig.lift, self._admit_to_spine) if self.rig.lift else ()),
                view.ReportRecording.handled_by(self._recorder.note),
                view.Warn.handled_by(lambda warning: log.warning("%s", warning.text)),
                view.Say.handled_by(lambda line: log.info("%s", line.text)),
            ]
        )

    def _start_services(self, dispatcher: Dispatcher) -> None:
        rig = self.rig
        pandas = [role for role, arm in rig.description.arms.items() if arm.is_panda]
        layout = self._feed.describe() if self._feed else None
        started = Started(layout, pandas, rig.config.preset.base, rig.config.preset.camera)
        for service in self._services.values():
            service.serve(dispatcher, self._poller, started)
            if service.setup.follows_events:
                rig.journal.follow(functools.partial(self._tell, service))
        if http := self._services.get(HttpSetup.key):
            http.on_end += [self._drive.stop_teleop, self._episodes.lose]

    def run(self) -> None:
        """Blocks until `stop`, then resets the open connections."""
        gc.freeze()  # later collections see only the few young objects, so none can delay a tick
        with contextlib.suppress(OSError):
            Path("/proc/self/timerslack_ns").write_text("1000")  # Linux lets a sleep run 50 us over by default
        try:
            while not self._stopping:
                if self.pace.stands:
                    self._run_on_demand()
                else:
                    self._run_at(self.pace.rate)
            if self._feed and self._feed.ring:
                self._feed.ring.end()  # so that its readers know that a recording is whole
        finally:
            for listener in self.ports.listeners:
                listener.close()
        if self._recorder.room() <= 0:  # its grace at the end is enough only for what the ring holds
            log.info("waiting for the recorder, which is behind")
        while self._recorder.link and self._recorder.room() <= 0:
            self._recorder.link.serve_alone(_NAP)

    def stop(self) -> None:
        """Makes `run` return. It is safe in a signal handler."""
        self._stopping = True

    def tend(self, now: float, ticking: bool) -> float:
        """While time stands, sends the responses and states that are due. Returns when to call it again."""
        if self._feed:
            self._feed.publish_changes()
        wakes = (each.tend(now, ticking) for each in self.ports.listeners)
        return min([math.inf, *wakes, *(service.tend(now) for service in self._services.values())])

    def _publish(self) -> None:
        """Sends the responses that ticks have made. It also runs some twenty times a second."""
        for listener in self.ports.listeners:
            listener.publish()
        for service in self._services.values():
            service.tend(time.monotonic())
        self._film.take()

    def _run_at(self, rate: float) -> None:
        rig = self.rig
        pace = self.pace
        slack = 0.0 if rig.config.enforce_comm_constraints else SLACK
        witnesses = {endpoint.robot: endpoint.witness for endpoint in self.ports.robots}
        clock = Clock(self._host, list(rig.robots.values()), rate, slack, rig.cadence, self._lag, witnesses)
        self._ticker.pacer = clock
        idleness = Idleness(rig, self.ports.attended, lambda: sum(each.calls for each in self._services.values()))
        next_check = rig.elapsed + CHECK_EVERY

        def goes_on() -> bool:
            pace.paused |= rig.elapsed >= pace.last_tick
            return not (self._stopping or pace.paused) and pace.rate == rate

        while goes_on():
            self._ticker.run(math.inf, min(pace.last_tick, next_check) - rig.elapsed)
            if self._ticker.wait.is_over or not clock.end_wait():
                self._publish()
            elif goes_on():
                self._ticker.tick()
            if rig.elapsed >= next_check:
                if idleness.has_set_in():
                    self._doze(clock, idleness)
                next_check = rig.elapsed + CHECK_EVERY

    def _doze(self, clock: Clock, idleness: Idleness) -> None:
        """Passes time without physics. Time is brought up to date before a request is served, so nobody can tell."""
        while idleness.lasts() and not self._stopping and self.rig.elapsed < self.pace.last_tick:
            self._poller.wait(_NAP / max(1.0, self.pace.rate))
            for _ in range(ticks := int(min(clock.take_due(), self.pace.last_tick - self.rig.elapsed))):
                self.rig.doze()
                if self._feed:
                    self._feed.publish()
                if sampler := self._episodes.open_sampler:
                    sampler.publish()
            self.meter.count_dozed(ticks, time.monotonic())
            self._publish()
            self._poller.poll(0.0)

    def _run_on_demand(self) -> None:
        rig = self.rig
        recorder = self._recorder
        rig.cadence.forget()
        self._lag.behind = 0.0
        self._ticker.pacer = lockstep = self._lockstep
        while self.pace.stands and not self._stopping:
            if not lockstep.due():
                continue
            while recorder.link and recorder.room() <= 0 and not self._stopping:  # no deadline, so drop no sample
                recorder.link.serve_alone(_NAP)
                self.tend(time.monotonic(), True)
            self._ticker.tick()
            lockstep.ticked()
            if ticks := lockstep.steady_ticks():
                began = rig.elapsed
                is_awaiting = any(robot.timing.awaits_answer for robot in rig.robots.values())
                self._ticker.run(self.tend(time.monotonic(), not is_awaiting), min(ticks, recorder.room()))
                lockstep.ticked(rig.elapsed - began, self._ticker.wait.has_command)

    def _tell(self, service: ServiceLink, event: Event) -> None:
        service.tell(TimedEvent(self.rig.elapsed, event))

    def _admit_to_spine(self, message: CommandSpine | MoveSpine) -> None:
        base = self.rig.config.preset.base
        if isinstance(message, MoveSpine) and base and (owner := self.rig.robots[base].owner) in LASTING:
            raise Refused(424, "Owned", f"the spine is owned by {owner}")
        self.rig.journal.add("command", "spine", message.label)

    def _side_jobs(self) -> SideJobs:
        conditions = {key: each.condition for key, each in self._services.items()}
        return self._recorder.status(), self._drive.mirror_status, conditions, self.ports.serial_paths
