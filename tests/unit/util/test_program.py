"""Programs: kernels, conditions and Python functions as one compiled call."""

import math
import os
import signal
import threading
import time
import tomllib

import numba
import numpy as np
import pytest
from llvmlite import ir
from numba.core import callconv
from numba.core.codegen import CPUCodeLibrary
from support.process import ROOT

from franka_sim import SetupError
from franka_sim._util.assumptions import TESTED
from franka_sim._util.compiled.pointers import address_of
from franka_sim._util.compiled.program import LEAVE, Program, call, every, unless, when
from franka_sim._util.compiled.structs import Ints, Reals3, Struct, field, struct
from franka_sim._util.compiled.system import Arguments, monotonic, read_clock, select
from franka_sim._util.jit import helper, kernel
from franka_sim._util.machine_code.compiler import check_numba
from franka_sim.world.physics.plant import watch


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
    with pytest.raises(TypeError, match="watch takes"):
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


@kernel
def count_up(notes: Notes) -> None:
    notes.count += 1


def test_other_threads_run_during_a_compiled_call():
    notes = Notes()

    def answer():
        while not notes.count:
            time.sleep(0.001)
        notes.flag = True

    thread = threading.Thread(target=answer)
    thread.start()
    Program(call(wait_for_flag, notes, Arguments()))()
    thread.join()
    assert notes.neighbour


@kernel
def wait_for_flag(notes: Notes, room: Arguments) -> None:
    notes.count, give_up_at = 1, monotonic(room) + 30.0
    while not notes.flag and monotonic(room) < give_up_at:
        select(room, 0, 0.001)
    notes.neighbour = notes.flag


def test_ctrl_c_ends_an_endless_program_between_two_repeats():
    first, second = Notes(), Notes()
    program = Program(call(count_up, first), call(count_up, second), repeats=True)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        program()
    signal.signal(signal.SIGINT, previous)
    assert first.count == second.count > 0


def test_a_long_run_repeats_exactly():
    notes = Notes()
    Program(call(count_up, notes), when(field(notes, "count"), LEAVE, equals=12345), repeats=True)()
    assert notes.count == 12345


@pytest.mark.parametrize(
    ("owner", "name", "value", "fact"),
    [
        (callconv.CPUCallConv, "get_function_type", lambda *_: ir.FunctionType(ir.VoidType(), []), "passes a kernel's"),
        (callconv, "RETCODE_NONE", callconv.RETCODE_STOPIT, "returns the status"),
        (CPUCodeLibrary, "_get_module_for_linking", None, "hands out the LLVM code"),
    ],
)
def test_a_numba_that_breaks_an_assumption_is_refused(monkeypatch, owner, name, value, fact):
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(SetupError, match=rf"numba {numba.__version__} .*it {fact}.* pip install 'numba>=0\.61,<"):
        check_numba.__wrapped__()


def test_the_tested_releases_are_those_that_pip_installs():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {package + releases for package, releases in TESTED.items()} <= set(required)


@struct
class Nest(Struct):
    before: bool
    notes: Notes
    values: Reals3
    after: bool
    count: int


@kernel
def find_fields(nest: Nest, addresses: Ints) -> None:
    nest.notes.count = nest.before + nest.after
    addresses[0], addresses[1] = address_of(nest.notes), address_of(nest.values)
    nest.count = 5


def test_python_and_kernels_agree_on_where_each_field_is():
    nest, addresses = Nest(before=True, after=True), np.zeros(2, np.int64)
    Program(call(find_fields, nest, addresses))()
    assert addresses.tolist() == [field(nest, name).address for name in ("notes", "values")]
    assert (nest.notes.count, nest.count) == (2, 5)


@helper
def through_helper(notes: Notes) -> None:
    defined_last(notes, 1)


@kernel
def defined_first(notes: Notes) -> None:
    through_helper(notes)
    defined_last(notes, 2)


@kernel
def defined_last(notes: Notes, amount: float) -> None:
    notes.now += amount


def test_kernels_and_helpers_call_each_other_in_any_order():
    notes = Notes()
    Program(call(defined_first, notes))()
    assert notes.now == 3
