"""Programs: kernels, conditions and Python functions as one compiled call."""

import math
import sys
import time

import numpy as np
import pytest

from franka_sim._util.compiled.foreign import call_foreign
from franka_sim._util.compiled.program import LEAVE, Program, call, every, unless, when
from franka_sim._util.compiled.structs import Struct, field, struct
from franka_sim._util.compiled.system import read_clock
from franka_sim.world.physics.drives import watch


@struct
class Notes(Struct):
    flag: bool
    neighbour: bool
    count: int
    now: float


@pytest.mark.parametrize(("flag", "count", "expected"), [(0, 0, "ue"), (1, 0, "we"), (1, 256, "wc"), (0, 3, "u3e")])
def test_conditions_choose_the_steps(flag, count, expected):
    notes, said = Notes(flag=flag, neighbour=True, count=count), []
    is_on, counter = field(notes, "flag"), field(notes, "count")
    Program(
        when(is_on, lambda: said.append("w"), when(counter, lambda: said.append("c"))),
        unless(is_on, lambda: said.append("u")),
        when(counter, lambda: said.append("3"), equals=3),
        every(3, counter, lambda: said.append("e")),
    )()
    assert "".join(said) == expected


def test_a_kernel_works_on_its_arrays_and_asks_for_python_by_its_result():
    positions, speeds, calm, asked = np.arange(3.0), np.zeros(2), np.zeros(3), []
    program = Program(call(watch, positions, speeds, calm, then=lambda: asked.append(1)))
    program()
    assert (calm.tolist(), asked) == ([0, 1, 2], [])
    speeds[0] = math.nan
    program()
    assert asked == [1]


def test_arguments_of_the_wrong_type_are_refused():
    with pytest.raises(AssertionError, match="watch takes"):
        call(watch, np.zeros(3, np.float32), np.zeros(2), np.zeros(3))


def test_it_repeats_until_it_leaves():
    notes = Notes()

    def count():
        notes.count += 1

    Program(count, when(field(notes, "count"), LEAVE, equals=5), repeats=True)()
    assert notes.count == 5


def test_the_clock_is_pythons():
    notes = Notes()
    program, before = Program(read_clock(field(notes, "now"))), time.monotonic()
    program()
    assert before - 1e-6 <= notes.now <= time.monotonic() + 1e-6


def test_a_foreign_functions_error_is_handed_over_and_leaks_nothing():
    errors, kept = [], []
    program = Program(call_foreign(math.sqrt, (-1,), errors.append), call_foreign(kept.append, (1,), errors.append))
    program()
    assert ([type(error) for error in errors], kept) == ([ValueError], [1])
    fresh = [ValueError()]
    held, usual = sys.getrefcount(errors[0]), sys.getrefcount(fresh[0])
    assert held == usual
