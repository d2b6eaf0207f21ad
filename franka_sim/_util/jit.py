"""Kernels: the functions of the 1 kHz tick, which Numba compiles to machine code.

Kernels use scalar loops, tuples and preallocated structs only. Array expressions and slice assignments would
multiply the compile time of the first start. Each function is compiled for its annotations and nothing else, so
nothing can compile during a motion. A kernel may raise an exception whose message is a constant.
"""

import functools
import inspect
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core import callconv, compiler, dispatcher, registry
from numba.core.dispatcher import Dispatcher
from numpy.typing import NDArray

from franka_sim._util.assumptions import assume
from franka_sim._util.kernel_cache import load_kernels

log = logging.getLogger(__name__)

PLAIN_PYTHON = bool(numba.config.DISABLE_JIT)
"""Whether kernels run as Python, for a debugger. NUMBA_DISABLE_JIT=1 asks for that."""
CHECKED = os.environ.get("FRANKA_SIM_CHECKED", "").strip().lower() not in ("", "0", "false", "no", "off")
"""Whether an index outside an array raises IndexError. Otherwise it reads or overwrites other memory."""

_F = TypeVar("_F", bound=Callable[..., object])
_R = TypeVar("_R")
_OPTIONS = {"boundscheck": CHECKED, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SCALARS: dict[object, numba.types.Type] = {float: numba.float64, int: numba.int64, bool: numba.boolean}
_PROGRESS_PERIOD = 2.0  # s between log lines while compiling
_kernels: list[Dispatcher] = []
_compiling = threading.Lock()


def kernel(function: _F, *, releases_gil: bool = False) -> _F:
    """Marks a function that Python or a program calls. It is compiled once and kept on disk."""
    if PLAIN_PYTHON:
        kinds = [_row_struct(each.annotation) for each in inspect.signature(function).parameters.values()]
        return cast(_F, functools.wraps(function)(lambda *values: function(*map(_with_struct_rows, values, kinds))))
    _kernels.append(_dispatcher(function, numba.float64[::1], nogil=releases_gil))
    return cast(_F, _kernels[-1])


def helper(function: _F) -> _F:
    """Marks a function that only kernels call. It has no entry point for Python, which saves compile time."""
    return function if PLAIN_PYTHON else cast(_F, _dispatcher(function, numba.float64[:], no_cpython_wrapper=True))


def _dispatcher(function: Callable[..., object], array: numba.types.Array, **options: bool) -> Dispatcher:
    """Numba's object for the function. A caller makes it compile for its annotations, not for the caller's types."""
    compiled = numba.njit(function, **_OPTIONS, **options)

    def get_call_template(*arguments: object) -> object:
        _compile([compiled], array)
        return Dispatcher.get_call_template(compiled, *arguments)

    compiled.get_call_template = get_call_template
    return compiled


def bind(function: Callable[..., _R], *arguments: object) -> Callable[..., _R]:
    """A kernel with its first arguments, for Python to call in the tick. Any further arguments must be numbers."""
    run = entry_point(function, *arguments)

    def bound(*numbers: float) -> _R:
        try:
            return run(*numbers)
        except Exception as error:
            name_kernel(error, function)
            raise

    return bound


def name_kernel(error: Exception, function: Callable[..., object]) -> None:
    """Adds the kernel's name to the error's message, since compiled code leaves few frames in a traceback."""
    error.args = (f"{error} (in the kernel {function.__module__}.{function.__name__})".lstrip(),)


def entry_point(function: Callable[..., _R], *arguments: object) -> Callable[..., _R]:
    """A kernel with its first arguments, whose types are checked once. Numba's check takes longer than most kernels."""
    if PLAIN_PYTHON:
        return functools.partial(function, *arguments)
    result = _compiled_for(function, arguments)
    assert all(kind in _SCALARS.values() for kind in result.signature.args[len(arguments) :])
    return functools.partial(result.entry_point, *arguments)


def machine_code(function: Callable[..., object], arguments: Sequence[object]) -> int:
    """The address of a kernel's machine code. These must be all its arguments, and its result a number or None."""
    result = _compiled_for(function, arguments)
    assert len(arguments) == len(result.signature.args), f"{function.__name__} takes {result.signature.args}"
    assert not isinstance(result.signature.return_type, numba.types.BaseTuple), f"{function.__name__} returns a tuple"
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _compiled_for(function: Callable[..., object], arguments: Sequence[object]) -> compiler.CompileResult:
    overloads = cast(Dispatcher, function).overloads
    if not overloads:
        compile_kernels()
    (result,) = overloads.values()
    given = tuple(getattr(argument, "_numba_type_", None) or numba.typeof(argument) for argument in arguments)
    assert given == result.signature.args[: len(arguments)], f"{function.__name__} takes {result.signature.args}"
    return result


def _numba_type(annotation: object, array: numba.types.Array) -> numba.types.Type:
    """Numba's type for a parameter's annotation. `array` is the type that `Array` stands for."""
    arguments = get_args(annotation)
    if annotation == NDArray[np.float64]:
        return array
    if annotation == NDArray[np.int64]:
        return array.copy(dtype=numba.int64)
    if hasattr(annotation, "_numba_type_"):
        return annotation._numba_type_
    if row := _row_struct(annotation):
        return row._numba_type_[::1]
    if get_origin(annotation) is tuple:
        return numba.types.UniTuple(_numba_type(arguments[0], array), len(arguments))
    return _SCALARS[annotation]


def _row_struct(annotation: object) -> Any:
    """The struct in the annotation `Table[struct]`, or None for any other annotation."""
    return next((each for each in get_args(annotation) if hasattr(each, "_numba_type_")), None)


class _StructRows(np.ndarray[tuple[int], np.dtype[np.void]]):
    """A table for a kernel that runs as Python. Rows are structs, since NumPy's records hide a field like `size`."""

    kind: Any

    def __getitem__(self, key: Any) -> Any:
        rows = np.asarray(self)
        if isinstance(key, int | np.integer):
            return self.kind.over(rows[key, np.newaxis])
        return rows[key] if isinstance(key, str) else _with_struct_rows(rows[key], self.kind)


def _with_struct_rows(argument: Any, kind: object) -> object:
    if kind:
        argument = argument.view(_StructRows)
        argument.kind = kind
    return argument


def _compile(functions: Iterable[Dispatcher], array: numba.types.Array = numba.float64[::1]) -> None:
    for function in functions:
        if not function.signatures:
            parameters = inspect.signature(function.py_func).parameters.values()
            function.compile(tuple(_numba_type(parameter.annotation, array) for parameter in parameters))
            function.disable_compile()


def compile_kernels() -> None:
    """Compiles every kernel imported so far, or loads it from the cache."""
    with _compiling:
        if not (pending := [function for function in _kernels if not function.signatures]):
            return
        check_numba()
        logged_at = -_PROGRESS_PERIOD

        def log_progress() -> None:
            nonlocal logged_at
            if time.monotonic() > logged_at + _PROGRESS_PERIOD:
                logged_at = time.monotonic()
                done = sum(bool(each.signatures) for each in pending)
                log.info("compiling the 1 kHz kernels, which are not in the cache: %d of %d", done, len(pending))

        load_kernels(pending, (CHECKED, numba.config.BOUNDSCHECK), _compile, log_progress)


def check_numba() -> None:
    """Raises SetupError unless Numba's internals are as programs and the cache use them."""
    with assume("numba", "passes a kernel's result, its exception and its arguments in this order") as expect:
        context = registry.cpu_target.target_context
        function = context.call_conv.get_function_type(numba.int64, [numba.int64, numba.boolean, numba.float64[::1]])
        sizes = [getattr(each, "width", "address") for each in (function.return_type, *function.args)]
        expect(sizes == [32, "address", "address", 64, 8, "address", "address", 64, 64, "address", 64, 64])
    with assume("numba", "lays an array out as its owners, size, item size, data, shape and strides") as expect:
        fields = context.data_model_manager[numba.float64[::1]]._fields
        expect(fields == ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides"))
    with assume("numba", "returns the status 0 or -2 for success, and -1 for a Python exception") as expect:
        codes = (callconv.RETCODE_OK, callconv.RETCODE_NONE, callconv.RETCODE_EXC)
        expect([code.constant for code in codes] == [0, -2, -1])
    with assume("numba", "stores compiled code, and loads it from a dispatcher's cache") as expect:
        expect(callable(compiler.CompileResult._reduce) and callable(compiler.CompileResult._rebuild))
        expect(callable(dispatcher.NullCache.load_overload) and hasattr(_kernels[0], "_cache"))
