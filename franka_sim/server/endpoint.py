"""One TCP port of the FCI, with its one client and that client's UDP stream."""

import contextlib
import functools
import logging
import socket
import struct
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from franka_sim._errors import SetupError
from franka_sim.server.sockets import Poller, Port, receive
from franka_sim.wire.enums import ConnectStatus
from franka_sim.wire.framing import Decoder, MalformedFrame, Protocol, Request

log = logging.getLogger(__name__)

MOST_SILENT = 16
"""Connections that have not sent Connect yet. One more pushes out the oldest."""


@dataclass(eq=False)
class Connection:
    tcp: socket.socket
    host: str
    name: str
    decoder: Decoder
    udp: socket.socket | None = None
    outbox: bytearray = field(default_factory=bytearray)
    opened: float = field(default_factory=time.monotonic)


class Endpoint(ABC):
    def __init__(self, name: str, protocols: Sequence[Protocol], port: Port, poller: Poller) -> None:
        self._name, self._port, self._poller = name, port, poller
        self._protocols = {protocol.version: protocol for protocol in protocols}
        self._silent: list[Connection] = []
        self._closed_because: set[str] = set()
        self.client: Connection | None = None

    def listen(self) -> None:
        self._poller.watch(self._port.listen(), self._accept)

    @abstractmethod
    def _ticked(self) -> None:
        """Sends the tick's state, if it has one."""

    @abstractmethod
    def _serve(self, request: Request, reply: Callable[..., None]) -> None: ...

    @abstractmethod
    def _connected(self, udp: socket.socket, version: int) -> None: ...

    @abstractmethod
    def _disconnected(self) -> None: ...

    def publish(self) -> None:
        """Sends the tick's state, then the responses that the tick produced."""
        client = self.client
        if client:
            self._ticked()
            if client.outbox:
                self._flush(client)

    def allow(self, obstacle: str, allowed: bool) -> None:
        """The port refuses connections while any obstacle stands, such as Desk's FCI switch."""
        was_open = not self._closed_because
        (self._closed_because.discard if allowed else self._closed_because.add)(obstacle)
        try:
            if was_open and self._closed_because:
                self.close(obstacle)
                self._port.rebind()
            elif not was_open and not self._closed_because:
                self.listen()
        except SetupError as error:
            log.error("%s: %s", self._name, error)

    def close(self, reason: str = "the server is stopping") -> None:
        for connection in [*self._silent, self.client]:
            if connection:
                self._drop(connection, f"was reset because {reason}")
        self._poller.forget(self._port.socket)
        self._port.socket.close()

    def _send(self, datagram: bytes | bytearray) -> None:
        if self.client and self.client.udp:
            try:  # noqa: SIM105 (contextlib.suppress costs as much as a kernel)
                self.client.udp.send(datagram)
            except OSError:
                pass  # a lost datagram; TCP tells when the client is gone

    def _fitting(self) -> str:
        """What to tell a user whose client speaks another version."""
        return ""

    def _accept(self) -> None:
        try:
            tcp, (host, port) = self._port.socket.accept()
            tcp.setblocking(False)
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Every close is a reset, even when this process is killed: after an orderly one, a libfranka client
            # that awaits a response spins for ever.
            tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            # Frees the robot within seconds when a remote client's machine vanishes.
            for option in ("TCP_KEEPIDLE", "TCP_KEEPINTVL"):
                if hasattr(socket, option):
                    tcp.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), 1)
        except OSError:
            return
        if len(self._silent) == MOST_SILENT:
            self._drop(self._silent[0])
        connection = Connection(tcp, host, f"{host}:{port}", Decoder(self._protocols[max(self._protocols)]))
        self._silent.append(connection)
        self._poller.watch(tcp, functools.partial(self._read, connection))

    def _read(self, connection: Connection) -> None:
        data = receive(connection.tcp)
        if data is None:
            return
        if not data:
            return self._drop(connection, "disconnected")
        try:
            for request in connection.decoder.feed(data):
                if (request.command == 0) == (connection is self.client):
                    raise MalformedFrame(f"{request.command.name} came, but Connect must come first, and only once")
                if connection is self.client:
                    self._serve(request, functools.partial(self._reply, connection, request))
                elif not self._handshake(connection, request):
                    return
        except MalformedFrame as error:
            log.warning("%s: closing the connection from %s: malformed frame: %s", self._name, connection.name, error)
            return self._drop(connection)
        self._flush(connection)

    def _handshake(self, connection: Connection, request: Request) -> bool:
        if self.client:
            self._read(self.client)  # it may have left an instant ago
        if self.client:
            log.warning(
                "%s: refused %s: it takes one client at a time, and %s has been connected for %.1f s",
                *(self._name, connection.name, self.client.name, time.monotonic() - self.client.opened),
            )
            self._drop(connection)
            return False
        version = request.fields.version
        if version not in self._protocols:
            log.warning(
                "%s: refused %s: it speaks protocol %d, and this server %s%s",
                *(self._name, connection.name, version, ", ".join(map(str, self._protocols)), self._fitting()),
            )
            self._reply(connection, request, ConnectStatus.IncompatibleLibraryVersion)
            self._flush(connection)
            with contextlib.suppress(OSError):  # a reset could overtake the response
                connection.tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 0, 0))
            self._drop(connection)
            return False
        connection.udp = udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.setblocking(False)
        try:
            udp.bind((connection.tcp.getsockname()[0], 0))
            udp.connect((connection.host, request.fields.udp_port))  # the kernel now drops all other senders
        except OSError as error:
            raise MalformedFrame(f"cannot send to UDP port {request.fields.udp_port}: {error.strerror}") from None
        self._silent.remove(connection)
        self.client, connection.decoder.protocol = connection, self._protocols[version]
        self._reply(connection, request, ConnectStatus.Success)
        self._connected(udp, version)
        log.info("%s: %s connected (protocol %d)", self._name, connection.name, version)
        return True

    def _reply(self, connection: Connection, request: Request, status: int, tail: bytes = b"") -> None:
        connection.outbox += connection.decoder.protocol.response(request, status, tail)

    def _flush(self, connection: Connection) -> None:
        with contextlib.suppress(OSError):  # a broken connection shows at the next read
            del connection.outbox[: connection.tcp.send(connection.outbox)]
        if len(connection.outbox) > 1 << 20:
            self._drop(connection, "was dropped because it does not read its responses")

    def _drop(self, connection: Connection, outcome: str = "was dropped") -> None:
        self._poller.forget(connection.tcp)
        connection.tcp.close()
        if connection.udp:
            self._poller.forget(connection.udp)
            connection.udp.close()
        if connection is self.client:
            self.client = None
            log.info("%s: %s %s", self._name, connection.name, outcome)
            self._disconnected()
        elif connection in self._silent:
            self._silent.remove(connection)
