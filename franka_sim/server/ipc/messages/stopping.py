"""How a service finishes its work when the server is stopped, while the real-time process still answers it."""

from dataclasses import dataclass

from franka_sim.server.ipc.dispatcher import Message


@dataclass(frozen=True)
class AwaitStop(Message[None]):
    """Is answered when the server is stopped. The server then waits for `Finishing` to say that all is done."""


@dataclass(frozen=True)
class Finishing(Message[None]):
    """Nothing would be lost if the service ended now."""

    is_done: bool
    text: str = ""
    """For the log."""
