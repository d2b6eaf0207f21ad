"""A process that does slow work for the routes. It starts at its first call, and ends when this one does."""

import asyncio
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from franka_sim.ipc.channel import Answer, Refused


class WorkerLost(Refused):
    """The process has ended, and all that it held with it."""


class Worker:
    def __init__(self, target: str, *arguments: Any, patience: float = 30) -> None:
        """`target` names a class as `module:Class`. Calls run one at a time, in their order, for `patience` s."""
        self._setup, self._patience = (target, arguments), patience
        self._thread = ThreadPoolExecutor(1)
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    async def call(self, method: str, *arguments: Any) -> Any:
        result = await asyncio.get_running_loop().run_in_executor(self._thread, self._call, method, arguments)
        if isinstance(result, Answer):
            raise Refused(result.status, result.body["code"], result.body["message"], result.body.get("field"))
        return result

    def close(self) -> None:
        if self._running:
            process, connection = self._running
            self._running = None
            process.kill()
            process.wait()
            connection.close()

    def _call(self, method: str, arguments: Any) -> Any:
        try:
            connection = (self._running or self._start())[1]
            connection.send((method, arguments))
            if not connection.poll(self._patience):
                self.close()
                problem = (
                    f"the process that does this was silent for {self._patience:g} s; the next request restarts it"
                )
                raise WorkerLost(503, "WorkerFroze", problem)
            return connection.recv()
        except (EOFError, OSError):
            self.close()
            raise WorkerLost(
                503, "WorkerDied", "the process that does this has died; the next request restarts it"
            ) from None

    def _start(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", "franka_sim.cli.server.worker", str(theirs.fileno())]
            process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        self._running = (process, Connection(ours.detach()))
        self._running[1].send(self._setup)
        return self._running
