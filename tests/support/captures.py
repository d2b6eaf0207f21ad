"""Makes up the traffic of FCI, and writes it as tcpdump and Wireshark do."""

import socket
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from franka_sim.robot.fci import gripper, robot
from franka_sim.robot.fci.enums import Command, Controller, Error, Generator, MoveStatus, RobotMode
from franka_sim.robot.fci.framing import Protocol, Request
from franka_sim.robot.fci.records import record_dtype

BEGAN = 1_800_000_000
CLIENT = "172.16.0.1"
READY = (0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785)
LINKS = {
    "ethernet": (1, bytes(12) + b"\x08\0"),
    "vlan": (1, bytes(12) + b"\x81\0\0\5\x08\0"),
    "two vlans": (1, bytes(12) + b"\x88\xa8\0\4\x81\0\0\5\x08\0"),
    "sll": (113, bytes(14) + b"\x08\0"),
    "sll2": (276, b"\x08\0" + bytes(18)),
    "raw": (101, b""),
}
_DEVIATION = {"translation": 10.0, "rotation": 3.12, "elbow": 6.28}


class Packet(NamedTuple):
    """An IP packet at a time in s. `what` is "state", "command", "request" or "response", with its `number`."""

    time: float
    data: bytes
    what: str
    number: int


class Link:
    """A client's TCP connection to a device, and the datagrams between them. All go into `packets`."""

    def __init__(self, packets: list[Packet], host: str, port: int, protocol: Protocol, client_port: int) -> None:
        self.packets, self.protocol = packets, protocol
        self.mtu = 1500
        self._ends = {True: (CLIENT, host), False: (host, CLIENT)}
        self._ports = {True: (client_port, port), False: (port, client_port)}
        self._udp_ports = {True: (client_port + 1, port + 30_000), False: (port + 30_000, client_port + 1)}
        self._sequences = {True: 2**32 - 100, False: 5000}  # the client's wraps around
        self._count = self._calls = 0

    def connect(self, time: float, status: int = 0) -> None:
        self._sequences[True] += round(time)  # each connection starts elsewhere
        for from_client in (True, False):
            self._segment(time, from_client, b"", 2, -1)
            self._sequences[from_client] += 1
        connect = next(iter(self.protocol.requests))
        self.answer(
            time, self.ask(time, connect, version=self.protocol.version, udp_port=self._udp_ports[True][0]), status
        )

    def close(self, time: float) -> None:
        self._segment(time, True, b"", 17, -1)

    def ask(self, time: float, command: Command, **fields: object) -> Request:
        self._stream(time, True, self.protocol.request(command, self._calls, **fields), self._calls)
        self._calls += 1
        return Request(command, self._calls - 1, fields)

    def answer(self, time: float, request: Request, status: int = 0, tail: bytes = b"") -> None:
        self._stream(time, False, self.protocol.response(request, status, tail), request.command_id)

    def datagram(self, time: float, from_client: bool, payload: bytes, number: int) -> None:
        data = struct.pack(">4H", *self._udp_ports[from_client], len(payload) + 8, 0) + payload
        step = (self.mtu - 20) // 8 * 8
        self._count += 1
        for at in range(0, len(data), step):
            fragment = at // 8 | 0x2000 * (at + step < len(data))
            packet = self._ip(from_client, 17, data[at : at + step], fragment)
            self.packets.append(Packet(time, packet, "command" if from_client else "state", number))

    def _stream(self, time: float, from_client: bool, data: bytes, number: int) -> None:
        for at in range(0, len(data), self.mtu - 40):
            self._segment(time, from_client, data[at : at + self.mtu - 40], 16, number)

    def _segment(self, time: float, from_client: bool, data: bytes, flags: int, number: int) -> None:
        numbers = (self._sequences[side] % 2**32 for side in (from_client, not from_client))
        header = struct.pack(">HHIIBB6x", *self._ports[from_client], *numbers, 0x50, flags)
        self._sequences[from_client] += len(data)
        what = "request" if from_client else "response"
        self.packets.append(Packet(time, self._ip(from_client, 6, header + data), what, number))

    def _ip(self, from_client: bool, protocol: int, data: bytes, fragment: int = 0) -> bytes:
        header = struct.pack(">BxHHHBB2x", 0x45, 20 + len(data), self._count % 65536, fragment, 64, protocol)
        return header + b"".join(map(socket.inet_aton, self._ends[from_client])) + data


