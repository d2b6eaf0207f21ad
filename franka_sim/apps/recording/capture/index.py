"""Where each state and command lies in a capture. The index is in a nameless file, so its length costs no memory."""

import os
import tempfile
import weakref
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.errors import SetupError
from franka_sim.apps.recording.capture.container import CaptureFile
from franka_sim.apps.recording.capture.network import LOST, Extents

PIECE = 1000  # ticks
_MOST_SPAN = 8 << 20  # bytes
_MARGIN = 1 << 16
_MOST_ROWS = 4 * PIECE  # that wait in memory, even if their tick stands still


class Block(NamedTuple):
    """Datagrams of one size, each with its tick, its time in s and one more number."""

    ticks: NDArray[np.int64]
    times: NDArray[np.float64]
    counts: NDArray[np.float64]
    size: int
    data: bytes


class Index:
    """The file that all tracks of a capture share."""

    def __init__(self, capture: CaptureFile) -> None:
        self.capture = capture
        self._size = 0
        self._span = 0, memoryview(b"")  # the capture's bytes that were read last, after their offset
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        except OSError as error:
            raise self._no_room(error) from None
        weakref.finalize(self, self._file.close)

    def write(self, data: bytes) -> int:
        """Returns the data's offset."""
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise self._no_room(error) from None
        self._size += len(data)
        return self._size - len(data)

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)

    def gather(self, extents: NDArray[np.int64]) -> bytes:
        """Those parts of the capture, joined. A piece's tracks share one read, unless much else lies between them."""
        found = extents[extents[:, 0] != LOST]
        if not len(found):
            return b""
        start, end = int(found[:, 0].min()), int(found.sum(axis=1).max())
        parts = zip(*extents.T.tolist(), strict=True)
        if end - start > _MOST_SPAN:
            return b"".join([bytes(size) if at == LOST else self.capture.read(at, size) for at, size in parts])
        base, span = self._span
        if start < base or end > base + len(span):
            base = max(0, start - _MARGIN)
            self._span = base, span = base, memoryview(self.capture.read(base, end + _MARGIN - base))
        return b"".join([bytes(size) if at == LOST else span[at - base : at - base + size] for at, size in parts])

    def _no_room(self, error: OSError) -> SetupError:
        return SetupError(f"cannot write a temporary index of {self.capture.path}: {error.strerror}; set TMPDIR")


class Track:
    """One device's datagrams of one kind. A piece is the ticks with one quotient by PIECE."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self.pieces: dict[int, list[tuple[int, int, int, int]]] = defaultdict(list)
        """Each piece's blocks: the offset in the index, the counts of rows' and extents' numbers, and the size."""
        self.sizes: set[int] = set()
        self._piece = self._size = -1
        self._rows: list[float] = []
        self._extents: list[int] = []

    def add(self, tick: int, time: float, count: int, size: int, extents: Extents) -> None:
        if tick // PIECE != self._piece or size != self._size or len(self._rows) > 3 * _MOST_ROWS:
            self.flush()
            self._piece, self._size = tick // PIECE, size
        self._rows += (tick, time, count)
        self._extents += extents

    def flush(self) -> None:
        if self._rows:
            offset = self._index.write(array("d", self._rows).tobytes() + array("q", self._extents).tobytes())
            self.pieces[self._piece].append((offset, len(self._rows), len(self._extents), self._size))
            self.sizes.add(self._size)
            self._rows, self._extents = [], []

    def blocks(self, piece: int) -> Iterator[Block]:
        capture = self._index.capture
        for offset, numbers, places, size in self.pieces.get(piece, ()):
            stored = self._index.read(offset, 8 * (numbers + places))
            ticks, times, counts = np.frombuffer(stored, np.float64, numbers).reshape(-1, 3).T
            data = self._index.gather(np.frombuffer(stored, np.int64, places, 8 * numbers).reshape(-1, 2))
            if len(data) != size * len(ticks):
                raise SetupError(f"{capture.path} has changed since it was opened")
            yield Block(ticks.astype(np.int64), times, counts, size, data)
