"""The browser viewer starts only if its check of origin and token has taken effect inside viser."""

import http.client
import socket
from types import SimpleNamespace

import pytest
import viser
import websockets.asyncio.server

from franka_sim._util.errors import SetupError
from franka_sim.apps.viewer.console import Console
from franka_sim.apps.viewer.server import open_server

pytestmark = pytest.mark.slow
SERVE = websockets.asyncio.server.serve


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


def status(address, path):
    connection = http.client.HTTPConnection(*address, timeout=30)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()


def import_serve_early(monkeypatch):
    """As a viser with `from websockets.asyncio.server import serve`, which no later patch reaches."""
    frozen = SimpleNamespace(asyncio=SimpleNamespace(server=SimpleNamespace(serve=SERVE)))
    monkeypatch.setattr(viser.infra._infra, "websockets", frozen)


def ignore_the_hook(monkeypatch):
    """As a websockets that takes `process_request`, and never calls it."""
    monkeypatch.setattr(websockets.asyncio.server, "serve", lambda *args, process_request, **more: SERVE(*args, **more))


def test_it_serves_on_the_given_socket_to_those_with_the_token(listener):
    address, server = listener.getsockname(), open_server(listener, "secret", Console())
    try:
        assert (status(address, "/"), status(address, "/?token=secret")) == (401, 200)
    finally:
        server.stop()


@pytest.mark.parametrize("token", [None, "secret"])
@pytest.mark.parametrize("change", [import_serve_early, ignore_the_hook])
def test_it_refuses_to_start_without_the_check_and_leaves_no_port_open(listener, monkeypatch, change, token):
    change(monkeypatch)
    ports, get_port = [], viser.ViserServer.get_port
    monkeypatch.setattr(viser.ViserServer, "get_port", lambda self: ports.append(get_port(self)) or ports[-1])
    with pytest.raises(SetupError, match=f"access check is not in place with viser {viser.__version__}.*pip install"):
        open_server(listener, token, Console())
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", ports[-1]), 5)
