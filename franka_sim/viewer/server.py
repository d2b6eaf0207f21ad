"""viser's web server, on our listening socket and behind our check of origin, host and token.

viser would move to another port if it liked, and lets any page connect. It has a setting for neither, so the function
with which it starts to serve is replaced while it starts. That depends on viser's insides, so every start tests it.
"""

import contextlib
import http.client
import http.cookies
import socket
import urllib.parse
from collections.abc import Callable
from unittest import mock

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from franka_sim._util.errors import SetupError
from franka_sim.api.access import admit
from franka_sim.api.errors import Refused

_COOKIE = "franka-sim-token"
_LOOPBACK = "127.0.0.1"
_PATIENCE = 30.0  # s for a test request, on a busy host
_ProcessRequest = Callable[[ServerConnection, Request], Response | None]


def open_server(listener: socket.socket, token: str | None) -> viser.ViserServer:
    """Starts to serve an empty scene. Raises SetupError, and leaves nothing serving, if strangers would be let in."""
    serve = websockets.asyncio.server.serve

    def guarded(handler: object, _host: str, _port: int, *, process_request: _ProcessRequest, **more: object) -> object:
        return serve(handler, sock=listener, process_request=_checking(process_request, token), **more)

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
    # The share button would offer a public relay.
    server.gui.configure_theme(control_layout="fixed", control_width="large", show_logo=False, show_share_button=False)
    return server


def _checking(process_request: _ProcessRequest, token: str | None) -> _ProcessRequest:
    """Puts our check before viser's handling of each request. A page that is let in gets the token as a cookie."""

    def check(connection: ServerConnection, request: Request) -> Response | None:
        headers = {name.lower(): value for name, value in request.headers.raw_items()}
        cookie = http.cookies.SimpleCookie(headers.get("cookie", "")).get(_COOKIE)
        query = dict(urllib.parse.parse_qsl(request.path.partition("?")[2]))
        offered = query.get("token") or (cookie.value if cookie else "")
        try:
            admit(headers.get("host", ""), headers.get("origin"), offered, token)
        except Refused as refused:
            status = refused.status
            return connection.respond(status, "add ?token=TOKEN to the address" if status == 401 else str(refused))
        response = process_request(connection, request)
        if response and token:
            response.headers["Set-Cookie"] = (
                f"{_COOKIE}={http.cookies.SimpleCookie().value_encode(token)[1]}; HttpOnly; SameSite=Strict"
            )
        return response

    return check


def _refuses_strangers(host: str, port: int, token: str | None) -> bool:
    """Asks our own server for a WebSocket as another site's page would, and for the page without the token."""

    def status(**headers: str) -> int | None:
        connection = http.client.HTTPConnection(host, port, timeout=_PATIENCE)
        with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
            connection.request("GET", "/", headers=headers)
            return connection.getresponse().status
        return None

    return status(Origin="http://stranger.invalid", Upgrade="websocket") == 403 and (not token or status() == 401)
