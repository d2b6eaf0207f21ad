"""A file that is valid MCAP after every flush, so that a kill or a full disk leaves one that any reader opens."""

import contextlib
import os
import struct
from pathlib import Path

from franka_sim.apps.recording.flight.format import MAGIC

# DataEnd, and a Footer without a summary. The next flush writes over them.
_SEAL = struct.pack("<BQI", 0x0F, 4, 0) + struct.pack("<BQQQI", 0x02, 20, 0, 0, 0) + MAGIC


class SealedFile:
    """A new file for MCAP's writer, with an ending after each flush. It raises FileExistsError if the path exists."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("xb", buffering=0)
        self._pending = bytearray()
        self._end = 0  # of the flushed bytes, without the seal

    def write(self, data: bytes) -> int:
        self._pending += data
        return len(data)

    def tell(self) -> int:
        return self._end + len(self._pending)

    def flush(self, seal: bytes = _SEAL) -> None:
        descriptor = self._file.fileno()
        data = memoryview(bytes(self._pending) + seal)
        try:
            written = 0
            while written < len(data):
                written += os.pwrite(descriptor, data[written:], self._end + written)
        except OSError:
            with contextlib.suppress(OSError):  # back to the last seal, whose bytes are ours already
                os.ftruncate(descriptor, self._end + len(_SEAL))
                os.pwrite(descriptor, _SEAL, self._end)
            raise
        self._end = self.tell()
        self._pending.clear()

    def close(self) -> None:
        """Closes the file without a seal. Call it after the writer's own ending, which has the index."""
        with self._file:
            self.flush(b"")
