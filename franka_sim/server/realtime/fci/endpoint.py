"""One TCP port of the FCI: the handshake, the framing of requests, and each client's UDP socket."""

import contextlib
import functools
import logging
import socket
import struct
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from franka_sim.robot.fci.enums import ConnectStatus
from franka_sim.robot.fci.framing import Decoder, MalformedFrame, Protocol, Request
from franka_sim.server.ipc.peers import unread_by_peer
from franka_sim.server.realtime.listener import Client, Listener
from franka_sim.server.realtime.sockets import Poller, Port

log = logging.getLogger(__name__)

_UNREACHABLE = 0.2  # s of failing datagrams before a warning; a client that is leaving causes a few too
_TIMED_OUT = (0.95, 3.0)  # s, between which libfranka leaves if its first state has not come


@dataclass(eq=False)
class Connection(Client):
    """An FCI client's two sockets. `device` names what it is connected to, in the log."""

    device: str
    decoder: Decoder
    udp: socket.socket = field(init=False)
    """Connected to the client's UDP port, from the handshake on."""
    opened: float = field(default_factory=time.monotonic)
    requests: int = 0
    """How many it has sent since its Connect."""
    failing_since: float | None = None
    """When a datagram to it first failed."""
    is_network_blamed: bool = False
    is_size_blamed: bool = False

    def send(self, datagram: bytes | bytearray) -> None:
        try:
            self.udp.send(datagram)
        except OSError as error:
            self.lost(error)

    def has_unread(self) -> bool | None:
        """Whether a datagram waits in the client's receive queue, or None if that cannot be seen."""
        return None if (size := unread_by_peer(self.udp)) is None else size > 0

    def lost(self, error: OSError) -> None:
        """Notes a datagram that failed. TCP tells when a client is gone; until then, the log says why once."""
        self.failing_since = self.failing_since or time.monotonic()
        if time.monotonic() > self.failing_since + _UNREACHABLE:
            self.blame_network(f"states cannot reach {self.name} ({error.strerror})")

    def blame_network(self, symptom: str) -> None:
        if not self.is_network_blamed:
            self.is_network_blamed = True
            log.warning(
                "%s: %s. They go from %s:%d to its UDP port %d: open the firewall for that, and give a container the "
                "host's network",
                *(self.device, symptom, *self.udp.getsockname(), self.udp.getpeername()[1]),
            )

    def blame_size(self, size: int, wanted: int) -> None:
        if not self.is_size_blamed:
            self.is_size_blamed = True
            log.warning("%s: ignoring a datagram of %d bytes; a command has %d", self.device, size, wanted)


class Endpoint(Listener[Connection]):
    """Does the handshake and cuts its clients' bytes into requests. A subclass joins them to a device."""

    MOST_CLIENTS = 1

    def __init__(self, role: str, name: str, protocols: Sequence[Protocol], port: Port, poller: Poller) -> None:
        super().__init__(role, name, port, poller)
        self._protocols = {protocol.version: protocol for protocol in protocols}

    @abstractmethod
    def _serve(self, connection: Connection, request: Request, reply: Callable[..., None]) -> None:
        """Takes a client's request. `reply(status, tail=b"")` may be called now or in a later tick."""

    def _connected(self, connection: Connection) -> None:
        """Called when a client has completed its handshake."""

    def _disconnected(self, connection: Connection, by_client: bool) -> None:
        """Called when a client has left, or was dropped."""

    def _gets_states(self, connection: Connection) -> bool:
        return True

    def _fitting(self) -> str:
        """What to tell a user whose client speaks another version."""
        return ""

    def _accepted(self, tcp: socket.socket, name: str) -> Connection:
        return Connection(tcp, name, self._name, Decoder(self._protocols[max(self._protocols)]))

    def _left(self, client: Connection) -> None:
        lasted = time.monotonic() - client.opened
        is_unheard = client in self.clients and not client.requests and self._gets_states(client)
        if is_unheard and _TIMED_OUT[0] < lasted < _TIMED_OUT[1]:
            symptom = f"{client.name} left after {lasted:.1f} s without a request"
            client.blame_network(f"{symptom}. If it said `UDP receive: Timeout`, states do not reach it")
        super()._left(client)

    def _heard(self, client: Connection, data: bytes) -> None:
        try:
            for request in client.decoder.feed(data):
                if (request.command == 0) == (client in self.clients):
                    raise MalformedFrame(f"{request.command.name} came, but Connect must come first, and only once")
                if client in self.clients:
                    client.requests += 1
                    self._serve(client, request, functools.partial(self._reply, client, request))
                elif not self._handshake(client, request):
                    return self._drop(client)
        except MalformedFrame as error:
            log.warning("%s: closing the connection from %s: malformed frame: %s", self._name, client.name, error)
            self._drop(client)

    def _handshake(self, connection: Connection, request: Request) -> bool:
        """Answers Connect. Returns whether the connection has become a client."""
        for client in self.clients:
            self._read(client)  # it may have left an instant ago
        refused = f"{self._name}: refused {connection.name}"
        if len(self.clients) == self.MOST_CLIENTS:
            most = "one client" if self.MOST_CLIENTS == 1 else f"{self.MOST_CLIENTS} clients"
            log.warning("%s: it takes %s at a time, and %s", refused, most, self._first())
            return False
        version = request.fields.version
        if version not in self._protocols:
            ours = ", ".join(map(str, self._protocols))
            log.warning("%s: it speaks protocol %d, and this server %s%s", refused, version, ours, self._fitting())
            self._reply(connection, request, ConnectStatus.IncompatibleLibraryVersion)
            self._flush(connection)
            with contextlib.suppress(OSError):  # a reset could overtake the response
                connection.tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 0, 0))
            return False
        connection.udp = udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.setblocking(False)
        try:
            udp.bind((connection.tcp.getsockname()[0], 0))
            udp.connect((connection.name.rpartition(":")[0], request.fields.udp_port))  # which bars other senders
        except OSError as error:
            udp.close()
            raise MalformedFrame(f"cannot send to UDP port {request.fields.udp_port}: {error.strerror}") from None
        self._admit(connection)
        connection.decoder.protocol = self._protocols[version]
        self._reply(connection, request, ConnectStatus.Success)
        log.info("%s: %s connected (protocol %d)", self._name, connection.name, version)
        self._connected(connection)
        return True

    def _first(self) -> str:
        return f"{self.clients[0].name} has been connected for {time.monotonic() - self.clients[0].opened:.1f} s"

    def _reply(self, connection: Connection, request: Request, status: int, tail: bytes = b"") -> None:
        connection.outbox += connection.decoder.protocol.response(request, status, tail)
        self._poller.unsent.value = True

    def _drop(self, client: Connection, outcome: str = "was dropped", by_client: bool = True) -> None:
        was_client = client in self.clients
        super()._drop(client)
        if was_client:
            self._poller.forget(client.udp)
            client.udp.close()
            log.info("%s: %s %s", self._name, client.name, outcome)
            self._disconnected(client, by_client)
