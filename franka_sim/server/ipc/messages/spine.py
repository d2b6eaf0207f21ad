"""What the HTTP service asks of the spine's drive. Lengths are whole millimetres."""

from collections.abc import Mapping
from dataclasses import dataclass

from franka_sim.api.devices import SpineCommand
from franka_sim.server.ipc.dispatcher import Message


@dataclass(frozen=True)
class GetSpineState(Message[str]):
    pass


@dataclass(frozen=True)
class GetSpinePosition(Message[int]):
    pass


@dataclass(frozen=True)
class GetSpineLimits(Message[tuple[int, int]]):
    pass


@dataclass(frozen=True)
class CommandSpine(Message[str]):
    """The reply is the state after it."""

    command: SpineCommand
    label: str
    """What the journal calls it."""


@dataclass(frozen=True)
class MoveSpine(Message[str]):
    """The reply comes when the move has ended, and says how."""

    move: Mapping[str, object]
    """As the client wrote it: position, velocity, acceleration and deceleration. The drive checks them."""
    label: str
    """What the journal calls it."""
