"""The floor for any server: three robots' sockets at 1 kHz, with no controller and no physics.

Usage: sockets_only.py [--lockstep] HOST...
"""

import contextlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from franka_sim.robot.description.robot_model import arm_urdf
from franka_sim.robot.fci.enums import Command, MoveStatus, RobotMode, Status
from franka_sim.robot.fci.framing import Request
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.robot import DT, PORT, ROBOT, robot_state
from franka_sim.robot.fci.versions import LATEST
from franka_sim.server.realtime.fci.endpoint import Connection, Endpoint
from franka_sim.server.realtime.sockets import Poller, Port
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.describe import describe

URDF = arm_urdf(describe(RigConfig()), "arm").encode()


class Echo(Endpoint):
    """A robot's FCI port that grants every request, and sends the same state again and again with a new id."""

    def __init__(self, host: str, poller: Poller, lockstep: bool) -> None:
        super().__init__(host, host, [ROBOT], Port(host, PORT, "a robot"), poller)
        self.listen()
        self._record = np.zeros(1, record_dtype(robot_state(LATEST)))
        self._ticks = 0
        self._lockstep = lockstep
        self.driven = False
        self._move: Callable[..., None] | None = None

    def publish(self) -> None:
        if self.clients:
            self._ticks += 1
            self.clients[0].send(self._ticks.to_bytes(8, "little") + self._rest)
            super().publish()

    def _show(self, *modes: int) -> None:
        for name, mode in zip(("robot_mode", "motion_generator_mode", "controller_mode"), modes, strict=True):
            self._record[name] = mode
        self._rest = self._record.tobytes()[8:]

    def _serve(self, connection: Connection, request: Request, reply: Callable[..., None]) -> None:
        if request.command is Command.Move:
            self._move = reply
            self._show(RobotMode.Move, request.fields.motion_generator_mode + 1, request.fields.controller_mode)
            return reply(MoveStatus.MotionStarted)
        if request.command is Command.StopMove and self._move:
            self._move(MoveStatus.Preempted)
            self.driven = False
            self._show(RobotMode.Idle, 0, 0)
        reply(Status.Success, URDF if request.command is Command.GetRobotModel else b"")

    def _connected(self, connection: Connection) -> None:
        udp = connection.udp

        def drain() -> None:
            with contextlib.suppress(OSError):
                udp.recv(2048)
                if self._lockstep:
                    self.driven = True
                    self.publish()

        self._poller.watch(udp, drain)
        self._show(RobotMode.Idle, 0, 0)

    def _disconnected(self, connection: Connection, by_client: bool) -> None:
        self._move = None
        self.driven = False


if __name__ == "__main__":
    Path("/proc/self/timerslack_ns").write_text("1000")
    poller = Poller()
    lockstep = sys.argv[1] == "--lockstep"
    robots = [Echo(host, poller, lockstep) for host in sys.argv[1 + lockstep :]]
    deadline = time.monotonic()
    while True:
        if any(robot.driven for robot in robots):  # each command is answered with the next state
            poller.poll(1.0)
            deadline = time.monotonic()
            continue
        for robot in robots:
            robot.publish()
        deadline += DT
        time.sleep(max(0.0, deadline - time.monotonic()))
        poller.poll(0.0)
