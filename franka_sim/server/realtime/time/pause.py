"""How much of a client's silence is its own sleep or work. All that may be the host's doing is taken off.

Between two looks, own = span - stolen - the sum over its threads of the time that each wanted a core and had none.
The figures are those of Linux's scheduler. Where /proc does not show the client's threads, there are none.
The count begins at the first look, so 3 ms of own pause take a silence of about 6 ms. The host is blamed for:

- Time in which any thread waits for a core or a disk, is throttled by a quota or is stopped, because the thread that
  answers may wait for that one.
- Time that a hypervisor has stolen, or in which the server itself has stood, because the whole machine may have stood.
- On a crowded machine, any sleep but a timed one, because it may wait for another process that waits for a core.
- A wait while another robot needs a tick or the simulation is paused, because the client may be waiting for us.
"""

import contextlib
import os
import socket
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import psutil

from franka_sim.server.ipc.peers import udp_peer_row

_SEARCH = 0.002  # s that one look may spend on finding the client
_STEAL_UNIT = 0.01  # s; Linux counts stolen time in these units, so this much more may not show yet


class Thread(NamedTuple):
    """The scheduler's figures for one thread. psutil has neither its wait for a core nor the kind of its sleep."""

    ran: float
    """Its total time on a core, in s."""
    queued: float
    """Its total wait for a core, in s. A wait shows only once it has ended."""
    is_asleep: bool
    """False if it is running, runnable, throttled, stopped or waiting for a disk."""
    is_timed: bool
    """Whether it sleeps for a time of its own choosing, so that it waits for nobody."""


class Figures(NamedTuple):
    """The figures of all of a client's threads at one moment, by their folders in /proc."""

    threads: dict[str, Thread]
    stolen: float
    """Seconds that a hypervisor has taken from all cores."""


class Witness:
    """Reads the figures of the processes that hold the UDP socket of a robot's client."""

    def __init__(self, time_stands: Callable[[], bool]) -> None:
        self._time_stands = time_stands
        self.follow(None)

    def follow(self, udp: socket.socket | None) -> None:
        """Starts to look for the peer of our socket `udp`. Call it at each Move, because a client may have forked."""
        self._pids: list[int] = []
        self._search: Iterator[None] = self._find(udp) if udp else iter(())

    def look(self) -> Figures | None:
        """The client's figures now. None while it is not found, while they are missing, and while time stands."""
        with contextlib.suppress(OSError, IndexError):  # a thread or a process may end at any time
            threads = {task: _thread(task) for task in self.tasks(_SEARCH) or ()}
            if any(each.ran for each in threads.values()) and not self._time_stands():
                return Figures(threads, psutil.cpu_times().steal)
        return None

    def tasks(self, longest: float) -> list[str] | None:
        """The folders of the client's threads in /proc, or None if finding them takes over `longest` seconds more."""
        until = time.monotonic() + longest
        with contextlib.suppress(OSError, psutil.Error):
            for _ in self._search:
                if time.monotonic() > until:
                    return None
            return [f"/proc/{pid}/task/{task}" for pid in self._pids for task in os.listdir(f"/proc/{pid}/task")]
        return None

    def _find(self, udp: socket.socket) -> Iterator[None]:
        """Finds the holders of the socket, from the newest process down to the oldest holder. It yields after each."""
        if not (row := udp_peer_row(udp)):
            return
        name = f"socket:[{row[9]}]"  # as /proc/PID/fd shows it
        holders: list[int] = []
        oldest = 0
        for pid in sorted(psutil.pids(), reverse=True):
            if pid < oldest:
                break
            if _holds(pid, name):
                holders.append(pid)
                oldest = pid
                while (parent := psutil.Process(oldest).ppid()) and _holds(parent, name):
                    holders.append(oldest := parent)
            yield
        self._pids = sorted(set(holders))


def _read(path: str) -> str:
    """The first 512 bytes, several times faster than `open` gives them."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 512).decode("latin-1")
    finally:
        os.close(descriptor)


def _thread(task: str) -> Thread:
    is_asleep = _read(f"{task}/stat").rpartition(")")[2].split()[0] == "S"
    ran, queued = (int(each) / 1e9 for each in _read(f"{task}/schedstat").split()[:2])
    with contextlib.suppress(OSError):
        return Thread(ran, queued, is_asleep, is_asleep and "nanosleep" in _read(f"{task}/wchan"))
    return Thread(ran, queued, is_asleep, False)


def _holds(pid: int, name: str) -> bool:
    with contextlib.suppress(OSError):  # another user's process
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") == name:
                    return True
    return False


class Pause:
    """One silence of a client, measured from look to look. `own` is the client's own share of it, in s."""

    def __init__(self, commands_taken: int) -> None:
        self.commands_taken = commands_taken
        """The robot's count of commands at the start. The silence lasts until that changes."""
        self.is_probed = self.is_lost = False
        """Whether a tick has run to see if the client waits for one, and whether the clock has given up on it."""
        self.forget()

    def forget(self) -> None:
        self.own = self._worked = 0.0
        self._was_robbed = False
        self._last: tuple[Figures, float, bool] | None = None

    @property
    def is_witnessed(self) -> bool:
        return self._last is not None

    def note(self, figures: Figures | None, now: float, is_crowded: bool, longest: float) -> None:
        """Adds the time since the last look, for a client that was still silent after this one.

        `longest` is the most time that can pass between two looks unless the server, or the whole machine, has stood.
        """
        if figures is None:
            return self.forget()
        last, self._last = self._last, (figures, now, is_crowded)
        if not last or now <= last[1]:
            return
        before, then, was_crowded = last
        span = now - then
        own = span - (figures.stolen - before.stolen)
        ran = 0.0
        is_timed = False
        for task, new in figures.threads.items():  # every one, because the thread that answers may wait for any other
            old = before.threads.get(task) or Thread(0.0, 0.0, False, False)
            ran += new.ran - old.ran
            # The run time of a running thread comes in scheduler ticks, so one look's share may be negative.
            own -= new.queued - old.queued if old.is_asleep and new.is_asleep else span - (new.ran - old.ran)
            is_timed |= old.is_timed and new == old
        if (is_crowded or was_crowded) and not is_timed:
            own = min(own, ran)  # it may sleep for another process, which waits for a core
        if figures.stolen > before.stolen and not self._was_robbed:
            self._was_robbed = True
            self.own = self.own - _STEAL_UNIT
        share = min(1.0, longest / span)
        self.own += share * own
        self._worked += share * ran

    def __str__(self) -> str:
        doing = "worked" if self._worked > self.own / 2 else "slept or was blocked"
        return f"the scheduler's figures show that the client {doing} for {1000 * self.own:.0f} ms or more"
