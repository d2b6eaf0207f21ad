"""The record of a robot's command timing, and the kernel that counts a cycle in it."""

import ctypes
from typing import Annotated, cast

import numpy as np

from franka_sim._util.jit import Record, kernel
from franka_sim.firmware.arm.records import State

WINDOW = 100
"""Cycles that the success rate covers."""


class Cycle(ctypes.Structure):
    """All of the timing that changes in a steady cycle. Python reads it as attributes, and kernels as a record."""

    answered: bool
    """Whether a command has come for the next tick."""
    excused: bool
    """Whether the clock has not waited for this client, because another robot needed a tick."""
    state_lost: bool
    """Whether the client does not get or does not answer this tick's state."""
    withholds_state: bool
    """Whether this tick's state is left out, to put a lagging client back in step."""
    in_cycle: bool
    """Whether the last tick was a cycle of a 1 kHz motion."""
    states_owed: int
    commands_taken: int
    lag: int
    """By how many states the command that has come is behind."""
    # The rest is of the present or the last motion.
    cycles: int
    late: int
    """Answers that missed the hardware's deadline, whether or not the clock waited for them."""
    lost: int
    lost_in_a_row: int
    charged_in_a_row: int
    """Of those, the ones that count towards an abort."""
    lost_in_window: int
    last_lag: int
    lagged_in_a_row: int
    leniency: float
    lenient_until: int
    """Up to this cycle, the smoothness limits are widened by `leniency`, because robot time ran without the client."""
    window: list[int]
    """For each of the last 100 cycles, at its number modulo 100, 1 if it was lost."""


_C_TYPES = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_double, list[int]: ctypes.c_uint8 * WINDOW}
Cycle._fields_ = [(name, _C_TYPES[kind]) for name, kind in Cycle.__annotations__.items()]  # type: ignore[misc]
CYCLE = cast("np.dtype[np.void]", np.dtype(Cycle))
CycleData = Annotated[Record, CYCLE]


@kernel
def count_cycle(cycle: CycleData, state: State, received: bool) -> None:
    cycle.cycles += 1
    if received:
        cycle.lost_in_a_row = cycle.charged_in_a_row = 0
    else:
        cycle.lost += 1
        cycle.lost_in_a_row += 1
        cycle.charged_in_a_row += not cycle.excused
    slot = cycle.cycles % WINDOW
    if cycle.window[slot]:
        cycle.lost_in_window -= 1
    cycle.lost_in_window += not received
    cycle.window[slot] = int(not received)
    state.control_command_success_rate = 1.0 - cycle.lost_in_window / WINDOW
