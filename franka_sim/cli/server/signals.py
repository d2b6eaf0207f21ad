"""Ctrl-C, SIGTERM and SIGHUP. Each stops the server with the status 0, whether it is ready or still starting."""

import contextlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator

from franka_sim.cli.server.console import Console

_SAME_STOP = 1.0  # s within which two signals are one request, as when a wrapper passes Ctrl-C on
_PATIENCE = 1.0  # s that a start gets to notice a stop


class _StartStopped(BaseException):
    """Unwinds a start. It is no Exception, so that no library's handler takes it for a failure of its own."""


class Signals:
    """Turns signals into an exception during the start, and into a call of the server's `stop` from then on."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._times: list[float] = []
        self._stop: Callable[[], object] = self._unwind
        self._start_is_over = threading.Event()
        hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # nohup ignores it
        self._numbers = (signal.SIGINT, signal.SIGTERM, *hangup)

    @contextlib.contextmanager
    def stopping_the_start(self) -> Iterator[None]:
        """Installs the handlers. A signal that comes before `hand_over` ends this block quietly."""
        listener, self._wakeup = socket.socketpair()
        self._wakeup.setblocking(False)
        signal.set_wakeup_fd(self._wakeup.fileno())
        threading.Thread(target=self._exit_if_unnoticed, args=(listener,), daemon=True).start()
        try:
            for number in self._numbers:
                signal.signal(number, self._handle)
            yield
        except BaseException:  # an import, for one, turns our exception into another
            if not self._times or self._start_is_over.is_set():
                raise
        finally:
            self._end_start(lambda: None)

    def hand_over(self, stop: Callable[[], object]) -> None:
        """Ends the start. From now on, a signal calls `stop`."""
        self._end_start(stop)
        if self._times:  # its exception was swallowed
            stop()

    def is_hurried(self) -> bool:
        """Whether a stop was asked for a second time."""
        return bool(self._times) and self._times[-1] - self._times[0] > _SAME_STOP

    def _handle(self, *_: object) -> None:
        self._times.append(time.monotonic())
        self._stop()

    def _unwind(self) -> None:
        self._stop = lambda: None
        sys.unraisablehook = lambda _: None  # a destructor may get the exception, or find its object half made
        raise _StartStopped

    def _end_start(self, stop: Callable[[], object]) -> None:
        self._stop = stop
        self._start_is_over.set()
        signal.set_wakeup_fd(-1)
        self._wakeup.close()

    def _exit_if_unnoticed(self, listener: socket.socket) -> None:
        """Python runs no handler during a C call, and splitting a mesh is one of minutes. Our children end with us."""
        with listener:
            while number := listener.recv(1):
                if number[0] in self._numbers and not self._start_is_over.wait(_PATIENCE):
                    self._console.say("stopped")
                    self._console.finish()
                    os._exit(0)
