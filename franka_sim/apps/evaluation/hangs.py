"""Tells a program that hangs from one that a slow host holds up, while robot time stands in lockstep."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

import psutil

LEAST_WORK = 60.0
"""Seconds of CPU time that a program may always spend between two ticks, because a slow CPU needs more of them."""
_LONGEST_LOOK = 1.0  # s; a longer gap between two looks is the host's
_LEAST_SHARE = 0.05  # the least share of queued time that counts as work, so that a wait for a dead disk ends too
_QUEUED = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class Activity(NamedTuple):
    """What some processes are doing."""

    cpu: float
    """Seconds of CPU time so far."""
    busy: bool
    """Whether a thread runs, or waits for a CPU or a disk."""
    stopped: bool = False
    """Whether a signal or a debugger has stopped one."""


def activity(pids: Iterable[int]) -> Activity:
    """The activity of these processes and their descendants."""
    cpu = 0.0
    states = set()
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(pid)
            for process in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    cpu += sum(process.cpu_times()[:4])  # with that of its ended children
                    states |= {psutil.Process(thread.id).status() for thread in process.threads()}
    return Activity(cpu, not states.isdisjoint(_QUEUED), psutil.STATUS_STOPPED in states)


class Standstill:
    """Counts how long a program and its rig have slept, and how long they have worked, since the last tick.

    Sleep includes waiting for a server elsewhere, such as a policy's. Work is CPU time. Waiting for a CPU or a disk
    counts as a twentieth of its time, and being stopped by a signal counts in full.
    """

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._last: tuple[float, Activity] | None = None
        self._slept = self._worked = 0.0

    def look(self, now: float, seen: Activity) -> str:
        """Returns how the program hangs, or "" while it may yet go on."""
        then, before = self._last or (now, seen)
        self._last = (now, seen)
        passed = min(now - then, _LONGEST_LOOK)
        used = seen.cpu - before.cpu
        if seen.stopped:
            self._worked += passed
        elif seen.busy:
            self._worked += min(max(used, _LEAST_SHARE * passed), passed)
        else:
            self._slept += passed
        if self._slept >= self._limit:
            return f"the program hung: it waited for {self._limit:g} s, and no robot time passed"
        if self._worked >= (most := max(self._limit, LEAST_WORK)):
            return f"the program hung: it was busy or stopped for {most:g} s, and no robot time passed"
        return ""
