"""Reads one element too far in each kind of array that a kernel has."""

import json
from typing import Annotated

import numpy as np

from franka_sim._util.compiled.pointers import address_of, reals_at
from franka_sim._util.compiled.program import Program, call
from franka_sim._util.compiled.structs import Array, Reals3, Struct, Table, struct, table
from franka_sim._util.jit import helper, kernel


@struct
class Inner(Struct):
    grid: Annotated[Array, (2, 2)]


@struct
class Outer(Struct):
    size: int
    values: Reals3
    inner: Inner
    spare: Annotated[Array, 16]


@helper
def last_of(values: Array, index: int) -> float:
    return values[index]


@kernel
def read(outer: Outer, rows: Table[Outer], values: Array, place: int, beyond: int) -> None:
    """Reads the last element in one of seven places, or the one `beyond` it."""
    if place == 0:
        outer.spare[0] = values[2 + beyond]
    elif place == 1:
        outer.spare[0] = outer.values[2 + beyond]
    elif place == 2:
        outer.spare[0] = outer.inner.grid[0, 1 + beyond]
    elif place == 3:
        outer.spare[0] = rows[1 + beyond].size
    elif place == 4:
        outer.spare[0] = rows[1].values[2 + beyond]
    elif place == 5:
        outer.spare[0] = reals_at(address_of(outer.values), 3)[2 + beyond]
    else:
        outer.spare[0] = last_of(outer.values, 2 + beyond)


def overrun():
    """Prints each place's last element, and what becomes of a read beyond it."""
    outer, rows, results = Outer(values=[0, 0, 1], inner=Inner(grid=[[0, 1], [0, 0]])), table(Outer, 3)[:2], []
    rows["size"], rows["values"] = 1, [0, 0, 1]
    for place in range(7):
        Program(call(read, outer, rows, np.array([0.0, 0, 1, 0])[:3], place, 0))()
        results.append([outer.spare[0], None])
        try:
            Program(call(read, outer, rows, np.zeros(4)[:3], place, 1))()
        except IndexError as error:
            results[-1][1] = str(error)
    print(json.dumps(results))


if __name__ == "__main__":
    overrun()
