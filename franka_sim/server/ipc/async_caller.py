"""The calling end of a channel, for asyncio: the HTTP service calls the real-time process and its workers with it."""

import asyncio
import socket
from dataclasses import dataclass, field
from typing import Protocol, Self, cast

from franka_sim._util.channel import READ_SIZE, Unpacker, expect, pack
from franka_sim.api.errors import CallError
from franka_sim.server.ipc.dispatcher import Call, Message, R, Reply


class Caller(Protocol):
    """Whatever a route can send a message to: the real-time process or a worker."""

    async def call(self, message: Message[R]) -> R:
        """Returns the reply, or raises the handler's CallError."""


@dataclass
class AsyncCaller:
    """Sends calls on a channel. Any number may be open, and are answered while `hand_out_replies` or `listen` runs."""

    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter
    _unpacker: Unpacker = field(default_factory=Unpacker)
    _open: dict[int, asyncio.Future[object]] = field(default_factory=dict)
    _last_id: int = 0
    _ended: bool = False

    @classmethod
    async def on(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_connection(sock=end))

    async def call(self, message: Message[R]) -> R:
        """Returns the reply. Raises the handler's CallError, or ConnectionError once the peer is gone."""
        if self._ended:
            raise ConnectionError("the peer has ended")
        self._last_id += 1
        self.send(Call(self._last_id, message))
        self._open[self._last_id] = reply = asyncio.get_running_loop().create_future()
        if isinstance(value := await reply, CallError | ConnectionError):
            raise value
        return cast(R, value)

    def send(self, frame: object) -> None:
        self._writer.write(pack(frame))

    async def receive(self) -> object:
        while not self._unpacker.frames:
            if not (data := await self._reader.read(READ_SIZE)):
                raise ConnectionError("the peer has ended")
            self._unpacker.feed(data)
        return self._unpacker.frames.popleft()

    async def hand_out_replies(self) -> None:
        """Runs until the peer is gone, raises ConnectionError then, and leaves the open calls waiting."""
        while True:
            reply = expect(Reply, await self.receive())
            self._settle(reply.id, reply.value)

    async def listen(self) -> None:
        """Hands out replies until the peer is gone. Then it makes the open calls fail, and returns."""
        try:
            await self.hand_out_replies()
        except ConnectionError:
            self._ended = True
            for call_id in list(self._open):
                self._settle(call_id, ConnectionError("the peer has ended"))
            self._writer.close()

    def _settle(self, call_id: int, value: object) -> None:
        if not (reply := self._open.pop(call_id)).cancelled():
            reply.set_result(value)
