"""Kernels: the functions of the 1 kHz tick that Numba compiles, and the records (C structs) that hold their state.

Kernels use scalar loops, tuples and preallocated records only. Array expressions and slice assignments would
multiply the compile time of the first start. Each function is compiled for its annotations and nothing else, so
nothing can compile during a motion.
"""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numpy.typing import NDArray

from franka_sim._util.kernel_cache import load_kernels

log = logging.getLogger(__name__)

Array: TypeAlias = NDArray[np.float64]
Record: TypeAlias = Any
"""One element of a structured array: fields are attributes in a kernel and items in Python.

An argument is annotated `Annotated[Record, dtype]`, and an array of them `Annotated[Record, dtype, "array"]`.
"""

_F = TypeVar("_F", bound=Callable[..., object])
_R = TypeVar("_R")
_kernels: list[Dispatcher] = []
_helpers: list[Dispatcher] = []
_from_dtype = functools.cache(numba.from_dtype)


def kernel(function: _F) -> _F:
    """A function that Python calls in the tick. It is compiled once and kept on disk."""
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
    dispatcher = cast(Dispatcher, function)
    (signature,) = dispatcher.signatures
    given, rest = signature[: len(arguments)], signature[len(arguments) :]
    assert tuple(map(numba.typeof, arguments)) == given, f"{function.__name__} takes {signature}"
    assert all(isinstance(kind, numba.types.Number | numba.types.Boolean) for kind in rest)
    return functools.partial(dispatcher.get_overload(signature), *arguments)


class _Record:
    """Stands in for a NumPy record, which would rebuild its buffer's format string at every call: 10 us each."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.array = np.zeros(1, dtype)
        self._fields = self.array[0]
        # The two attributes by which Numba takes a record.
        self.data = self.array.view(np.uint8).data
        self._numba_type_ = _from_dtype(dtype)

    def __getitem__(self, field: str) -> object:
        return self._fields[field]

    def __setitem__(self, field: str, value: object) -> None:
        self._fields[field] = value


def new_record(dtype: np.dtype[np.void]) -> Record:
    """A zeroed record that kernels change in place. `.data` is its bytes, and `.array` an array of it alone."""
    return _Record(dtype)


def _numba_type(annotation: object, array: numba.types.Array) -> numba.types.Type:
    """Numba's type for a parameter's annotation. `array` is the type that `Array` stands for."""
    arguments = get_args(annotation)
    if annotation == Array:
        return array
    if get_origin(annotation) is Annotated:
        element = _from_dtype(arguments[1])
        return element[::1] if arguments[2:] else element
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
        load_kernels(pending, _compile_all)
        _compile(pending, numba.float64[::1])


def _compile_all() -> None:
    log.info("compiling the 1 kHz kernels, which are not in the cache; this takes about 10 s")
    _compile(_helpers, numba.float64[:])
    _compile(_kernels, numba.float64[::1])
