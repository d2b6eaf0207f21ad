"""The HTTP service's end of a worker: a process that draws, writes datasets or solves IK for the routes."""

import asyncio
import socket
import subprocess
import sys

from franka_sim.api.errors import Refused
from franka_sim.ipc.async_caller import AsyncCaller
from franka_sim.ipc.dispatcher import Message, R


class WorkerLost(Refused):
    """The process has ended, and all that it held with it."""


class Worker:
    """Starts the process at the first call, and again after it has died or frozen. It ends when this one does."""

    def __init__(self, module: str, opening: Message[None], patience: float = 30) -> None:
        """A new process runs `module` and gets `opening` first. Calls run one at a time, for `patience` s at most."""
        self._module, self._opening, self._patience = module, opening, patience
        self._turn = asyncio.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._caller: AsyncCaller | None = None
        self._opened = False

    async def call(self, message: Message[R]) -> R:
        async with self._turn:
            try:
                async with asyncio.timeout(self._patience):
                    caller = self._caller or await self._start()
                    if not self._opened:
                        await caller.call(self._opening)
                        self._opened = True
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
        self._process, self._caller, self._opened = None, None, False

    async def _start(self) -> AsyncCaller:
        self.close()  # a cancelled call may have left a process without a caller
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", self._module, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        self._caller = caller = await AsyncCaller.on(ours)
        self._listening = asyncio.create_task(caller.listen())
        return caller
