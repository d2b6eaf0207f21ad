"""Programs: lists of steps that run as one compiled call, and return to Python only for a step that is Python.

A step is a kernel with its arguments (`call`), a Python function, a condition around other steps (`when`), or a list of
steps. Kernels are called by address, so a program needs no compiling, and is rebuilt whenever its steps change.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from franka_sim._util.compiled.pointers import MOST_WORDS, byte_at, invoke, word_at
from franka_sim._util.compiled.structs import Field, Struct
from franka_sim._util.jit import bind, kernel, machine_code

Handler: TypeAlias = Callable[[], object]
Step: TypeAlias = "Code | Handler | Sequence[Step]"

# An instruction's first two words are its kind and its length.
_CALL = 0  # a kernel's address, then its arguments
_ASK = 1  # the same, and it goes to Python if the result is not 0
_PYTHON = 2
_WHEN = 3  # a field's address and size, a value, whether they must be equal, and how many words to skip if not
_AGAIN, _END = 4, 5
_IN_REGISTERS = 6  # on Apple's processors a bool takes less than a word on the stack


@dataclass
class Code:
    """Instructions, the Python function of each that has one, by its place, and the owners of their addresses."""

    words: list[int] = field(default_factory=list)
    handlers: dict[int, Handler] = field(default_factory=dict)
    owners: list[object] = field(default_factory=list)

    def add(self, step: Step) -> None:
        if isinstance(step, Code):
            self.handlers |= {len(self.words) + at: handler for at, handler in step.handlers.items()}
            self.words += step.words
            self.owners += step.owners
        elif callable(step):
            self.add(Code([_PYTHON, 2], {0: step}))
        else:
            for each in step:
                self.add(each)


LEAVE = Code([_END, 2])
"""A step that ends the run."""


def sequence(*steps: Step) -> Code:
    code = Code()
    code.add(steps)
    return code


def call(function: Callable[..., object], *arguments: object, then: Handler | None = None) -> Code:
    """Runs a kernel, and `then` if its result is true. Arguments are records, arrays, ints and bools."""
    words = [machine_code(function, arguments)]
    for argument in arguments:
        if isinstance(argument, np.ndarray):  # as Numba passes one: no owner, its size, its data, its shape and strides
            words += [0, 0, argument.size, argument.itemsize, argument.ctypes.data, *argument.shape, *argument.strides]
        elif isinstance(argument, int):
            assert not isinstance(argument, bool) or len(words) <= _IN_REGISTERS
            words.append(argument)
        else:
            assert isinstance(argument, Struct)
            words.append(argument.array.ctypes.data)
    assert len(words) <= 1 + MOST_WORDS
    return Code([_ASK if then else _CALL, 2 + len(words), *words], {0: then} if then else {}, [*arguments])


def _condition(flag: Field, value: int, equal: bool, steps: Step) -> Code:
    assert flag.size in (1, 8)
    body = sequence(steps)
    return sequence(Code([_WHEN, 7, flag.address, flag.size, value, equal, len(body.words)], owners=[flag]), body)


def when(flag: Field, *steps: Step, equals: int | None = None) -> Code:
    """Runs the steps if the field is not 0, or if it has that value."""
    return _condition(flag, equals or 0, equals is not None, steps)


def unless(flag: Field, *steps: Step) -> Code:
    return _condition(flag, 0, True, steps)


@kernel
def _is_multiple(address: int, period: int) -> bool:
    return word_at(address) % period == 0


def every(period: int, counter: Field, handler: Handler) -> Code:
    """Calls the handler if the counter is a multiple of the period."""
    return sequence(Code(owners=[counter]), call(_is_multiple, counter.address, period, then=handler))


@kernel
def _run(start: int, at: int) -> int:
    """Returns the place of the instruction that needs Python, or -1 at the end."""
    while True:
        here = start + 8 * at
        kind, length = word_at(here), word_at(here + 8)
        if kind == _WHEN:
            address = word_at(here + 16)
            value = word_at(address) if word_at(here + 24) == 8 else byte_at(address)
            if (value == word_at(here + 32)) != word_at(here + 40):
                at += word_at(here + 48)
        elif kind <= _ASK:
            if invoke(word_at(here + 16), here + 24) and kind == _ASK:
                return at
        elif kind == _AGAIN:
            at = -length
        else:
            return at if kind == _PYTHON else -1
        at += length


class Program:
    """Call it to run its steps: once, or if it `repeats`, again and again until it comes to LEAVE."""

    def __init__(self, *steps: Step, repeats: bool = False) -> None:
        self._code = code = sequence(steps, Code([_AGAIN if repeats else _END, 2]))
        self._words = np.array(code.words + [0] * MOST_WORDS, np.int64)
        self._handlers = {at: (handler, at + code.words[at + 1]) for at, handler in code.handlers.items()}
        self._run = bind(_run, self._words.ctypes.data)

    def __call__(self) -> None:
        run, at = self._run, 0
        while (at := run(at)) >= 0:
            handler, at = self._handlers[at]
            handler()
