"""Lowers the scheduling priority of a process that works beside the real-time one."""

import contextlib
import logging
import os

_NICENESS = 10


def step_back(keeps_share: bool = False) -> None:
    """Lets the tick and its clients come first. It also silences the log, as the server has warned of the rig already.

    One that must keep up with the tick passes `keeps_share`: on a crowded machine, a nice one gets a tenth as much.
    """
    with contextlib.suppress(OSError, AttributeError):
        os.nice(0 if keeps_share else _NICENESS)
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # waking never takes the core from another
    logging.getLogger("franka_sim").addHandler(logging.NullHandler())
