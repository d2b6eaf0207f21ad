"""A device's TCP port, which Desk or a fault can close and open again."""

import logging
import socket
import struct
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from franka_sim._util.errors import SetupError
from franka_sim.server.realtime.sockets import Poller, Port

if TYPE_CHECKING:
    from franka_sim._util.compiled.program import Step

log = logging.getLogger(__name__)

MOST_UNREAD = 1 << 20
"""Bytes of responses, beyond which a client that does not read them is dropped."""


class Listener(ABC):
    """Accepts connections that never block, and hands them to its subclass."""

    follows_fci = True
    """Whether it is closed while Desk has FCI off."""

    def __init__(self, name: str, port: Port, poller: Poller) -> None:
        self._name, self.port, self._poller = name, port, poller
        self.closed_because: set[str] = set()

    @property
    @abstractmethod
    def attended(self) -> bool:
        """Whether it has a client."""

    def after_tick(self, time_stands: bool) -> "Step":
        """Sends its present clients their states."""
        return ()

    @abstractmethod
    def publish(self) -> None:
        """Sends what ticks have produced."""

    @abstractmethod
    def _accepted(self, tcp: socket.socket, host: str, port: int) -> None: ...

    @abstractmethod
    def _drop_all(self, outcome: str) -> None: ...

    def listen(self) -> None:
        self._poller.watch(self.port.listen(), self._accept)

    def allow(self, obstacle: str, allowed: bool) -> None:
        """The port refuses connections while any obstacle stands, such as Desk's FCI switch."""
        was_open = not self.closed_because
        (self.closed_because.discard if allowed else self.closed_because.add)(obstacle)
        try:
            if was_open and self.closed_because:
                self.close(obstacle)
                self.port.rebind()
            elif not was_open and not self.closed_because:
                self.listen()
        except SetupError as error:
            log.error("%s: %s", self._name, error)

    def close(self, reason: str = "the server is stopping") -> None:
        self._drop_all(f"was reset because {reason}")
        self._poller.forget(self.port.socket)
        self.port.socket.close()

    def _accept(self) -> None:
        try:
            tcp, (host, port) = self.port.socket.accept()
            tcp.setblocking(False)
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Every close is a reset, even when this process is killed: after an orderly one, a libfranka client
            # that awaits a response spins for ever.
            tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            # Frees the device within seconds when a remote client's machine vanishes.
            for option in ("TCP_KEEPIDLE", "TCP_KEEPINTVL"):
                if hasattr(socket, option):
                    tcp.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), 1)
        except OSError:
            return
        self._accepted(tcp, host, port)
