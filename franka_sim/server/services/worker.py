"""The HTTP service's end of a worker: a process that draws, writes datasets or solves IK for the routes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

import psutil

from franka_sim._util.child import Child
from franka_sim.api.errors import CallError, Refused
from franka_sim.server.ipc.async_caller import AsyncCaller
from franka_sim.server.ipc.dispatcher import Message, R

_LOOK_EVERY = 1.0  # s


def _demand(child: Child | None) -> tuple[bool, float]:
    """Whether any thread of that process or of its children wants a core, and their total CPU time in s."""
    wants_core = False
    used = 0.0
    with contextlib.suppress(psutil.Error):  # a thread or a process may end at any time
        family = [root := psutil.Process(child.pid), *root.children(recursive=True)] if child else []
        for process in family:
            used += sum(process.cpu_times()[:4])
            states = {psutil.Process(thread.id).status() for thread in process.threads()}
            wants_core |= not states.isdisjoint({psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP})
    return wants_core, used


def _charged(wants_core: bool, used: float) -> float:
    """The seconds between two looks that count against a worker's patience: all but its wait for a core."""
    return min(_LOOK_EVERY, max(0.0, used)) if wants_core else _LOOK_EVERY


class WorkerLost(Refused):
    """A worker's process has died or frozen, and all that it held is lost."""


@dataclass
class Worker:
    """A process that serves calls one at a time. It starts at the first call, and anew after it has died or frozen."""

    _module: str
    _opening: Message[None]
    """The first call that each new process gets."""
    _patience: float = 30
    """Seconds that a call may take, not counting the time in which the process waits for a core."""
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _process: Child | None = None
    _caller: AsyncCaller | None = None
    _opened: asyncio.Task[None] | None = None

    async def call(self, message: Message[R], is_wanted: Callable[[], bool] = lambda: True) -> R:
        """Returns the reply. If the call stops being wanted, the process is ended, so that the next need not wait."""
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
            self._process.stop()
        if self._opened:
            self._opened.cancel()
        self._process = self._caller = self._opened = None

    async def _open(self, caller: AsyncCaller) -> None:
        """Sends the opening call, once. It goes on if its caller is cancelled, as when a headset leaves."""
        self._opened = self._opened or asyncio.create_task(caller.call(self._opening))
        try:
            await asyncio.shield(self._opened)
        except CallError:
            self._opened = None
            raise

    @contextlib.asynccontextmanager
    async def _limit(self, is_wanted: Callable[[], bool]) -> AsyncIterator[None]:
        """Raises TimeoutError in the block once the patience is used up, or the call is no longer wanted."""

        async def watch() -> None:
            left = self._patience
            _, used = _demand(self._process)
            while left > 0 and is_wanted():
                await asyncio.sleep(_LOOK_EVERY)
                before = used
                wants_core, used = _demand(self._process)
                left -= _charged(wants_core, used - before)
            limit.reschedule(0)

        async with asyncio.timeout(None) as limit:
            watching = asyncio.create_task(watch())
            try:
                yield
            finally:
                watching.cancel()

    async def _start(self) -> AsyncCaller:
        self.close()  # a cancelled call may have left a process without a caller
        self._process = Child(self._module)
        self._caller = caller = await AsyncCaller.on(self._process.channel.socket.dup())  # asyncio closes its own
        self._listening = asyncio.create_task(caller.listen())
        return caller
