"""NumPy views of the 1 kHz structs, derived from their `construct` declarations."""

import functools

import numpy as np
from construct import Array, Construct, Flag, Struct


@functools.cache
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
