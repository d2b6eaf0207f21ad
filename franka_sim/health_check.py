"""The readiness check: connects to a robot over FCI as a client does, and waits for one state."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from franka_sim.api.starting import ask_progress
from franka_sim.robot.fci.handshake import state_datagrams
from franka_sim.robot.fci.robot import PORT, PROTOCOLS, robot_state

__all__ = ["HealthCheckError", "HealthReport", "check_server"]


class HealthCheckError(Exception):
    """The robot did not complete a handshake and send a state in time. The message has the last cause."""


@dataclass(frozen=True)
class HealthReport:
    """What a ready robot answered: its protocol version, and the size of its state datagram in bytes."""

    server_version: int
    state_bytes: int


def check_server(
    host: str = "127.0.0.1",
    port: int = PORT,
    timeout: float = 30.0,
    on_progress: Callable[[str], object] = lambda doing: None,
) -> HealthReport:
    """Retries until a handshake and one state arrive. It is the robot's client meanwhile.

    It gives up after `timeout` seconds without progress of a starting server. `on_progress` gets what that is doing.
    """
    deadline = time.monotonic() + timeout
    latest = None
    while True:
        patience = min(2.0, max(0.1, deadline - time.monotonic()))
        try:
            version, state = next(state_datagrams(host, port, PROTOCOLS, patience))
            if len(state) == (expected := robot_state(version).sizeof()):
                return HealthReport(version, len(state))
            problem = f"its state has {len(state)} bytes, not {expected}"
        except ConnectionResetError:
            problem = "the connection was reset, as it is while too many other clients are connected"
        except ConnectionRefusedError as error:
            if timeout and (progress := ask_progress(host, port, patience)) and progress != latest:
                latest = progress
                deadline = time.monotonic() + timeout
                on_progress(progress.doing or "starting")
            problem = f"{error}; the server's last step was: {latest.doing}" if latest and latest.doing else str(error)
        except OSError as error:
            problem = str(error)
        if time.monotonic() >= deadline:
            stalled = " without progress" if latest else ""
            raise HealthCheckError(f"{host}:{port} is not ready after {timeout:g} s{stalled}: {problem}")
        time.sleep(0.02)
