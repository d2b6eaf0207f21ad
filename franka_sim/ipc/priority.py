"""Lowers the scheduling priority of a process that works beside the real-time one."""

import contextlib
import logging
import os

_NICENESS = 10


def step_back() -> None:
    """The tick and its clients come first, and the server has already said what is wrong with the description."""
    with contextlib.suppress(OSError, AttributeError):
        os.nice(_NICENESS)
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # waking never takes the core from another
    logging.getLogger("franka_sim").addHandler(logging.NullHandler())
