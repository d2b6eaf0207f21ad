"""The system calls of the steady tick, for kernels. Those that may wait let Python's other threads run meanwhile."""

import sys
import time
from typing import Annotated

from franka_sim._util.compiled.pointers import address_of, c_function, int_at, reals_at
from franka_sim._util.compiled.program import Code, call, sequence
from franka_sim._util.compiled.structs import Field, Ints, Struct, struct
from franka_sim._util.jit import helper, kernel

send = c_function("send", "int64", 4)
recv = c_function("recv", "int64", 4)
yield_processor = c_function("sched_yield", "int32", 0)
_select = c_function("select", "int32", 5)
_clock_gettime = c_function("clock_gettime", "int32", 2)
_errno_address = c_function("__error" if sys.platform == "darwin" else "__errno_location", "int64", 0)
_release_lock = c_function("PyEval_SaveThread", "int64", 0)
_take_lock = c_function("PyEval_RestoreThread", "void", 1)
_MONOTONIC = getattr(time, "CLOCK_UPTIME_RAW", time.CLOCK_MONOTONIC)  # that of time.monotonic
DESCRIPTOR_WORDS = 16
"""Of 64 bits, in the set that select takes."""


@struct
class Arguments(Struct):
    """Room for what the calls take by address: a timespec or a timeval, and select's set."""

    seconds: int
    fraction: int
    ready: Annotated[Ints, DESCRIPTOR_WORDS]


@helper
def errno() -> int:
    return int_at(_errno_address())


@helper
def monotonic(room: Arguments) -> float:
    _clock_gettime(_MONOTONIC, address_of(room))
    return room.seconds + room.fraction * 1e-9


@helper
def select(room: Arguments, below: int, timeout: float) -> int:
    """Waits until one of `room.ready` can be read, and leaves those that can. With `below` 0, it only sleeps."""
    micros = int(timeout * 1e6 + 0.999) if timeout > 0.0 else 0
    room.seconds, room.fraction = micros // 1_000_000, micros % 1_000_000
    thread = _release_lock()
    count = _select(below, address_of(room) + 16, 0, 0, address_of(room))
    _take_lock(thread)
    return count


@kernel
def _read_clock(room: Arguments, to: int) -> None:
    reals_at(to, 1)[0] = monotonic(room)


def read_clock(to: Field) -> Code:
    """A step that writes `time.monotonic()` to the field."""
    return sequence(Code(owners=[to]), call(_read_clock, Arguments(), to.address))
