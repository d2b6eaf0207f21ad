"""The log and the live status line. A thread writes them, so that a slow terminal or a full pipe delays no tick."""

import contextlib
import logging
import math
import os
import queue
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable
from logging.handlers import QueueHandler, QueueListener
from typing import Any

_CONTROLS = re.compile(r"[\0-\t\v-\x1f\x7f-\x9f]")  # a name from a file or a peer must not steer the terminal
_MOST_QUEUED = 10_000  # lines, beyond which further ones are dropped
_REFRESH = 0.5  # s between two updates of the status line


class _BoundedHandler(QueueHandler):
    """Drops records while too many wait, and says so when there is room again."""

    queue: "queue.Queue[Any]"
    _dropped = 0

    def enqueue(self, record: logging.LogRecord) -> None:
        if self.queue.qsize() >= _MOST_QUEUED:
            self._dropped += 1
            return
        if self._dropped:
            self.queue.put(f"({self._dropped} lines were dropped, because nothing read the output)")
            self._dropped = 0
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        self.queue.put(f"{time.strftime('%H:%M:%S', time.localtime(record.created))} {level}{record.message}")


class Console(QueueListener):
    """Writes the package's log to standard output and, on a terminal, the line that `status` gives below it."""

    queue: "queue.Queue[Any]"

    def __init__(self) -> None:
        super().__init__(queue.Queue())
        self.status: Callable[[], str] = str
        self._is_live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._shown = ""
        self._refresh_at = 0.0
        logger = logging.getLogger("franka_sim")
        logger.setLevel(logging.INFO)
        logger.addHandler(_BoundedHandler(self.queue))
        self.start()

    def say(self, line: str | Callable[[], object]) -> None:
        """Queues a line. A function is run instead, in the writer's thread, once all before it is written."""
        self.queue.put(line)

    def finish(self) -> None:
        """Waits a moment for the queued lines. Unlike `stop`, it does not hang on a full pipe."""
        written = threading.Event()
        for last in (self._clear_status, "", written.set, None):
            self.queue.put(last)
        written.wait(0.3)

    def _clear_status(self) -> None:
        self._shown = ""
        self._refresh_at = math.inf

    def dequeue(self, block: bool) -> Any:
        with contextlib.suppress(queue.Empty):
            return self.queue.get(timeout=_REFRESH if self._is_live else None)
        self.queue.put("")  # which only redraws the status line
        return self.queue.get()

    def handle(self, record: Any) -> None:
        if callable(record):
            record()
            return
        text = record and _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], record) + os.linesep
        if self._is_live and time.monotonic() >= self._refresh_at:
            self._refresh_at = time.monotonic() + _REFRESH
            self._shown = self.status()[: shutil.get_terminal_size().columns - 1]
        data = (f"\r\x1b[K{text}{self._shown}" if self._is_live else text).encode(errors="replace")
        # Not through sys.stdout: a thread blocked in it holds a lock that the interpreter needs in order to exit.
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(1, data) :]
