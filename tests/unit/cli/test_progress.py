"""A starting server's progress, and the check that waits for it. The check's clock is the test's."""

import logging
import socket
import threading
from types import SimpleNamespace

import pytest
from support.process import free_block, wait_until

from franka_sim import health_check
from franka_sim.api.starting import SIZE, ask_progress
from franka_sim.cli.server import progress
from franka_sim.cli.server.progress import Reporter
from franka_sim.health_check import HealthCheckError, check_server

log = logging.getLogger("franka_sim.test")


@pytest.fixture
def address(caplog, monkeypatch):
    caplog.set_level("INFO", "franka_sim")
    monkeypatch.setattr(progress, "_PERIOD", 1e6)
    return f"{free_block()}.1", 11337


def test_the_check_waits_while_the_log_goes_on_and_then_for_its_timeout(address, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    def sleep(_):
        clock.now += 10
        if clock.now <= 500:
            log.info("step at %d", clock.now)

    clock.sleep = sleep
    monkeypatch.setattr(health_check, "time", clock)
    monkeypatch.setattr(health_check, "ask_progress", lambda host, port, _: ask_progress(host, port, 60))
    told = []
    with Reporter([address]), pytest.raises(HealthCheckError, match=r"30 s without progress.*was: step at 500$"):
        check_server(*address, 30, told.append)
    assert (clock.now, told) == (530, ["loading", *(f"step at {now}" for now in range(10, 501, 10))])
    with pytest.raises(HealthCheckError, match=r"after 30 s: .*refused$"):
        check_server(*address, 30)
    assert clock.now == 560


@pytest.mark.parametrize(("seconds", "lines"), [(1.0, 3), (0.0, 0)], ids=["computing", "blocked"])
def test_a_silent_start_counts_as_progress_only_while_it_computes(address, monkeypatch, caplog, seconds, lines):
    periods, done = iter(range(5)), threading.Event()

    def answer_for(*_):
        if (period := next(periods)) == 0:
            log.info("splitting a mesh")
        return period < 4 or done.set()

    used = iter(range(100))
    monkeypatch.setattr(progress, "_PERIOD", 3.0)
    monkeypatch.setattr(progress, "_cpu_time", lambda: seconds * next(used))
    monkeypatch.setattr(Reporter, "_answer_for", answer_for)
    with Reporter([address]):
        wait_until(done.is_set)
    said = [each for each in caplog.messages if each.startswith("still starting")]
    assert len(said) == lines and all(each.endswith(" s: splitting a mesh") for each in said)


def test_a_line_stays_text_and_only_a_whole_question_gets_an_answer(address):
    with Reporter([address]), socket.socket(type=socket.SOCK_DGRAM) as stranger:
        log.info("converting \x1b[2J\n" + "é" * 500)
        stranger.sendto(b"franka-sim: starting?", address)
        doing = ask_progress(*address, 60).doing
        assert doing.startswith("converting  [2J é") and len(doing.encode()) < SIZE
        with pytest.raises(BlockingIOError):
            stranger.recv(SIZE, socket.MSG_DONTWAIT)
    assert ask_progress(*address, 60) is None
