"""The server for a launcher: it stops when its standard input closes, so it cannot outlive one that is killed."""

import contextlib
import os
import signal
import sys
import threading

from franka_sim.cli.server.serve import main


def _stop_with_stdin() -> None:
    while os.read(0, 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    with contextlib.suppress(AttributeError, OSError):  # a launcher that has used libfranka as root is real-time
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    threading.Thread(target=_stop_with_stdin, daemon=True).start()
    sys.exit(main())
