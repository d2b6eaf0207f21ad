"""What every process beside the tick does first."""

import contextlib
import logging
import os

_NICENESS = 10


def step_back() -> None:
    """The tick and its clients come first, and the server has already said what is wrong with the description."""
    with contextlib.suppress(OSError):
        os.nice(_NICENESS)
    logging.getLogger("franka_sim").addHandler(logging.NullHandler())
