"""Lets a frozen child process end with its parent."""

import ctypes
import signal
import sys

_PR_SET_PDEATHSIG = 1


def wake_when_orphaned() -> None:
    """A child ends when its channel closes, but a stopped one would never see that, and would keep its ports."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGCONT))
