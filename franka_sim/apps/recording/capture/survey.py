"""One pass over a capture, which finds its devices and hands each one its packets."""

import functools
import ipaddress
from dataclasses import dataclass, field

import numpy as np

from franka_sim.apps.recording.capture.container import CaptureFile
from franka_sim.apps.recording.capture.layouts import COMMANDS, HEADERS, STATES, TOOL_PORTS, TOOLS
from franka_sim.apps.recording.capture.network import FIN, RST, Holes, Network, Segment
from franka_sim.apps.recording.capture.spool import Spool, Track
from franka_sim.apps.recording.capture.stream import MOST_KEPT, Clock, RobotStream
from franka_sim.apps.recording.capture.tcp import Connection, Exchange
from franka_sim.robot.fci import gripper
from franka_sim.robot.fci.enums import Command
from franka_sim.robot.fci.robot import CONNECT_REQUEST, PORT, ROBOT

MOST_DEVICES = 64
_MOST_CONNECTIONS = 1024  # that are followed at once
_MOVE = ROBOT.requests[Command.Move]


@dataclass
class Device:
    """What listens on one TCP port of one address: a robot, which has a `stream`, or a gripper."""

    host: int
    port: int
    states: Track
    stream: RobotStream | None
    exchanges: list[tuple[int | None, Exchange]] = field(default_factory=list)  # with their connection's version
    clients: set[int] = field(default_factory=set)  # the UDP ports that a Connect has named
    lacks_start: bool = False  # whether its first state came without a Connect
    holes: int = 0  # in its TCP streams
    is_overfull: bool = False
    first: int | None = None  # the ticks of a gripper's states
    last: int = 0
    latest: bytes = b""

    @property
    def address(self) -> str:
        return str(ipaddress.IPv4Address(self.host))


