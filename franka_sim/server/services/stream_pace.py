"""Paces a stream by its reader, so that no frame grows old in a socket's buffer."""

import asyncio
import contextlib
import fcntl
import struct
import sys
from collections import deque

from franka_sim.server.ipc.peers import unread_by_peer

_SIOCOUTQNSD = 0x894B  # the ioctl for the bytes that are not yet sent
_TRAILER = 16  # bytes of line ends after an image, which a reader may leave until it wants the next
_LOOK_EVERY, _LOOK_IDLY = 0.004, 0.1  # s
_LONGEST_HOLD = 2.0  # s


class StreamPace:
    """Keeps at most one frame on its way, and has it drawn shortly before the reader is expected to ask for it.

    Linux shows the receive queue of a reader on this machine. For any other, a frame counts as read once it is sent.
    Local readers at 1, 5 and 15 Hz got frames of 64 by 48 that were 60 to 100 ms old, on a busy two-core machine.
    """

    def __init__(self, transport: asyncio.Transport, period: float) -> None:
        """`period` is the least time from one frame to the next, in s."""
        self._transport = transport
        self._period = period
        self._now = asyncio.get_running_loop().time
        self._due = self._asked = self._read = self._now()
        self._absences = deque([0.0], maxlen=3)
        """The reader's latest times from one read to the next. The least counts, so that one pause delays nothing."""

    async def wait(self) -> None:
        """Call it after each write. It returns when the next frame is to be drawn."""
        written = self._now()
        drawing = written - self._asked
        while _unread(self._transport) > _TRAILER:
            await asyncio.sleep(_LOOK_EVERY if self._now() - written < _LONGEST_HOLD else _LOOK_IDLY)
        now = self._now()
        was_waiting = now - written < 2 * _LOOK_EVERY  # then the reader was away for less than it seems
        self._absences.append((now - self._read) / (2 if was_waiting else 1))
        hold = min(_LONGEST_HOLD, min(self._absences) - drawing - max(self._period, 4 * _LOOK_EVERY))
        self._read = now
        self._due = max(self._due + self._period, now - 3 * self._period)
        await asyncio.sleep(max(self._due - now, hold))
        self._asked = self._now()


def _unread(transport: asyncio.Transport) -> int:
    """The bytes that were written, and that the peer has not read, as far as this machine can tell."""
    if transport.is_closing():
        raise ConnectionError("the reader has left")
    unread = transport.get_write_buffer_size()
    ours = transport.get_extra_info("socket")
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            # A peer's kernel may delay its acknowledgement by 40 ms, so bytes count only until they are sent.
            unread += struct.unpack("i", fcntl.ioctl(ours, _SIOCOUTQNSD, bytes(4)))[0]
            unread += unread_by_peer(ours) or 0
    return unread
