"""Turns a robot's state into the datagram of a protocol version."""

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.pointers import copy_bytes, floats_at, reals_at
from franka_sim._util.compiled.program import Code, Program, call, sequence
from franka_sim._util.jit import kernel


@kernel
def _copy(target: int, source: int, size: int, narrows: bool) -> None:
    if narrows:
        floats, reals = floats_at(target, size // 8), reals_at(source, size // 8)
        for i in range(size // 8):
            floats[i] = reals[i]
    else:
        copy_bytes(target, source, size)


class Packer:
    """Copies the one record in `source` into `datagram`, whose fields may be float32 where the record's are float64.

    Neighbouring fields of one type move as one run, so a RobotState takes four copies.
    """

    def __init__(self, source: NDArray[np.void], wire: np.dtype[np.void]) -> None:
        self.datagram = bytearray(wire.itemsize)
        target = np.frombuffer(self.datagram, np.uint8)
        self.address: int = target.ctypes.data
        runs: list[tuple[int, int, int, bool]] = []
        assert source.dtype.fields and wire.fields
        for name, (wire_type, to, *_) in wire.fields.items():
            source_type, start, *_ = source.dtype.fields[name]
            narrows = source_type.base != wire_type.base
            size = wire_type.itemsize * (1 + narrows)  # of the source; an older version may send only part of a field
            assert source_type.base.char + wire_type.base.char == "df" or not narrows
            if runs and runs[-1][3] == narrows and sum(runs[-1][1:3]) == source.ctypes.data + start:
                runs[-1] = (*runs[-1][:2], runs[-1][2] + size, narrows)
            else:
                runs.append((self.address + to, source.ctypes.data + start, size, narrows))
        self.packing = sequence(Code(owners=[source, target]), [call(_copy, *run) for run in runs])
        self._pack = Program(self.packing)

    def pack(self) -> bytearray:
        """The record's current values. The buffer is reused by the next call."""
        self._pack()
        return self.datagram
