"""A user's program, in a process group that cannot outlive the evaluation."""

import contextlib
import os
import signal
import subprocess
import threading
import tty
from collections.abc import Mapping, Sequence

MOST_OUTPUT = 1 << 20  # bytes that are kept, from the output's end
# A shell script that kills the program's group when its own input closes, as it does if this process ends or is killed.
# Linux's parent-death signal would reach only one process of the group.
_WATCHDOG = 'read group && { read _; kill -s KILL -- "-$group"; }'
_PLAIN = {"PYTHONUNBUFFERED": "1", "TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_PAGER": "cat"}
_DRAINING = 2.0  # s to wait for the output's end, which a daemon that the program has started can hold off


class Program:
    """A running program. It writes to a pseudo-terminal, where C and C++ flush each line, so a kill loses no output."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        nothing = subprocess.DEVNULL
        ours, theirs = os.openpty()
        self._output = bytearray()
        self._reader = threading.Thread(target=self._read, args=(ours,), daemon=True)
        self._reader.start()
        with open(theirs, "wb") as terminal:
            tty.setraw(theirs)
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG], 0, stdin=subprocess.PIPE, stdout=nothing, stderr=nothing, process_group=0
            )
            try:
                self.process = subprocess.Popen(
                    command, 0, None, nothing, terminal, terminal, env={**environment, **_PLAIN}, process_group=0
                )
            except OSError:
                self._watchdog.communicate()
                raise
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % self.process.pid)

    def kill(self) -> str:
        """Kills it, with all that it has started in its group. Returns its output."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self._watchdog.kill()
        self._watchdog.communicate()
        self.process.wait()
        self._reader.join(_DRAINING)
        text = self._output[-MOST_OUTPUT:].decode(errors="replace")
        if len(self._output) > MOST_OUTPUT:  # the line that is cut could begin with the rest of a secret
            return "franka-sim eval: earlier output is left out\n" + "".join(text.splitlines(keepends=True)[1:])
        return text

    def _read(self, terminal: int) -> None:
        with open(terminal, "rb", 0) as file, contextlib.suppress(OSError):  # EIO, when the last writer has gone
            while part := file.read(1 << 16):
                self._output += part
                del self._output[: -MOST_OUTPUT - 1]
