"""One TCP port of the FCI, with its clients and their UDP streams."""

import contextlib
import functools
import logging
import math
import socket
import struct
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from franka_sim.robot.fci.enums import ConnectStatus
from franka_sim.robot.fci.framing import Decoder, MalformedFrame, Protocol, Request
from franka_sim.server.realtime.listener import MOST_UNREAD, Listener
from franka_sim.server.realtime.sockets import Poller, Port, receive

log = logging.getLogger(__name__)

MOST_SILENT = 16
"""Connections that have not sent Connect yet. One more pushes out the oldest."""
_UNREACHABLE = 0.2  # s of failing datagrams; a client that is leaving causes a few too
_TIMED_OUT = (0.95, 3.0)  # s after which a client leaves whose first state has not come


@dataclass(eq=False)
class Connection:
    tcp: socket.socket
    host: str
    name: str
    decoder: Decoder
    udp: socket.socket | None = None
    outbox: bytearray = field(default_factory=bytearray)
    opened: float = field(default_factory=time.monotonic)
    requests: int = 0
    """Since its Connect."""
    failing_since: float | None = None
    """When a datagram to it first failed; infinite once that is logged."""


class Endpoint(Listener):
    """Frames its connections' requests and does the handshake. A subclass joins them to a device."""

    MOST_CLIENTS = 1

    def __init__(self, name: str, protocols: Sequence[Protocol], port: Port, poller: Poller) -> None:
        super().__init__(name, port, poller)
        self._protocols = {protocol.version: protocol for protocol in protocols}
        self._silent: list[Connection] = []
        self.clients: list[Connection] = []
        """In the order of their handshakes. Only the first may command the device."""

    @property
    def attended(self) -> bool:
        return bool(self.clients)

    @abstractmethod
    def _send_due(self) -> None:
        """Sends what is due and no tick sends."""

    @abstractmethod
    def _serve(self, connection: Connection, request: Request, reply: Callable[..., None]) -> None: ...

    @abstractmethod
    def _connected(self, connection: Connection) -> None: ...

    @abstractmethod
    def _disconnected(self, connection: Connection, by_client: bool) -> None: ...

    def publish(self) -> None:
        """Sends the responses that ticks have produced."""
        if self.clients:
            self._send_due()
            for client in self.clients:
                if client.outbox:
                    self._flush(client)

    def _drop_all(self, outcome: str) -> None:
        for connection in [*self._silent, *reversed(self.clients)]:
            self._drop(connection, outcome, by_client=False)

    def _send(self, connection: Connection, datagram: bytes | bytearray) -> None:
        if connection.udp:
            try:
                connection.udp.send(datagram)
            except OSError as error:
                self._lost_datagram(connection, error)

    def _lost_datagram(self, connection: Connection, error: OSError) -> None:
        """TCP tells when a client is gone. Until then, the log says once why it gets no states."""
        now = time.monotonic()
        if connection.failing_since is None:
            connection.failing_since = now
        elif now > connection.failing_since + _UNREACHABLE:
            connection.failing_since = math.inf
            self._blame_network(connection, f"states cannot reach {connection.name} ({error.strerror})")

    def _blame_network(self, connection: Connection, symptom: str) -> None:
        assert connection.udp
        log.warning(
            "%s: %s. They go from %s:%d to its UDP port %d: open the firewall for that, and give a container the "
            "host's network",
            *(self._name, symptom, *connection.udp.getsockname(), connection.udp.getpeername()[1]),
        )

    def _gets_states(self, connection: Connection) -> bool:
        return True

    def _fitting(self) -> str:
        """What to tell a user whose client speaks another version."""
        return ""

    def _accepted(self, tcp: socket.socket, host: str, port: int) -> None:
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
            lasted = time.monotonic() - connection.opened
            unheard = connection in self.clients and not connection.requests and connection.failing_since != math.inf
            if unheard and self._gets_states(connection) and _TIMED_OUT[0] < lasted < _TIMED_OUT[1]:
                symptom = f"{connection.name} left after {lasted:.1f} s without a request"
                self._blame_network(connection, f"{symptom}. If it said `UDP receive: Timeout`, states do not reach it")
            return self._drop(connection, "disconnected")
        try:
            for request in connection.decoder.feed(data):
                if (request.command == 0) == (connection in self.clients):
                    raise MalformedFrame(f"{request.command.name} came, but Connect must come first, and only once")
                if connection in self.clients:
                    connection.requests += 1
                    self._serve(connection, request, functools.partial(self._reply, connection, request))
                elif not self._handshake(connection, request):
                    return
        except MalformedFrame as error:
            log.warning("%s: closing the connection from %s: malformed frame: %s", self._name, connection.name, error)
            return self._drop(connection)
        self._flush(connection)

    def _handshake(self, connection: Connection, request: Request) -> bool:
        for client in self.clients:
            self._read(client)  # it may have left an instant ago
        if len(self.clients) == self.MOST_CLIENTS:
            most = "one client" if self.MOST_CLIENTS == 1 else f"{self.MOST_CLIENTS} clients"
            log.warning(
                "%s: refused %s: it takes %s at a time, and %s", self._name, connection.name, most, self._first()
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
        self.clients, connection.decoder.protocol = [*self.clients, connection], self._protocols[version]
        self._reply(connection, request, ConnectStatus.Success)
        log.info("%s: %s connected (protocol %d)", self._name, connection.name, version)
        self._poller.changes += 1
        self._connected(connection)
        return True

    def _first(self) -> str:
        return f"{self.clients[0].name} has been connected for {time.monotonic() - self.clients[0].opened:.1f} s"

    def _reply(self, connection: Connection, request: Request, status: int, tail: bytes = b"") -> None:
        connection.outbox += connection.decoder.protocol.response(request, status, tail)
        self._poller.unsent.value = True

    def _flush(self, connection: Connection) -> None:
        with contextlib.suppress(OSError):  # a broken connection shows at the next read
            del connection.outbox[: connection.tcp.send(connection.outbox)]
        if len(connection.outbox) > MOST_UNREAD:
            self._drop(connection, "was dropped because it does not read its responses")

    def _drop(self, connection: Connection, outcome: str = "was dropped", by_client: bool = True) -> None:
        self._poller.forget(connection.tcp)
        connection.tcp.close()
        if connection.udp:
            self._poller.forget(connection.udp)
            connection.udp.close()
        if connection in self.clients:
            self.clients = [client for client in self.clients if client is not connection]  # callers may be iterating
            log.info("%s: %s %s", self._name, connection.name, outcome)
            self._disconnected(connection, by_client)
        elif connection in self._silent:
            self._silent.remove(connection)
