"""What the server does when its services or their callers misbehave, and when nobody calls."""

import contextlib
import ctypes
import socket
import time

import psutil
import pytest
from support.process import Server, wait_until

from franka_sim.apps.recording.readers import open_run
from franka_sim.client import SimError
from franka_sim.server.realtime.service_link import MOST_ENDS
from franka_sim.server.services.site import MOST_CONNECTIONS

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
            for _ in range(MOST_CONNECTIONS * 2 // 3):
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


def test_lockstep_waits_for_the_recorder(tmp_path):
    with Server("--mobile-duo", "--record", tmp_path / "flight.mcap", "--lockstep") as server:
        server.api.step(30_000)
    flight = open_run(tmp_path / "flight.mcap")
    assert (flight.first, flight.last, flight.dropped) == (1, 30_000, 0)


def test_a_killed_recorder_goes_on_in_a_second_file_that_overlaps_the_first(tmp_path):
    with Server("--record", tmp_path / "flight.mcap", "--lockstep") as server:
        server.api.step(5000)
        wait_until(lambda: (server.api.health()["recording"] or {}).get("ticks", 0) >= 2000)
        server.child("recorder").kill()
        server.api.reset(seed=7)
        server.expect(r"the recorder is back; recording: \S+flight\.2\.mcap")
        server.api.step(100)
        wait_until(lambda: server.api.health()["recording"]["error"] is None)
    first, second = (open_run(tmp_path / name) for name in ("flight.mcap", "flight.2.mcap"))
    assert second.first <= first.last and (second.last, second.dropped) == (5100, 0)
    assert [event["message"] for _, event in second.events] == ["seed 7, keyframe home"]


def test_a_killed_http_service_comes_back_and_frees_what_it_held(tmp_path):
    with Server("--web", "--dataset-dir", tmp_path) as server:
        server.api.teleop_start(leader={"source": "gizmo"})
        server.child("services.host").kill()
        server.expect("the HTTP service has ended")
        assert not server.api.teleop_status()["running"]  # the request waits for the new process
        assert wait_until(lambda: not server.api.state()["robots"]["arm"]["owner"])
        assert set(server.api.health()["services"].values()) == {"running"}


def test_a_service_that_keeps_dying_is_given_up_and_its_port_is_closed():
    with Server() as server:
        for ends in range(MOST_ENDS):
            wait_until(lambda ends=ends: server.log.count("is back") == ends)
            server.child("services.host").kill()
        server.expect("has ended 5 times in 60 s")
        with pytest.raises(ConnectionRefusedError):
            wait_until(lambda: dial(server).close())


@pytest.mark.parametrize("caller", ["client", "api"])
def test_time_has_gone_on_for_whoever_wakes_an_idle_server(connect, caller):
    with Server("--rate", 10) as server:
        time.sleep(1)
        arm = server.hosts["arm"]
        assert (connect(arm).read_once().time.to_sec() if caller == "client" else server.api.state()["time"]) > 5


def test_frozen_services_end_with_a_killed_server_below_a_containers_init(tmp_path):
    """Linux itself wakes a stopped orphan, but not one that a process of its own session adopts."""
    prctl, set_child_subreaper = ctypes.CDLL(None).prctl, 36
    with Server("--record", tmp_path / "run.mcap") as server:
        family = psutil.Process(server.process.pid).children(recursive=True)
        assert len(family) >= 2 and prctl(set_child_subreaper, ctypes.c_ulong(1)) == 0
        try:
            for each in family:
                each.suspend()
            wait_until(lambda: all(each.status() == psutil.STATUS_STOPPED for each in family))
            server.process.kill()
            assert psutil.wait_procs(family, 30)[1] == []
        finally:
            prctl(set_child_subreaper, ctypes.c_ulong(0))
            for each in filter(psutil.Process.is_running, family):
                each.kill()
    assert (tmp_path / "run.mcap").read_bytes().endswith(b"\x89MCAP0\r\n")
