"""A user's program, in a process group that cannot outlive the evaluation."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import IO

# Its input closes when this process ends, even by SIGKILL. Linux's parent-death signal would reach only one process.
_WATCHDOG = 'read group && { read _; kill -s KILL -- "-$group"; }'


class Program:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log: IO[bytes]) -> None:
        nothing = subprocess.DEVNULL
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG], 0, stdin=subprocess.PIPE, stdout=nothing, stderr=nothing, process_group=0
        )
        try:
            self.process = subprocess.Popen(
                command, stdin=nothing, stdout=log, stderr=log, env=environment, process_group=0
            )
        except OSError:
            self._watchdog.communicate()
            raise
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % self.process.pid)

    def kill(self) -> None:
        """Kills it, with all that it has started in its group."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self._watchdog.kill()
        self._watchdog.communicate()
        self.process.wait()
