"""Programs: lists of steps that run as one compiled call, and return to Python only for a step that is Python.

A step is a kernel with its arguments (`call`), a Python function, a condition around other steps (`when`), or a list of
steps. Kernels are called by address, so a program needs no compiling, and is rebuilt whenever its steps change.
Between its Python steps a program does not hold the GIL, so no kernel may use Python's C API.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from franka_sim._util.compiled.pointers import ARGUMENT_COUNTS, byte_at, invoke, struct_at, word_at
from franka_sim._util.compiled.structs import Array, Field, Struct, struct
from franka_sim._util.jit import PLAIN_PYTHON, bind, entry_point, kernel, machine_code, name_kernel
from franka_sim._util.machine_code.calling import SUCCESSES, Bound

Handler: TypeAlias = Callable[[], object]
Step: TypeAlias = "Code | Handler | Sequence[Step]"
_Kernel: TypeAlias = Callable[..., object]

_CALL = 0  # calls a kernel
_ASK = 1  # calls a kernel, and goes to Python if its result is not 0
_PYTHON = 2  # goes to Python
_WHEN = 3  # skips the following instructions unless a field has, or does not have, a value
_AGAIN = 4  # goes back to the first instruction
_END = 5
_SUCCESSES = (*SUCCESSES, None)  # a kernel that runs as Python returns no status
_IN_REGISTERS = 6  # arguments; on Apple's processors a bool after these takes less than a word on the stack
_REPEATS_BETWEEN_SIGNALS = 1000  # Python handles a signal, such as Ctrl-C, only when compiled code returns


@struct
class _Instruction(Struct):
    kind: int
    address: int  # of the kernel's machine code, or of the condition's field
    size: int  # words of the kernel's arguments, or bytes of the condition's field
    arguments: int  # their address
    value: int
    is_equal: bool  # whether the field must have that value, or any other
    skipped: int  # instructions, if the condition does not hold


@struct
class _Cursor(Struct):
    instructions: int  # their address
    at: int  # the index of the instruction that runs, or ran last; -1 after the end


_INSTRUCTION_SIZE = _Instruction.DTYPE.itemsize
_instruction_at = struct_at(_Instruction)
_cursor_at = struct_at(_Cursor)


class _Line(NamedTuple):
    """An instruction, with the Python function that it may go to and the kernel that it calls."""

    instruction: _Instruction
    handler: Handler | None = None
    kernel: _Kernel | None = None


@dataclass
class Code:
    """Steps as a flat list of instructions, and the objects that own the addresses in them."""

    lines: list[_Line] = field(default_factory=list)
    owners: list[object] = field(default_factory=list)


LEAVE = Code([_Line(_Instruction(kind=_END))])
"""A step that ends the program's run."""


def sequence(*steps: Step) -> Code:
    """Joins steps into one."""
    code = Code()
    for step in steps:
        if callable(step):
            code.lines.append(_Line(_Instruction(kind=_PYTHON), step))
        else:
            part = step if isinstance(step, Code) else sequence(*step)
            code.lines += part.lines
            code.owners += part.owners
    return code


def call(function: _Kernel, *arguments: object, then: Handler | None = None) -> Code:
    """A step that runs a kernel, and `then` if its result is true. Arguments are structs, arrays, ints and bools."""
    if PLAIN_PYTHON:
        run = bind(function, *arguments)
        return sequence(lambda: run() and then and then())
    address, words = machine_code(function, arguments)
    assert not any(isinstance(word, float) for word in words), f"pass a float to {function.__name__} in a struct"
    assert not any(isinstance(word, bool) for word in words[_IN_REGISTERS:]), "pass a bool before the arrays"
    return sequence(Code(owners=[*arguments]), call_address(address, words, then, function))


def call_address(address: int, words: Sequence[int], then: Handler | None, source: _Kernel | None = None) -> Code:
    """A step that runs machine code which is called as a kernel is, and `then` if its result is true."""
    assert len(words) <= max(ARGUMENT_COUNTS), "a kernel has too many arguments; gather some in a struct"
    size = min(count for count in ARGUMENT_COUNTS if count >= len(words))
    padded = np.array([*words, *[0] * (size - len(words))], np.int64)
    instruction = _Instruction(kind=_ASK if then else _CALL, address=address, size=size, arguments=padded.ctypes.data)
    return Code([_Line(instruction, then, source)], [padded])


def _condition(flag: Field, value: int, is_equal: bool, steps: Step) -> Code:
    assert flag.size in (1, 8)
    body = sequence(steps)
    test = _Instruction(kind=_WHEN, address=flag.address, size=flag.size, value=value, is_equal=is_equal)
    test.skipped = len(body.lines)
    return sequence(Code([_Line(test)], [flag]), body)


def when(flag: Field, *steps: Step, equals: int | None = None) -> Code:
    """Runs the steps if the field is not 0, or if it has the value `equals`."""
    return _condition(flag, equals or 0, equals is not None, steps)


def unless(flag: Field, *steps: Step) -> Code:
    """Runs the steps if the field is 0."""
    return _condition(flag, 0, True, steps)


@kernel
def copy_array(target: Array, source: Array) -> None:
    """A kernel that copies an array to another of the same length."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def _is_multiple(address: int, period: int) -> bool:
    return word_at(address) % period == 0


def every(period: int, counter: Field, handler: Handler) -> Code:
    """Calls the handler if the counter is a multiple of the period."""
    return sequence(Code(owners=[counter]), call(_is_multiple, counter.address, period, then=handler))


def _interpret(cursor_address: int, at: int) -> None:
    """Runs the instructions from index `at`, until the cursor is at one that needs Python, or past the end."""
    cursor = _cursor_at(cursor_address)  # Python passes an int much faster than a struct
    repeats = 0
    while True:
        cursor.at = at
        now = _instruction_at(cursor.instructions + at * _INSTRUCTION_SIZE)
        if now.kind == _WHEN:
            value = word_at(now.address) if now.size == 8 else byte_at(now.address)
            if (value == now.value) != now.is_equal:
                at += now.skipped
        elif now.kind in (_CALL, _ASK):
            if invoke(now.address, now.arguments, now.size) and now.kind == _ASK:
                return
        elif now.kind == _AGAIN and repeats < _REPEATS_BETWEEN_SIGNALS:
            repeats += 1
            at = -1
        else:
            cursor.at = -1 if now.kind == _END else at
            return
        at += 1


_run = kernel(_interpret, releases_gil=True)


class Program:
    """Steps that run when it is called: once, or if it `repeats`, again and again until it comes to LEAVE.

    An exception in a kernel or in a Python step ends the run, and reaches the caller.
    """

    def __init__(self, *steps: Step, repeats: bool = False) -> None:
        self._code = sequence(steps, Code([_Line(_Instruction(kind=_AGAIN))]) if repeats else LEAVE)
        self._instructions = np.frombuffer(bytearray().join(line.instruction.data for line in self._code.lines))
        self._cursor = _Cursor(instructions=self._instructions.ctypes.data)
        self._entry = entry_point(_run, self._cursor.array.ctypes.data)
        self._run = self._entry.run if isinstance(self._entry, Bound) else self._entry  # saves a Python call

    def __call__(self) -> None:
        lines = self._code.lines
        at = 0
        while True:
            try:
                if self._run(at) not in _SUCCESSES:
                    cast(Bound, self._entry).fail()
            except Exception as error:
                if failed := lines[self._cursor.at].kernel:
                    name_kernel(error, failed)
                raise
            if (at := self._cursor.at) < 0:
                return
            if handler := lines[at].handler:
                handler()
            at = (at + 1) % len(lines)
