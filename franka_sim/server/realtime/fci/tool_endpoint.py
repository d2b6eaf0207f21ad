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
from franka_sim.robot.tools.fci_tool import FciTool
from franka_sim.robot.tools.kind import FciChannel
from franka_sim.server.realtime.fci.datagrams import Ids, next_id
from franka_sim.server.realtime.fci.endpoint import Connection, Endpoint
from franka_sim.server.realtime.sockets import Poller, Port
from franka_sim.server.realtime.time.lockstep import Pace
from franka_sim.server.rig.drivers.owners import LASTING
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

_TOOL_PERIOD = 67  # ms; a real hand is reported to send about 15 states a second
_TOOL_PAUSE = 0.01  # wall seconds between its states while time stands
_TOOL_SILENCE = 0.2  # wall seconds between them at most, because a reader gives up after 1 s however slow the rate


class ToolEndpoint(Endpoint):
    """Joins a gripper to its one FCI client. If that leaves, the gripper finishes its action and keeps its grip."""

    def __init__(
        self, role: str, rig: SimulatedRig, pace: Pace, port: Port, poller: Poller, channel: FciChannel
    ) -> None:
        tool = rig.tools[role]
        assert isinstance(tool, FciTool)
        super().__init__(role, tool.role, [channel.protocol], port, poller)
        self._tool = tool
        self._layout = channel.state
        self._rig = rig
        self._pace = pace
        self._next_state = self._overdue = 0.0
        self._next_id = bind(next_id, Ids())

    def after_tick(self, time_stands: bool) -> Step:
        sends = self.clients and not time_stands
        return every(_TOOL_PERIOD, field(self._rig.ticks, "time"), self._send_state) if sends else ()

    def publish(self) -> None:
        if self.clients and not self._pace.stands and time.monotonic() > self._overdue:
            self._send_state()
        super().publish()

    def tend(self, now: float, ticking: bool) -> float:
        self.publish()
        if not self.clients:
            return math.inf
        if now >= self._next_state:
            self._next_state = now + _TOOL_PAUSE
            self._send_state()
        return self._next_state

    def _send_state(self) -> None:
        self._overdue = time.monotonic() + _TOOL_SILENCE
        state = {"message_id": self._next_id(self._rig.time) % 2**32, **self._tool.state()}
        for client in self.clients:
            client.send(self._layout.build(state))

    def _serve(self, connection: Connection, request: Request, reply: Callable[..., None]) -> None:
        self._rig.journal.add("command", self._tool.role, str(request))
        if (owner := self._rig.robots[self.role].owner) in LASTING:
            log.warning("%s: %s failed: it is owned by %s", self._name, request.command.name, owner)
            return reply(GripperStatus.Fail)
        self._tool.request(request.command, request.fields, reply)
