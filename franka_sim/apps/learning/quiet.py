"""Keeps the robots' reflexes and hints out of the log while an environment runs, since training provokes thousands."""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar

_ROBOTS = ("franka_sim.robot.firmware.", "franka_sim.robot.tools.", "franka_sim.server.rig.")
_is_quiet = ContextVar("is_quiet", default=False)


def filter_robots_logs() -> None:
    """Lets `quietly` act on the robots' modules that have been imported. A logger's filter is not inherited."""
    for name in [*logging.root.manager.loggerDict]:
        if name.startswith(_ROBOTS):
            logging.getLogger(name).addFilter(_passes)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Within it, and on this thread only, the robots log nothing unless their loggers' level is DEBUG."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def _passes(record: logging.LogRecord) -> bool:
    return not _is_quiet.get() or logging.getLogger(record.name).isEnabledFor(logging.DEBUG)
