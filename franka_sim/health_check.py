"""The readiness check: connects to a robot over FCI as a client does, and waits for one state."""

import socket
import time
from dataclasses import dataclass

from franka_sim.robot.fci.enums import Command, ConnectStatus
from franka_sim.robot.fci.robot import PORT, ROBOT, robot_state
from franka_sim.robot.fci.versions import LATEST, LIBFRANKA

__all__ = ["HealthCheckError", "HealthReport", "check_server"]


class HealthCheckError(Exception):
    """No handshake and state came in time."""


@dataclass(frozen=True)
class HealthReport:
    """What a ready robot answered: its protocol version, and the size of its state datagram in bytes."""

    server_version: int
    state_bytes: int


def check_server(host: str = "127.0.0.1", port: int = PORT, timeout: float = 30.0) -> HealthReport:
    """Retries for `timeout` seconds until a handshake and one state arrive. It is the robot's client meanwhile."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return _attempt(host, port, min(2.0, max(0.1, deadline - time.monotonic())))
        except ConnectionResetError:
            problem = "the connection was reset, as it is while too many other clients are connected"
        except (OSError, HealthCheckError) as error:
            problem = str(error)
        if time.monotonic() >= deadline:
            raise HealthCheckError(f"{host}:{port} is not ready after {timeout:g} s: {problem}")
        time.sleep(0.05)


def _attempt(host: str, port: int, timeout: float, asked: int = LATEST) -> HealthReport:
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        tcp.settimeout(timeout)
        udp.settimeout(timeout)
        tcp.connect((host, port))
        udp.bind((tcp.getsockname()[0], 0))
        tcp.sendall(ROBOT.request(Command.Connect, 0, version=asked, udp_port=udp.getsockname()[1]))
        size = ROBOT.header.sizeof() + 3
        with tcp.makefile("rb") as stream:
            response = stream.read(size)
        if len(response) < size or ROBOT.header.parse(response).size != size:
            raise HealthCheckError("what answers there does not speak FCI")
        version = int.from_bytes(response[-2:], "little")
        if response[-3] != ConnectStatus.Success:
            if version in LIBFRANKA and version < asked:
                return _attempt(host, port, timeout, version)
            raise HealthCheckError(f"it speaks protocol {version}, not {asked}")
        try:
            state = udp.recv(4096)
        except TimeoutError:
            raise HealthCheckError(
                "no state came: a firewall drops UDP, or it is a Panda with another client"
            ) from None
        if len(state) != (expected := robot_state(asked).sizeof()):
            raise HealthCheckError(f"its state has {len(state)} bytes, not {expected}")
        return HealthReport(version, len(state))
