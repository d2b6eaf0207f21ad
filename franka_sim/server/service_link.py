"""The real-time process's end of a service: the HTTP service, a viewer, the recorder, ROS or the mirror."""

import contextlib
import functools
import logging
import math
import socket
import subprocess
import sys
from collections.abc import Sequence

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Condition
from franka_sim.ipc.channel import HEARTBEAT, Unpacker, expect, pack
from franka_sim.ipc.dispatcher import Call, Dispatcher
from franka_sim.ipc.messages.startup import Failed, Ready, Setup, Started, TimedEvent
from franka_sim.server.sockets import Poller, receive

log = logging.getLogger(__name__)

_RETRY = 0.005  # s until the rest of a long answer is sent, while time stands
_PATIENCE = 5  # heartbeats
_MOST_UNSENT = 1 << 23  # bytes, beyond which a frozen service is told no more events


class ServiceLink:
    """Starts a service's process, and serves its calls without ever blocking the tick.

    The process exits when the channel closes, however this one ends.
    """

    def __init__(self, name: str, module: str, setup: Setup, inherit: Sequence[int], grace: float = 0.3) -> None:
        """`grace` is the time that it gets for finishing its work at the end."""
        self._name, self._grace, self.follows_events = name, grace, setup.follows_events
        self.alive = True
        self.calls = self._silent_rounds = 0
        self._channel, theirs = socket.socketpair()
        self._inbox, self._outbox = Unpacker(), bytearray()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), setup.key],
                pass_fds=[theirs.fileno(), *inherit],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the server, which then stops the service
            )
        with contextlib.suppress(OSError):
            self._channel.sendall(pack(setup))

    @property
    def condition(self) -> Condition:
        return "ended" if not self.alive else "silent" if self._silent_rounds > _PATIENCE else "running"

    def check(self) -> None:
        """Call it once in each heartbeat. Counting rounds keeps a stall of the server's own from being blamed."""
        self._silent_rounds += 1
        if not self.alive:
            self._process.poll()  # so that no zombie stays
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
        return expect(Ready, frame).rows

    def serve(self, dispatcher: Dispatcher, poller: Poller, started: Started) -> None:
        self._channel.setblocking(False)
        poller.watch(self._channel, functools.partial(self._read, dispatcher, poller))
        self._send(pack(started))

    def tell(self, event: TimedEvent) -> None:
        if len(self._outbox) < _MOST_UNSENT:
            self._send(pack(event))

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

    def _read(self, dispatcher: Dispatcher, poller: Poller) -> None:
        data = receive(self._channel)
        if data is None:
            return
        if not data:
            log.error("%s has ended; the robots go on, and a restart of the server brings it back", self._name)
            poller.forget(self._channel)
            self.alive = False
            self._outbox.clear()
        elif self._silent_rounds > _PATIENCE:
            log.info("%s answers again", self._name)
        self._silent_rounds = 0
        self._inbox.feed(data)
        while self._inbox.frames:
            if isinstance(frame := self._inbox.frames.popleft(), Call):
                self.calls += 1
                dispatcher.serve(frame, self._send)

    def _send(self, packed: bytes) -> None:
        if self.alive:
            self._outbox += packed
            self.publish()
