"""viser's web server, on our listening socket, behind our check of origin, host and token, and with our console page.

viser would move to another port if it liked, and lets any page connect. It has a setting for neither, so the function
with which it starts to serve is replaced while it starts. That depends on viser's insides, so every start tests it.
Its own page is at /scene/, for a frame in ours.
"""

import contextlib
import hashlib
import hmac
import http.client
import logging
import re
import socket
import urllib.parse
from collections.abc import Awaitable, Callable
from pathlib import Path
from unittest import mock

import viser
import websockets.asyncio.server
import websockets.http11
from websockets.asyncio.server import ServerConnection
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from franka_sim._util.errors import SetupError
from franka_sim.api.access import LONGEST_HEADER, admit, cookies_named, refuse_other_sites
from franka_sim.api.errors import Refused
from franka_sim.apps.viewer.console import Console
from franka_sim.apps.viewer.pace import PacedConnection

_LOOPBACK = "127.0.0.1"
_PATIENCE = 30.0  # s for a test request, on a busy host
_ProcessRequest = Callable[[ServerConnection, Request], Response | None]
_Handler = Callable[[PacedConnection], Awaitable[None]]
_PAGE = Path(__file__).with_name("page")
_FILES = {f"/page/{path.name}": path for path in _PAGE.iterdir()} | {"/": _PAGE / "index.html"}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_UTF8 = "; charset=utf-8"
_HOOK = b"<script>parent.prepareScene?.(window)</script>"  # page/scene.js must run before viser's own scripts
_NO_TOKEN = "This page needs the server's token. Open the viewer's link that the server has printed, with its ?token=."


def open_server(listener: socket.socket, token: str | None, console: Console) -> viser.ViserServer:
    """Starts to serve an empty scene. Raises SetupError, and leaves nothing serving, if strangers would be let in."""
    serve = websockets.asyncio.server.serve

    def guarded(
        handler: _Handler, _host: str, _port: int, *, process_request: _ProcessRequest, **more: object
    ) -> object:
        async def either(connection: ServerConnection) -> None:
            is_console = connection.request.path == "/console"
            await (console.serve(connection) if is_console else handler(PacedConnection(connection)))

        return serve(either, sock=listener, process_request=_checking(process_request, token, console), **more)

    logging.getLogger("websockets.server").addFilter(_is_worth_logging)
    websockets.http11.MAX_LINE_LENGTH = LONGEST_HEADER
    host, port = listener.getsockname()
    with mock.patch.object(websockets.asyncio.server, "serve", guarded):
        # viser binds this address only if it has got past our function. No other machine can then reach it.
        server = viser.ViserServer(_LOOPBACK, 0, label="franka-rig-sim", verbose=False)
    if server.get_port() != port or not _refuses_strangers(_LOOPBACK if host == "0.0.0.0" else host, port, token):
        server.stop()
        raise SetupError(
            f"the viewer does not start, because its access check is not in place with viser {viser.__version__} and "
            f"websockets {websockets.__version__}; in the project's folder, run pip install '.[viewer]' for tested ones"
        )
    # The share button would offer a public relay. A floating panel takes no room, and our page hides it.
    server.gui.configure_theme(control_layout="floating", show_logo=False, show_share_button=False)
    return server


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Pages drop requests, as while they wait for a restart or a camera. websockets logs each with a traceback."""
    is_unheard = isinstance(record.exc_info and record.exc_info[1], AssertionError)  # an answer after the close
    return record.msg != "opening handshake failed" and not (record.msg == "unexpected internal error" and is_unheard)


def _checking(process_request: _ProcessRequest, token: str | None, console: Console) -> object:
    """Puts our check before the handling of each request. A page that is let in with the token gets a cookie.

    Browsers send a cookie to every port of a host. So ours has the port in its name, and holds a digest of the token.
    """
    digest = hashlib.sha256(f"viewer {token}".encode()).hexdigest()

    async def check(connection: ServerConnection, request: Request) -> Response | None:
        headers = {name.lower(): value for name, value in request.headers.raw_items()}
        path, _, query = request.path.partition("?")
        cookie = "franka-sim-" + re.sub(r"\D", "", headers.get("host", "").partition(":")[2])
        offers = (each.encode(errors="replace") for each in cookies_named(headers, cookie))
        try:
            refuse_other_sites(headers, "http", opens_page=path == "/")
            if not (token and any(hmac.compare_digest(offer, digest.encode()) for offer in offers)):
                admit(headers, dict(urllib.parse.parse_qsl(query)).get("token", ""), token)
        except Refused as refused:
            status = refused.status
            return connection.respond(status, _NO_TOKEN if status == 401 else str(refused))
        response = await _ours(request, console)
        if response is None and path == "/scene/" and "upgrade" not in headers:
            page = process_request(connection, Request("/", Headers()))
            assert page
            response = _response(200, _TYPES[".html"] + _UTF8, page.body.replace(b"<head>", b"<head>" + _HOOK, 1))
        response = response or process_request(connection, request)
        if response:
            response.headers["X-Frame-Options"] = "SAMEORIGIN"  # or another site could lay its page over the buttons
        if response and token:
            response.headers["Set-Cookie"] = f"{cookie}={digest}; HttpOnly; SameSite=Strict; Path=/"
        return response

    return check


def _response(status: int, kind: str, body: bytes) -> Response:
    headers = Headers({"Content-Type": kind, "Content-Length": str(len(body)), "Cache-Control": "no-store"})
    return Response(status, http.HTTPStatus(status).phrase, headers, body)


async def _ours(request: Request, console: Console) -> Response | None:
    path = request.path.partition("?")[0]
    if "Upgrade" in request.headers:
        return None
    if path in _FILES:
        return _response(200, _TYPES[_FILES[path].suffix] + _UTF8, _FILES[path].read_bytes())
    if path.startswith("/camera/"):
        try:
            camera = urllib.parse.unquote(path.removeprefix("/camera/"))
            return _response(200, "image/jpeg", await console.frame(camera))
        except Refused as refused:
            return _response(refused.status, f"text/plain{_UTF8}", str(refused).encode())
    return _response(200, "text/plain", b"") if path == "/alive" else None


def _refuses_strangers(host: str, port: int, token: str | None) -> bool:
    """Asks our own server for a WebSocket as another site's page would, and for the page without the token."""

    def status(**headers: str) -> int | None:
        connection = http.client.HTTPConnection(host, port, timeout=_PATIENCE)
        with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
            connection.request("GET", "/", headers=headers)
            return connection.getresponse().status
        return None

    return status(Origin="http://stranger.invalid", Upgrade="websocket") == 403 and (not token or status() == 401)
