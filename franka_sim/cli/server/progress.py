"""Shows that a start goes on: in the log, and to `franka-sim-check`. Whoever waits for the server relies on that."""

import contextlib
import logging
import select
import socket
import threading
import time
from collections.abc import Sequence

from franka_sim.api.starting import SIZE, Progress, is_question

log = logging.getLogger(__name__)

_PERIOD = 3.0  # s of silence after which a working server says so
_WORKING = 0.01  # cores; a process that is blocked uses less


class Reporter(logging.Handler):
    """Within its `with` block, each line of the log counts as progress, and it answers questions on the addresses.

    Some steps log nothing for minutes. So it adds a line after a silence in which the server or its children have
    computed. A start that is blocked gets none.
    """

    def __init__(self, addresses: Sequence[tuple[str, int]]) -> None:
        super().__init__()
        self._progress = Progress(0, "loading")
        self._step = self._progress.doing
        self._sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in addresses]
        for each, address in zip(self._sockets, addresses, strict=True):
            with contextlib.suppress(OSError):  # the robots need only the TCP port
                each.bind(address)
        self._ending, self._ended = socket.socketpair()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> None:
        logging.getLogger("franka_sim").addHandler(self)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        logging.getLogger("franka_sim").removeHandler(self)
        self._ending.close()
        self._thread.join()
        for each in (self._ended, *self._sockets):
            each.close()

    def emit(self, record: logging.LogRecord) -> None:
        self._progress = Progress(self._progress.lines + 1, record.getMessage())
        if record.name != log.name:
            self._step = self._progress.doing

    def _run(self) -> None:
        began = time.monotonic()
        used: float | None = None
        while True:
            before = self._progress
            if not self._answer_for(_PERIOD):
                return
            earlier = used
            used = _cpu_time()
            if self._progress is before and (earlier is None or abs(used - earlier) > _WORKING * _PERIOD):
                log.info("still starting after %.0f s: %s", time.monotonic() - began, self._step)

    def _answer_for(self, seconds: float) -> bool:
        """Returns False if the start has ended meanwhile."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            for each in select.select([self._ended, *self._sockets], (), (), left)[0]:
                if each is self._ended:
                    return False
                with contextlib.suppress(OSError):
                    question, peer = each.recvfrom(SIZE, socket.MSG_DONTWAIT)
                    if is_question(question):
                        is_local = peer[0].startswith("127.")  # the log names the user's files
                        each.sendto((self._progress if is_local else self._progress._replace(doing="")).pack(), peer)
        return True


def _cpu_time() -> float:
    """The CPU seconds of this process and its children, without the calling thread's."""
    import psutil  # a quick start never comes here

    seconds = time.process_time() - time.thread_time()
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:2])
    return seconds
