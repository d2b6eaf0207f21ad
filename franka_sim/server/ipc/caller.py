"""The calling end of a channel, for threads: viewers, the recorder, ROS and the mirror call the server with it."""

import contextlib
import queue
import threading
from collections.abc import Mapping
from typing import cast

from franka_sim._util.channel import HEARTBEAT, Channel, Heartbeat, expect
from franka_sim.api.errors import CallError
from franka_sim.server.ipc.dispatcher import Call, Message, R, Reply
from franka_sim.server.ipc.messages.startup import Ready, Started, TimedEvent


class ServerCaller:
    """A process's channel to the real-time process. Calls block, and those of several threads take turns."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.events: queue.SimpleQueue[TimedEvent] = queue.SimpleQueue()
        """The journal's events, for a process whose setup has `follows_events`."""
        self.closed = threading.Event()
        """Set once the server has gone."""
        self._replies: queue.SimpleQueue[Reply | None] = queue.SimpleQueue()
        self._turn = threading.Lock()

    def ready(self, rows: Mapping[str, str]) -> Started:
        """Gives rows for the server's banner, and waits until its rig is built. Call it once, before any `call`."""
        self._channel.send(Ready(dict(rows)))
        started = expect(Started, self._channel.receive())
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._beat, daemon=True).start()
        return started

    def call(self, message: Message[R]) -> R:
        """Returns the reply. Raises the handler's CallError, or ConnectionError once the server has gone."""
        with self._turn:
            reply = None
            if not self.closed.is_set():
                self._channel.send(Call(0, message))  # only one call is ever open, so it needs no id
                reply = self._replies.get()
        if reply is None:
            raise ConnectionError("the server has stopped")
        if isinstance(reply.value, CallError):
            raise reply.value
        return cast(R, reply.value)

    def _beat(self) -> None:
        with contextlib.suppress(ConnectionError):
            while not self.closed.wait(HEARTBEAT):
                with self._turn:
                    self._channel.send(Heartbeat())

    def _listen(self) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                if isinstance(frame := self._channel.receive(), TimedEvent):
                    self.events.put(frame)
                else:
                    self._replies.put(expect(Reply, frame))
        self.closed.set()
        self._replies.put(None)
