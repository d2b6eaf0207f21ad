"""Calls to the real-time process's handlers, in memory. Messages and replies are packed as on a channel."""

from franka_sim._util.channel import Unpacker, pack
from franka_sim.api.errors import CallError
from franka_sim.server.ipc.dispatcher import Call, Dispatcher
from franka_sim.server.services.http import status_of


def unpack(packed):
    unpacker = Unpacker()
    unpacker.feed(packed)
    (frame,) = unpacker.frames
    return frame


def send(handlers, message):
    """Returns the list to which the reply or the refusal is added, at once or in a later tick."""
    replies = []
    Dispatcher(handlers).serve(unpack(pack(Call(0, message))), lambda packed: replies.append(unpack(packed).value))
    return replies


def ask(handlers, message):
    """Returns an immediate reply, or raises the refusal."""
    (reply,) = send(handlers, message)
    if isinstance(reply, CallError):
        raise reply
    return reply


def status(reply):
    """The HTTP status that a client would get."""
    return status_of(reply) if isinstance(reply, CallError) else 200
