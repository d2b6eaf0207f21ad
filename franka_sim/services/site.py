"""One HTTP port, which stays usable however many connections are left open on it."""

import asyncio
import contextlib
import logging
import socket
import ssl
from collections.abc import Iterable

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from franka_sim.api.errors import Refused
from franka_sim.services.http import MOST_BODY, errors_as_json, refusal

log = logging.getLogger(__name__)
_CALLERS_FAULTS = (HttpProcessingError, ConnectionError)  # bad HTTP has had its 400, and needs no traceback
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], _CALLERS_FAULTS)))

MOST_REQUESTS = 64
MOST_CONNECTIONS = 96
"""One more pushes out the oldest that has no request open. With every site full, a process stays under 1024 files."""


class Site:
    """Accepts connections on one listener, and bounds their number and that of the open requests."""

    def __init__(self, routes: Iterable[web.RouteDef], listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        app = web.Application(client_max_size=MOST_BODY, middlewares=[self._counted, errors_as_json])
        app.add_routes(routes)
        self._runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=0.02)
        self._listener, self._tls = listener, tls
        self._connections: dict[socket.socket, asyncio.Task[None]] = {}
        self._busy: list[int] = []

    async def start(self) -> None:
        await self._runner.setup()
        self._listener.setblocking(False)
        self._accepting = asyncio.create_task(self._accept())

    async def stop(self) -> None:
        self._accepting.cancel()
        await self._runner.cleanup()

    async def _accept(self) -> None:
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:
                await asyncio.sleep(0.01)
                continue
            self._connections = {each: task for each, task in self._connections.items() if each.fileno() >= 0}
            if len(self._connections) >= MOST_CONNECTIONS:
                oldest = next(each for each in self._connections if each.fileno() not in self._busy)
                with contextlib.suppress(OSError):
                    oldest.shutdown(socket.SHUT_RDWR)
                del self._connections[oldest]
            self._connections[connection] = asyncio.create_task(self._greet(connection))
            await asyncio.sleep(0)  # accepting never waits during a flood, and the others must run too

    async def _greet(self, connection: socket.socket) -> None:
        assert self._runner.server
        try:
            await asyncio.get_running_loop().connect_accepted_socket(self._runner.server, connection, ssl=self._tls)
        except OSError:  # a failed handshake
            connection.close()

    @web.middleware
    async def _counted(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if len(self._busy) >= MOST_REQUESTS:
            return refusal(Refused(503, "Busy", f"{MOST_REQUESTS} requests are open, which is the most; try again"))
        connection = request.get_extra_info("socket")
        self._busy.append(descriptor := connection.fileno() if connection else -1)
        try:
            return await handler(request)
        finally:
            self._busy.remove(descriptor)
