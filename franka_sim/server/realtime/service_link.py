"""The real-time process's end of a service: the HTTP service, a viewer, the recorder, ROS or the mirror."""

import contextlib
import functools
import logging
import math
import select
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence

from franka_sim._util.channel import HEARTBEAT, Unpacker, expect, pack
from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Condition
from franka_sim.server.ipc.dispatcher import Call, Dispatcher
from franka_sim.server.ipc.messages.startup import Failed, Ready, Setup, Started, TimedEvent
from franka_sim.server.realtime.sockets import Poller, receive

log = logging.getLogger(__name__)

_RETRY = 0.005  # s until the rest of a long answer is sent, while time stands
_PATIENCE = 5  # heartbeats
_MOST_UNSENT = 1 << 23  # bytes, beyond which a frozen service is told no more events
MOST_ENDS, WITHIN = 5, 60.0
"""A service that ends so often in so many seconds is not started again."""
_RETOLD = 256  # events


class ServiceLink:
    """Starts a service's process, serves its calls without ever blocking the tick, and starts it again if it dies.

    The process exits when the channel closes, however this one ends.
    """

    def __init__(
        self,
        name: str,
        module: str,
        setup: Setup,
        listeners: Sequence[socket.socket] = (),
        ring: int | None = None,
        grace: float = 0.3,
    ) -> None:
        """The listeners stay open here too, so that connections wait for a new process and are not refused.

        `grace` is the time that it gets for finishing its work at the end.
        """
        self._name, self._module, self._setup, self._grace = name, module, setup, grace
        self._listeners, self._ring, self.follows_events = listeners, ring, setup.follows_events
        self.on_end: list[Callable[[], None]] = []
        self.calls, self._is_wanted = 0, setup.comes_back
        self._ends: deque[float] = deque(maxlen=MOST_ENDS)
        self._latest: deque[TimedEvent] = deque(maxlen=_RETOLD)
        self._start()
        with contextlib.suppress(OSError):
            self._channel.sendall(pack(setup))

    @property
    def condition(self) -> Condition:
        if not (self.alive and self._is_ready):
            return "ended"
        return "silent" if self._silent_rounds > _PATIENCE else "running"

    def check(self) -> None:
        """Call it once in each heartbeat. Counting rounds keeps a stall of the server's own from being blamed."""
        self._silent_rounds += self._is_ready
        if not self.alive:
            if self._process.poll() is not None and self._is_wanted:
                self._restart()
        elif self._silent_rounds == _PATIENCE + 1:
            silence = _PATIENCE * HEARTBEAT
            log.error(
                "%s has been silent for %g s (process %d); the robots go on", self._name, silence, self._process.pid
            )

    def wait_until_ready(self) -> dict[str, str]:
        """Returns its rows for the banner."""
        while not self._inbox.frames:
            data = receive(self._channel)
            if not data:
                raise SetupError(f"{self._name} ended while starting; its own output says why")
            self._inbox.feed(data)
        if isinstance(frame := self._inbox.frames.popleft(), Failed):
            raise SetupError(frame.reason)
        self._is_ready = True
        return expect(Ready, frame).rows

    def serve(self, dispatcher: Dispatcher, poller: Poller, started: Started) -> None:
        self.dispatcher, self._poller, self._started = dispatcher, poller, started
        self._listen(started)

    def tell(self, event: TimedEvent) -> None:
        self._latest.append(event)
        if self._is_ready and len(self._outbox) < _MOST_UNSENT:
            self._send(self._channel, pack(event))

    def serve_alone(self, timeout: float) -> None:
        """Waits for its next call, while nobody else is served."""
        if select.select([self._channel], (), (), timeout)[0]:
            self._read()

    def publish(self) -> None:
        if self._outbox:
            with contextlib.suppress(OSError):  # a frozen service must not stop the tick
                del self._outbox[: self._channel.send(self._outbox)]

    def tend(self, now: float, ticking: bool) -> float:
        self.publish()
        return now + _RETRY if self._outbox else math.inf

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._channel.settimeout(self._grace)
            self._channel.sendall(self._outbox)
            self._channel.shutdown(socket.SHUT_WR)  # closing with unread calls would reset it, and lose the last events
        try:
            self._process.wait(self._grace)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._channel.close()
        self._close_listeners()

    def _start(self) -> None:
        self._channel, theirs = socket.socketpair()
        inherited = [each.fileno() for each in self._listeners] + ([] if self._ring is None else [self._ring])
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", self._module, str(theirs.fileno()), self._setup.key],
                pass_fds=[theirs.fileno(), *inherited],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the server, which then stops the service
            )
        self._inbox, self._outbox = Unpacker(), bytearray()
        self.alive, self._is_ready, self._silent_rounds = True, False, 0

    def _restart(self) -> None:
        self._setup = self._setup.again()
        try:
            self._start()
        except OSError as error:
            log.error("%s cannot start: %s", self._name, error)
            return self._count_end()
        self._listen(self._setup)

    def _listen(self, first: Setup | Started) -> None:
        self._channel.setblocking(False)
        self._poller.watch(self._channel, self._read)
        self._send(self._channel, pack(first))

    def _read(self) -> None:
        data = receive(self._channel)
        if data is None:
            return
        if not data:
            return self._bury()
        if self._silent_rounds > _PATIENCE:
            log.info("%s answers again", self._name)
        self._silent_rounds = 0
        self._inbox.feed(data)
        while self._inbox.frames:
            match self._inbox.frames.popleft():
                case Call() as call:
                    self.calls += 1
                    self.dispatcher.serve(call, functools.partial(self._send, self._channel))
                case Ready(rows):
                    log.info("%s is back%s", self._name, "".join(f"; {name}: {at}" for name, at in rows.items()))
                    self._is_ready = True
                    self._send(self._channel, b"".join(map(pack, (self._started, *self._latest))))
                case Failed(reason):
                    log.error("%s cannot start: %s", self._name, reason)

    def _bury(self) -> None:
        self._poller.forget(self._channel)
        self._channel.close()
        self._process.kill()  # it may only have closed its channel
        self.alive = False
        self._outbox.clear()
        self._count_end()
        for call in self.on_end:
            call()

    def _count_end(self) -> None:
        self._ends.append(now := time.monotonic())
        too_often = len(self._ends) == MOST_ENDS and now - self._ends[0] < WITHIN
        self._is_wanted = self._is_wanted and not too_often
        if self._is_wanted:
            return log.error("%s has ended; the robots go on, and it is started again", self._name)
        often = f" {MOST_ENDS} times in {WITHIN:g} s" * too_often
        log.error("%s has ended%s; the robots go on, and a restart of the server brings it back", self._name, often)
        self._close_listeners()

    def _close_listeners(self) -> None:
        for listener in self._listeners:
            listener.close()

    def _send(self, channel: socket.socket, packed: bytes) -> None:
        """A late reply must not reach the process that has replaced its caller."""
        if self.alive and channel is self._channel:
            self._outbox += packed
            self.publish()
