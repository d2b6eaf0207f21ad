"""The machine as the clock sees it: its time, its sockets and its load. Tests put made-up time in its place."""

import time
from collections.abc import Callable

from franka_sim._util.compiled.pointers import real_at
from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Field
from franka_sim._util.compiled.system import Arguments, monotonic, read_clock, select
from franka_sim._util.jit import kernel
from franka_sim.server.realtime.time.load import Load


@kernel
def _sleep_until(room: Arguments, time_at: int) -> None:
    left = real_at(time_at) - monotonic(room)
    if left > 0.0:
        select(room, 0, left)


class Host:
    """The wall clock in s, both for Python and as steps, and what else a wait needs of the machine."""

    now = staticmethod(time.monotonic)
    read_clock = staticmethod(read_clock)

    def __init__(self, poll: Callable[[float], None]) -> None:
        """`poll(timeout)` serves requests and commands. It returns after the first batch, or after the timeout."""
        self.poll = poll
        self._load = Load(self.now())

    def sleep_until(self, time: Field) -> Step:
        return call(_sleep_until, Arguments(), time.address)

    def crowded(self) -> bool:
        """Whether other tasks want every core just now."""
        return self._load.crowded(self.now())
