"""Python's calls of a kernel's machine code."""

import gc
import math
import weakref

import numpy as np
import pytest

from franka_sim._util.compiled.structs import Array, Ints, Struct, Table, struct, table
from franka_sim._util.jit import bind, helper, kernel
from franka_sim._util.machine_code.compiler import object_code


@struct
class Row(Struct):
    weight: float


@struct
class Other(Struct):
    count: int


@helper
def signed(value: float, negative: bool) -> float:
    return -value if negative else value


@kernel
def weigh(row: Row, rows: Table[Row], values: Array, picks: Ints, scale: float, negative: bool, at: int) -> float:
    row.weight += 1.0
    return signed(scale * rows[at].weight * values[picks[at]] + len(values), negative=negative)


@kernel
def is_heavy(row: Row) -> bool:
    return row.weight > 0.0


def arguments():
    rows = table(Row, 2)
    rows["weight"] = 2.0, 3.0
    return [Row(), rows, np.array([5.0, 7.0, 11.0]), np.array([0, 2]), 0.5, True, 1]


def test_every_kind_of_argument_arrives_however_the_call_is_split():
    given = arguments()
    assert [weigh(*given), *(bind(weigh, *given[:count])(*given[count:]) for count in (4, 5, 7))] == [-19.5] * 4
    assert given[0].weight == 4
    assert (is_heavy(Row()), is_heavy(given[0])) == (False, True)


def test_a_row_of_a_table_is_changed_in_place():
    _, rows, *rest = arguments()
    weigh(rows[0], rows, *rest)
    assert rows["weight"].tolist() == [3, 3]


@pytest.mark.parametrize(
    ("index", "wrong"),
    [
        (0, Other()),
        (0, table(Other, 1)[0]),
        (1, table(Other, 2)),
        (2, [5.0, 7.0, 11.0]),
        (2, np.zeros(3, np.float32)),
        (2, np.zeros(6)[::2]),
        (2, np.zeros((3, 1))),
        (2, np.frombuffer(bytes(24))),
        (3, np.zeros(2)),
    ],
)
def test_memory_of_another_layout_never_reaches_the_machine_code(index, wrong):
    given = arguments()
    given[index] = wrong
    with pytest.raises(TypeError, match="weigh takes"):
        weigh(*given)


def test_too_few_or_too_many_arguments_are_refused():
    for run in (lambda: weigh(*arguments()[:6]), lambda: weigh(*arguments(), 1), lambda: bind(weigh, Row())):
        with pytest.raises(TypeError, match="weigh takes"):
            run()


def test_a_bound_kernel_keeps_its_arguments_alive():
    given = arguments()
    values, run = weakref.ref(given[2]), bind(weigh, *given)
    del given
    gc.collect()
    assert values() is not None and run() == -19.5


def test_a_kernel_that_needs_numbas_runtime_is_refused_by_the_compiler():
    def gamma(x: float) -> float:
        return math.gamma(x)

    with pytest.raises(TypeError, match="needs numba_gamma"):
        object_code({"gamma": gamma}, lambda: None)
