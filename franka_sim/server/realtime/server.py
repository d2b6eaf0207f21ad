"""The real-time process's loop: wait, tick, send every state."""

import contextlib
import functools
import gc
import logging
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from franka_sim._util.channel import HEARTBEAT
from franka_sim.api.answers import Event
from franka_sim.api.errors import Refused
from franka_sim.server.ipc.dispatcher import Dispatcher
from franka_sim.server.ipc.messages.spine import CommandSpine, MoveSpine
from franka_sim.server.ipc.messages.startup import HttpSetup, RecorderSetup, Started, TimedEvent
from franka_sim.server.realtime.fci.closed_ports import ClosedPorts
from franka_sim.server.realtime.fci.robot_endpoint import RobotEndpoint
from franka_sim.server.realtime.feed import Feed
from franka_sim.server.realtime.handlers.desk import DeskHandlers
from franka_sim.server.realtime.handlers.drive import DriveHandlers
from franka_sim.server.realtime.handlers.policy import PolicyHandlers
from franka_sim.server.realtime.handlers.sim import SideJobs, SimHandlers
from franka_sim.server.realtime.handlers.spine import spine_handlers
from franka_sim.server.realtime.handlers.view import ViewHandlers
from franka_sim.server.realtime.listener import Listener
from franka_sim.server.realtime.service_link import ServiceLink
from franka_sim.server.realtime.sockets import Poller, Port
from franka_sim.server.realtime.ticker import Ticker
from franka_sim.server.realtime.time.clock import SLACK, Clock
from franka_sim.server.realtime.time.idleness import CHECK_EVERY, Idleness
from franka_sim.server.realtime.time.lag import Lag
from franka_sim.server.realtime.time.lockstep import Lockstep, Pace
from franka_sim.server.realtime.time.meter import Meter
from franka_sim.server.realtime.tool_ports import ToolPort, serial_paths, unserved_ports
from franka_sim.server.rig.drivers.owners import LASTING
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_FCI_OFF, _LINK_CUT = "FCI was deactivated", "the link was cut"
_REMEDIES = {_FCI_OFF: "activate it in Desk", _LINK_CUT: "connect it again through the control API, or reset"}
_NAP = 0.05  # s


class Sender(Protocol):
    """What has something to send: an endpoint, or a service's channel."""

    def publish(self) -> None:
        """Called after a tick that has made a response, and some twenty times a second."""

    def tend(self, now: float, ticking: bool) -> float:
        """Called while time stands. Returns when to call it again."""


