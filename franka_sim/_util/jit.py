"""Kernels: the functions of the 1 kHz tick that Numba compiles, and the records (C structs) that hold their state.

Kernels use scalar loops, tuples and preallocated records only. Array expressions and slice assignments would
multiply the compile time of the first start. Each function is compiled for its annotations and nothing else, so
nothing can compile during a motion.
"""

import functools
import inspect
import logging
import time
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar, cast, get_args, get_origin

import numba
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher

from franka_sim._util.compiled.structs import Array, Ints, Table
from franka_sim._util.kernel_cache import load_kernels

log = logging.getLogger(__name__)

_F = TypeVar("_F", bound=Callable[..., object])
_R = TypeVar("_R")
_kernels: list[Dispatcher] = []
_helpers: list[Dispatcher] = []
_TELL_EVERY = 2.0  # s


def kernel(function: _F) -> _F:
    """A function that Python or a program calls. It is compiled once and kept on disk, and must not raise."""
    _kernels.append(numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, _nrt=False))
    return cast(_F, _kernels[-1])


def helper(function: _F) -> _F:
    """A function that only kernels call. It has no entry point for Python, which saves compile time."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    _helpers.append(numba.njit(function, error_model="numpy", **options))
    return cast(_F, _helpers[-1])


def bind(function: Callable[..., _R], *arguments: object) -> Callable[..., _R]:
    """A compiled kernel with its first arguments, for the tick. Any further ones must be numbers.

    Their types are checked once, here. Numba's own check at every call takes longer than most kernels do.
    """
    result = _checked(function, arguments)
    rest = result.signature.args[len(arguments) :]
    assert all(isinstance(kind, numba.types.Number | numba.types.Boolean) for kind in rest)
    return functools.partial(result.entry_point, *arguments)


def machine_code(function: Callable[..., object], arguments: Sequence[object]) -> int:
    """The address of a kernel's machine code, if these are all its arguments."""
    result = _checked(function, arguments)
    assert len(arguments) == len(result.signature.args)
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _checked(function: Callable[..., object], arguments: Sequence[object]) -> CompileResult:
    dispatcher = cast(Dispatcher, function)
    if not dispatcher.overloads:
        compile_kernels()
    (result,) = dispatcher.overloads.values()
    given = tuple(getattr(argument, "_numba_type_", None) or numba.typeof(argument) for argument in arguments)
    assert given == result.signature.args[: len(arguments)], f"{function.__name__} takes {result.signature.args}"
    return result


def _numba_type(annotation: object, array: numba.types.Array) -> numba.types.Type:
    """Numba's type for a parameter's annotation. `array` is the type that `Array` stands for."""
    arguments = get_args(annotation)
    if annotation == Array:
        return array
    if annotation == Ints:
        return array.copy(dtype=numba.int64)
    if hasattr(annotation, "_numba_type_"):
        return annotation._numba_type_
    if get_origin(annotation) is Table:
        return arguments[0]._numba_type_[::1]
    if get_origin(annotation) is tuple:
        return numba.types.UniTuple(_numba_type(arguments[0], array), len(arguments))
    scalars: dict[object, numba.types.Type] = {float: numba.float64, int: numba.int64, bool: numba.boolean}
    return scalars[annotation]


def _compile(functions: list[Dispatcher], array: numba.types.Array) -> None:
    for function in functions:
        if not function.signatures:
            parameters = inspect.signature(function.py_func).parameters.values()
            function.compile(tuple(_numba_type(parameter.annotation, array) for parameter in parameters))
            function.disable_compile()


def compile_kernels() -> None:
    """Compiles every kernel imported so far, or loads it from the cache."""
    if pending := [function for function in _kernels if not function.signatures]:
        told_at = -_TELL_EVERY

        def tell() -> None:
            nonlocal told_at
            if time.monotonic() > told_at + _TELL_EVERY:
                told_at, done = time.monotonic(), sum(bool(each.signatures) for each in pending)
                log.info("compiling the 1 kHz kernels, which are not in the cache: %d of %d", done, len(pending))

        def build(kernels: list[Dispatcher], imported: Collection[str]) -> None:
            tell()
            _compile([each for each in _helpers if each.__module__ in imported], numba.float64[:])
            _compile(kernels, numba.float64[::1])

        for kernels in load_kernels(pending, build, tell):
            _compile(kernels, numba.float64[::1])
