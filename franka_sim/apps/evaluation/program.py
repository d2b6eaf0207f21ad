"""What moves the rig in an episode: a user's program, in a process group that cannot outlive the evaluation."""

import contextlib
import os
import re
import select
import signal
import subprocess
import threading
import tty
from collections.abc import Mapping, Sequence
from typing import Protocol

from franka_sim._util.errors import SetupError
from franka_sim.apps.evaluation.episode import Job
from franka_sim.apps.testing.launcher import FrankaSimProcess

MOST_OUTPUT = 1 << 20  # bytes that are kept, from the output's end
# A shell script that kills the program's group when its own input closes, as it does if this process ends or is killed.
# Linux's parent-death signal would reach only one process of the group.
_WATCHDOG = 'read group && { read _; kill -s KILL -- "-$group"; }'
_PLAIN = {"PYTHONUNBUFFERED": "1", "TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_PAGER": "cat"}
_DRAINING = 2.0  # s to wait for the output's end, which a daemon that the program has started can hold off


class Actor(Protocol):
    """What moves the rig in an episode. A runner knows no more of it than this, and gets one from `start_actor`."""

    @property
    def pid(self) -> int:
        """The process whose activity, with that of its descendants, tells work from a hang."""

    def wait(self, seconds: float) -> int | None:
        """Its exit status, or None if it is still running after that time."""

    def kill(self) -> str:
        """Ends it, from any thread, and returns its output."""


def start_actor(job: Job, server: FrankaSimProcess, seed: int) -> Actor:
    """Starts the job's program on a rig that has just been reset, and tells it where the devices are."""
    facts = {f"{role}_desk": address for role, address in server.desks.items()}
    facts |= {f"{role}_serial": path for role, path in server.serial_ports.items()}
    facts |= {**server.hosts, "api": server.api.url, "seed": str(seed)}
    facts |= {"spine": server.spine} if server.spine else {}
    command = [re.sub(r"\{(\w+)\}", lambda match: facts.get(match[1], match[0]), word) for word in job.command]
    try:
        return Program(command, os.environ | {f"FRANKA_SIM_{name.upper()}": value for name, value in facts.items()})
    except OSError as error:
        raise SetupError(f"cannot run {command[0]}: {error.strerror}") from None


class Program:
    """A running program. It writes to a pseudo-terminal, where C and C++ flush each line, so a kill loses no output.

    If the evaluation gets SIGKILL, the program's group ends too, and its output is lost. Only a process that has left
    the group, as a daemon does, survives.
    """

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

    @property
    def pid(self) -> int:
        return self.process.pid

    def wait(self, seconds: float) -> int | None:
        # Popen's own wait polls, and so notices an end up to 50 ms late.
        with contextlib.suppress(AttributeError, OSError), open(os.pidfd_open(self.pid), "rb", 0) as handle:
            ending = select.poll()
            ending.register(handle, select.POLLIN)
            ending.poll(1000 * seconds)
            return self.process.poll()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode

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
