"""Shares a first start's compilation between processes: those that start together, and one helper.

Numba compiles on one core. So each process claims a module that no other has, and takes the rest from the cache.
A claim is a file lock, which ends with its process. If the helper fails, we compile its share and report the error.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from subprocess import DEVNULL

from franka_sim._util.cache import cache_dir, locked
from franka_sim._util.child import Child

_PATIENCE = 10.0  # s for which a claim may hold us up, in case its process is frozen
_POLL = 0.05  # s
_WORTH_A_HELPER = 8  # modules


def in_turn(entries: Mapping[str, str], waiting: Callable[[], None]) -> Iterator[str]:
    """Yields each module once its cache entry is there or ours to build. Calls `waiting` while others have the rest."""
    root = cache_dir()
    pending = list(entries)
    if not root or not (missing := sum(not os.path.exists(root / entry) for entry in entries.values())):
        yield from pending
        return
    with contextlib.ExitStack() as cleanup:
        is_first = cleanup.enter_context(locked(root, "helper", wait=False))  # one helper for all who share the cache
        if is_first and missing >= _WORTH_A_HELPER and (os.cpu_count() or 1) > 1 and os.access(root, os.W_OK):
            environment = os.environ | {"MUJOCO_GL": "disable"}
            helper = Child("franka_sim._util.kernel_helper", *pending, stdout=DEVNULL, stderr=DEVNULL, env=environment)
            cleanup.callback(helper.stop)
        if not is_first:  # neighbours share helpers, which each process compiles for itself, so start far from it
            pending.reverse()
        give_up_at = time.monotonic() + _PATIENCE
        while pending and time.monotonic() < give_up_at:
            for module in pending:
                with locked(root, entries[module], wait=False) as is_ours:
                    if is_ours:
                        pending.remove(module)
                        yield module
                        give_up_at = time.monotonic() + _PATIENCE
                        break
            else:
                waiting()
                time.sleep(_POLL)
        yield from pending
