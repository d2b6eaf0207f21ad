"""Holds the 3D view's messages back while a browser is behind, so that it skips to the newest pose.

viser sends as fast as the network takes, and a slow page would queue all of that. It does keep only the newest pose of
each body while a send waits. So our page acknowledges each batch (page/scene.js), and a send waits for that.
"""

import asyncio

from websockets.asyncio.server import ServerConnection

_SEEN = b"\xa4seen"  # the string "seen" in MessagePack, in which viser's page sends
_MOST_UNSEEN = 3  # batches on their way; 30 a second then pass a round trip of 100 ms


class PacedConnection:
    """A WebSocket as viser uses it. It holds nothing back until the page has acknowledged a batch."""

    def __init__(self, connection: ServerConnection) -> None:
        self._connection = connection
        self._sent = 0
        self._seen = 0
        self._heard = asyncio.Event()

    def __getattr__(self, name: str) -> object:
        return getattr(self._connection, name)

    async def send(self, batch: bytes) -> None:
        """Waits after sending, so that viser takes the next batch from the newest state."""
        self._sent += 1
        await self._connection.send(batch)
        while self._seen and self._sent - self._seen >= _MOST_UNSEEN:
            self._heard.clear()
            await self._heard.wait()

    async def recv(self) -> str | bytes:
        while (message := await self._connection.recv()) == _SEEN:
            self._seen += 1
            self._heard.set()
        return message  # type: ignore[no-any-return]
