"""The one wire format between our processes: pickled frames, each after its length, on a socket pair.

Both ends of a pair are this program, and nothing else can connect to it, which is what makes pickle safe here.
"""

import io
import pickle
import socket
import struct
from collections import deque
from dataclasses import dataclass
from typing import Any, TypeVar

_T = TypeVar("_T")
_LENGTH = struct.Struct("<I")
READ_SIZE = 1 << 16  # bytes

HEARTBEAT = 1.0
"""Seconds between the heartbeats of a service."""


@dataclass(frozen=True)
class Heartbeat:
    """The frame by which a service tells the real-time process that it still runs."""


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """NumPy's floats go as plain ones, or the HTTP service would have to load NumPy in order to read them."""
        return (float, (float(value),)) if isinstance(value, float) else NotImplemented


def pack(frame: object) -> bytes:
    """The bytes of a frame, which is any object that can be pickled."""
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(frame)
    return _LENGTH.pack(file.tell()) + file.getvalue()


class Unpacker:
    """Turns a stream of bytes, cut anywhere, back into frames. They wait in `frames`, oldest first."""

    def __init__(self) -> None:
        self.frames: deque[object] = deque()
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _LENGTH.size and len(buffer) >= (end := _LENGTH.size + _LENGTH.unpack_from(buffer)[0]):
            self.frames.append(pickle.loads(buffer[_LENGTH.size : end]))
            del buffer[:end]


class Channel(Unpacker):
    """One end of a socket pair, which blocks. Its methods raise ConnectionError once the peer is gone."""

    def __init__(self, end: socket.socket) -> None:
        super().__init__()
        self.socket = end

    def send(self, frame: object) -> None:
        self.socket.sendall(pack(frame))

    def receive(self) -> object:
        while not self.frames:
            if not (data := self.socket.recv(READ_SIZE)):
                raise ConnectionError("the server has stopped")
            self.feed(data)
        return self.frames.popleft()


def expect(kind: type[_T], frame: object) -> _T:
    """Returns the frame, or raises TypeError if it is not of that class."""
    if not isinstance(frame, kind):
        raise TypeError(f"expected {kind.__name__}, and got {type(frame).__name__}")
    return frame
