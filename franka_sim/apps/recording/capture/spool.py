"""Keeps a capture's states and commands in a nameless file, compressed, so that its length costs no memory."""

import os
import tempfile
import weakref
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError

PIECE = 1000  # ticks
_MOST_ROWS = 4 * PIECE  # that wait in memory, even if their tick stands still
_ON_DISK = "/var/tmp"


def temporary_folder() -> str:
    """TMPDIR, or else one on a disk. Many systems keep /tmp in memory."""
    return _ON_DISK if "TMPDIR" not in os.environ and os.access(_ON_DISK, os.W_OK) else tempfile.gettempdir()


class Block(NamedTuple):
    """Datagrams of one size, each with its tick, its time in s and one more number."""

    ticks: NDArray[np.int64]
    times: NDArray[np.float64]
    counts: NDArray[np.float64]
    size: int
    data: memoryview


class Spool:
    """The file that all tracks of a capture share."""

    def __init__(self) -> None:
        self._size = 0
        self._compress = zstandard.ZstdCompressor(level=-3).compress
        try:
            self._file = tempfile.TemporaryFile(dir=temporary_folder())  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from None
        weakref.finalize(self, self._file.raw.close)  # the buffer's own close would try a failed write again

    def write(self, data: bytes) -> tuple[int, int]:
        """Returns the offset and the size that `read` takes."""
        packed = self._compress(data)
        try:
            self._file.write(packed)
            self._file.flush()
        except OSError as error:
            raise _no_room(error) from None
        self._size += len(packed)
        return self._size - len(packed), len(packed)

    def read(self, offset: int, size: int) -> bytes:
        return zstandard.decompress(os.pread(self._file.fileno(), size, offset))


def _no_room(error: OSError) -> SetupError:
    return SetupError(f"cannot keep a capture's states in {temporary_folder()}: {error.strerror}; set TMPDIR")


class Track:
    """One device's datagrams of one kind. A piece is the ticks with one quotient by PIECE."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self.pieces: dict[int, list[tuple[int, int, int, int]]] = defaultdict(list)
        """Each piece's blocks: the offset and the size in the spool, and the count and the size of the datagrams."""
        self.sizes: set[int] = set()
        self._piece = self._size = -1
        self._rows: list[float] = []
        self._datagrams: list[bytes] = []

    def add(self, tick: int, time: float, count: int, data: bytes) -> None:
        if tick // PIECE != self._piece or len(data) != self._size or len(self._datagrams) > _MOST_ROWS:
            self.flush()
            self._piece, self._size = tick // PIECE, len(data)
        self._rows += (tick, time, count)
        self._datagrams.append(data)

    def flush(self) -> None:
        if self._rows:
            place = self._spool.write(b"".join([array("d", self._rows), *self._datagrams]))
            self.pieces[self._piece].append((*place, len(self._datagrams), self._size))
            self.sizes.add(self._size)
            self._rows, self._datagrams = [], []

    def blocks(self, piece: int) -> Iterator[Block]:
        for offset, length, count, size in self.pieces.get(piece, ()):
            stored = self._spool.read(offset, length)
            rows = np.frombuffer(stored, np.float64, 3 * count)
            ticks, times, counts = rows.reshape(-1, 3).T
            # libpcap counts microseconds, and a float of Unix time has blurred them.
            yield Block(ticks.astype(np.int64), times.round(6), counts, size, memoryview(stored)[rows.nbytes :])
