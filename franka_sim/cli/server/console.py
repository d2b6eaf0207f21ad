"""The log and the live status line. A thread writes them, so that a slow terminal or pipe never delays a tick."""

import contextlib
import logging
import os
import queue
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable

_CONTROLS = re.compile(r"[\0-\t\v-\x1f\x7f-\x9f]")  # a name from a file or a peer must not steer the terminal
_ERASE = "\r\x1b[K"


class Console(logging.Handler):
    """Writes the package's log to standard output and, on a terminal, `status` below it twice a second."""

    def __init__(self) -> None:
        super().__init__()
        self.status: Callable[[], str] | None = None
        self._live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._lines: queue.Queue[str | Callable[[], None] | None] = queue.Queue()
        self._dropped = 0
        self._writer = threading.Thread(target=self._write_lines, daemon=True)
        self._writer.start()
        logger = logging.getLogger("franka_sim")
        logger.setLevel(logging.INFO)
        logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() >= 10_000:
            self._dropped += 1
            return
        if self._dropped:
            self.say(f"({self._dropped} lines were dropped, because nothing read the output)")
            self._dropped = 0
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        self.say(f"{time.strftime('%H:%M:%S', time.localtime(record.created))} {level}{record.getMessage()}")

    def say(self, text: str) -> None:
        self._lines.put(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text))

    def then(self, action: Callable[[], None]) -> None:
        """Runs it in the writer's thread, once all that was said so far is written."""
        self._lines.put(action)

    def finish(self) -> None:
        self._lines.put(None)
        self._writer.join(0.3)

    def _write_lines(self) -> None:
        erase, status, next_status = _ERASE if self._live else "", "", 0.0
        while True:
            try:
                line = self._lines.get(timeout=0.5 if self._live else None)
            except queue.Empty:
                line = ""
            if line is None:
                return _write(erase)
            if callable(line):
                line()
                continue
            if self._live and self.status and time.monotonic() >= next_status:
                status, next_status = self.status()[: shutil.get_terminal_size().columns - 1], time.monotonic() + 0.45
            _write(f"{erase}{line and line + os.linesep}{status}")


def _write(text: str) -> None:
    # Not through sys.stdout: a thread blocked in it holds a lock that the interpreter needs in order to exit.
    data = text.encode(errors="replace")
    with contextlib.suppress(OSError):
        while data:
            data = data[os.write(1, data) :]
