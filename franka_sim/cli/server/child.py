"""The server as `testing.launcher` runs it. The first argument is the descriptor of a channel to the launcher.

It stops when its standard input closes, so it cannot outlive a launcher that is killed.
"""

import contextlib
import logging
import os
import signal
import socket
import sys
import threading

from franka_sim._util.channel import Channel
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


def _stop_with_stdin() -> None:
    while os.read(0, 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    with contextlib.suppress(AttributeError, OSError):  # a launcher that has used libfranka as root is real-time
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    threading.Thread(target=_stop_with_stdin, daemon=True).start()
    sys.exit(main(sys.argv[2:], _Reporter(Channel(socket.socket(fileno=int(sys.argv[1])))).ready))
