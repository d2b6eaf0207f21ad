"""The endpoint of a gripper that has a protocol of its own. It carries bytes, and the gripper's kind reads them."""

import contextlib
import functools
import logging
import math
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass, field

from franka_sim.robot.tools.channels import StreamChannel
from franka_sim.server.realtime.listener import MOST_UNREAD, Listener
from franka_sim.server.realtime.sockets import Poller, Port, receive
from franka_sim.server.rig.drivers.owners import LASTING
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

MOST_CLIENTS = 4
"""Connections that have spoken. One more pushes out the oldest."""
MOST_SILENT = 16
"""Those that have not yet, likewise. They are counted apart, so that a web page cannot push a client out."""

# A page can make a browser send bytes of its choice to any port, but only inside HTTP, TLS or WebRTC's STUN.
_BROWSER = re.compile(rb"(?s)(GET|HEAD|POST|OPTIONS) /|\x16\x03\x01|.{4,6}\x21\x12\xa4\x42")
_OPENING = 10  # bytes, in which that shows


@dataclass(eq=False)
class _Client:
    tcp: socket.socket
    name: str
    feed: Callable[[bytes], bytes]
    outbox: bytearray = field(default_factory=bytearray)
    opening: bytes = b""
    """The first bytes that it has sent."""


def converse(rig: SimulatedRig, role: str, channel: StreamChannel) -> Callable[[bytes], bytes]:
    """A new conversation with that arm's gripper: it takes a client's bytes, and returns the answer."""
    tool, robot = rig.tools[role], rig.robots[role]
    conversation = channel.converse(tool, functools.partial(rig.journal.add, "command", tool.role))
    return lambda data: conversation.feed(data, robot.owner if robot.owner in LASTING else "")


class StreamEndpoint(Listener):
    follows_fci = False

    def __init__(self, role: str, rig: SimulatedRig, port: Port, poller: Poller, channel: StreamChannel) -> None:
        super().__init__(rig.tools[role].role, port, poller)
        self._converse = functools.partial(converse, rig, role, channel)
        self._clients: list[_Client] = []

    @property
    def attended(self) -> bool:
        return bool(self._clients)

    def publish(self) -> None:
        for client in self._clients:
            if client.outbox:
                self._flush(client)

    def tend(self, now: float, ticking: bool) -> float:
        self.publish()
        return math.inf

    def _accepted(self, tcp: socket.socket, host: str, port: int) -> None:
        if len(silent := [each for each in self._clients if not each.opening]) == MOST_SILENT:
            self._drop(silent[0], f"was dropped for a newer connection; {MOST_SILENT} may be silent")
        client = _Client(tcp, f"{host}:{port}", self._converse())
        self._clients = [*self._clients, client]
        self._poller.watch(tcp, functools.partial(self._read, client))
        log.info("%s: %s connected", self._name, client.name)

    def _read(self, client: _Client) -> None:
        if data := receive(client.tcp):
            if len(client.opening) < _OPENING and not self._admit(client, data):
                return
            client.outbox += client.feed(data)
            self._flush(client)
        elif data is not None:
            self._drop(client, "disconnected")

    def _admit(self, client: _Client, data: bytes) -> bool:
        if _BROWSER.match(opening := (client.opening + data)[:_OPENING]):
            self._drop(client, "was refused because it speaks as a web browser does")
            return False
        if not client.opening and len(others := [each for each in self._clients if each.opening]) == MOST_CLIENTS:
            self._drop(others[0], f"was dropped for a newer client; {MOST_CLIENTS} may be connected")
        client.opening = opening
        return True

    def _flush(self, client: _Client) -> None:
        with contextlib.suppress(OSError):  # a broken connection shows at the next read
            del client.outbox[: client.tcp.send(client.outbox)]
        if len(client.outbox) > MOST_UNREAD:
            self._drop(client, "was dropped because it does not read its responses")

    def _drop_all(self, outcome: str) -> None:
        for client in self._clients:
            self._drop(client, outcome)

    def _drop(self, client: _Client, outcome: str) -> None:
        self._poller.forget(client.tcp)
        client.tcp.close()
        self._clients = [each for each in self._clients if each is not client]  # callers may be iterating
        log.info("%s: %s %s", self._name, client.name, outcome)
