"""A bare FCI client, for sending what libfranka never would."""

import socket

import numpy as np

from franka_sim.robot.fci.enums import Command, RobotMode
from franka_sim.robot.fci.records import record_dtype
from franka_sim.robot.fci.robot import COMMAND, PROTOCOLS, ROBOT, robot_command, robot_state


class WireClient:
    def __init__(self, host, version=10):
        self.protocol = PROTOCOLS.get(version)
        if self.protocol:  # worked out once, or the client would be too slow for a server at three times real time
            self._state = record_dtype(robot_state(version))
            self._command_size = robot_command(version).sizeof()
        self.tcp = socket.create_connection((host, 1337), timeout=10)
        self.udp = socket.socket(type=socket.SOCK_DGRAM)
        self.udp.settimeout(10)
        self.udp.bind((self.tcp.getsockname()[0], 0))
        self.tcp.sendall(ROBOT.request(Command.Connect, 0, version=version, udp_port=self.udp.getsockname()[1]))

    def response(self):
        return self._exactly(ROBOT.header.parse(self._exactly(12)).size - 12)

    def call(self, command, **fields):
        self.tcp.sendall(self.protocol.request(command, 5, **fields))
        return self.response()

    def _exactly(self, size):
        data = b""
        while len(data) < size and (more := self.tcp.recv(size - len(data))):
            data += more
        return data

    def read(self):
        data, self.server = self.udp.recvfrom(4096)
        return np.frombuffer(data, self._state)[0]

    def start(self, generator, controller=0):
        wide = {"translation": 10, "rotation": 3.12, "elbow": 6.28}
        fields = {"maximum_path_deviation": wide, "maximum_goal_pose_deviation": wide, "maximum_velocity": [0] * 7}
        modes = {"controller_mode": controller, "motion_generator_mode": generator - 1}
        self.tcp.sendall(self.protocol.request(Command.Move, 1, use_async_motion_generator=False, **modes, **fields))
        assert self.response() == b"\1"
        while (state := self.read())["robot_mode"] != RobotMode.Move:
            pass
        return state

    def write(self, state, via=None, **fields):
        command = np.zeros(1, COMMAND)
        for name, value in {"message_id": state["message_id"], **fields}.items():
            command[name] = value
        (via or self.udp).sendto(command.tobytes()[: self._command_size], self.server)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tcp.close()
        self.udp.close()
