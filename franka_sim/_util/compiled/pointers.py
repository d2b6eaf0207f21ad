"""Raw memory and C functions, for kernels. An address is an int, and its owner must outlive its use.

Each function has two forms: LLVM code in `machine_code.intrinsics`, and one here for kernels that run as plain Python.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from franka_sim._util.compiled.structs import Array, Struct
from franka_sim._util.jit import PLAIN_PYTHON

ARGUMENT_COUNTS = (4, 24, 80)
"""The numbers of 64-bit words that `invoke` can pass. A C function ignores those that it does not take."""
_S = TypeVar("_S", bound=Struct)


class _Intrinsic:
    """Stands for `intrinsics.NAME(*arguments)` in a kernel, so that only compiling imports Numba."""

    def __init__(self, name: str, *arguments: object) -> None:
        self._name = name
        self._arguments = arguments

    @functools.cached_property
    def _numba_type_(self) -> object:
        from franka_sim._util.machine_code import intrinsics

        return getattr(intrinsics, self._name)(*self._arguments)

    def __call__(self, *arguments: object) -> Any:
        raise TypeError(f"only a compiled kernel can call {self._name}")


def c_function(name: str, returns: str, arguments: int) -> Callable[..., int]:
    """A function of libc, all of whose arguments are integers or addresses. `returns` is "int32" or "int64"."""
    if PLAIN_PYTHON:
        prototype = ctypes.CFUNCTYPE(getattr(ctypes, f"c_{returns}"), *[ctypes.c_int64] * arguments, use_errno=True)
        return prototype((name, ctypes.CDLL(None)))
    return _Intrinsic("c_function", name, returns, arguments)


def _number_at(kind: type[np.generic]) -> Callable[[int], Any]:
    if PLAIN_PYTHON:
        c_type: Any = np.ctypeslib.as_ctypes_type(np.dtype(kind).name)
        return lambda address: c_type.from_address(int(address)).value
    return _Intrinsic("number_at", np.dtype(kind))


def _array_at(kind: type[np.generic]) -> Callable[[int, int], Array]:
    if PLAIN_PYTHON:
        return lambda address, count: _view(np.dtype(kind), address, count)
    return _Intrinsic("array_at", np.dtype(kind))


def _view(dtype: np.dtype[Any], address: int, count: int) -> Any:
    return np.asarray((ctypes.c_uint8 * int(count * dtype.itemsize)).from_address(int(address))).view(dtype)


def struct_at(kind: type[_S]) -> Callable[[int], _S]:
    """Returns the function with which a kernel finds such a struct at an address."""
    if PLAIN_PYTHON:
        return lambda address: kind.over(_view(kind.DTYPE, address, 1))
    return _Intrinsic("struct_at", kind.DTYPE)


int_at: Callable[[int], int] = _number_at(np.int32)
byte_at: Callable[[int], int] = _number_at(np.uint8)
word_at: Callable[[int], int] = _number_at(np.int64)
real_at: Callable[[int], float] = _number_at(np.float64)
reals_at = _array_at(np.float64)
"""`reals_at(address, count)` is the array of float64 at that address."""
floats_at = _array_at(np.float32)
"""`floats_at(address, count)` is the array of float32 at that address."""
address_of: Callable[[Any], int] = (
    (lambda value: int(getattr(value, "array", value).ctypes.data)) if PLAIN_PYTHON else _Intrinsic("address_of")
)
"""The address of a struct or an array, which may be a field of a struct. `field` gives that of any other field."""
invoke: Callable[[int, int, int], int] = _Intrinsic("invoke", ARGUMENT_COUNTS)
"""`invoke(code, arguments, count)` calls a kernel's machine code with the words at an address, and gives its result."""
copy_bytes = c_function("memcpy", "int64", 3)
fill_bytes = c_function("memset", "int64", 3)
compare_bytes = c_function("memcmp", "int32", 3)