class Wire:
    """A made-up robot and its client. Joint 1 of a state and of its answer is the state's id, in mrad."""

    def __init__(
        self,
        version: int = 10,
        host: str = "172.16.0.2",
        first_id: int = 5000,
        time: float = 0.0,
        client_port: int = 40_000,
        q: Iterable[float] = READY,
    ) -> None:
        self.packets: list[Packet] = []
        self.link = Link(self.packets, host, robot.PORT, robot.PROTOCOLS[version], client_port)
        self.hand = Link(self.packets, host, gripper.PORT, gripper.GRIPPER, client_port + 2)
        self.id = first_id - 1
        self.time = time
        self.state = np.zeros((), record_dtype(robot.robot_state(version)))
        self.state["O_T_EE"] = np.eye(4).ravel()
        self.state["q"] = list(q)
        self.state["robot_mode"] = RobotMode.Idle
        self.command = np.zeros((), record_dtype(robot.robot_command(version)))
        self._lost: list[int] = []
        self.link.connect(time)

    def idle(self, count: int = 1) -> None:
        for _ in range(count):
            self.id += 1
            self.time += 0.001
            self.state["message_id"] = self.id
            self.state["q"][0] = self.id / 1000
            self.link.datagram(self.time, False, self.state.tobytes(), self.id)

    def call(self, command: Command, status: int = 0, tail: bytes = b"", **fields: object) -> None:
        request = self.link.ask(self.time, command, **fields)
        self.idle()
        self.link.answer(self.time, request, status, tail)

    def hand_state(self, width: float) -> None:
        state = {"message_id": self.id, "width": width, "max_width": 0.08, "is_grasped": False, "temperature": 30}
        self.hand.datagram(self.time, False, gripper.GRIPPER_STATE.build(state), -1)

    def ask_to_move(self, is_async: bool = False) -> Request:
        deviations = dict.fromkeys(("maximum_path_deviation", "maximum_goal_pose_deviation"), _DEVIATION)
        more = {"use_async_motion_generator": is_async, "maximum_velocity": [0.0] * 7, **deviations}
        request = self.link.ask(self.time, Command.Move, controller_mode=0, motion_generator_mode=0, **more)
        self.link.answer(self.time, request, MoveStatus.MotionStarted)
        return request

    def start(self, is_async: bool = False) -> None:
        self._move = self.ask_to_move(is_async)
        self._lost = []
        self._show(RobotMode.Move, Generator.JointPosition, Controller.JointImpedance)

    def answer(self, delay: float = 0.0002, lag: int = 0, finishes: bool = False) -> None:
        self.command["message_id"] = self.id - lag
        self.command["q_c"][0] = (self.id - lag) / 1000
        self.command["motion_generation_finished"] = finishes
        self.link.datagram(self.time + delay, True, self.command.tobytes(), self.id - lag)

    def cycle(self, count: int = 1, answers: bool = True, is_lost: bool = False) -> None:
        """The client's answer, and the next state, whose success rate tells whether the robot got an answer."""
        for _ in range(count):
            if answers:
                self.answer()
            self._lost = [each for each in self._lost if each > self.id - 100] + [self.id] * is_lost
            self.state["control_command_success_rate"] = 1 - len(self._lost) / 100
            self.idle()

    def end(self, *errors: Error, answers: bool = True) -> None:
        if answers:
            self.answer(finishes=not errors)
        self.state["errors"][list(errors)] = self.state["reflex_reason"][list(errors)] = 1
        self.state["control_command_success_rate"] = 0
        self._show(RobotMode.Reflex if errors else RobotMode.Idle, Generator.Idle, Controller.Other)
        self.link.answer(self.time, self._move, MoveStatus.ReflexAborted if errors else MoveStatus.Success)

    def recover(self) -> None:
        self.state["errors"] = 0
        self.state["robot_mode"] = RobotMode.Idle
        self.call(Command.AutomaticErrorRecovery)

    def _show(self, mode: RobotMode, generator: Generator, controller: Controller) -> None:
        self.state["robot_mode"] = mode
        self.state["motion_generator_mode"] = generator
        self.state["controller_mode"] = controller
        self.idle()


def session(version: int = 10, cycles: int = 30, **where: object) -> Wire:
    """A setter, a motion that finishes, a move of the hand, and a motion that ends in a reflex."""
    wire = Wire(version, **where)
    wire.idle(2)
    wire.call(Command.SetJointImpedance, K_theta=[1000.0] * 7)
    wire.start()
    wire.cycle(cycles)
    wire.end()
    wire.hand.connect(wire.time)
    move = wire.hand.ask(wire.time, gripper.GripperCommand.Move, width=0.05, speed=0.1)
    for width in (0.08, 0.05):
        wire.idle()
        wire.hand_state(width)
    wire.hand.answer(wire.time, move)
    wire.start()
    wire.cycle(2)
    wire.end(Error.joint_reflex)
    wire.recover()
    return wire


def pcap(
    packets: Iterable[Packet], link: str = "ethernet", snap: int = 262144, order: str = "<", per_second: int = 10**6
) -> Iterator[bytes]:
    """A pcap file's header, and then its records."""
    kind, header = LINKS[link]
    yield struct.pack(order + "IHH8xII", 0xA1B2C3D4 if per_second == 10**6 else 0xA1B23C4D, 2, 4, snap, kind)
    for packet in packets:
        frame = (header + packet.data).ljust(60, b"\0")
        stamp = divmod(BEGAN * per_second + round(packet.time * per_second), per_second)
        yield struct.pack(order + "4I", *stamp, len(frame[:snap]), len(frame)) + frame[:snap]


def pcapng(packets: Iterable[Packet], links: tuple[str, ...] = ("ethernet",), order: str = "<") -> Iterator[bytes]:
    """A pcapng file's blocks. Its interfaces take turns, and count in ns."""

    def block(kind: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 4)
        size = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + size + body + size

    yield block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))
    for link in links:
        yield block(1, struct.pack(order + "H2xIHHB7x", LINKS[link][0], 262144, 9, 1, 9))
    for count, packet in enumerate(packets):
        frame = LINKS[links[count % len(links)]][1] + packet.data
        stamp = divmod(BEGAN * 10**9 + round(packet.time * 1e9), 2**32)
        yield block(6, struct.pack(order + "5I", count % len(links), *stamp, len(frame), len(frame)) + frame)
    yield block(5, bytes(12))
