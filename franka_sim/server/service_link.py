"""The real-time process's end of a service: the HTTP devices, a viewer or the recorder."""

import contextlib
import functools
import logging
import math
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from franka_sim._util.errors import SetupError
from franka_sim.api.answers import Condition
from franka_sim.ipc import channel
from franka_sim.ipc.channel import Answer, Respond
from franka_sim.server.sockets import Poller, receive

log = logging.getLogger(__name__)

_RETRY = 0.005  # s until the rest of a long answer is sent, while time stands
_PATIENCE = 5  # heartbeats
_MOST_UNSENT = 1 << 23  # bytes, beyond which a frozen service is told no more events

Devices = Mapping[str, Callable[[str, Any, Respond], None]]


class ServiceLink:
    """Starts the service's process, which exits when the channel closes, however this process ends."""

    def __init__(
        self, name: str, module: str, setup: Mapping[str, Any], inherit: Sequence[int], grace: float = 0.3
    ) -> None:
        """`grace` is the time that it gets for finishing its work at the end."""
        self._name, self._grace = name, grace
        self.alive = True
        self.calls = self._silent_rounds = 0
        self._channel, theirs = socket.socketpair()
        self._inbox, self._outbox = bytearray(), bytearray()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), setup["kind"]],
                pass_fds=[theirs.fileno(), *inherit],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the server, which then stops the service
            )
        with contextlib.suppress(OSError):
            self._channel.sendall(channel.encode(**setup))

    @property
    def condition(self) -> Condition:
        return "ended" if not self.alive else "silent" if self._silent_rounds > _PATIENCE else "running"

    def look_after(self) -> None:
        """Call it once in each heartbeat. Counting rounds keeps a stall of the server's own from being blamed."""
        self._silent_rounds += 1
        if not self.alive:
            self._process.poll()  # so that no zombie stays
        elif self._silent_rounds == _PATIENCE + 1:
            silence = _PATIENCE * channel.HEARTBEAT
            log.error(
                "%s has been silent for %g s (process %d); the robots go on", self._name, silence, self._process.pid
            )

    def wait_until_ready(self) -> dict[str, str]:
        """Returns its rows for the banner."""
        while not (messages := channel.decode(self._inbox)):
            data = receive(self._channel)
            if not data:
                raise SetupError(f"{self._name} ended while starting; its own output says why")
            self._inbox += data
        if "error" in messages[0]:
            raise SetupError(messages[0]["error"])
        return dict(messages[0]["rows"])

    def serve(self, devices: Devices, poller: Poller, **facts: Any) -> None:
        self._channel.setblocking(False)
        poller.watch(self._channel, functools.partial(self._read, devices, poller))
        self.tell(**facts)

    def tell(self, **message: Any) -> None:
        if len(self._outbox) < _MOST_UNSENT:
            self._send(**message)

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

    def _read(self, devices: Devices, poller: Poller) -> None:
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
        self._inbox += data
        for message in filter(None, channel.decode(self._inbox)):
            self.calls += 1
            devices[message["device"]](
                message["route"], message["body"], functools.partial(self._respond, message["id"])
            )

    def _respond(self, call_id: int, answer: Answer) -> None:
        self._send(id=call_id, status=answer.status, body=answer.body)

    def _send(self, **message: Any) -> None:
        if self.alive:
            self._outbox += channel.encode(**message)
            self.publish()
