"""The deadline margin: a client's own time to answer, as a share of what the robot allows.

It depends on the host, so it goes to the log and to its own route, and never to the journal or the other margins.
On two cores with 10 to 20 runnable tasks, a pylibfranka loop that spins for 200 or 600 us reads 210 to 270 or 590 to
750 us, and one that sleeps for 500 us reads 540 to 630 us. The timing costs a tick about 2 us.

The time includes any wait for another process, such as the control API, and in lockstep also the work between a write
and the next read. Rare stalls, also a hypervisor's, show only in the count of late answers. The steps of _TAILS are our
choice.
"""

import contextlib
import ctypes
import fcntl
import logging
import math
import os
import socket
from typing import cast

import numpy as np

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import table
from franka_sim.api.answers import Deadline, Event
from franka_sim.api.margins import UNSEEN, deadline_in_words
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.realtime.fci import answer_times
from franka_sim.server.realtime.fci.answer_times import LAST_ARRIVAL, STEP, Thread, Watch
from franka_sim.server.realtime.fci.datagrams import Stream
from franka_sim.server.realtime.time.pause import Witness

log = logging.getLogger(__name__)

ALLOWED = 300.0
"""Microseconds of a cycle that a client has. Franka documents it as approximate."""
_LEAST_ANSWERS = 50  # of a motion that counts
_LEAST_SLOW = 5  # answers that may always be slower than the reported time
_TAILS = {0.9: 250.0, 0.99: 400.0}
"""Quantiles, each with the microseconds by which interrupts, cold caches and a hypervisor can lift it over the last."""
_MOST_THREADS = 256
_LISTING = 0.5  # s between two listings of the client's threads
_SEARCH = {False: 0.002, True: 0.01}  # s that one call may spend on finding the client, by whether time stands
_NO_MOTION = "no client has run a 1 kHz motion"
_TOO_SHORT = f"no motion had {_LEAST_ANSWERS} answers that could be timed"


def _unmeasured(why: str) -> Deadline:
    figures = dict.fromkeys(("share", "value", "median", "late", "working", "time"))
    return cast(Deadline, {**figures, "limit": ALLOWED, "unit": "us", "answers": 0, "not_measured": why})


def _weight(deadline: Deadline) -> tuple[float, int]:
    """Orders motions by their share, and those without one by how much their reason tells."""
    return deadline["share"] or 0.0, [_NO_MOTION, _TOO_SHORT, UNSEEN, None].index(deadline["not_measured"])


class Stopwatch:
    """Times the answers of one robot's client in each 1 kHz motion, and keeps the slowest motion since the reset."""

    def __init__(self, robot: Robot, witness: Witness) -> None:
        self._robot = robot
        self._witness = witness
        self._watch = Watch()
        self._threads = table(Thread, _MOST_THREADS)
        self._paths: dict[str, ctypes.Array[ctypes.c_char]] = {}
        self._list_at = 0.0
        """When the threads are next listed. It is 0 outside a client's 1 kHz motion."""
        self.clear()

    def clear(self) -> None:
        self._slowest = _unmeasured(_NO_MOTION)

    def deadline(self) -> Deadline:
        """The slowest motion's figures. One that is under way counts too."""
        return max(self._slowest, self._of_motion(), key=_weight) if self._is_timing else self._slowest

    def around(self, send: Step, stream: Stream, time_stands: bool) -> Step:
        """The step that sends a state, with those that start the time."""
        watch = self._watch
        beginning = call(answer_times.begin, watch, stream, self._robot.timing.cycle, time_stands, self._threads)
        return [beginning, send, call(answer_times.note_sent, watch)]

    def stopping(self, stream: Stream) -> Step:
        """The step that follows each read of a command."""
        return call(answer_times.note_answer, self._watch, stream, self._robot.timing.inbox)

    def expect(self, udp: socket.socket) -> None:
        """Has the arrivals on this socket stamped from now on."""
        with contextlib.suppress(OSError):  # none has a stamp yet
            fcntl.ioctl(udp, LAST_ARRIVAL, bytes(16))

    def tend(self, now: float, time_stands: bool) -> None:
        """Finds the client's threads in a motion, and later those that it has started since."""
        if not self._is_timing or now < self._list_at:
            return
        self._list_at = now
        if (tasks := self._witness.tasks(_SEARCH[time_stands])) is not None:
            self._list_at = now + _LISTING
            tasks = tasks[:1] + tasks[1:][1 - _MOST_THREADS :]  # the main thread, and the newest
            if tasks != list(self._paths):
                self._follow(tasks)

    def hear(self, event: Event) -> None:
        """Takes a journal's event, and sums each motion up at its end."""
        if event["kind"] != "motion_ended" or event["role"] != self._robot.role or not self._list_at:
            return
        motion = self._of_motion()
        if motion["not_measured"] != _TOO_SHORT:
            log.info("%s: %s", self._robot.role, deadline_in_words(motion))
        self._slowest = max(self._slowest, motion, key=_weight)
        self._follow([])
        self._watch.array.fill(0)
        self._list_at = 0.0

    @property
    def _is_timing(self) -> bool:
        cycle = self._robot.timing.cycle
        return cycle.is_cyclic and not cycle.owned

    def _follow(self, tasks: list[str]) -> None:
        watch = self._watch
        for descriptor in filter(None, self._threads["descriptor"]):
            os.close(descriptor)
        self._paths = {task: ctypes.create_string_buffer(f"{task}/schedstat".encode()) for task in tasks}
        self._threads.view(np.uint8)[:] = 0
        self._threads["path"][: len(tasks)] = [*map(ctypes.addressof, self._paths.values())]
        watch.threads = len(tasks)
        watch.open_files = watch.next_idle = 0
        watch.is_running = False

    def _of_motion(self) -> Deadline:
        watch = self._watch
        answers = int(watch.counts.sum())
        late = int(watch.counts[math.ceil(math.log(1e6 * DT, STEP)) :].sum())
        if answers < _LEAST_ANSWERS and late < max(_LEAST_SLOW, answers / 2):  # a late client is soon aborted
            is_unseen = self._robot.timing.counts.cycles > _LEAST_ANSWERS and not self._threads["figures"].any()
            return _unmeasured(UNSEEN if is_unseen else _TOO_SHORT)
        quicker = np.cumsum(watch.counts)
        ranks = (max(answers / 2, min(answers - _LEAST_SLOW, share * answers)) for share in (0.5, *_TAILS))
        times = [round(STEP ** (int(np.searchsorted(quicker, rank)) + 0.5), 1) for rank in ranks]
        steps = zip(times, times[1:], _TAILS.values(), strict=False)
        value = max([times[0], *(slower for last, slower, noise in steps if slower > last + noise)])
        return Deadline(
            share=round(value / ALLOWED, 3),
            value=value,
            limit=ALLOWED,
            unit="us",
            median=times[0],
            answers=answers,
            late=late,
            working=round(min(1.0, watch.worked / max(watch.total, 1.0)), 2),
            time=self._robot.timing.cycle.time / 1000,
            not_measured=None,
        )
