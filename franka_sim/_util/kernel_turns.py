"""Shares a first start's compilation between processes: those that start together, and one helper.

Numba compiles on one core. So each process claims a module that no other has, and takes the rest from the cache.
"""

import contextlib
import fcntl
import os
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import IO

from franka_sim._util.cache import cache_dir

_PATIENCE = 10.0  # s for which a claim may hold us up, in case its process is frozen
_POLL = 0.05  # s
_WORTH_A_HELPER = 8  # modules


def in_turn(entries: Mapping[str, str], imports: Mapping[str, Set[str]], waiting: Callable[[], None]) -> Iterator[str]:
    """Yields each module, after the earlier ones that it imports, once its cache entry is there or ours to build."""
    root, pending = cache_dir(), list(entries)
    with contextlib.ExitStack() as cleanup:
        claims = None
        if root and (missing := sum(not os.path.exists(root / entry) for entry in entries.values())):
            with contextlib.suppress(OSError):  # a cache that cannot be written or locked cannot be shared
                root.mkdir(parents=True, exist_ok=True)
                file = cleanup.enter_context((root / "claims").open("a"))
                # One helper for all who share the cache, itself included.
                if _claim(file, "helper") and missing >= _WORTH_A_HELPER and (os.cpu_count() or 1) > 1:
                    cleanup.enter_context(_helper(pending))
                claims = file
        give_up_at = time.monotonic() + _PATIENCE
        while claims and pending and time.monotonic() < give_up_at:
            ready = (module for at, module in enumerate(pending) if imports[module].isdisjoint(pending[:at]))
            if module := next((each for each in ready if _claim(claims, entries[each])), None):
                pending.remove(module)
                yield module
                _claim(claims, entries[module], fcntl.LOCK_UN)
                give_up_at = time.monotonic() + _PATIENCE
            else:
                waiting()
                time.sleep(_POLL)
        yield from pending


def _claim(claims: IO[str], name: str, operation: int = fcntl.LOCK_EX | fcntl.LOCK_NB) -> bool:
    """A claim is a lock on one byte of that empty file, so it ends with its process."""
    try:
        fcntl.lockf(claims, operation, 1, zlib.crc32(name.encode()))
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextlib.contextmanager
def _helper(modules: Sequence[str]) -> Iterator[None]:
    """If it fails, we compile its share too, and report what is wrong."""
    command = [sys.executable, "-P", "-m", "franka_sim._util.kernel_helper", *modules]
    environment, nowhere = os.environ | {"MUJOCO_GL": "disable"}, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env=environment) as process:
        try:
            yield
        finally:
            process.kill()
