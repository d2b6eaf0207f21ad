"""Calls a kernel's machine code from Python, by Numba's convention: `status f(&result, &exception, arguments...)`."""

import ctypes
import functools
import inspect
import pickle
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, get_args

import numpy as np
from numpy.typing import NDArray

SUCCESSES = (0, -2)
"""The statuses of a kernel that returns a value, and of one that returns None. Any other means an exception."""
_NUMBERS: dict[object, Any] = {float: ctypes.c_double, int: ctypes.c_int64, bool: ctypes.c_bool}
_ARRAYS: dict[object, np.dtype[np.generic]] = {NDArray[np.float64]: np.dtype(float), NDArray[np.int64]: np.dtype("i8")}
_ARRAY_WORDS = 7


class _Raised(ctypes.Structure):
    """An exception as Numba stores it in the code: the pickle of its class, its arguments and its place."""

    _fields_ = (("pickle", ctypes.c_void_p), ("size", ctypes.c_int32))


def element_of(annotation: Any) -> np.dtype[Any] | None:
    """The element type of a parameter that is an array or a `Table`, or None for any other parameter."""
    if annotation in _ARRAYS:
        return _ARRAYS[annotation]
    return row.DTYPE if (row := row_struct(annotation)) else None


def row_struct(annotation: object) -> Any:
    """The struct in the annotation `Table[struct]`, or None for any other annotation."""
    return next((each for each in get_args(annotation) if hasattr(each, "DTYPE")), None)


class Convention:
    """How one kernel takes its arguments and gives its result, by its annotations."""

    def __init__(self, function: Callable[..., object], releases_gil: bool) -> None:
        self._function = function
        annotations = inspect.get_annotations(function)
        result = annotations.pop("return")
        self._parameters = [(kind, element_of(kind)) for kind in annotations.values()]
        self._result = result and _NUMBERS[result]
        c_types = [ctypes.c_int64] * 2
        for kind, element in self._parameters:
            c_types += [_NUMBERS.get(kind, ctypes.c_int64)] * (1 if element is None else _ARRAY_WORDS)
        self.prototype = (ctypes.CFUNCTYPE if releases_gil else ctypes.PYFUNCTYPE)(ctypes.c_int32, *c_types)

    def words(self, arguments: Sequence[Any], *, are_all: bool) -> list[Any]:
        """The kernel's first arguments as C takes them. Raises TypeError for any that its annotation does not allow."""
        rest = self._parameters[len(arguments) :]
        if len(arguments) > len(self._parameters) or any(are_all or kind not in _NUMBERS for kind, _ in rest):
            self._refuse()
        words: list[Any] = []
        for (kind, element), value in zip(self._parameters, arguments, strict=False):
            if element is not None:
                if not (isinstance(value, np.ndarray) and value.dtype == element and value.ndim == 1):
                    self._refuse()
                if not (value.flags.c_contiguous and value.flags.writeable):
                    self._refuse()
                # No owners, then the size, the item size, the data, the shape and the strides.
                words += (0, 0, value.size, value.itemsize, value.ctypes.data, value.size, value.itemsize)
            elif kind in _NUMBERS:
                words.append(kind(value))
            elif isinstance(value, kind):
                words.append(ctypes.addressof(value))
            elif isinstance(value, np.void) and value.dtype == kind.DTYPE:  # a row of a table
                words.append(np.frombuffer(value.data, np.uint8).ctypes.data)
            else:
                self._refuse()
        return words

    def bind(self, code: Callable[..., int], arguments: Sequence[object], *, are_all: bool) -> "Bound":
        """The machine code with its first arguments. Any further ones must be numbers."""
        return Bound(code, self.words(arguments, are_all=are_all), arguments, self._result)

    def _refuse(self) -> NoReturn:
        raise TypeError(f"{self._function.__name__} takes {inspect.signature(self._function)}, with contiguous arrays")


class Bound:
    """A kernel's machine code with its first arguments, and the memory for its result and its exception."""

    def __init__(self, code: Callable[..., int], words: Sequence[object], owners: object, result: Any) -> None:
        self._owners = owners  # of the addresses among the words
        word = ctypes.c_int64()  # a result of None is written as a whole word
        self._result = result and result.from_buffer(word)
        self._memory = (word, ctypes.c_void_p())
        self.run = functools.partial(code, *map(ctypes.addressof, self._memory), *words)
        """Takes the remaining numbers, and returns the status. It runs no Python."""

    def __call__(self, *numbers: float) -> Any:
        if self.run(*numbers) not in SUCCESSES:
            self.fail()
        return None if self._result is None else self._result.value

    def fail(self) -> NoReturn:
        """Raises the last run's exception, with its line as the traceback's last, where Numba has noted that."""
        stored = _Raised.from_address(self._memory[1].value or 0)
        kind, values, place = pickle.loads(ctypes.string_at(stored.pickle, stored.size))
        error = kind if isinstance(kind, BaseException) else kind(*values or ())
        if place:
            name, path, line = place
            exec(compile("\n" * (line - 1) + "raise error", path, "exec").replace(co_name=name), {"error": error})
        raise error
