"""Kernels: the functions of the 1 kHz tick, which Numba compiles to machine code.

Kernels use scalar loops, tuples and preallocated structs only. Array expressions and slice assignments would
multiply the compile time of the first start. Each function is compiled for its annotations and nothing else, so
nothing can compile during a motion. A kernel may raise an exception whose message is a constant.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from franka_sim._util.machine_code.cache import load_kernels
from franka_sim._util.machine_code.calling import Convention, row_struct
from franka_sim._util.machine_code.settings import PLAIN_PYTHON as PLAIN_PYTHON

_F = TypeVar("_F", bound=Callable[..., object])
_R = TypeVar("_R")
_loading = threading.Lock()


class Compiled:
    """A kernel or a helper. Python can call a kernel, and its first use loads or compiles its module."""

    def __init__(self, function: Callable[..., object], is_kernel: bool, releases_gil: bool = False) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.address = 0
        """Where its machine code is, or 0 until that is loaded."""
        self._is_kernel = is_kernel
        self._releases_gil = releases_gil

    @functools.cached_property
    def convention(self) -> Convention:
        return Convention(self.function, self._releases_gil)

    def load(self) -> None:
        if not self._is_kernel:
            raise TypeError(f"only a kernel can call the helper {self.function.__name__}")
        if not self.address:
            compile_kernels(lambda module: module == self.__module__)

    @functools.cached_property
    def code(self) -> Callable[..., int]:
        self.load()
        return cast("Callable[..., int]", self.convention.prototype(self.address))

    @functools.cached_property
    def _numba_type_(self) -> object:
        """What Numba asks for when it meets this function in a caller."""
        from franka_sim._util.machine_code.compiler import callable_type

        return callable_type(self.function, self._is_kernel)

    def __call__(self, *arguments: object) -> object:
        return self.convention.bind(self.code, arguments, are_all=True)()


_kernels: list[Compiled] = []


def kernel(function: _F, *, releases_gil: bool = False) -> _F:
    """Marks a function that Python or a program calls. It returns a number or None, and is kept on disk."""
    if PLAIN_PYTHON:
        kinds = [row_struct(each.annotation) for each in inspect.signature(function).parameters.values()]
        return cast(_F, functools.wraps(function)(lambda *values: function(*map(_with_struct_rows, values, kinds))))
    _kernels.append(Compiled(function, True, releases_gil))
    return cast(_F, _kernels[-1])


def helper(function: _F) -> _F:
    """Marks a function that only kernels call. It is compiled into those, and may take and return tuples."""
    return function if PLAIN_PYTHON else cast(_F, Compiled(function, False))


def compile_kernels(is_wanted: Callable[[str], bool] = lambda module: True) -> None:
    """Loads or compiles the kernels of the wanted modules, of those imported so far."""
    with _loading:
        if pending := [each for each in _kernels if not each.address and is_wanted(each.__module__)]:
            addresses = load_kernels([each.function for each in pending])
            for each in pending:
                each.address = addresses[each.function]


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
    """A kernel with its first arguments, which are checked and converted once. That takes longer than most kernels."""
    if not isinstance(function, Compiled):
        return functools.partial(function, *arguments)
    return function.convention.bind(function.code, arguments, are_all=False)


def machine_code(function: Callable[..., object], arguments: Sequence[object]) -> tuple[int, list[Any]]:
    """The address of a kernel's machine code, and all its arguments as that takes them."""
    assert isinstance(function, Compiled)
    function.load()
    return function.address, function.convention.words(arguments, are_all=True)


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
