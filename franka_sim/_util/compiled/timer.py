"""Timers: countdowns in ticks, which need no Python until they end."""

from franka_sim._util.compiled.program import Handler, Step, call, when
from franka_sim._util.compiled.structs import Struct, field, struct
from franka_sim._util.jit import kernel


@struct
class Timer(Struct):
    """A countdown in ticks. It runs while any are left."""

    left: int
    elapsed: int  # all the ticks that it has ever counted


@kernel
def _count_down(timer: Timer) -> bool:
    timer.left -= 1
    timer.elapsed += 1
    return timer.left == 0


def counting_down(timer: Timer, then: Handler | None = None) -> Step:
    """The step that runs a timer, and calls `then` in the tick in which it reaches 0."""
    return when(field(timer, "left"), call(_count_down, timer, then=then))
