"""A bare FCI client, for sending what libfranka never would."""

import socket

import numpy as np

from franka_sim.wire.enums import Command, RobotMode
from franka_sim.wire.robot import COMMAND, ROBOT, WIRE_STATE


class WireClient:
    def __init__(self, host, version=10):
        self.tcp = socket.create_connection((host, 1337), timeout=10)
        self.udp = socket.socket(type=socket.SOCK_DGRAM)
        self.udp.settimeout(10)
        self.udp.bind((self.tcp.getsockname()[0], 0))
        self.tcp.sendall(ROBOT.request(Command.Connect, 0, version=version, udp_port=self.udp.getsockname()[1]))

    def response(self):
        header = ROBOT.header.parse(self.tcp.recv(12, socket.MSG_WAITALL))
        return self.tcp.recv(header.size - 12)

    def read(self):
        data, self.server = self.udp.recvfrom(4096)
        return np.frombuffer(data, WIRE_STATE)[0]

    def start(self, generator, controller=0):
        wide = {"translation": 10, "rotation": 3.12, "elbow": 6.28}
        fields = {"maximum_path_deviation": wide, "maximum_goal_pose_deviation": wide, "maximum_velocity": [0] * 7}
        modes = {"controller_mode": controller, "motion_generator_mode": generator - 1}
        self.tcp.sendall(ROBOT.request(Command.Move, 1, use_async_motion_generator=False, **modes, **fields))
        assert self.response() == b"\1"
        while (state := self.read())["robot_mode"] != RobotMode.Move:
            pass
        return state

    def write(self, state, via=None, **fields):
        command = np.zeros(1, COMMAND)
        for name, value in {"message_id": state["message_id"], **fields}.items():
            command[name] = value
        (via or self.udp).sendto(command.tobytes(), self.server)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tcp.close()
        self.udp.close()