class Survey:
    """A capture's devices.

    A client is known by its port alone, so that one behind NAT, which `-i any` shows with two addresses, counts once.
    """

    def __init__(self, file: CaptureFile) -> None:
        self.file = file
        self.devices: dict[tuple[int, int], Device] = {}
        self.has_more_devices = False
        self.network = Network({*STATES, *COMMANDS, *TOOL_PORTS}, HEADERS)
        self._spool = Spool()
        self._clock = Clock()
        self._streams: dict[tuple[int, int], RobotStream] = {}  # by the address and the UDP port that send the states
        self._connections: dict[tuple[int, int, int], Connection] = {}
        self._asked: dict[tuple[int, int, int], tuple[int, int]] = {}  # each Connect's version and UDP port
        self.network.read(file.packets(), self._datagram, self._segment)
        for key in list(self._connections):
            self._close(key)
        for device in self.devices.values():
            device.states.flush()
            if device.stream:
                device.stream.finish()

    def _device(self, host: int, port: int) -> Device | None:
        if (host, port) not in self.devices:
            if len(self.devices) >= MOST_DEVICES:
                self.has_more_devices = True
                return None
            stream = RobotStream(self._spool, self._clock) if port == PORT else None
            self.devices[host, port] = Device(host, port, stream.states if stream else Track(self._spool), stream)
        return self.devices[host, port]

    def _datagram(
        self, time: float, source: int, source_port: int, target: int, target_port: int, data: bytes, holes: Holes
    ) -> None:
        size = len(data)
        if size in STATES:
            if stream := self._streams.get((source, source_port)) or self._admit(
                source, source_port, target_port, data, holes
            ):
                stream.state(time, target_port, data, holes)
        elif size in COMMANDS:
            if stream := self._streams.get((target, target_port)):
                stream.command(time, source_port, data, holes)
        elif not holes:
            self._tool_state(time, source, target_port, data)

    def _admit(self, host: int, port: int, client: int, data: bytes, holes: Holes) -> RobotStream | None:
        """Takes a datagram for a robot's state if a Connect has asked for it, or if it begins with a pose."""
        known = self.devices.get((host, PORT))
        if not (known and client in known.clients):
            dtype = STATES[len(data)].dtype
            captured = min([len(data), *(start for start, _ in holes)])
            pose = np.frombuffer(data, dtype)["O_T_EE"][0]
            whole = (captured - dtype["message_id"].itemsize) // pose.itemsize
            with np.errstate(all="ignore"):
                is_pose = abs(np.linalg.norm(pose[:3]) - 1) < 0.01 and not pose[3:12:4].any()
            if not (is_pose and (whole < 16 or pose[15] == 1)):
                return None
        if not (device := self._device(host, PORT)):
            return None
        assert device.stream
        device.lacks_start |= device.stream.last < 0 and not device.clients
        self._streams[host, port] = device.stream
        return device.stream

    def _tool_state(self, time: float, host: int, client: int, data: bytes) -> None:
        """So short a datagram could be anything, so it needs a Connect, or FCI on its host and likely values."""
        port = TOOL_PORTS[len(data)]
        known = self.devices.get((host, port))
        if not (known and client in known.clients):
            if not (known or (host, PORT) in self.devices):
                return
            state = np.frombuffer(data, TOOLS[port].state)[0]
            if port == gripper.PORT:
                is_likely = -0.01 < state["width"] < 0.5 and 0 <= state["max_width"] < 0.5 and state["is_grasped"] <= 1
            else:
                is_likely = max(data[4:7]) <= 1 and state["device_status"] <= 3 and 0 <= state["actual_power"] <= 100
            if not is_likely:
                return
        if (device := self._device(host, port)) and data != device.latest:
            device.latest = data
            device.last = self._now(device, time)
            device.first = device.last if device.first is None else device.first
            device.states.add(device.last, time, 0, data)

    def _now(self, device: Device, time: float) -> int:
        """While a robot has a client, its states are the clock, also if they stand still as an emulator's may."""
        if device.stream and device.stream.last >= 0:
            return device.stream.last
        is_served = any(each.stream and each.stream.has_client for each in self.devices.values())
        return max(device.last, self._clock.tick if is_served else self._clock.now(time))

    def _segment(self, time: float, segment: Segment) -> None:
        from_client = segment.target_port in HEADERS
        key = segment[2:4] + segment[1:2] if from_client else segment[:2] + segment[3:4]
        if from_client and key in self._connections and self._connections[key].is_replaced_by(segment):
            self._close(key)
        if key not in self._connections:
            if not (device := self._device(*key[:2])):
                return
            now, heard = functools.partial(self._now, device), functools.partial(self._heard, device, key)
            self._connections[key] = Connection(HEADERS[device.port], now, heard)
            if len(self._connections) > _MOST_CONNECTIONS:
                self._close(next(iter(self._connections)))
        self._connections[key] = connection = self._connections.pop(key)  # the one that is silent longest comes first
        connection.take(time, segment, from_client)
        if segment.flags & (FIN | RST) and (stream := self.devices[key[:2]].stream):
            stream.disconnect(self._asked[key][1] if key in self._asked else None)

    def _close(self, key: tuple[int, int, int]) -> None:
        connection = self._connections.pop(key)
        connection.finish()
        self.devices[key[:2]].holes += connection.holes
        self._asked.pop(key, None)

    def _heard(self, device: Device, key: tuple[int, int, int], exchange: Exchange, is_new: bool) -> None:
        request = exchange.request
        if is_new:
            device.is_overfull |= len(device.exchanges) >= MOST_KEPT
            if not device.is_overfull:
                device.exchanges.append((self._asked[key][0] if key in self._asked else None, exchange))
        if not request:
            return
        if exchange.command == Command.Connect and len(request.payload) == CONNECT_REQUEST.sizeof():
            asked = CONNECT_REQUEST.parse(request.payload)
            device.clients.add(asked.udp_port)
            self._asked[key] = asked.version, asked.udp_port
            if device.stream and not exchange.responses:
                device.stream.connect(asked.udp_port)
        elif device.stream and exchange.command == Command.StopMove and is_new:
            device.stream.is_cyclic = False
        elif device.stream and exchange.command == Command.Move and is_new:
            is_async = (
                len(request.payload) == _MOVE.sizeof() and _MOVE.parse(request.payload).use_async_motion_generator
            )
            device.stream.is_cyclic = not is_async
            device.stream.asked_at = exchange.tick
