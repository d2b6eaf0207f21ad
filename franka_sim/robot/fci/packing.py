"""Turns a robot's state into the datagram of a protocol version."""

import numpy as np
from numpy.typing import NDArray

from franka_sim._util.compiled.pointers import copy_bytes, floats_at, reals_at
from franka_sim._util.compiled.program import Code, Program, call, sequence
from franka_sim._util.compiled.structs import Struct, struct
from franka_sim._util.jit import kernel


@struct
class _Run(Struct):
    """Neighbouring fields that move as one copy, between two addresses."""

    target: int
    source: int
    size: int  # bytes of the source
    narrows: bool  # from float64 to float32


@kernel
def _copy(run: _Run) -> None:
    if run.narrows:
        floats = floats_at(run.target, run.size // 8)
        for i, value in enumerate(reals_at(run.source, len(floats))):
            floats[i] = value
    else:
        copy_bytes(run.target, run.source, run.size)


class Packer:
    """Copies the one record in `source` into `datagram`, whose fields may be float32 where the record's are float64."""

    def __init__(self, source: NDArray[np.void], wire: np.dtype[np.void]) -> None:
        self.datagram = bytearray(wire.itemsize)
        target = np.frombuffer(self.datagram, np.uint8)
        self.address: int = target.ctypes.data
        runs: list[_Run] = []
        assert source.dtype.fields and wire.fields
        for name, (wire_type, to, *_) in wire.fields.items():
            source_type, start, *_ = source.dtype.fields[name]
            narrows = source_type.base != wire_type.base
            size = wire_type.itemsize * (1 + narrows)  # of the source; an older version may send only part of a field
            assert source_type.base.char + wire_type.base.char == "df" or not narrows
            at = source.ctypes.data + start
            if not runs or runs[-1].narrows != narrows or runs[-1].source + runs[-1].size != at:
                runs.append(_Run(target=self.address + to, source=at, narrows=narrows))
            runs[-1].size += size
        self.packing = sequence(Code(owners=[source, target]), [call(_copy, run) for run in runs])
        self._pack = Program(self.packing)

    def pack(self) -> bytearray:
        """The record's current values. The buffer is reused by the next call."""
        self._pack()
        return self.datagram
