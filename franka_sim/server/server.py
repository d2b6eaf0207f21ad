"""The loop: tick, send every state, wait."""

import contextlib
import gc
import time
from collections.abc import Mapping
from pathlib import Path

from franka_sim.rig.rig import Rig
from franka_sim.server.bridges import RobotBridge, ToolBridge
from franka_sim.server.clock import SLACK, Clock
from franka_sim.server.endpoint import Endpoint
from franka_sim.server.service_link import ServiceLink
from franka_sim.server.sockets import Poller, Port
from franka_sim.wire.channel import SPINE


class Server:
    def __init__(
        self,
        rig: Rig,
        robot_ports: Mapping[str, Port],
        tool_ports: Mapping[str, Port],
        service: ServiceLink | None,
        rate: float,
        protocol: int | None,
    ) -> None:
        self.rig = rig
        self.busy_seconds = 0.0
        """Wall time spent ticking and sending so far."""
        self._rate, self._service = rate, service
        self._slack = 0.0 if rig.config.enforce_comm_constraints else SLACK
        self._stopping = False
        self._poller = poller = Poller()
        self.bridges = [RobotBridge(rig.robots[role], protocol, port, poller) for role, port in robot_ports.items()]
        tools = [ToolBridge(rig.tools[role], rig, rate, port, poller) for role, port in tool_ports.items()]
        self._endpoints: list[Endpoint] = [*self.bridges, *tools]
        for role, endpoint in zip([*robot_ports, *tool_ports], self._endpoints, strict=True):
            desk = rig.desks.get(role)
            if desk:
                desk.on_fci.append(endpoint.set_listening)
            if desk is None or desk.fci_active:
                endpoint.listen()
        if service:
            devices = {role: desk.call for role, desk in rig.desks.items()} | (
                {SPINE: rig.lift.call} if rig.lift else {}
            )
            service.serve(devices, [role for role, arm in rig.description.arms.items() if arm.is_panda], poller)

    def run(self) -> None:
        """Blocks until `stop`, then resets the open connections."""
        gc.freeze()  # later collections see only the few young objects, so none can delay a tick
        with contextlib.suppress(OSError):
            Path("/proc/self/timerslack_ns").write_text("1000")  # Linux lets a sleep run 50 us over by default
        clock = Clock(self._poller, list(self.rig.robots.values()), self._rate, self._slack)
        publishers = [each.publish for each in (*self._endpoints, self._service) if each]
        try:
            while not self._stopping:
                began = time.monotonic()
                self.rig.tick()
                for publish in publishers:
                    publish()
                self.busy_seconds += time.monotonic() - began
                clock.wait()
        finally:
            for endpoint in self._endpoints:
                endpoint.close()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True
