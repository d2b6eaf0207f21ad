"""Keeps the ring's samples for a recorder that is behind, since the ring holds only 4 s of them."""

import os
import tempfile
import threading
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from franka_sim.server.ipc.ring import SLOTS, Ring

BATCH = 1000  # samples
IN_MEMORY, ON_DISK = 1 << 26, 1 << 32  # bytes. A sample takes about 3.2 kB for each robot.


@dataclass(frozen=True)
class _Spooled:
    """A batch in the spool, which is a ring too: `start` counts all bytes written since the spool was last empty."""

    start: int
    size: int


class Backlog:
    """Gives out the ring's samples in order. `rescue` copies those that wait, which costs far less than encoding them.

    Copies go to memory, and beyond that to a nameless file in `folder`. One thread may rescue while another takes.
    """

    def __init__(self, ring: Ring, first: int, folder: Path) -> None:
        self._ring, self._folder, self._turn = ring, folder, threading.Lock()
        self.taken = self._copied = first
        """The number of the next sample to take."""
        self._batches: deque[tuple[int, NDArray[np.void] | _Spooled]] = deque()  # each behind its end's number
        self._in_memory = self._spool_start = self._spool_end = 0
        self._spool: IO[bytes] | None = None

    @property
    def waiting(self) -> int:
        return self._ring.count - self.taken

    def rescue(self) -> None:
        """Where there is no room for a copy, the samples stay in the ring, and may be overwritten."""
        while self._ring.count - self._copied >= BATCH:
            with self._turn:
                end, samples = self._read_ring()
                if self._in_memory + samples.nbytes <= IN_MEMORY:
                    self._in_memory += samples.nbytes
                    self._batches.append((end, samples))
                elif spooled := self._to_spool(samples):
                    self._batches.append((end, spooled))
                else:
                    return
                self._copied = end

    def take(self) -> tuple[NDArray[np.void], int]:
        """Up to BATCH samples, and the number of those before them that are lost."""
        with self._turn:
            if not self._batches:
                self._copied, samples = self._read_ring()
                end = self._copied
            else:
                end, batch = self._batches.popleft()
                if isinstance(batch, _Spooled):
                    samples = self._from_spool(batch)
                else:
                    samples, self._in_memory = batch, self._in_memory - batch.nbytes
            lost, self.taken = end - self.taken - len(samples), end
            return samples, lost

    def clear(self) -> None:
        """Frees the memory and the disk."""
        with self._turn:
            self._batches.clear()
            self._in_memory = 0
            self._close_spool()

    def _read_ring(self) -> tuple[int, NDArray[np.void]]:
        count = self._ring.count
        first = max(self._copied, count - SLOTS + 1)
        end = min(count, first + BATCH)
        return end, self._ring.read(first, end)

    def _to_spool(self, samples: NDArray[np.void]) -> _Spooled | None:
        batch = _Spooled(self._spool_end, samples.nbytes)
        if batch.start + batch.size - self._spool_start > ON_DISK:
            return None
        try:
            self._spool = self._spool or tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            if os.pwrite(self._spool.fileno(), samples.view(np.uint8).data, batch.start % ON_DISK) < batch.size:
                return None
        except OSError:
            return None
        self._spool_end += batch.size
        return batch

    def _from_spool(self, batch: _Spooled) -> NDArray[np.void]:
        assert self._spool
        data = os.pread(self._spool.fileno(), batch.size, batch.start % ON_DISK)
        self._spool_start = batch.start + batch.size
        if self._spool_start == self._spool_end:
            self._close_spool()
        return np.frombuffer(data, self._ring.dtype)

    def _close_spool(self) -> None:
        if self._spool:
            self._spool.close()
        self._spool, self._spool_start, self._spool_end = None, 0, 0
