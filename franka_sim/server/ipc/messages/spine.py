"""What the HTTP service asks of the spine's drive. Lengths are whole millimetres."""

from collections.abc import Mapping

from franka_sim.api.devices import SpineCommand
from franka_sim.server.ipc.dispatcher import Message


class GetSpineState(Message[str]):
    """Asks for the name of the drive's state."""


class GetSpinePosition(Message[int]):
    """Asks for the lift's height in mm."""


class GetSpineLimits(Message[tuple[int, int]]):
    """Asks for the lift's lower and upper limit in mm."""


class CommandSpine(Message[str]):
    """Switches, resets or stops the drive, and replies with its new state. `label` is for the journal."""

    command: SpineCommand
    label: str


class MoveSpine(Message[str]):
    """Moves the lift. The reply comes when the move has ended, and says how. `label` is for the journal."""

    move: Mapping[str, object]
    """As the client wrote it: position, velocity, acceleration and deceleration. The drive checks them."""
    label: str
