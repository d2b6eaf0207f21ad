"""NumPy views of the 1 kHz structs, derived from their `construct` declarations."""

from typing import Any

import numpy as np
from construct import Array, Construct, Flag, Struct
from numpy.typing import NDArray


def record_dtype(struct: Struct, align: bool = False) -> np.dtype[np.void]:
    """The structured dtype with the struct's fields; unless aligned, with its exact bytes too."""
    return np.dtype([(field.name, _field_dtype(field.subcon)) for field in struct.subcons], align=align)


def _field_dtype(field: Construct) -> np.dtype[np.generic]:
    if isinstance(field, Struct):
        return record_dtype(field)
    if isinstance(field, Array):
        return np.dtype((_field_dtype(field.subcon), (field.count,)))
    if field is Flag:
        return np.dtype(np.uint8)  # any byte may arrive, and only 0 and 1 are safe in a bool
    code = field.fmtstr[-1]
    return np.dtype(f"<{'f' if code in 'fd' else 'u' if code.isupper() else 'i'}{field.length}")


class Packer:
    """Copies the one record in `source` into a datagram whose fields have other types.

    Neighbouring fields of one type move as one run, so a RobotState takes four copies.
    """

    def __init__(self, source: NDArray[np.void], wire: np.dtype[np.void]) -> None:
        self._datagram = bytearray(wire.itemsize)
        runs: list[list[Any]] = []  # source type, source offset, wire type, wire offset, count
        assert source.dtype.fields and wire.fields
        for name, (wire_type, wire_offset, *_) in wire.fields.items():
            source_type, source_offset, *_ = source.dtype.fields[name]
            count = wire_type.itemsize // wire_type.base.itemsize
            last = runs[-1] if runs else None
            if (
                last
                and (last[0], last[2]) == (source_type.base, wire_type.base)
                and last[1] + last[4] * last[0].itemsize == source_offset
            ):
                last[4] += count
            else:
                runs.append([source_type.base, source_offset, wire_type.base, wire_offset, count])
        self._runs = [
            (np.frombuffer(self._datagram, to_type, count, to), np.frombuffer(source, from_type, count, start))
            for from_type, start, to_type, to, count in runs
        ]

    def pack(self) -> bytearray:
        """The record's current values. The buffer is reused by the next call."""
        for target, source in self._runs:
            target[...] = source
        return self._datagram
