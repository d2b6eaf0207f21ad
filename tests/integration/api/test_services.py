"""What the server does when its services or their callers misbehave, and when nobody calls."""

import contextlib
import socket
import time

import pytest
from support.process import Server, wait_until

from franka_sim.client import SimError
from franka_sim.services.site import MOST_CONNECTIONS, MOST_REQUESTS

pytestmark = pytest.mark.slow


def dial(server):
    host, port = server.api.url.removeprefix("http://").split(":")
    return socket.create_connection((host, int(port)), 10)


def test_idle_http_connections_push_out_the_oldest_and_keep_nobody_out(single):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(dial(single)) for _ in range(MOST_CONNECTIONS + 20)]
        assert single.api.state()["robots"]
        assert held[0].recv(1) == b""


def test_one_request_too_many_is_refused():
    request = b'POST /sim/step HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 12\r\n\r\n{"ticks"'

    def refused():
        try:
            server.api.health()
        except SimError as error:
            return error.status == 503

    with Server("--lockstep") as server:
        with contextlib.ExitStack() as stack:
            for _ in range(MOST_REQUESTS):
                stack.enter_context(dial(server)).sendall(request)
            assert wait_until(refused)
        assert wait_until(lambda: not refused())


def test_a_frozen_service_is_reported_and_so_is_its_return_and_its_end(tmp_path):
    def reaches(condition):
        return wait_until(lambda: server.api.health()["services"]["recorder"] == condition)

    with Server("--record", tmp_path / "flight.mcap") as server:
        recorder = server.child("recorder")
        recorder.suspend()
        assert reaches("silent") and server.expect("the recorder has been silent")
        recorder.resume()
        assert reaches("running")
        recorder.kill()
        assert reaches("ended") and wait_until(lambda: not recorder.is_running())


@pytest.mark.parametrize("caller", ["client", "api"])
def test_time_has_gone_on_for_whoever_wakes_an_idle_server(connect, caller):
    with Server("--rate", 10) as server:
        time.sleep(1)
        arm = server.hosts["arm"]
        assert (connect(arm).read_once().time.to_sec() if caller == "client" else server.api.state()["time"]) > 5
