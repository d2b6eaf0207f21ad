"""Endpoints for the rig's devices."""

import functools
import logging
import socket
from collections.abc import Callable

from franka_sim.control.hand import Hand
from franka_sim.control.robot import Robot
from franka_sim.rig.rig import Rig
from franka_sim.server.endpoint import Endpoint
from franka_sim.server.sockets import Poller, Port
from franka_sim.wire.enums import Command, Status
from franka_sim.wire.framing import Request
from franka_sim.wire.gripper import GRIPPER, GRIPPER_STATE, GripperCommand
from franka_sim.wire.records import Packer
from franka_sim.wire.robot import COMMAND, ROBOT, WIRE_STATE

log = logging.getLogger(__name__)

_HAND_PERIOD = 67  # ms; a real hand is reported to send about 15 states a second
_HAND_TEMPERATURE = 30  # degrees Celsius; heat is not simulated


class RobotBridge(Endpoint):
    def __init__(self, robot: Robot, port: Port, poller: Poller) -> None:
        super().__init__(robot.role, ROBOT, port, poller)
        self.robot = robot
        self._packer = Packer(robot.state.array, WIRE_STATE)
        self._warned = False

    def _state(self) -> bytearray:
        return self._packer.pack()

    def _serve(self, request: Request, reply: Callable[..., None]) -> None:
        if request.command is Command.GetRobotModel:
            reply(Status.Success, self.robot.urdf.encode())
        else:
            self.robot.request(Command(request.command), request.fields, reply)

    def _connected(self, udp: socket.socket) -> None:
        self._warned = False
        self._poller.watch(udp, functools.partial(self._receive, udp))
        self.robot.connect()

    def _disconnected(self) -> None:
        self.robot.disconnect()

    def _receive(self, udp: socket.socket) -> None:
        try:
            datagram = udp.recv(2048)
        except OSError:
            return
        if len(datagram) == COMMAND.itemsize:
            self.robot.receive(datagram)
        elif not self._warned:
            self._warned = True
            log.warning(
                "%s: ignoring a datagram of %d bytes; a command has %d", self._name, len(datagram), COMMAND.itemsize
            )


class HandBridge(Endpoint):
    def __init__(self, hand: Hand, rig: Rig, rate: float, port: Port, poller: Poller) -> None:
        super().__init__(hand.role, GRIPPER, port, poller)
        self._hand, self._rig = hand, rig
        self._period = max(1, round(_HAND_PERIOD * min(rate, 1.0)))  # a reader gives up after 1 s of wall time

    def _state(self) -> bytes | None:
        if self._rig.time % self._period:
            return None
        hand = self._hand
        state = {"width": hand.width, "max_width": hand.max_width, "is_grasped": hand.is_grasped}
        return bytes(
            GRIPPER_STATE.build({"message_id": self._rig.time % 2**32, "temperature": _HAND_TEMPERATURE, **state})
        )

    def _serve(self, request: Request, reply: Callable[..., None]) -> None:
        self._hand.request(GripperCommand(request.command), request.fields, reply)

    def _connected(self, udp: socket.socket) -> None:
        """The client sends no datagrams."""

    def _disconnected(self) -> None:
        """The hand finishes its action, and keeps its grip."""
