"""Raw memory and C functions, for kernels. An address is an int, and its owner must outlive its use.

Each function has two forms: one that writes LLVM code, and one for kernels that run as plain Python.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from franka_sim._util.compiled.structs import Array, Struct
from franka_sim._util.jit import PLAIN_PYTHON

ARGUMENT_COUNTS = (4, 24, 80)
"""The numbers of 64-bit words that `invoke` can pass. A C function ignores those that it does not take."""
_WORD = ir.IntType(64)
_STATUS = ir.IntType(32)
_S = TypeVar("_S", bound=Struct)


def c_function(name: str, returns: str, arguments: int) -> Callable[..., int]:
    """A function of libc, all of whose arguments are integers or addresses. `returns` is "int32" or "int64"."""
    if PLAIN_PYTHON:
        prototype = ctypes.CFUNCTYPE(getattr(ctypes, f"c_{returns}"), *[ctypes.c_int64] * arguments, use_errno=True)
        return prototype((name, ctypes.CDLL(None)))
    signature = getattr(types, returns)(*[types.int64] * arguments)
    return cast("Callable[..., int]", types.ExternalFunction(name, signature))


def _number_at(kind: Any) -> Callable[[int], Any]:
    def load(context: Any, builder: Any, _: object, values: Sequence[Any]) -> object:
        return builder.load(builder.inttoptr(values[0], context.get_data_type(kind).as_pointer()))

    if PLAIN_PYTHON:
        c_type = np.ctypeslib.as_ctypes_type(kind.name)
        return lambda address: c_type.from_address(int(address)).value
    return cast("Callable[[int], Any]", intrinsic(lambda _, address: (kind(types.int64), load)))


def _array_at(kind: Any) -> Callable[[int, int], Array]:
    def wrap(context: Any, builder: Any, _: object, values: Sequence[Any]) -> object:
        array = context.make_array(kind[::1])(context, builder)
        size = _WORD(kind.bitwidth // 8)
        populate_array(array, builder.inttoptr(values[0], array.data.type), [values[1]], [size], size, None)
        return array._getvalue()

    if PLAIN_PYTHON:
        return lambda address, count: _view(np.dtype(kind.name), address, count)
    signature = kind[::1](types.int64, types.int64)
    return cast("Callable[[int, int], Array]", intrinsic(lambda _, address, count: (signature, wrap)))


def _view(dtype: np.dtype[Any], address: int, count: int) -> Any:
    return np.asarray((ctypes.c_uint8 * int(count * dtype.itemsize)).from_address(int(address))).view(dtype)


def struct_at(kind: type[_S]) -> Callable[[int], _S]:
    """Returns the function with which a kernel finds such a struct at an address."""
    record: Any = kind._numba_type_

    def convert(context: Any, builder: Any, _: object, values: Sequence[Any]) -> object:
        return builder.inttoptr(values[0], context.get_value_type(record))

    if PLAIN_PYTHON:
        return lambda address: kind.over(_view(kind.DTYPE, address, 1))
    return cast("Callable[[int], _S]", intrinsic(lambda _, address: (record(types.int64), convert)))


def _address(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> object:
    if isinstance(kind := signature.args[0], types.Array):
        return builder.ptrtoint(context.make_array(kind)(context, builder, values[0]).data, _WORD)
    return builder.ptrtoint(values[0], _WORD)


def _invoke(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> object:
    """A compiled kernel is `status f(&result, &exception, arguments...)`. Its failure becomes the caller's."""
    code, arguments, count = values
    result = cgutils.alloca_once_value(builder, _WORD(0))
    status = cgutils.alloca_once(builder, _STATUS)
    exception = builder.function.args[1]
    first = builder.inttoptr(arguments, _WORD.as_pointer())
    for passed in ARGUMENT_COUNTS:
        with builder.if_then(builder.icmp_signed("==", count, _WORD(passed))):
            words = [builder.load(builder.gep(first, [_WORD(index)])) for index in range(passed)]
            kind = ir.FunctionType(_STATUS, [result.type, exception.type, *[_WORD] * passed])
            builder.store(builder.call(builder.inttoptr(code, kind.as_pointer()), [result, exception, *words]), status)
    failures = [builder.icmp_signed("!=", builder.load(status), _STATUS(success)) for success in (0, -2)]
    with builder.if_then(builder.and_(*failures), likely=False):
        builder.ret(builder.load(status))
    return builder.load(result)


int_at: Callable[[int], int] = _number_at(types.int32)
byte_at: Callable[[int], int] = _number_at(types.uint8)
word_at: Callable[[int], int] = _number_at(types.int64)
real_at: Callable[[int], float] = _number_at(types.float64)
reals_at = _array_at(types.float64)
"""`reals_at(address, count)` is the array of float64 at that address."""
floats_at = _array_at(types.float32)
"""`floats_at(address, count)` is the array of float32 at that address."""
address_of: Callable[[Any], int] = (
    (lambda value: int(getattr(value, "array", value).ctypes.data))
    if PLAIN_PYTHON
    else intrinsic(lambda _, value: (types.int64(value), _address))
)
"""The address of a struct or an array, which may be a field of a struct. `field` gives that of any other field."""
invoke: Callable[[int, int, int], int] = intrinsic(lambda _, code, words, count: (types.int64(*[code] * 3), _invoke))
"""`invoke(code, arguments, count)` calls a kernel's machine code with the words at an address, and gives its result."""
copy_bytes = c_function("memcpy", "int64", 3)
fill_bytes = c_function("memset", "int64", 3)
compare_bytes = c_function("memcmp", "int32", 3)
