"""The machine as the clock sees it: its time, its sockets and its load. Tests put made-up time in its place."""

import contextlib
import os
import time
from collections.abc import Callable, Collection
from pathlib import Path

import psutil

from franka_sim._util.compiled.pointers import real_at
from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Field
from franka_sim._util.compiled.system import Arguments, monotonic, read_clock, select
from franka_sim._util.jit import kernel

_WINDOW = 0.2  # s between two samples; a quota's period is 0.1 s by default
_STALE = 1.0  # s, after which an average says nothing about now
_IDLE = 0.05  # the share of idle time up to which cores count as busy


class Load:
    """Reads the machine's run queue, the idle time of the cores that this process may use, and its CPU quota."""

    def __init__(self, now: float, root: Path = Path("/"), cores: Collection[int] | None = None) -> None:
        self._root = root
        self._cores = cores or (os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ())
        groups = [Path(line.split(":", 2)[2]) for line in self._read("proc/self/cgroup").splitlines()]
        folders = {folder for group in groups for folder in (group, *group.parents)}
        files = (f"sys/fs/cgroup{mount}{folder}/cpu.stat" for folder in folders for mount in ("", "/cpu"))
        self._quotas = [name for name in files if "nr_throttled" in self._read(name)]
        self._machine = len(psutil.cpu_times(percpu=True))
        self._sampled_at = now
        self._counts = self._count()
        self._throttled = False
        self._busy = True

    def crowded(self, now: float) -> bool:
        # The fourth field counts the whole machine's runnable tasks. This one and a slow client make two.
        fields = self._read("proc/loadavg").split()
        runnable = int(fields[3].split("/")[0]) if fields else 0
        if runnable > max(2, self._machine):
            return True
        if now >= self._sampled_at + _WINDOW:
            before, self._counts = self._counts, self._count()
            throttled, idle, total = (new - old for new, old in zip(self._counts, before, strict=True))
            self._throttled = throttled > 0
            self._busy = now > self._sampled_at + _STALE or idle <= _IDLE * total
            self._sampled_at = now
        return self._throttled or (self._busy and runnable > max(2, len(self._cores)))

    def _count(self) -> tuple[int, float, float]:
        """Totals so far: the periods in which a CPU quota ran out, and our cores' idle and total time in s."""
        stats = (self._read(name).split() for name in self._quotas)
        throttled = sum(int(words[words.index("nr_throttled") + 1]) for words in stats if words)
        ours = [times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores]
        return throttled, sum(times.idle + times.iowait for times in ours), sum(sum(times[:8]) for times in ours)

    def _read(self, name: str) -> str:
        with contextlib.suppress(OSError):
            return (self._root / name).read_text()
        return ""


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
