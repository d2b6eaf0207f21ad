"""The steady run's read of the sockets. It takes in the clients' commands, and leaves all else to the `Poller`."""

from collections.abc import Collection, Sequence
from typing import Annotated

from franka_sim._util.compiled.program import Step, call, when
from franka_sim._util.compiled.structs import Ints, Struct, field, struct
from franka_sim._util.compiled.system import DESCRIPTOR_WORDS, Arguments, monotonic, select
from franka_sim._util.jit import kernel
from franka_sim.server.realtime.fci.datagrams import Stream
from franka_sim.server.realtime.fci.state_stream import StateStream
from franka_sim.server.realtime.time.wait import PYTHON, READ, Wait


@struct
class _Sockets(Struct):
    """Sets of file descriptors, as `select` takes them: descriptor n is bit n % 64 of word n // 64."""

    watched: Annotated[Ints, DESCRIPTOR_WORDS]
    commanders: Annotated[Ints, DESCRIPTOR_WORDS]  # the watched descriptors that carry commands
    below: int  # one more than the highest watched descriptor


@kernel
def _select(wait: Wait, sockets: _Sockets, room: Arguments) -> None:
    for word in range(DESCRIPTOR_WORDS):
        room.ready[word] = sockets.watched[word]
    count = select(room, sockets.below, wait.timeout)
    wait.now = monotonic(room)
    wait.reads += 1
    wait.is_drained = count == 0
    for word in range(DESCRIPTOR_WORDS):
        if count < 0 or room.ready[word] & ~sockets.commanders[word]:  # a signal, a request or a connection
            wait.action = PYTHON


@kernel
def _note_ready(wait: Wait, room: Arguments, stream: Stream) -> None:
    stream.now = wait.now
    stream.is_readable = (room.ready[stream.socket >> 6] >> (stream.socket & 63)) & 1 == 1
    wait.has_command |= stream.is_readable


def reading(wait: Wait, descriptors: Collection[int], commanders: Sequence[StateStream]) -> Step:
    """A step that waits up to `wait.timeout` for any of the descriptors, and reads one command of each commander.

    If another descriptor is ready, it reads nothing, and asks for Python.
    """
    room = Arguments()
    sockets = _Sockets(below=max(descriptors, default=0) + 1)
    for words, members in ((sockets.watched, descriptors), (sockets.commanders, [c.record.socket for c in commanders])):
        words.data.cast("B")[:] = sum(1 << member for member in members).to_bytes(words.nbytes, "little")
    reads = [
        [call(_note_ready, wait, room, each.record), when(field(each.record, "is_readable"), each.receiving)]
        for each in commanders
    ]
    return [call(_select, wait, sockets, room), when(field(wait, "action"), reads, equals=READ)]
