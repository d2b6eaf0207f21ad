"""The compiled wait for the clients' answers. It reads commands only, and leaves all else to the `Poller`."""

import ctypes
from collections.abc import Collection, Sequence
from typing import Annotated

import numpy as np

from franka_sim._util.compiled.pointers import struct_at, word_at
from franka_sim._util.compiled.structs import Ints, Struct, struct
from franka_sim._util.compiled.system import DESCRIPTOR_WORDS, Arguments, monotonic, select, yield_processor
from franka_sim._util.jit import kernel
from franka_sim.robot.firmware.cycle import RUNNING, Cycle, awaits_answer
from franka_sim.robot.firmware.inbox import finishes
from franka_sim.server.realtime.fci.datagrams import Stream, command_at, cycle_at, read_command

SPIN = 0.00015
"""Waking from a sleep costs more than a tick, so in lockstep a quick answer is awaited awake, for so long."""
_MOST_BATCHES = 32
_Set = Annotated[Ints, DESCRIPTOR_WORDS]
_stream_at = struct_at(Stream)


@struct
class Wait(Struct):
    """What a steady run waits on, and when it ends."""

    until: float
    """On the wall clock."""
    last_tick: float
    is_over: bool
    """Whether the run has had its time."""
    is_steady: bool
    """Whether the wait has ended with every answer in, and nothing else to do."""
    has_read: bool
    """Whether it has read a command since the last tick."""
    troubled: int
    """The address of a stream that has something to tell, or 0."""
    below: int
    watched: _Set
    others: _Set
    """Those that carry no commands."""
    # The addresses of two lists of addresses, each ended by 0.
    streams: int
    cycles: int


class Answers:
    """Keeps a `Wait` for the present sockets."""

    def __init__(self, cycles: Sequence[Cycle]) -> None:
        self._cycles = np.array([*map(ctypes.addressof, cycles), 0])
        self.wait, self.room = Wait(cycles=self._cycles.ctypes.data), Arguments()
        self.watch((), ())

    def watch(self, descriptors: Collection[int], streams: Sequence[Stream]) -> None:
        """`streams` are those of the clients that command."""
        self._streams = np.array([*map(ctypes.addressof, streams), 0])
        self.wait.streams, self.wait.below = self._streams.ctypes.data, max(descriptors, default=0) + 1
        others = {*descriptors} - {stream.socket for stream in streams}
        for words, members in ((self.wait.watched, descriptors), (self.wait.others, others)):
            bits = sum(1 << member for member in members)
            words[:] = np.frombuffer(bits.to_bytes(8 * DESCRIPTOR_WORDS, "little"), np.int64).tolist()


@kernel
def check_time(wait: Wait, room: Arguments, elapsed_at: int) -> None:
    wait.is_over, wait.has_read = monotonic(room) >= wait.until or word_at(elapsed_at) >= wait.last_tick, False


@kernel
def _read_batch(wait: Wait, room: Arguments, timeout: float) -> int:
    """Returns how many sockets had a command, or -1 if Python must look."""
    for word in range(DESCRIPTOR_WORDS):
        room.ready[word] = wait.watched[word]
    count = select(room, wait.below, timeout)
    if count <= 0:
        return count
    for word in range(DESCRIPTOR_WORDS):
        if room.ready[word] & wait.others[word]:
            return -1
    at, now, wait.has_read = wait.streams, monotonic(room), True
    while word_at(at):
        stream = _stream_at(word_at(at))
        if room.ready[stream.socket >> 6] >> (stream.socket & 63) & 1 and read_command(stream, now):
            wait.troubled = word_at(at)
            return -1
        at += 8
    return count


@kernel
def _any_awaited(wait: Wait) -> bool:
    at = wait.streams
    while word_at(at):
        stream = _stream_at(word_at(at))
        if awaits_answer(cycle_at(stream.cycle), command_at(stream.command)):
            return True
        at += 8
    return False


@kernel
def _any_open(wait: Wait) -> bool:
    """Whether a 1 kHz motion lacks the answer to its latest state, awaited or not."""
    at = wait.cycles
    while word_at(at):
        cycle = cycle_at(word_at(at))
        if cycle.is_cyclic and (cycle.lag > 0 or not cycle.answered):
            return True
        at += 8
    return False


@kernel
def gather_until(wait: Wait, room: Arguments, deadline: float, due: float) -> None:
    """In real time: reads the answers, and waits for the missing ones until they are due.

    An answer that the clock does not wait for, such as a motion's first, may still come until the tick's `deadline`.
    """
    wait.is_steady, timeout = False, 0.0
    for _ in range(_MOST_BATCHES):
        count, timeout = _read_batch(wait, room, timeout), 0.0
        if count < 0:
            return
        if count == 0:
            is_awaited = _any_awaited(wait)
            timeout = (due if is_awaited else deadline if _any_open(wait) else 0.0) - monotonic(room)
            if timeout <= 0.0:
                wait.is_steady = not is_awaited
                return


@kernel
def gather_all(wait: Wait, room: Arguments) -> None:
    """In lockstep: waits for every answer, if nothing but the answers stands before the next tick."""
    wait.is_steady, at = False, wait.cycles
    while word_at(at):
        cycle = cycle_at(word_at(at))
        if cycle.calls_waiting or cycle.state_lost or (cycle.phase != 0 and cycle.phase != RUNNING):
            return
        at += 8
    sleep_at, has_waited = monotonic(room) + SPIN, False
    while _any_awaited(wait):
        now, has_waited = monotonic(room), True
        count = _read_batch(wait, room, 0.0 if now < sleep_at else wait.until - now) if now < wait.until else -1
        if count < 0:
            return
        if count == 0:
            yield_processor()  # the client may need this very core
    at = wait.streams
    while word_at(at):
        stream = _stream_at(word_at(at))
        if cycle_at(stream.cycle).answered and finishes(command_at(stream.command)):
            return
        at += 8
    wait.is_steady = has_waited
