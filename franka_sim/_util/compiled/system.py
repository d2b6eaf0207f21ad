"""The system calls of the steady tick, for kernels."""

import ctypes
import sys
import time
from typing import Annotated

from franka_sim._util.compiled.pointers import address_of, c_function, int_at, reals_at
from franka_sim._util.compiled.program import Code, call, sequence
from franka_sim._util.compiled.structs import Field, Ints, Struct, struct
from franka_sim._util.jit import PLAIN_PYTHON, helper, kernel

send = c_function("send", "int64", 4)
recv = c_function("recv", "int64", 4)
yield_processor = c_function("sched_yield", "int32", 0)
_select = c_function("select", "int32", 5)
_clock_gettime = c_function("clock_gettime", "int32", 2)
_errno_address = c_function("__error" if sys.platform == "darwin" else "__errno_location", "int64", 0)
_MONOTONIC = getattr(time, "CLOCK_UPTIME_RAW", time.CLOCK_MONOTONIC)  # the clock of time.monotonic
DESCRIPTOR_WORDS = 16
"""The length of select's set of descriptors, in 64-bit words."""


@struct
class _Time(Struct):
    """C's timespec, whose fraction is in ns, or its timeval, whose fraction is in us."""

    seconds: int
    fraction: int


@struct
class Arguments(Struct):
    """Memory for what the system calls take by address: a time, and select's set of descriptors."""

    time: _Time
    ready: Annotated[Ints, DESCRIPTOR_WORDS]


@helper
def _errno() -> int:
    return int_at(_errno_address())


errno = ctypes.get_errno if PLAIN_PYTHON else _errno


@helper
def monotonic(room: Arguments) -> float:
    """`time.monotonic()`, in seconds."""
    _clock_gettime(_MONOTONIC, address_of(room.time))
    return room.time.seconds + room.time.fraction * 1e-9


@helper
def select(room: Arguments, below: int, timeout: float) -> int:
    """Waits until a descriptor in `room.ready` can be read, and leaves only those in it. Returns their number.

    All descriptors are less than `below`; with 0, it only sleeps. The timeout is in seconds.
    """
    micros = int(timeout * 1e6 + 0.999) if timeout > 0.0 else 0
    room.time.seconds, room.time.fraction = divmod(micros, 1_000_000)
    return _select(below, address_of(room.ready), 0, 0, address_of(room.time))


@kernel
def _read_clock(room: Arguments, to: int) -> None:
    reals_at(to, 1)[0] = monotonic(room)


def read_clock(to: Field) -> Code:
    """A step that writes `time.monotonic()` to the field."""
    return sequence(Code(owners=[to]), call(_read_clock, Arguments(), to.address))
