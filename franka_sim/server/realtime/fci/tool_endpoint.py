"""The endpoint of a gripper that libfranka drives."""

import logging
import math
import time
from collections.abc import Callable

from franka_sim._util.compiled.program import Step, every
from franka_sim._util.compiled.structs import field
from franka_sim._util.jit import bind
from franka_sim.robot.fci.framing import Request
from franka_sim.robot.fci.gripper import GripperStatus
from franka_sim.robot.tools.channels import FciChannel
from franka_sim.robot.tools.fci_tool import FciTool
from franka_sim.server.realtime.fci.datagrams import Ids, next_id
from franka_sim.server.realtime.fci.endpoint import Connection, Endpoint
from franka_sim.server.realtime.sockets import Poller, Port
from franka_sim.server.realtime.time.lockstep import Pace
from franka_sim.server.rig.drivers.owners import LASTING
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_TOOL_PERIOD = 67  # ms; a real hand is reported to send about 15 states a second
_TOOL_PAUSE = 0.01  # wall seconds between its states while time stands
_TOOL_SILENCE = 0.2  # wall seconds between them at most


class ToolEndpoint(Endpoint):
    def __init__(
        self, role: str, rig: SimulatedRig, pace: Pace, port: Port, poller: Poller, channel: FciChannel
    ) -> None:
        tool = rig.tools[role]
        assert isinstance(tool, FciTool)
        protocol, self._layout = channel.protocol, channel.state
        super().__init__(tool.role, [protocol], port, poller)
        self._tool, self._robot, self._rig, self._pace = tool, rig.robots[role], rig, pace
        self._next_state = self._overdue = 0.0
        self._next_id = bind(next_id, Ids())

    def after_tick(self, time_stands: bool) -> Step:
        sends = self.clients and not time_stands
        return every(_TOOL_PERIOD, field(self._rig.ticks, "time"), self._send_state) if sends else ()

    def tend(self, now: float, ticking: bool) -> float:
        for client in self.clients:
            if client.outbox:
                self._flush(client)
        if not self.clients:
            return math.inf
        if now >= self._next_state:
            self._next_state = now + _TOOL_PAUSE
            self._send_state()
        return self._next_state

    def _send_due(self) -> None:
        # A reader gives up after 1 s of wall time, however slow the rate or the engine.
        if not self._pace.stands and time.monotonic() > self._overdue:
            self._send_state()

    def _send_state(self) -> None:
        self._overdue = time.monotonic() + _TOOL_SILENCE
        state = {"message_id": self._next_id(self._rig.time) % 2**32, **self._tool.state()}
        for client in self.clients:
            self._send(client, self._layout.build(state))

    def _serve(self, connection: Connection, request: Request, reply: Callable[..., None]) -> None:
        self._rig.journal.add("command", self._tool.role, str(request))
        if (owner := self._robot.owner) in LASTING:
            log.warning("%s: %s failed: it is owned by %s", self._name, request.command.name, owner)
            return reply(GripperStatus.Fail)
        self._tool.request(request.command, request.fields, reply)

    def _connected(self, connection: Connection) -> None:
        """The client sends no datagrams."""

    def _disconnected(self, connection: Connection, by_client: bool) -> None:
        """The tool finishes its action, and keeps its grip."""
