"""Structs: records whose fields Python reads as attributes, several times faster than a NumPy record's."""

import ctypes
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast, get_args

import numba
import numpy as np
from numpy.typing import NDArray

from franka_sim._util.jit import Record

_C_TYPES: dict[type, Any] = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_double}
_S = TypeVar("_S", bound="type[Struct]")


class Struct(ctypes.Structure):
    """Derive from it, annotate the fields, and decorate the class with `struct`. A kernel's argument can be one."""

    DTYPE: ClassVar[np.dtype[np.void]]
    _numba_type_: ClassVar[object]

    @property
    def array(self) -> NDArray[np.uint8]:
        """Its bytes."""
        return np.frombuffer(memoryview(self), np.uint8)

    @property
    def data(self) -> memoryview:
        """The attribute by which Numba takes a record."""
        return self.array.data


def struct(cls: _S) -> _S:
    """A field is a bool, an int, a float, or an array of them, such as `Annotated[list[int], ctypes.c_uint8 * 4]`."""
    cls._fields_ = [(name, _C_TYPES.get(kind) or get_args(kind)[1]) for name, kind in cls.__annotations__.items()]
    cls.DTYPE = cast("np.dtype[np.void]", np.dtype(cls))
    cls._numba_type_ = numba.from_dtype(cls.DTYPE)
    return cls


@struct
class Switch(Struct):
    on: bool


@dataclass(frozen=True)
class Field:
    """Where one field of a struct or a record is in memory. It keeps its owner alive."""

    owner: object
    address: int
    size: int


def field(owner: Struct | Record, name: str) -> Field:
    fields = (owner.DTYPE if isinstance(owner, Struct) else owner.array.dtype).fields
    assert fields
    kind, offset = fields[name][:2]
    return Field(owner, owner.array.ctypes.data + offset, kind.itemsize)
