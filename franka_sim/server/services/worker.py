"""The HTTP service's end of a worker: a process that draws, writes datasets or solves IK for the routes."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from franka_sim.api.errors import CallError, Refused
from franka_sim.server.ipc.async_caller import AsyncCaller
from franka_sim.server.ipc.dispatcher import Message, R

_LOOK_EVERY = 1.0  # s
_Runnable = dict[str, tuple[bool, float]]
"""By thread: whether it wants a core, and the CPU time that it has had, in s."""


def _runnable(pid: int | str) -> _Runnable:
    """Of a process and its children, as Linux shows them."""
    found: _Runnable = {}
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            state, *fields = (thread / "stat").read_text().rpartition(")")[2].split()
            found[thread.name] = (state in "RD", (int(fields[10]) + int(fields[11])) / os.sysconf("SC_CLK_TCK"))
            with contextlib.suppress(OSError):
                for child in (thread / "children").read_text().split():
                    found |= _runnable(child)
    return found


def _share_queued(before: _Runnable, after: _Runnable) -> float:
    """The share of the time between two looks in which it wanted a core, and had none."""
    used = sum(time - before.get(thread, (False, 0.0))[1] for thread, (_, time) in after.items())
    return max(0.0, 1 - used / _LOOK_EVERY) if any(wants for wants, _ in after.values()) else 0.0


class WorkerLost(Refused):
    """The process has ended, and all that it held with it."""


class Worker:
    """Starts the process at the first call, and again after it has died or frozen. It ends when this one does."""

    def __init__(self, module: str, opening: Message[None], patience: float = 30) -> None:
        """A new process runs `module` and gets `opening` first. Calls run one at a time.

        A call may take `patience` s, not counting the time in which the process waits for a core.
        """
        self._module, self._opening, self._patience = module, opening, patience
        self._turn = asyncio.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._caller: AsyncCaller | None = None
        self._opened: asyncio.Task[None] | None = None

    async def call(self, message: Message[R], is_wanted: Callable[[], bool] = lambda: True) -> R:
        """The process is ended if the call is no longer wanted, so that the next one need not wait for it."""
        async with self._turn:
            try:
                async with self._limit(is_wanted):
                    caller = self._caller or await self._start()
                    await self._open(caller)
                    return await caller.call(message)
            except TimeoutError:
                code, problem = "WorkerFroze", f"was silent for {self._patience:g} s"
            except OSError:
                code, problem = "WorkerDied", "has died"
            self.close()
            raise WorkerLost(503, code, f"the process that does this {problem}; the next request restarts it")

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        if self._opened:
            self._opened.cancel()
        self._process, self._caller, self._opened = None, None, None

    async def _open(self, caller: AsyncCaller) -> None:
        """The opening goes on if its call is cancelled, as when a headset leaves, because it must not be sent twice."""
        self._opened = self._opened or asyncio.create_task(caller.call(self._opening))
        try:
            await asyncio.shield(self._opened)
        except CallError:
            self._opened = None
            raise

    @contextlib.asynccontextmanager
    async def _limit(self, is_wanted: Callable[[], bool]) -> AsyncIterator[None]:
        async def watch() -> None:
            left, queued = self._patience, self._queued()
            while left > 0 and is_wanted():
                await asyncio.sleep(_LOOK_EVERY)
                before, queued = queued, self._queued()
                left -= _LOOK_EVERY * (1 - _share_queued(before, queued))
            limit.reschedule(0)

        async with asyncio.timeout(None) as limit:
            watching = asyncio.create_task(watch())
            try:
                yield
            finally:
                watching.cancel()

    def _queued(self) -> "_Runnable":
        return _runnable(self._process.pid) if self._process else {}

    async def _start(self) -> AsyncCaller:
        self.close()  # a cancelled call may have left a process without a caller
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", self._module, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        self._caller = caller = await AsyncCaller.on(ours)
        self._listening = asyncio.create_task(caller.listen())
        return caller