class Server:
    """Joins a rig to its FCI endpoints and its services, and ticks it, all on one thread.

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
    ) -> None:
        self.rig, self.pace, self.meter = rig, pace, Meter(time.monotonic())
        self._stopping, self._lag = False, Lag()
        self._poller = poller = Poller()
        self.now, self.poll_in_order = poller.now, poller.poll_in_order
        self._lockstep = Lockstep(self, rig, pace)
        robots = [RobotEndpoint(role, rig, pace, protocol, port, poller) for role, port in robot_ports.items()]
        self.robot_endpoints = robots
        tools = [port.endpoint(rig, pace, poller) for port in tool_ports]
        self._serial = [port.serial_endpoint(rig, poller) for port in tool_ports if port.terminal]
        self._endpoints: list[tuple[str, Listener]] = list(
            zip([*robot_ports, *(port.role for port in tool_ports)], [*robots, *tools], strict=True)
        )
        self._senders: list[Sender] = [*robots, *tools]
        for role, endpoint in self._endpoints:
            desk = rig.desks.get(role) if endpoint.follows_fci else None
            if desk:
                desk.on_fci.append(functools.partial(endpoint.allow, _FCI_OFF))
            if desk is None or desk.fci_active:
                endpoint.listen()
            else:
                endpoint.allow(_FCI_OFF, False)
        self._unserved = unserved_ports()
        ports = {*self._unserved, *(port.number for port in robot_ports.values())}
        self._closed_ports = ClosedPorts(ports, self._why_closed, poller)
        closed_because = {role: endpoint.closed_because for role, endpoint in zip(robot_ports, robots, strict=True)}
        self._view, self._recorder = ViewHandlers(rig, closed_because), services.get(RecorderSetup.key)
        self._drive = DriveHandlers(rig)
        sim = SimHandlers(rig, pace, self._lockstep, self.meter, self._lag, self._set_link, self._side_jobs, together)
        sim.serial_ports = serial_paths(tool_ports)
        dispatcher = Dispatcher()
        policy = PolicyHandlers(rig, pace, self._lockstep)
        for group in (sim, policy, self._view, self._drive, DeskHandlers(rig.desks)):
            dispatcher.add(group.handlers())
        if rig.lift:
            dispatcher.add(spine_handlers(rig.lift, self._admit_to_spine))
        feed = Feed(rig, ring) if ring is not None else None
        pandas = [role for role, arm in rig.description.arms.items() if arm.is_panda]
        started = Started(feed.describe() if feed else None, pandas, rig.config.preset.base, rig.config.preset.camera)
        for service in services.values():
            service.serve(dispatcher, poller, started)
            if service.follows_events:
                rig.journal.follow(functools.partial(self._tell, service))
        if http := services.get(HttpSetup.key):
            http.on_end += [self._drive.stop_teleop, self._view.lose_episode]
        self._services, self._next_round = services, 0.0
        self._readers: list[ServiceLink | Feed] = [*services.values(), *([feed] if feed else [])]
        self._senders += services.values()
        self._feed = feed
        listeners = [endpoint for _, endpoint in self._endpoints]
        self._ticker = Ticker(rig, poller, listeners, self._view, feed, self.meter, self._publish)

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
            if self._feed:
                self._feed.end()
        finally:
            for _, endpoint in self._endpoints:
                endpoint.close()
        self._let_recorder_catch_up()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True

    def tend(self, now: float, ticking: bool) -> float:
        wake = self._feed.tend(now, ticking) if self._feed else math.inf
        if now >= self._next_round:
            self._check_services(now)
        for sender in self._senders:
            wake = min(wake, sender.tend(now, ticking))
        return wake

    def _run_at(self, rate: float) -> None:
        pace, slack = self.pace, 0.0 if self.rig.config.enforce_comm_constraints else SLACK
        witnesses = {endpoint.robot: endpoint.witness for endpoint in self.robot_endpoints}
        clock = Clock(self._poller, list(self.rig.robots.values()), rate, slack, self.rig.cadence, self._lag, witnesses)
        idleness = Idleness(self.rig, self._attended, lambda: sum(each.calls for each in self._services.values()))
        self._ticker.use(clock)
        next_check = self.rig.elapsed + CHECK_EVERY

        def goes_on() -> bool:
            pace.paused |= self.rig.elapsed >= pace.last_tick
            return not (self._stopping or pace.paused) and pace.rate == rate

        while goes_on():
            self._ticker.run(math.inf, min(pace.last_tick, next_check))
            if self._ticker.is_over:
                self._publish()
            else:
                clock.wait()
                if not goes_on():
                    return
                self._ticker.tick()
            if self.rig.elapsed >= next_check:
                if idleness.has_set_in():
                    self._doze(clock, idleness)
                next_check = self.rig.elapsed + CHECK_EVERY

    def _doze(self, clock: Clock, idleness: Idleness) -> None:
        """Time is brought up to date before a request is served, so that nobody can tell."""
        while idleness.lasts() and not self._stopping and self.rig.elapsed < self.pace.last_tick:
            self._poller.wait(_NAP / max(1.0, self.pace.rate))
            for _ in range(ticks := int(min(clock.take_due(), self.pace.last_tick - self.rig.elapsed))):
                self.rig.doze()
                for reader in self._readers:
                    reader.publish()
                if self._view.sampler:
                    self._view.sampler.publish()
            self._view.film.take()
            self.meter.count_dozed(ticks, now := time.monotonic())
            self._poller.poll(0.0)
            self._check_services(now)

    def _run_on_demand(self) -> None:
        pace, lockstep = self.pace, self._lockstep
        self.rig.cadence.forget()
        self._lag.behind = 0.0
        self._ticker.use(None)
        while pace.stands and not self._stopping:
            if lockstep.due():
                self._wait_for_recorder()
                self._ticker.tick()
                lockstep.ticked()
                if lockstep.is_steady:
                    last_tick = min(pace.last_tick, self.rig.elapsed + self._room_in_ring())
                    if self._ticker.run(self.tend(time.monotonic(), False), last_tick):
                        lockstep.note_read()

    def _wait_for_recorder(self) -> None:
        """Lockstep is faster than the recorder, and has no deadline to keep, so no sample need be dropped."""
        while self._recorder and self._room_in_ring() <= 0 and not self._stopping:
            self._recorder.serve_alone(_NAP)
            self.tend(time.monotonic(), True)

    def _let_recorder_catch_up(self) -> None:
        """At the end, a service gets only a short grace, which is enough for what the ring holds."""
        if self._room_in_ring() <= 0:
            log.info("waiting for the recorder, which is behind")
        while self._recorder and self._room_in_ring() <= 0:
            self._recorder.serve_alone(_NAP)
            self._recorder.publish()
            if (now := time.monotonic()) >= self._next_round:  # the other services are not heard meanwhile
                self._next_round = now + HEARTBEAT
                self._recorder.check()

    def _room_in_ring(self) -> float:
        """The ticks that may run before a working recorder misses one."""
        status, recorder = self._view.recording, self._recorder
        if not (self._feed and recorder and recorder.condition == "running") or (status and status["error"]):
            return math.inf
        return self._feed.room(self._view.recorded)

    def _publish(self) -> None:
        for sender in self._senders:
            sender.publish()
        self._view.film.take()
        self._check_services(time.monotonic())

    def _check_services(self, now: float) -> None:
        if now >= self._next_round:
            self._next_round = now + HEARTBEAT
            for service in self._services.values():
                service.check()

    def _attended(self) -> bool:
        return any(endpoint.attended for _, endpoint in self._endpoints) or any(each.attended for each in self._serial)

    def _why_closed(self, host: str, port: int) -> str:
        there = {
            endpoint.port.number: endpoint
            for _, endpoint in self._endpoints
            if endpoint.port.host == host or (endpoint.port.host == "0.0.0.0" and host.startswith("127."))
        }
        if endpoint := there.get(port):
            return "; and ".join(f"{reason}: {_REMEDIES[reason]}" for reason in sorted(endpoint.closed_because))
        return self._unserved.get(port, "") if there else ""

    def _tell(self, service: ServiceLink, event: Event) -> None:
        service.tell(TimedEvent(self.rig.elapsed, event))

    def _admit_to_spine(self, message: CommandSpine | MoveSpine) -> None:
        base = self.rig.config.preset.base
        if isinstance(message, MoveSpine) and base and (owner := self.rig.robots[base].owner) in LASTING:
            raise Refused(424, "Owned", f"the spine is owned by {owner}")
        self.rig.journal.add("command", "spine", message.label)

    def _side_jobs(self) -> SideJobs:
        status = self._view.recording
        if status and not status["error"] and self._recorder and self._recorder.condition == "ended":
            status["error"] = "the recorder has died"
        return status, self._drive.mirror_status, {key: each.condition for key, each in self._services.items()}

    def _set_link(self, role: str, connected: bool) -> None:
        for owner, endpoint in self._endpoints:
            if owner == role:
                endpoint.allow(_LINK_CUT, connected)
