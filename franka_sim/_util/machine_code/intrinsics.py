"""The LLVM code of the functions in `compiled.pointers`. Each function here gives Numba's type for one of those."""

from collections.abc import Sequence

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from franka_sim._util.machine_code.calling import SUCCESSES
from franka_sim._util.machine_code.compiler import type_of

_WORD = ir.IntType(64)
_STATUS = ir.IntType(32)


def c_function(name: str, returns: str, arguments: int) -> object:
    return types.ExternalFunction(name, getattr(types, returns)(*[types.int64] * arguments))


def number_at(dtype: np.dtype[np.generic]) -> object:
    kind = numba.from_dtype(dtype)

    def load(context: BaseContext, builder: ir.IRBuilder, _: object, values: Sequence[ir.Value]) -> object:
        return builder.load(builder.inttoptr(values[0], context.get_data_type(kind).as_pointer()))

    return type_of(intrinsic(lambda _, address: (kind(types.int64), load)))


def array_at(dtype: np.dtype[np.generic]) -> object:
    kind = numba.from_dtype(dtype)[::1]

    def wrap(context: BaseContext, builder: ir.IRBuilder, _: object, values: Sequence[ir.Value]) -> object:
        array = context.make_array(kind)(context, builder)
        size = _WORD(dtype.itemsize)
        populate_array(array, builder.inttoptr(values[0], array.data.type), [values[1]], [size], size, None)
        return array._getvalue()

    return type_of(intrinsic(lambda _, address, count: (kind(types.int64, types.int64), wrap)))


def struct_at(dtype: np.dtype[np.generic]) -> object:
    record = numba.from_dtype(dtype)

    def convert(context: BaseContext, builder: ir.IRBuilder, _: object, values: Sequence[ir.Value]) -> object:
        return builder.inttoptr(values[0], context.get_value_type(record))

    return type_of(intrinsic(lambda _, address: (record(types.int64), convert)))


def address_of() -> object:
    def convert(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> object:
        if isinstance(kind := signature.args[0], types.Array):
            return builder.ptrtoint(context.make_array(kind)(context, builder, values[0]).data, _WORD)
        return builder.ptrtoint(values[0], _WORD)

    return type_of(intrinsic(lambda _, value: (types.int64(value), convert)))


def invoke(counts: Sequence[int]) -> object:
    """A compiled kernel is `status f(&result, &exception, arguments...)`. Its failure becomes the caller's."""

    def call(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]) -> object:
        code, arguments, count = values
        result = cgutils.alloca_once_value(builder, _WORD(0))
        status = cgutils.alloca_once(builder, _STATUS)
        exception = builder.function.args[1]
        first = builder.inttoptr(arguments, _WORD.as_pointer())
        for passed in counts:
            with builder.if_then(builder.icmp_signed("==", count, _WORD(passed))):
                words = [builder.load(builder.gep(first, [_WORD(index)])) for index in range(passed)]
                kind = ir.FunctionType(_STATUS, [result.type, exception.type, *[_WORD] * passed])
                function = builder.inttoptr(code, kind.as_pointer())
                builder.store(builder.call(function, [result, exception, *words]), status)
        failures = [builder.icmp_signed("!=", builder.load(status), _STATUS(success)) for success in SUCCESSES]
        with builder.if_then(builder.and_(*failures), likely=False):
            builder.ret(builder.load(status))
        return builder.load(result)

    return type_of(intrinsic(lambda _, code, words, count: (types.int64(*[types.int64] * 3), call)))
