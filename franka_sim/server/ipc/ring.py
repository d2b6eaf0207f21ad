"""A ring buffer of ticks in shared memory. The writer never waits: a slow reader learns how much it has missed."""

import mmap
import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from franka_sim.robot.fci.robot import COMMAND, STATE

SLOTS = 4096
_HEADER = 64
TWIN, SOURCE = 1, 2
"""Whose state a mirrored robot's is: the twin's, which only follows positions, or that of the robot that it mirrors."""
ROBOT = np.dtype(
    [
        ("state", STATE),
        ("lost_in_a_row", "u4"),
        ("connected", "u4"),
        ("mirrored", "u4"),  # 0, TWIN or SOURCE
        ("commands", "u8"),  # how many commands the robot has taken; `command` is the last of them
        ("command", COMMAND),
    ],
    align=True,
)


def slot_dtype(roles: Sequence[str], positions: int, looks: int) -> np.dtype[np.void]:
    """The layout of one sample, for these robots and so many numbers of positions and of looks."""
    return np.dtype(
        [
            ("elapsed", "u8"),  # ticks since the server started; a reset does not rewind it
            ("ticked", "u4"),  # 0 for a change between ticks
            ("held", "u4"),  # ticks for which the task's objects have been in place
            ("positions", "f8", (positions,)),
            ("looks", "f8", (looks,)),
            *((role, ROBOT) for role in roles),
        ],
        align=True,
    )


class Ring:
    """The last SLOTS samples, after a header that counts them. There is one writer, and any number of readers."""

    def __init__(self, descriptor: int, dtype: np.dtype[np.void], writer: bool = False) -> None:
        self.dtype = dtype
        size = _HEADER + SLOTS * dtype.itemsize
        if writer:
            os.ftruncate(descriptor, size)
        self._memory = memory = mmap.mmap(descriptor, size, access=mmap.ACCESS_WRITE if writer else mmap.ACCESS_READ)
        self._count, self._ended = (memoryview(memory)[start : start + 8].cast("Q") for start in (0, 8))
        self._slots = np.frombuffer(memory, (np.void, dtype.itemsize), SLOTS, _HEADER)  # as bytes, which copy fastest
        if writer:
            np.frombuffer(memory, np.uint8)[:] = 0  # so that no tick pays for a page fault

    @property
    def count(self) -> int:
        """The samples written so far."""
        return self._count[0]

    @property
    def has_ended(self) -> bool:
        """Whether the writer has said that no sample follows, which a killed one cannot."""
        return bool(self._ended[0])

    def end(self) -> None:
        self._ended[0] = 1

    def write(self, sample: memoryview) -> None:
        count = self._count[0]
        start = _HEADER + count % SLOTS * len(sample)
        self._memory[start : start + len(sample)] = sample
        self._count[0] = count + 1

    def read(self, first: int, end: int, stride: int = 1) -> NDArray[np.void]:
        """Copies of the samples from `first` up to `end`, less the oldest ones if those have been overwritten."""
        numbers = np.arange(max(first, end - SLOTS, 0), end, stride)
        samples = self._slots[numbers % SLOTS].view(self.dtype)
        return samples[np.searchsorted(numbers, self.count - SLOTS + 1) :]
