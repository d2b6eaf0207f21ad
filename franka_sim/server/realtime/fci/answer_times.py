"""The kernels that time a client's answers. Whatever may be the host's doing is taken off, so a time is a lower bound.

own = max(answer's arrival - state's departure - its threads' waits for a core, the answering thread's CPU time)
The kernel's network stack stamps the arrival, and /proc/PID/task/TID/schedstat has each thread's figures.
"""

import math
import os
import time
from typing import Annotated

from franka_sim._util.compiled.pointers import address_of, c_function, word_at
from franka_sim._util.compiled.structs import Bytes, Ints, Struct, Table, struct
from franka_sim._util.jit import helper, kernel
from franka_sim.robot.firmware.cycle import Cycle, Inbox
from franka_sim.server.realtime.fci.datagrams import Stream

STEP = 1.02
"""The ratio of a bin's two ends. Bin n of the histogram begins at STEP**n microseconds."""
BINS = 1000
IDLE = 100
"""Readings without a change after which a thread is read only when an answer's time is unexplained."""
LAST_ARRIVAL = 0x8907
"""Linux's SIOCGSTAMPNS: when a socket's last datagram arrived. The first such call turns the stamps on."""
_MOST_OPEN = 4  # files for one client, because `select` takes no descriptor above 1023
_UNEXPLAINED = 40_000  # ns for which one idle thread is read, which takes a tenth of that
_TEXT = 80  # bytes
_READ_ONLY = os.O_RDONLY | os.O_CLOEXEC
_REALTIME = time.CLOCK_REALTIME  # the stamps' clock
_open = c_function("open", "int32", 2)
_pread = c_function("pread", "int64", 4)
_close = c_function("close", "int32", 1)
_ioctl = c_function("ioctl", "int32", 3)
_clock_gettime = c_function("clock_gettime", "int32", 2)


@struct
class Thread(Struct):
    """One thread of a client."""

    path: int  # the address of its schedstat file's name
    descriptor: int  # of that file while it is kept open, or else 0
    figures: Annotated[Ints, 3]  # its last reading: ns on a core, ns of ended waits for one, and turns on one
    still: int  # readings since those last changed


@struct
class Watch(Struct):
    """The timing of one robot's answers. Times are in ns."""

    threads: int  # how many rows of the table are in use
    open_files: int
    next_idle: int  # the row at which the reading of idle threads goes on
    is_running: bool  # whether a state is being timed
    is_sending: bool  # whether that state is about to be sent
    message_id: int  # that state's
    before: int  # when its sending began
    after: int  # when that ended
    arrived: int  # when its answer did, or 0
    queued: int  # the threads' waits for a core since then
    least_ran: float  # the least CPU time since then of a thread that has run, as the one that answers has
    unseen: float  # CPU time of the last answer that may show only with this one
    counts: Annotated[Ints, BINS]  # the motion's answers by their own time
    total: float  # the sum of those times
    worked: float  # how much of that sum is known to be CPU time
    timespec: Annotated[Ints, 2]
    text: Annotated[Bytes, _TEXT]


@helper
def _now(watch: Watch) -> int:
    _clock_gettime(_REALTIME, address_of(watch.timespec))
    return int(watch.timespec[0] * 1_000_000_000 + watch.timespec[1])


@kernel
def _read(watch: Watch, thread: Thread) -> None:
    """Adds what the thread has done since its last reading. One that has ended seems idle."""
    descriptor = thread.descriptor or _open(thread.path, _READ_ONLY)
    size = _pread(descriptor, address_of(watch.text), _TEXT, 0)
    ran = thread.figures[0]
    queued = thread.figures[1]
    has_run = False
    number = place = 0
    for i in range(size):
        if watch.text[i] >= 48:
            number = 10 * number + int(watch.text[i]) - 48
        elif place < 3:
            has_run |= number != thread.figures[place]
            thread.figures[place] = number
            number = 0
            place += 1
    if has_run:
        watch.queued += thread.figures[1] - queued
        watch.least_ran = min(watch.least_ran, thread.figures[0] - ran if thread.still < IDLE else 0)
    thread.still = 0 if has_run else thread.still + 1
    watch.open_files -= thread.descriptor != 0
    is_kept = descriptor > 0 and thread.still < IDLE and watch.open_files < _MOST_OPEN
    thread.descriptor = descriptor if is_kept else 0
    watch.open_files += is_kept
    if descriptor >= 0 and not is_kept:
        _close(descriptor)


@kernel
def _count(watch: Watch, threads: Table[Thread], time_stands: bool) -> None:
    """Puts the answer that has come in the histogram."""
    unexplained = watch.arrived - watch.after - watch.queued - (watch.least_ran if watch.least_ran < math.inf else 0.0)
    for _ in range(watch.threads):  # the thread that answers may have waited for one that had been idle
        watch.next_idle = (watch.next_idle + 1) % watch.threads
        if threads[watch.next_idle].still >= IDLE and (unexplained > _UNEXPLAINED or watch.least_ran == math.inf):
            _read(watch, threads[watch.next_idle])
            unexplained -= _UNEXPLAINED
    if watch.least_ran == math.inf:  # a thread that we do not know has answered
        return
    # CPU time makes up for a client that has taken the server's core, and for a wait that began before the state.
    # In real time a client may go on working after its answer, which must not fill the place of a wait.
    ran = min(watch.least_ran - watch.unseen, watch.arrived - watch.before - (0 if time_stands else watch.queued))
    own = max(watch.arrived - watch.after - watch.queued, ran, 0.0)
    watch.unseen = max(0.0, own - watch.least_ran)  # a running thread's CPU time shows late
    watch.counts[min(BINS - 1, int(math.log(max(1.0, own / 1000)) / math.log(STEP)))] += 1
    watch.total += own
    watch.worked += min(watch.least_ran, 2 * own)


@kernel
def begin(watch: Watch, stream: Stream, cycle: Cycle, time_stands: bool, threads: Table[Thread]) -> None:
    """Before a state is sent: counts the last answer, and times this state unless an earlier one is unanswered."""
    if not (watch.threads and cycle.in_cycle) or (watch.is_running and not watch.arrived):
        return
    watch.queued = 0
    watch.least_ran = math.inf
    for row in range(watch.threads):
        if threads[row].still < IDLE:
            _read(watch, threads[row])
    if watch.is_running:
        _count(watch, threads, time_stands)
    watch.is_running = watch.is_sending = True
    watch.message_id = stream.ids.last
    watch.arrived = 0
    watch.before = _now(watch)


@kernel
def note_sent(watch: Watch) -> None:
    """The time counts from here, because the server itself may lose its core while it sends."""
    if watch.is_sending:
        watch.is_sending = False
        watch.after = _now(watch)


@kernel
def note_answer(watch: Watch, stream: Stream, inbox: Inbox) -> None:
    """After a datagram is read: stops the time if it answers the timed state, and forgets a state that was skipped."""
    if not watch.is_running or watch.arrived or inbox.size != stream.command_size:
        return
    message_id = word_at(address_of(inbox.datagram))
    if message_id == watch.message_id and _ioctl(stream.socket, LAST_ARRIVAL, address_of(watch.timespec)) == 0:
        watch.arrived = watch.timespec[0] * 1_000_000_000 + watch.timespec[1]
    elif message_id >= watch.message_id:
        watch.is_running = False
