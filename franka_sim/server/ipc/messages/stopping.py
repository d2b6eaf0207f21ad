"""How a service finishes its work when the server is stopped, while the real-time process still answers it."""

from franka_sim.server.ipc.dispatcher import Message


class AwaitStop(Message[None]):
    """A call that is answered when the server is stopped. The server then waits for a `Finishing` that is done."""


class Finishing(Message[None]):
    """Says that nothing would be lost if the service ended now, and whether it is done. `text` is for the log."""

    is_done: bool
    text: str = ""
