"""What Linux's scheduler says about a client's threads. Where /proc does not show them, there are no figures."""

import contextlib
import os
import socket
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

_SEARCH = 0.002  # s that one look may spend on finding the client


class Thread(NamedTuple):
    ran: float
    queued: float
    """Its total wait for a core, in seconds as its run time is. A wait shows only once it has ended."""
    is_asleep: bool
    """Not running, runnable, throttled, stopped or waiting for a disk."""
    is_timed: bool
    """Whether it sleeps for a time of its own choosing, so that it waits for nobody."""


class Figures(NamedTuple):
    threads: dict[str, Thread]
    stolen: float
    """Seconds that a hypervisor has taken from all cores."""


class Witness:
    """Reads the figures of the processes that hold the UDP socket of a robot's client."""

    def __init__(self, time_stands: Callable[[], bool]) -> None:
        self._time_stands = time_stands
        self.follow(None)

    def follow(self, udp: socket.socket | None) -> None:
        """`udp` is our end. Call it at each Move, because a client may have forked since the last."""
        self._pids: list[int] = []
        self._search: Iterator[None] = self._find(udp) if udp else iter(())

    def look(self) -> Figures | None:
        """None while the client is unknown or its figures are missing, and while it owes no speed."""
        until = time.monotonic() + _SEARCH
        with contextlib.suppress(OSError, IndexError, psutil.Error):  # a thread or a process may end at any time
            for _ in self._search:
                if time.monotonic() > until:
                    return None
            tasks = [f"/proc/{pid}/task/{task}" for pid in self._pids for task in os.listdir(f"/proc/{pid}/task")]
            threads = {task: _thread(task) for task in tasks}
            if any(each.ran for each in threads.values()) and not self._time_stands():
                return Figures(threads, int(_read("/proc/stat").split()[8]) / os.sysconf("SC_CLK_TCK"))
        return None

    def _find(self, udp: socket.socket) -> Iterator[None]:
        """Tries the newest processes first, down to the oldest that holds the socket. It yields after each."""
        if not (name := _peer_socket(udp)):
            return
        holders, oldest = list[int](), 0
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


def _peer_socket(udp: socket.socket) -> str:
    """The other end as /proc/PID/fd names it, if it is on this machine and in this network namespace."""
    host, port = udp.getpeername()
    if host == udp.getsockname()[0] or host.startswith("127."):
        listed_as = [f"{each:08X}:{port:04X}" for each in (0, *struct.unpack("I", socket.inet_aton(host)))]
        for row in map(str.split, Path("/proc/net/udp").read_text().splitlines()):
            if row[1] in listed_as:
                return f"socket:[{row[9]}]"
    return ""


def _holds(pid: int, name: str) -> bool:
    with contextlib.suppress(OSError):  # another user's process
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") == name:
                    return True
    return False
