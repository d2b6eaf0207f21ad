"""Raw memory and foreign functions, for kernels. An address is an int, and its owner must outlive its use."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from franka_sim._util.compiled.structs import Array, Struct

MOST_WORDS = 80
"""Of the arguments of a kernel that `invoke` calls."""
_WORD = ir.IntType(64)
_S = TypeVar("_S", bound=Struct)
_Generator = Callable[[Any, Any, Any, Sequence[Any]], object]
"""Writes LLVM code, given Numba's context, a builder, the signature and the arguments."""


def c_function(name: str, returns: str, arguments: int) -> Callable[..., int]:
    """A function of libc or of Python's C API, all of whose arguments are integers or addresses."""
    signature = getattr(types, returns)(*[types.int64] * arguments)
    return cast("Callable[..., int]", types.ExternalFunction(name, signature))


def _of_one(result: Any, generate: _Generator) -> object:
    return intrinsic(lambda _, argument: (result(types.unliteral(argument)), generate))


def _of_two(result: Any, generate: _Generator) -> object:
    return intrinsic(lambda _, first, second: (result(types.int64, types.int64), generate))


def _load(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> object:
    return builder.load(builder.inttoptr(values[0], context.get_data_type(signature.return_type).as_pointer()))


def _to_record(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> object:
    return builder.inttoptr(values[0], context.get_value_type(signature.return_type))


def _to_array(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> object:
    array = context.make_array(signature.return_type)(context, builder)
    size = _WORD(signature.return_type.dtype.bitwidth // 8)
    populate_array(array, builder.inttoptr(values[0], array.data.type), [values[1]], [size], size, None)
    return array._getvalue()


def _invoke(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> object:
    """In Numba's calling convention, the places for the result and for an exception come first.

    It always passes MOST_WORDS words: in C's conventions, a function ignores those that it does not take.
    """
    result, exception = (cgutils.alloca_once(builder, _WORD) for _ in range(2))
    builder.store(_WORD(0), result)
    first = builder.inttoptr(values[1], _WORD.as_pointer())
    words = [builder.load(builder.gep(first, [_WORD(index)])) for index in range(MOST_WORDS)]
    kind = ir.FunctionType(ir.IntType(32), [result.type, exception.type, *[_WORD] * MOST_WORDS])
    builder.call(builder.inttoptr(values[0], kind.as_pointer()), [result, exception, *words])
    return builder.load(result)


def struct_at(kind: type[_S]) -> Callable[[int], _S]:
    """Returns the function with which a kernel finds such a struct at an address."""
    return cast("Callable[[int], _S]", _of_one(kind._numba_type_, _to_record))


byte_at = cast("Callable[[int], int]", _of_one(types.uint8, _load))
int_at = cast("Callable[[int], int]", _of_one(types.int32, _load))
word_at = cast("Callable[[int], int]", _of_one(types.int64, _load))
real_at = cast("Callable[[int], float]", _of_one(types.float64, _load))
reals_at = cast("Callable[[int, int], Array]", _of_two(types.float64[::1], _to_array))
floats_at = cast("Callable[[int, int], Array]", _of_two(types.float32[::1], _to_array))
"""Both take the address and the count."""
address_of = cast(
    "Callable[[object], int]", _of_one(types.int64, lambda _, builder, __, values: builder.ptrtoint(values[0], _WORD))
)
"""Of a record or a struct."""
invoke = cast("Callable[[int, int], int]", _of_two(types.int64, _invoke))
"""Takes the addresses of a kernel's machine code and of its arguments, and returns its result."""
copy_bytes = c_function("memcpy", "int64", 3)
fill_bytes = c_function("memset", "int64", 3)
compare_bytes = c_function("memcmp", "int32", 3)
