"""The endpoint of a gripper that has a protocol of its own. It carries bytes, and the gripper's kind reads them."""

import functools
import logging
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass

from franka_sim.robot.tools.kind import StreamChannel
from franka_sim.server.realtime.listener import Client, Listener
from franka_sim.server.realtime.sockets import Poller, Port
from franka_sim.server.rig.drivers.owners import LASTING
from franka_sim.server.rig.rig import SimulatedRig

log = logging.getLogger(__name__)

MOST_CLIENTS = 4
"""Connections that have spoken. One more pushes out the oldest."""

# A page can make a browser send bytes of its choice to any port, but only inside HTTP, TLS or WebRTC's STUN.
_BROWSER = re.compile(rb"(?s)(GET|HEAD|POST|OPTIONS) /|\x16\x03\x01|.{4,6}\x21\x12\xa4\x42")
_OPENING = 10  # the first bytes of a connection, which are enough to tell those three


@dataclass(eq=False)
class _Speaker(Client):
    feed: Callable[[bytes], bytes]
    opening: bytes = b""
    """The first bytes that it has sent."""


def converse(rig: SimulatedRig, role: str, channel: StreamChannel) -> Callable[[bytes], bytes]:
    """A new conversation with that arm's gripper: it takes a client's bytes, and returns the answer."""
    tool = rig.tools[role]
    robot = rig.robots[role]
    conversation = channel.converse(tool, functools.partial(rig.journal.add, "command", tool.role))
    return lambda data: conversation.feed(data, robot.owner if robot.owner in LASTING else "")


class StreamEndpoint(Listener[_Speaker]):
    """A gripper's TCP port. Each connection is a conversation of its own, and web browsers are refused."""

    follows_fci = False

    def __init__(self, role: str, rig: SimulatedRig, port: Port, poller: Poller, channel: StreamChannel) -> None:
        super().__init__(role, rig.tools[role].role, port, poller)
        self._converse = functools.partial(converse, rig, role, channel)

    def _accepted(self, tcp: socket.socket, name: str) -> _Speaker:
        log.info("%s: %s connected", self._name, name)
        return _Speaker(tcp, name, self._converse())

    def _heard(self, client: _Speaker, data: bytes) -> None:
        client.opening = (client.opening + data)[:_OPENING]
        if _BROWSER.match(client.opening):
            return self._drop(client, "was refused because it speaks as a web browser does")
        if client not in self.clients:
            if len(self.clients) == MOST_CLIENTS:
                self._drop(self.clients[0], f"was dropped for a newer client; {MOST_CLIENTS} may be connected")
            self._admit(client)
        client.outbox += client.feed(data)

    def _drop(self, client: _Speaker, outcome: str = "was dropped", by_client: bool = True) -> None:
        super()._drop(client)
        log.info("%s: %s %s", self._name, client.name, outcome)
