"""One HTTP port. It refuses other sites' pages, and stays usable however many connections are left open on it."""

import asyncio
import contextlib
import logging
import resource
import socket
import ssl
from collections.abc import Iterable

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from franka_sim.api.access import LONGEST_HEADER, admit_to_device, refuse_other_sites
from franka_sim.api.errors import Refused
from franka_sim.server.services.http import MOST_BODY, errors_as_json

log = logging.getLogger(__name__)
_CALLERS_FAULTS = (HttpProcessingError, ConnectionError)  # bad HTTP has had its 400, and needs no traceback
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], _CALLERS_FAULTS)))

MOST_CONNECTIONS = 96
"""Connections to one port. One more pushes out the oldest idle one. Two thirds of them may have a request open."""
_FEWEST_CONNECTIONS = 3
_OTHER_FILES = 64  # that the process needs for its workers' sockets, and for what it imports and reads
_SPARE_FILES = 8  # that each port needs for its listener, and for connections that are closing


def connections_each(ports: int) -> int:
    """How many connections each port may have, so that all can be full within this process's limit on open files."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files == resource.RLIM_INFINITY:
        return MOST_CONNECTIONS
    return max(_FEWEST_CONNECTIONS, min(MOST_CONNECTIONS, (files - _OTHER_FILES) // ports - _SPARE_FILES))


class Site:
    """Accepts connections on one listener, and bounds their number and that of the open requests."""

    def __init__(
        self,
        routes: Iterable[web.RouteDef],
        listener: socket.socket,
        tls: ssl.SSLContext | None,
        is_device: bool,
        most_connections: int = MOST_CONNECTIONS,
    ) -> None:
        """`is_device` is for Desk and the spine. The routes of any other port must check their own token."""
        app = web.Application(client_max_size=MOST_BODY, middlewares=[errors_as_json, self._guarded, self._counted])
        app.add_routes(routes)
        self._runner = web.AppRunner(
            app, access_log=None, logger=log, shutdown_timeout=0.02, max_field_size=LONGEST_HEADER
        )
        self._listener = listener
        self._tls = tls
        self._is_device = is_device
        self._most_connections = most_connections
        self._most_requests = most_connections * 2 // 3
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
            if len(self._connections) >= self._most_connections:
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
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        opens_page = (request.method, request.path) == ("GET", "/")
        refuse_other_sites(request.headers, "https" if self._tls else "http", opens_page)
        if self._is_device:
            admit_to_device(request.headers)
        return await handler(request)

    @web.middleware
    async def _counted(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if len(self._busy) >= self._most_requests:
            raise Refused(503, "Busy", f"{self._most_requests} requests are open, which is the most; try again")
        connection = request.get_extra_info("socket")
        self._busy.append(descriptor := connection.fileno() if connection else -1)
        try:
            return await handler(request)
        finally:
            self._busy.remove(descriptor)
