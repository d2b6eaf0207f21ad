"""The FCI endpoint of an arm or the base."""

import functools
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from franka_sim._util.compiled.program import Step
from franka_sim._util.compiled.structs import field
from franka_sim._util.compiled.system import read_clock
from franka_sim._util.errors import SetupError
from franka_sim.robot.fci.enums import Command, ModelStatus, MoveStatus, Status
from franka_sim.robot.fci.framing import Request
from franka_sim.robot.fci.packing import Packer
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.robot import CARTESIAN_LIMIT, PROTOCOLS, robot_command, robot_state
from franka_sim.robot.fci.versions import LAST_PANDA, LATEST, LIBFRANKA
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.motion import Reply
from franka_sim.robot.native.model_library import model_library
from franka_sim.server.realtime.fci.endpoint import Connection, Endpoint
from franka_sim.server.realtime.fci.state_stream import StateStream
from franka_sim.server.realtime.fci.stopwatch import Stopwatch
from franka_sim.server.realtime.sockets import Poller, Port
from franka_sim.server.realtime.time.lockstep import Pace
from franka_sim.server.realtime.time.pause import Witness
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.safety.boxes import virtual_wall

log = logging.getLogger(__name__)

_compiler = ThreadPoolExecutor(1)


class RobotEndpoint(Endpoint):
    """Joins a robot to its FCI clients. The first client commands it, and when that one leaves, the next one does."""

    MOST_CLIENTS = 4

    def __init__(
        self, role: str, rig: SimulatedRig, pace: Pace, pinned: int | None, port: Port, poller: Poller
    ) -> None:
        self.robot = robot = rig.robots[role]
        # The base has spoken protocol 10 from its first release.
        versions = [LATEST] if not isinstance(robot, Arm) else [pinned] if pinned else list(PROTOCOLS)
        super().__init__(role, role, [PROTOCOLS[version] for version in versions], port, poller)
        self._pace = pace
        self._noisy = rig.noisy.get(role)
        self._journal = rig.journal
        self._safety = rig.safety[role]
        self._layouts = {version: record_dtype(robot_state(version)) for version in versions}
        self._built: deque[Callable[[], None]] = deque()
        """The replies to LoadModelLibrary that the compiler's thread has made."""
        self._is_panda = isinstance(robot, Arm) and robot.model.is_panda
        self._commander: Connection | None = None
        self.witness = Witness(lambda: pace.stands)
        self.stopwatch = Stopwatch(robot, self.witness)
        rig.journal.listeners.append(self.stopwatch.hear)
        self._streams: dict[Connection, StateStream] = {}

    @property
    def commander(self) -> StateStream | None:
        return self._streams[self._commander] if self._commander else None

    def after_tick(self, time_stands: bool) -> Step:
        return [[read_clock(field(each.record, "now")), each.sending(time_stands)] for each in self._streams.values()]

    def publish(self) -> None:
        while self._built:
            self._built.popleft()()
        super().publish()
        self.stopwatch.tend(time.monotonic(), self._pace.stands)

    def tend(self, now: float, ticking: bool) -> float:
        for client, stream in self._streams.items():
            if client.outbox:
                stream.expect_read()
        self.publish()  # first, because MotionStarted must come before a state shows the motion
        return min([math.inf, *(stream.tend(now, ticking) for stream in list(self._streams.values()))])

    def _fitting(self) -> str:
        first, last = (LIBFRANKA[pick(self._protocols)].split() for pick in (min, max))
        return f"; libfranka {' to '.join(dict.fromkeys((first[0], last[-1])))} would fit"

    def _serve(self, connection: Connection, request: Request, reply: Callable[..., None]) -> None:
        command = Command(request.command)
        match command:
            case Command.GetRobotModel if obstacle := self._safety.model_obstacle:
                log.warning("%s: GetRobotModel rejected: %s", self._name, obstacle)
                self._journal.add("rejected", self.robot.role, f"GetRobotModel rejected: {obstacle}")
                reply(ModelStatus.CommandRejectedDueToActivatedSafetyFunctions)
            case Command.GetRobotModel:
                reply(Status.Success, self.robot.urdfs[connection.decoder.protocol.version].encode())
            case Command.GetCartesianLimit:
                reply(Status.Success, CARTESIAN_LIMIT.build(virtual_wall(self._safety.rules, request.fields.id)))
            case Command.LoadModelLibrary:
                _compiler.submit(self._build_library, request, reply)
            case _:
                if command is Command.Move:
                    reply = self._move_reply(connection, request, reply)
                if connection is not self._commander:
                    reason = f"{connection.name} may only read, because {self._first()}"
                    return self.robot.refuse(command, reason, reply)
                if command is Command.Move:
                    self.witness.follow(connection.udp)
                if command not in (Command.Move, Command.StopMove):  # the motion's own events tell of those
                    self._journal.add("command", self.robot.role, str(request))
                self.robot.request(command, request.fields, reply)

    def _move_reply(self, connection: Connection, request: Request, reply: Reply) -> Reply:
        """Wraps a Move's `reply`, so that each response comes at the right moment among the client's states."""
        stream = self._streams.get(connection)
        state = self.robot.state
        started = False
        asked = (request.fields.motion_generator_mode + 1, request.fields.controller_mode)

        def reject() -> None:
            reply(MoveStatus.CommandNotPossibleRejected)
            self._flush(connection)

        def timed(status: int) -> None:
            nonlocal started
            # libfranka names the mode of the last state that it read. But if that shows the very modes that it asked
            # for, from somebody else's motion, it takes the motion for its own.
            misleading = asked == (state.motion_generator_mode, state.controller_mode)
            if stream and started and status == MoveStatus.CommandNotPossibleRejected and not misleading:
                return stream.after_read(reject, time.monotonic())
            if stream and status == MoveStatus.MotionStarted:
                started = True
                stream.delay_start(time.monotonic())
            reply(status)

        return timed

    def _build_library(self, request: Request, reply: Callable[..., None]) -> None:
        """Compiles the model library. It runs in a thread beside the tick, and `publish` sends the reply."""
        assert isinstance(self.robot, Arm)
        model = self.robot.model
        try:
            library = model_library(model.origins, model.links, request.fields.architecture, request.fields.system)
            self._built.append(functools.partial(reply, Status.Success, library.read_bytes()))
        except (SetupError, OSError) as error:
            log.warning("%s: cannot build the model library: %s", self._name, error)
            self._built.append(lambda: reply(1))  # LoadModelLibrary's Error

    def _gets_states(self, connection: Connection) -> bool:
        return connection in self._streams

    def _connected(self, connection: Connection) -> None:
        """An FR3 is reported to let a second client read, and a Panda to send it nothing."""
        if self._commander is None:
            return self._give_command(connection)
        reads = not (self._is_panda or connection.decoder.protocol.version <= LAST_PANDA)
        outcome = "may only read" if reads else "gets no states, as from a Panda,"
        log.warning("%s: %s %s until the first client leaves: %s", self._name, connection.name, outcome, self._first())
        if reads:
            self._stream_to(connection)

    def _disconnected(self, connection: Connection, by_client: bool) -> None:
        if stream := self._streams.pop(connection, None):
            stream.record.is_closed = True
        if connection is self._commander:
            self._commander = None
            self.robot.disconnect(by_client)
            if self.clients:
                log.info("%s: %s may now command it", self._name, self.clients[0].name)
                self._give_command(self.clients[0])

    def _stream_to(self, connection: Connection) -> StateStream:
        if connection not in self._streams:
            shown = self._noisy.record if self._noisy else self.robot.state
            packer = Packer(shown.array, self._layouts[connection.decoder.protocol.version])
            refresh = self._noisy.update if self._noisy else ()
            self._streams[connection] = StateStream(self.robot, packer, connection, refresh, self.stopwatch)
        return self._streams[connection]

    def _give_command(self, connection: Connection) -> None:
        version = connection.decoder.protocol.version
        self._commander = connection
        receive = self._stream_to(connection).give_command(robot_command(version).sizeof(), self._pace.lockstep)
        self._poller.watch(connection.udp, receive, commands=True)
        self.stopwatch.expect(connection.udp)
        self.robot.connect(version)
