"""Calls from a program to a function of an extension module, such as MuJoCo's step, with no Python code run.

Calling the C library itself would save under a microsecond, and lose the binding's handling of errors: MuJoCo's own
ends the process.
"""

import ctypes
from collections.abc import Callable

from franka_sim._util.compiled.pointers import address_of, c_function
from franka_sim._util.compiled.program import Code, call, sequence
from franka_sim._util.compiled.structs import Struct, struct
from franka_sim._util.jit import kernel

_call_object = c_function("PyObject_CallObject", "int64", 2)
_release = c_function("Py_DecRef", "void", 1)
_fetch_error = c_function("PyErr_Fetch", "void", 3)
_normalize_error = c_function("PyErr_NormalizeException", "void", 3)


@struct
class _Call(Struct):
    """The addresses of Python objects. The first three are of the exception, if it has raised one."""

    kind: int
    error: int
    traceback: int
    function: int
    arguments: int


@kernel
def _call(foreign: _Call) -> bool:
    result, at = _call_object(foreign.function, foreign.arguments), address_of(foreign)
    if result:
        _release(result)
    else:
        _fetch_error(at, at + 8, at + 16)
        _normalize_error(at, at + 8, at + 16)
    return not result


def call_foreign(function: object, arguments: tuple[object, ...], failed: Callable[[BaseException], None]) -> Code:
    """A step that calls the function, and gives `failed` what it raises."""
    foreign = _Call(function=id(function), arguments=id(arguments))

    def hand_over() -> None:
        error = ctypes.cast(foreign.error, ctypes.py_object).value
        for reference in (foreign.kind, foreign.error, foreign.traceback):
            ctypes.pythonapi.Py_DecRef(ctypes.c_void_p(reference))
        failed(error)

    return sequence(Code(owners=[function, arguments]), call(_call, foreign, then=hand_over))
