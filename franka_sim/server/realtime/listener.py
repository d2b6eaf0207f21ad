"""A device's TCP port with its connections. Desk or a fault can close the port, and open it again."""

import functools
import logging
import math
import socket
import struct
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from franka_sim._util.compiled.program import Step
from franka_sim._util.errors import SetupError
from franka_sim.server.realtime.sockets import Poller, Port, receive, send_some

log = logging.getLogger(__name__)

MOST_UNREAD = 1 << 20
"""Bytes of responses, beyond which a client that does not read them is dropped."""
MOST_SILENT = 16
"""Connections that are not clients yet. They are counted apart, so that a web page cannot push a client out."""


@dataclass(eq=False)
class Client:
    """One TCP connection. Its `name` is the peer's host:port, and its `outbox` has the responses that wait to go."""

    tcp: socket.socket
    name: str
    outbox: bytearray = field(default_factory=bytearray, kw_only=True)


_C = TypeVar("_C", bound=Client)


class Listener(ABC, Generic[_C]):
    """Accepts connections, and reads and writes them without ever blocking. A subclass speaks their protocol."""

    follows_fci = True
    """Whether the port is closed while Desk has FCI off."""

    def __init__(self, role: str, name: str, port: Port, poller: Poller) -> None:
        """`role` is that of the robot whose address it has, and `name` is the device's in the log."""
        self.role = role
        self._name = name
        self.port = port
        self._poller = poller
        self.closed_because: set[str] = set()
        self._silent: list[_C] = []
        self.clients: list[_C] = []
        """The connections that `_admit` has accepted as clients, oldest first."""

    @abstractmethod
    def _accepted(self, tcp: socket.socket, name: str) -> _C:
        """Makes the record of a new connection."""

    @abstractmethod
    def _heard(self, client: _C, data: bytes) -> None:
        """Takes bytes that have come, and puts any responses in the outbox."""

    def after_tick(self, time_stands: bool) -> Step:
        """The steps that send the present clients their states."""
        return ()

    def publish(self) -> None:
        """Sends the responses that ticks have made."""
        for client in self.clients:
            self._flush(client)

    def tend(self, now: float, ticking: bool) -> float:
        """While time stands, sends the responses and states that are due. Returns when to call it again."""
        self.publish()
        return math.inf

    def listen(self) -> None:
        self._poller.watch(self.port.listen(), self._accept)

    def allow(self, obstacle: str, allowed: bool) -> None:
        """Raises or lifts an obstacle, such as Desk's FCI switch. The port refuses connections while any stands."""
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
        for client in [*self._silent, *reversed(self.clients)]:
            self._drop(client, f"was reset because {reason}", by_client=False)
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
        if len(self._silent) == MOST_SILENT:
            self._drop(self._silent[0], f"was dropped for a newer connection; {MOST_SILENT} may be silent")
        self._silent.append(client := self._accepted(tcp, f"{host}:{port}"))
        self._poller.watch(tcp, functools.partial(self._read, client))

    def _admit(self, client: _C) -> None:
        self._silent.remove(client)
        self.clients = [*self.clients, client]  # a new list, because callers may be iterating
        self._poller.changes += 1

    def _read(self, client: _C) -> None:
        if data := receive(client.tcp):
            self._heard(client, data)
            self._flush(client)
        elif data is not None:
            self._left(client)

    def _flush(self, client: _C) -> None:
        send_some(client.tcp, client.outbox)
        if len(client.outbox) > MOST_UNREAD:
            self._drop(client, "was dropped because it does not read its responses")

    def _left(self, client: _C) -> None:
        self._drop(client, "disconnected")

    def _drop(self, client: _C, outcome: str = "was dropped", by_client: bool = True) -> None:
        """Resets the connection. `outcome` is for the log, and `by_client` says whether the client has caused it."""
        self._poller.forget(client.tcp)
        client.tcp.close()
        client.outbox.clear()
        self._silent = [each for each in self._silent if each is not client]
        self.clients = [each for each in self.clients if each is not client]
