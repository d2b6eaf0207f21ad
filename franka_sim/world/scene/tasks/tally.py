"""The referee's counters, and the kernels that keep them."""

from franka_sim._util.compiled.pointers import word_at
from franka_sim._util.compiled.structs import Struct, Table, struct
from franka_sim._util.jit import kernel


@struct
class Tally(Struct):
    """The verdict of one condition on one subject."""

    period: int  # ticks between verdicts
    time: int  # robot time in ms
    judged: bool  # at least once since the reset
    due: bool  # to be judged in this tick
    met: bool
    held: int  # ticks in a row for which it has been met


@struct
class Streak(Struct):
    """For how many ticks in a row all of a table's goals have held, and how many are needed."""

    held: int
    needed: int


@kernel
def open_tally(tally: Tally, time_at: int) -> None:
    """Decides whether a verdict is due. A due verdict starts as met, until a step finds otherwise."""
    tally.time = word_at(time_at)
    tally.due = tally.time % tally.period == 0 or not tally.judged
    if tally.due:
        tally.judged = True
        tally.met = True


@kernel
def count(streak: Streak, tallies: Table[Tally]) -> bool:
    """Counts this tick. Returns whether it completes the streak."""
    streak.held += 1
    for i in range(len(tallies)):
        if tallies[i].met:
            tallies[i].held += 1
        else:
            tallies[i].held = 0
            streak.held = 0
    return streak.held == streak.needed
