"""The real-time process's end of the HTTP service."""

import contextlib
import functools
import logging
import math
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from franka_sim._errors import SetupError
from franka_sim.server.sockets import Poller, Port, receive
from franka_sim.wire import channel
from franka_sim.wire.channel import Answer, Respond

log = logging.getLogger(__name__)

_RETRY = 0.005  # s until the rest of a long answer is sent, while time stands

Devices = Mapping[str, Callable[[str, Any, Respond], None]]


class ServiceLink:
    """Starts the service process, which exits when the channel closes, however this process ends."""

    def __init__(
        self,
        sites: Mapping[Port, Sequence[str]],
        cert: Path | None,
        key: Path | None,
        login: Sequence[str],
        token: str | None,
    ) -> None:
        """`sites` says which devices each port serves."""
        self._channel, theirs = socket.socketpair()
        self._inbox, self._outbox = bytearray(), bytearray()
        listeners = [port.listen() for port in sites]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "franka_sim.services.host", str(theirs.fileno())],
            pass_fds=[theirs.fileno(), *(listener.fileno() for listener in listeners)],
            stdin=subprocess.DEVNULL,
            process_group=0,  # Ctrl-C is for the server, which then stops the service
        )
        self._send(
            sites=[
                {"listener": port.socket.fileno(), "host": port.host, "devices": names} for port, names in sites.items()
            ],
            cert=cert and str(cert),
            key=key and str(key),
            login=login,
            token=token,
        )
        for inherited in (theirs, *listeners):
            inherited.close()

    def wait_until_ready(self) -> str | None:
        """Returns the path of the certificate in use, if there is one."""
        while not (messages := channel.decode(self._inbox)):
            data = self._channel.recv(4096)
            if not data:
                raise SetupError("the HTTP service ended while starting; its own output says why")
            self._inbox += data
        if "error" in messages[0]:
            raise SetupError(messages[0]["error"])
        return str(messages[0]["cert"]) if messages[0]["cert"] else None

    def serve(self, devices: Devices, pandas: Sequence[str], poller: Poller) -> None:
        self._channel.setblocking(False)
        poller.watch(self._channel, functools.partial(self._read, devices, poller))
        self._send(pandas=pandas)

    def publish(self) -> None:
        if self._outbox:
            with contextlib.suppress(OSError):  # a frozen service must not stop the tick
                del self._outbox[: self._channel.send(self._outbox)]

    def tend(self, now: float, ticking: bool) -> float:
        self.publish()
        return now + _RETRY if self._outbox else math.inf

    def close(self) -> None:
        self._channel.close()
        try:
            self._process.wait(0.3)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _read(self, devices: Devices, poller: Poller) -> None:
        data = receive(self._channel)
        if data is None:
            return
        if not data:
            log.error("the HTTP service has died; the robots go on, and a restart of the server brings it back")
            poller.forget(self._channel)
            self._outbox.clear()
        self._inbox += data
        for message in channel.decode(self._inbox):
            devices[message["device"]](
                message["route"], message["body"], functools.partial(self._respond, message["id"])
            )

    def _respond(self, call_id: int, answer: Answer) -> None:
        self._send(id=call_id, status=answer.status, body=answer.body)

    def _send(self, **message: Any) -> None:
        self._outbox += channel.encode(**message)
        self.publish()
