"""Whether a late client may only be waiting for a core. Linux tells; elsewhere the answer is no."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

import psutil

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
