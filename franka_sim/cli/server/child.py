"""The server as `apps.testing.launcher` runs it. It reports its progress, and stops when the launcher has gone."""

import contextlib
import logging
import os
import signal
import sys

from franka_sim._util.channel import Channel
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
            self._launcher.send(StillStarting())

    def ready(self, listening: Listening) -> None:
        logging.getLogger("franka_sim").removeHandler(self)
        with contextlib.suppress(OSError):
            self._launcher.send(listening)


if __name__ == "__main__":
    with contextlib.suppress(AttributeError, OSError):  # a launcher that has used libfranka as root is real-time
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    with parent() as launcher:
        when_closed(launcher, lambda: os.kill(os.getpid(), signal.SIGTERM))
    sys.exit(main(sys.argv[2:], _Reporter(launcher).ready))
