"""Keeps the ring's samples for a recorder that is behind, since the ring holds only 4 s of them."""

import contextlib
import os
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from franka_sim.server.ipc.ring import SLOTS, Ring

BATCH = 1000  # samples
IN_MEMORY = 1 << 26  # bytes. A sample takes about 3.2 kB for each robot.
ON_DISK = 1 << 32  # bytes


class Backlog:
    """Gives out the ring's samples in order. `rescue` copies those that wait, which costs far less than encoding them.

    Copies go to memory, and beyond that to a nameless file in `folder`. One thread may rescue while another takes.
    """

    def __init__(self, ring: Ring, first: int, folder: Path) -> None:
        self._ring = ring
        self._folder = folder
        self._turn = threading.Lock()
        self.taken = self._copied = first  # the numbers of the next sample to take, and to copy
        # Each copy: the number of the sample after it, and its samples or else their size in the spool.
        self._batches: deque[tuple[int, NDArray[np.void] | int]] = deque()
        self._in_memory = 0
        self._spool: IO[bytes] | None = None  # a ring too, of ON_DISK bytes
        self._spool_start = self._spool_end = 0  # the bytes read and written since the spool was last empty

    @property
    def waiting(self) -> int:
        return self._ring.count - self.taken

    def rescue(self) -> None:
        """Copies whole batches out of the ring. Those that have no room stay there, and may be overwritten."""
        while self._ring.count - self._copied >= BATCH:
            with self._turn:
                end, samples = self._read_ring()
                if self._in_memory + samples.nbytes <= IN_MEMORY:
                    self._in_memory += samples.nbytes
                    self._batches.append((end, samples))
                elif self._to_spool(samples):
                    self._batches.append((end, samples.nbytes))
                else:
                    return
                self._copied = end

    def take(self) -> tuple[NDArray[np.void], int]:
        """Up to BATCH samples, and the number of those before them that are lost."""
        with self._turn:
            if not self._batches:
                end, samples = self._read_ring()
                self._copied = end
            else:
                end, batch = self._batches.popleft()
                samples = self._from_spool(batch) if isinstance(batch, int) else batch
                self._in_memory -= 0 if isinstance(batch, int) else batch.nbytes
            lost = end - self.taken - len(samples)
            self.taken = end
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

    def _to_spool(self, samples: NDArray[np.void]) -> bool:
        """Returns whether there was room."""
        end = self._spool_end + samples.nbytes
        with contextlib.suppress(OSError):
            if end - self._spool_start <= ON_DISK:
                self._spool = self._spool or tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
                data = samples.view(np.uint8).data
                if os.pwrite(self._spool.fileno(), data, self._spool_end % ON_DISK) == samples.nbytes:
                    self._spool_end = end
        return self._spool_end == end

    def _from_spool(self, size: int) -> NDArray[np.void]:
        assert self._spool
        data = os.pread(self._spool.fileno(), size, self._spool_start % ON_DISK)
        self._spool_start += size
        if self._spool_start == self._spool_end:
            self._close_spool()
        return np.frombuffer(data, self._ring.dtype)

    def _close_spool(self) -> None:
        if self._spool:
            self._spool.close()
        self._spool = None
        self._spool_start = self._spool_end = 0
