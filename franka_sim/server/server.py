"""The loop: tick, send every state, wait."""

import contextlib
import gc
import time
from collections.abc import Mapping
from pathlib import Path

from franka_sim.rig.rig import Rig
from franka_sim.server.bridges import HandBridge, RobotBridge
from franka_sim.server.clock import SLACK, Clock
from franka_sim.server.endpoint import Endpoint
from franka_sim.server.sockets import Poller, Port
from franka_sim.server.spine_service import SpineService


class Server:
    def __init__(
        self,
        rig: Rig,
        robot_ports: Mapping[str, Port],
        hand_ports: Mapping[str, Port],
        spine: SpineService | None,
        rate: float,
    ) -> None:
        self.rig = rig
        self.busy_seconds = 0.0
        """Wall time spent ticking and sending so far."""
        self._rate, self._spine = rate, spine
        self._slack = 0.0 if rig.config.enforce_comm_constraints else SLACK
        self._stopping = False
        self._poller = poller = Poller()
        self.bridges = [RobotBridge(rig.robots[role], port, poller) for role, port in robot_ports.items()]
        hands = [HandBridge(rig.hands[role], rig, rate, port, poller) for role, port in hand_ports.items()]
        self._endpoints: list[Endpoint] = [*self.bridges, *hands]
        if spine and rig.lift:
            spine.serve(rig.lift.call, poller)

    def run(self) -> None:
        """Blocks until `stop`, then resets the open connections."""
        gc.freeze()  # later collections see only the few young objects, so none can delay a tick
        with contextlib.suppress(OSError):
            Path("/proc/self/timerslack_ns").write_text("1000")  # Linux lets a sleep run 50 us over by default
        clock = Clock(self._poller, list(self.rig.robots.values()), self._rate, self._slack)
        publishers = [each.publish for each in (*self._endpoints, self._spine) if each]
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
