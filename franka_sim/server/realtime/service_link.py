"""The real-time process's end of a service: the HTTP service, a viewer, the recorder, ROS or the mirror."""

import contextlib
import functools
import logging
import math
import select
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence

from franka_sim._util.channel import HEARTBEAT, expect, pack
from franka_sim._util.child import Child
from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Condition
from franka_sim.server.ipc.dispatcher import Call, Dispatcher
from franka_sim.server.ipc.messages.startup import Failed, Ready, Setup, Started, TimedEvent
from franka_sim.server.realtime.sockets import Poller, receive, send_some

log = logging.getLogger(__name__)

_RETRY = 0.005  # s until the rest of a long answer is sent, while time stands
_PATIENCE = 5  # heartbeats without a word, after which a service counts as silent
_MOST_UNSENT = 1 << 23  # bytes, beyond which a frozen service is told no more events
MOST_ENDS, WITHIN = 5, 60.0
"""A service that ends MOST_ENDS times within WITHIN seconds is not started again."""
_RETOLD = 256  # the latest events, which a restarted service is told again


class ServiceLink:
    """Starts a service's process, serves its calls without ever blocking the tick, and starts it again if it dies."""

    def __init__(
        self, name: str, module: str, setup: Setup, listeners: Sequence[socket.socket] = (), ring: int | None = None
    ) -> None:
        """The process inherits the listening sockets and the ring's file descriptor.

        The listeners stay open here too, so that connections wait for a new process and are not refused.
        """
        self._name = name
        self._module = module
        self.setup = setup
        self._listeners = listeners
        self._inherited = [each.fileno() for each in listeners] + ([] if ring is None else [ring])
        self.on_end: list[Callable[[], None]] = []
        self.calls = 0
        self._is_wanted = setup.comes_back
        self._next_round = 0.0
        self._ends: deque[float] = deque(maxlen=MOST_ENDS)
        self._latest: deque[TimedEvent] = deque(maxlen=_RETOLD)
        self._start()
        with contextlib.suppress(OSError):
            self._child.channel.send(setup)

    @property
    def condition(self) -> Condition:
        if not (self.alive and self._is_ready):
            return "ended"
        return "silent" if self._silent_rounds > _PATIENCE else "running"

    def _check(self, now: float) -> None:
        """Once in each heartbeat, restarts a service that has ended, and logs one that has fallen silent.

        It counts these rounds and not seconds, so that a stall of the server's own is not blamed on the service.
        """
        if now < self._next_round:
            return
        self._next_round = now + HEARTBEAT
        self._silent_rounds += self._is_ready
        if not self.alive:
            if self._child.poll() is not None and self._is_wanted:
                self._restart()
        elif self._silent_rounds == _PATIENCE + 1:
            silence = _PATIENCE * HEARTBEAT
            log.error(
                "%s has been silent for %g s (process %d); the robots go on", self._name, silence, self._child.pid
            )

    def wait_until_ready(self) -> dict[str, str]:
        """Blocks until the service is ready, and returns its rows for the banner."""
        try:
            frame = self._child.channel.receive()
        except ConnectionError:
            raise SetupError(f"{self._name} ended while starting; its own output says why") from None
        if isinstance(frame, Failed):
            raise SetupError(frame.reason)
        self._is_ready = True
        return expect(Ready, frame).rows

    def serve(self, dispatcher: Dispatcher, poller: Poller, started: Started) -> None:
        """Tells the service that the rig is built, and serves its calls from now on."""
        self.dispatcher = dispatcher
        self._poller = poller
        self._started = started
        self._listen(started)

    def tell(self, event: TimedEvent) -> None:
        self._latest.append(event)
        if self._is_ready and len(self._outbox) < _MOST_UNSENT:
            self._send(self._socket, pack(event))

    def serve_alone(self, timeout: float) -> None:
        """Waits up to `timeout` s for this service's next call, while nobody else is served. It never restarts it."""
        send_some(self._socket, self._outbox)
        if select.select([self._socket], (), (), timeout)[0]:
            self._read()
        if self.alive:
            self._check(time.monotonic())

    def tend(self, now: float) -> float:
        """Sends what waits, and checks on the process. Returns when to call it again, while time stands."""
        send_some(self._socket, self._outbox)
        self._check(now)
        return now + _RETRY if self._outbox else math.inf

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.settimeout(self.setup.grace)
            self._socket.sendall(self._outbox)
            self._socket.shutdown(socket.SHUT_WR)  # closing with unread calls would reset it, and lose the last events
        self._child.stop(self.setup.grace)
        self._close_listeners()

    def _start(self) -> None:
        self._child = Child(self._module, self.setup.key, inherited=self._inherited, stdout=subprocess.DEVNULL)
        self._socket = self._child.channel.socket
        self._outbox = bytearray()
        self.alive = True
        self._is_ready = False
        self._silent_rounds = 0

    def _restart(self) -> None:
        self.setup = self.setup.again()
        try:
            self._start()
        except OSError as error:
            log.error("%s cannot start: %s", self._name, error)
            return self._count_end()
        self._listen(self.setup)

    def _listen(self, first: Setup | Started) -> None:
        self._socket.setblocking(False)
        self._poller.watch(self._socket, self._read)
        self._send(self._socket, pack(first))

    def _read(self) -> None:
        data = receive(self._socket)
        if data is None:
            return
        if not data:
            return self._note_end()
        if self._silent_rounds > _PATIENCE:
            log.info("%s answers again", self._name)
        self._silent_rounds = 0
        channel = self._child.channel
        channel.feed(data)
        while channel.frames:
            match channel.frames.popleft():
                case Call() as call:
                    self.calls += 1
                    self.dispatcher.serve(call, functools.partial(self._send, self._socket))
                case Ready(rows):
                    log.info("%s is back%s", self._name, "".join(f"; {name}: {at}" for name, at in rows.items()))
                    self._is_ready = True
                    self._send(self._socket, b"".join(map(pack, (self._started, *self._latest))))
                case Failed(reason):
                    log.error("%s cannot start: %s", self._name, reason)

    def _note_end(self) -> None:
        self._poller.forget(self._socket)
        self._socket.close()
        self._child.kill()  # it may only have closed its channel. Waiting for its end would hold up the tick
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

    def _send(self, to: socket.socket, packed: bytes) -> None:
        """Sends only if `to` is the present process's socket, so that a late reply cannot reach a replacement."""
        if self.alive and to is self._socket:
            self._outbox += packed
            send_some(self._socket, self._outbox)
