"""Lowers the scheduling priority of a process that works beside the real-time one."""

import contextlib
import logging
import os

_NICENESS = 10


def step_back(keeps_share: bool = False) -> None:
    """The tick and its clients come first, and the server has already said what is wrong with the description.

    A process that must keep up with the tick `keeps_share` of a crowded machine, where a nice one gets a tenth of that.
    """
    with contextlib.suppress(OSError, AttributeError):
        os.nice(0 if keeps_share else _NICENESS)
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # waking never takes the core from another
    logging.getLogger("franka_sim").addHandler(logging.NullHandler())
