"""The server as `apps.testing.launcher` runs it. It takes its flags from that, reports to it, and ends with it."""

import contextlib
import importlib
import logging
import os
import signal
import sys

from franka_sim._util.channel import Channel, expect
from franka_sim._util.child import parent, when_closed
from franka_sim.cli.server.serve import main
from franka_sim.server.ipc.messages.startup import Listening, StillStarting


class _Reporter(logging.Handler):
    """Until the server is ready, each line of its log counts as progress, such as Genesis's while it compiles."""

    def __init__(self, launcher: Channel) -> None:
        super().__init__()
        self._launcher = launcher
        logging.getLogger("franka_sim").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            self._launcher.send(StillStarting(record.getMessage()))

    def ready(self, listening: Listening) -> None:
        logging.getLogger("franka_sim").removeHandler(self)
        with contextlib.suppress(OSError):
            self._launcher.send(listening)


if __name__ == "__main__":
    with contextlib.suppress(AttributeError, OSError):  # a launcher that has used libfranka as root is real-time
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    importlib.import_module("franka_sim.cli.server.startup")  # while the launcher works out the flags
    flags = None
    with parent() as launcher:
        flags = expect(list, launcher.receive())
        when_closed(launcher, lambda: os.kill(os.getpid(), signal.SIGTERM))
    sys.exit(0 if flags is None else main(flags, _Reporter(launcher).ready))
