"""The pytest plugin, in a user's project."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.process import Process, wait_until

from franka_sim.apps.recording.readers import open_run
from franka_sim.health_check import check_server
from franka_sim.testing import FrankaSimStartupError, free_tcp_port, start_server, stop_server

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("programs")


def run_pytest(folder, tests, *flags):
    shutil.copy(PROGRAMS / tests, folder / "test_mine.py")
    command = [sys.executable, "-m", "pytest", "-q", "--strict-markers", "--junitxml=out.xml", *flags]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=150)
    assert result.returncode == 1, result
    return result.stdout


@pytest.mark.parametrize("workers", [1, 2])
def test_failures_are_explained_and_leave_the_next_test_a_fresh_robot(franka, tmp_path, workers):
    output = run_pytest(tmp_path, "rig_tests.py", *(["-n", "2", "--dist", "each"] if workers == 2 else []))
    assert f"{3 * workers} failed, {4 * workers} passed" in output, output
    for report in (output, (tmp_path / "out.xml").read_text()):
        assert report.count("the commanded jerk of joint 1") == 2 * workers
    addresses = {path.stem.split()[1] for path in tmp_path.glob("*.seen")}
    assert len(addresses) == workers and all(address.endswith(":1337") for address in addresses)


def test_the_session_server_is_reset_too(franka, tmp_path):
    output = run_pytest(tmp_path, "session_tests.py")
    assert "1 failed, 1 passed, 1 error" in output and "call automaticErrorRecovery first" in output, output
    assert "seed 2 drew payload=0.5, jitter=100" in output and "the mark's vary.mass: this scene has no" in output


def test_an_open_episode_ends_with_its_test_and_no_flood_of_events_hides_a_reflex(tmp_path):
    output = run_pytest(tmp_path, "careless_tests.py")
    assert "1 failed, 1 passed" in output and "s: reflex: joint_reflex" in output, output


def test_a_close_call_fails_and_each_failed_test_keeps_its_own_recording_on_the_reports_clock(franka, tmp_path):
    output = run_pytest(tmp_path, "margin_tests.py", "--franka-max-share=0.7", "--franka-keep=kept")
    assert "3 failed, 2 passed, 1 error" in output, output
    assert "arm: joint_acceleration reached 80% at" in output and "max_share must be a number" in output
    assert "no robot time has passed in this test" in output
    assert re.search(r"^test_mine.py::test_\S+, arm: deadline reached \d+%", output, re.MULTILINE), output
    close, reflex = kept = sorted((tmp_path / "kept").glob("*.mcap"))
    assert all(f"plot: {path.with_suffix('.png')}" in output and path.with_suffix(".png").exists() for path in kept)
    close, reflex = open_run(close), open_run(reflex)
    assert not close.reflexes and close.last >= 400 and close.timeline.stamp(close.first) == "0.101 s"
    assert [event["kind"] for _, event in close.events] == ["reset", "motion_started", "motion_ended"]
    ((at, _),) = reflex.reflexes
    assert f"arm at {reflex.timeline.stamp(at)}: reflex" in output


def test_start_server_takes_a_port_and_explains_a_failed_start():
    port = free_tcp_port()
    server = start_server(["--no-gripper"], port)
    try:
        assert server.address == f"127.0.0.1:{port}" and check_server(server.host, port, 5).server_version == 10
    finally:
        stop_server(server)
    assert server.process.returncode == 0
    with pytest.raises(FrankaSimStartupError, match="--spine needs --mobile-duo"):
        start_server(["--spine"])


def test_a_server_does_not_outlive_a_killed_launcher():
    with Process([sys.executable, PROGRAMS / "launcher.py"]) as launcher:
        server = psutil.Process(int(launcher.expect(r"pid (\d+)", 120)[1]))
        launcher.process.kill()
        wait_until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)
