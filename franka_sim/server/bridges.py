"""Endpoints for the rig's devices."""

import functools
import logging
import math
import socket
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from franka_sim._errors import SetupError
from franka_sim.control.arm import Arm
from franka_sim.control.hand import Hand
from franka_sim.control.robot import IDENTITY
from franka_sim.native.model_library import model_library
from franka_sim.rig.owners import LASTING
from franka_sim.rig.rig import Rig
from franka_sim.server.client_queue import ClientQueue
from franka_sim.server.endpoint import Endpoint
from franka_sim.server.lockstep import Pace
from franka_sim.server.sockets import Poller, Port
from franka_sim.server.state_stream import StateStream
from franka_sim.wire.enums import Command, Status
from franka_sim.wire.framing import Request
from franka_sim.wire.gripper import GRIPPER, GRIPPER_STATE, GripperStatus
from franka_sim.wire.records import Packer, record_dtype
from franka_sim.wire.robot import CARTESIAN_LIMIT, PROTOCOLS, robot_command, robot_state
from franka_sim.wire.vacuum import VACUUM, VACUUM_STATE
from franka_sim.wire.versions import LATEST, LIBFRANKA

log = logging.getLogger(__name__)

_TOOL_PERIOD = 67  # ms; a real hand is reported to send about 15 states a second
_TOOL_PAUSE = 0.01  # wall seconds between its states while time stands
_TOOL_SILENCE = 0.2  # wall seconds between them at most
_compiler = ThreadPoolExecutor(1)
_NO_WALL = CARTESIAN_LIMIT.build({"object_world_size": [0] * 3, "object_frame": IDENTITY, "object_activation": False})


class RobotBridge(Endpoint):
    def __init__(self, role: str, rig: Rig, pace: Pace, pinned: int | None, port: Port, poller: Poller) -> None:
        self.robot = robot = rig.robots[role]
        # The base has spoken protocol 10 from its first release.
        versions = [LATEST] if not isinstance(robot, Arm) else [pinned] if pinned else list(PROTOCOLS)
        super().__init__(robot.role, [PROTOCOLS[version] for version in versions], port, poller)
        self._pace, self._noisy, self._journal = pace, rig.noisy.get(role), rig.journal
        shown = self._noisy.record if self._noisy else robot.state
        self._packers = {version: Packer(shown.array, record_dtype(robot_state(version))) for version in versions}
        self._built: deque[Callable[[], None]] = deque()
        self._warned = False
        self._stream: StateStream

    def tend(self, now: float, ticking: bool) -> float:
        """While time stands. Responses go first, because MotionStarted must come before a state shows the motion."""
        while self._built:
            self._built.popleft()()
        if self.client and self.client.outbox:
            self._flush(self.client)
            self._stream.expect_read()
        return self._stream.tend(now, ticking) if self.client else math.inf

    def _fitting(self) -> str:
        first, last = (LIBFRANKA[pick(self._protocols)].split() for pick in (min, max))
        return f"; libfranka {' to '.join(dict.fromkeys((first[0], last[-1])))} would fit"

    def _ticked(self) -> None:
        robot = self.robot
        while self._built:
            self._built.popleft()()
        if not (robot.withholds_state or robot.state_lost) and (robot.in_cycle or not self._pace.stands):
            self._stream.send_state(time.monotonic())

    def _pack(self) -> bytearray:
        if self._noisy:
            self._noisy.update()
        return self._packers[self.robot.protocol].pack()

    def _serve(self, request: Request, reply: Callable[..., None]) -> None:
        match request.command:
            case Command.GetRobotModel:
                reply(Status.Success, self.robot.urdfs[self.robot.protocol].encode())
            case Command.GetCartesianLimit:  # virtual walls are set up in Desk's web page, so none is active
                reply(Status.Success, _NO_WALL)
            case Command.LoadModelLibrary:
                _compiler.submit(self._build_library, request, reply)
            case _:
                if request.command not in (Command.Move, Command.StopMove):  # the motion's own events tell of those
                    self._journal.add("command", self.robot.role, str(request))
                self.robot.request(Command(request.command), request.fields, reply)

    def _build_library(self, request: Request, reply: Callable[..., None]) -> None:
        """Runs beside the tick, which sends the answer."""
        assert isinstance(self.robot, Arm)
        model, fields = self.robot.model, request.fields
        try:
            library = model_library(model.origins, model.links, fields.architecture, fields.system).read_bytes()
            self._built.append(lambda: reply(Status.Success, library))
        except (SetupError, OSError) as error:
            log.warning("%s: cannot build the model library: %s", self._name, error)
            self._built.append(lambda: reply(1))  # LoadModelLibrary's Error

    def _connected(self, udp: socket.socket, version: int) -> None:
        self._warned = False
        self._poller.watch(udp, functools.partial(self._receive, udp, robot_command(version).sizeof()), commands=True)
        self._stream = StateStream(self.robot, self._pack, self._send, ClientQueue(udp).has_unread)
        self.robot.connect(version)

    def _disconnected(self) -> None:
        self.robot.disconnect()

    def _receive(self, udp: socket.socket, size: int) -> None:
        try:
            datagram = udp.recv(2048)
        except OSError:
            return
        if len(datagram) == size:
            self._stream.receive(datagram, time.monotonic(), self._pace.lockstep)
        elif not self._warned:
            self._warned = True
            log.warning("%s: ignoring a datagram of %d bytes; a command has %d", self._name, len(datagram), size)


class ToolBridge(Endpoint):
    def __init__(self, role: str, rig: Rig, pace: Pace, port: Port, poller: Poller) -> None:
        tool = rig.tools[role]
        protocol, self._layout = (GRIPPER, GRIPPER_STATE) if isinstance(tool, Hand) else (VACUUM, VACUUM_STATE)
        super().__init__(tool.role, [protocol], port, poller)
        self._tool, self._robot, self._rig, self._pace = tool, rig.robots[role], rig, pace
        self._next_state = self._overdue = 0.0

    def tend(self, now: float, ticking: bool) -> float:
        if self.client and self.client.outbox:
            self._flush(self.client)
        if not self.client:
            return math.inf
        if now >= self._next_state:
            self._next_state = now + _TOOL_PAUSE
            self._send_state()
        return self._next_state

    def _ticked(self) -> None:
        # A reader gives up after 1 s of wall time, however slow the rate or the engine.
        if not self._pace.stands and (self._rig.time % _TOOL_PERIOD == 0 or time.monotonic() > self._overdue):
            self._send_state()

    def _send_state(self) -> None:
        self._overdue = time.monotonic() + _TOOL_SILENCE
        self._send(self._layout.build({"message_id": self._rig.time % 2**32, **self._tool.state()}))

    def _serve(self, request: Request, reply: Callable[..., None]) -> None:
        self._rig.journal.add("command", self._tool.role, str(request))
        if (owner := self._robot.owner) in LASTING:
            log.warning("%s: %s failed: it is owned by %s", self._name, request.command.name, owner)
            return reply(GripperStatus.Fail)
        self._tool.request(request.command, request.fields, reply)

    def _connected(self, udp: socket.socket, version: int) -> None:
        """The client sends no datagrams."""

    def _disconnected(self) -> None:
        """The tool finishes its action, and keeps its grip."""
