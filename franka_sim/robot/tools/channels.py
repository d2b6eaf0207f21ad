"""How clients reach a gripper. A kind declares its channels, and the server gives each a port at the arm's address."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    from construct import Struct

    from franka_sim.robot.fci import framing
    from franka_sim.robot.firmware.tool import Tool


@dataclass(frozen=True)
class FciChannel:
    """libfranka's framing on a TCP port, with states over UDP. The firmware is an `FciTool`."""

    port: int
    protocol: "framing.Protocol"
    state: "Struct"
    """The layout of a state datagram."""
    value_field: str
    """The field of a state datagram that holds the tool's value."""


class Conversation(Protocol):
    """The gripper's side of one connection."""

    def feed(self, data: bytes, owner: str) -> bytes:
        """Takes bytes, cut anywhere, and returns the answer. While the arm has an `owner`, commands must not act."""


@dataclass(frozen=True)
class StreamChannel:
    """A protocol of the kind's own on a TCP port, in which the gripper only answers."""

    port: int
    converse: Callable[["Tool", Callable[[str], object]], Conversation]
    """Called for each connection, with the firmware and a function that notes a command in the rig's events."""
    serial: bool = False
    """Whether it is also spoken on a pseudo-terminal."""


Channel: TypeAlias = FciChannel | StreamChannel
