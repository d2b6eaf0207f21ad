"""An observer's end of its channel to the real-time process."""

import contextlib
import itertools
import json
import queue
import socket
import threading
from typing import Any

from franka_sim.ipc.channel import HEARTBEAT, Refused, encode


class Link:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._lines = self._socket.makefile("rb")
        self.setup: Any = self._next()
        self.events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        """Each with `event`, and the `elapsed` ticks at which it happened."""
        self.closed = threading.Event()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._ids, self._turn = itertools.count(), threading.Lock()

    def fail(self, message: str) -> None:
        self._socket.sendall(encode(error=message))

    def ready(self, rows: dict[str, str]) -> Any:
        """Gives rows for the server's banner. Returns what the server says once its rig is built."""
        self._socket.sendall(encode(rows=rows))
        facts = self._next()
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._beat, daemon=True).start()
        return facts

    def call(self, device: str, route: str, body: Any = None) -> Any:
        """Raises ConnectionError once the server has gone."""
        with self._turn:
            if not self.closed.is_set():
                self._socket.sendall(encode(id=next(self._ids), device=device, route=route, body=body))
            if self.closed.is_set() or (answer := self._answers.get()) is None:
                raise ConnectionError("the server has stopped")
        if answer["status"] != 200:
            raise Refused(answer["status"], answer["body"]["code"], answer["body"]["message"])
        return answer["body"]

    def _next(self) -> Any:
        if not (line := self._lines.readline()).endswith(b"\n"):
            raise ConnectionError("the server has stopped")
        return json.loads(line)

    def _beat(self) -> None:
        with contextlib.suppress(ConnectionError):
            while not self.closed.wait(HEARTBEAT):
                with self._turn:
                    self._socket.sendall(encode())

    def _listen(self) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                message = self._next()
                (self.events if "event" in message else self._answers).put(message)
        self.closed.set()
        self._answers.put(None)
