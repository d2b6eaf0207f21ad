"""The pytest plugin, in a user's project."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.process import Process, wait_until

from franka_sim.health_check import check_server
from franka_sim.testing import FrankaSimStartupError, free_tcp_port, start_server, stop_server

pytestmark = pytest.mark.slow

USERS_TESTS = """
import pytest
from pylibfranka import ControllerMode, Gripper, JointVelocities, RealtimeConfig, Robot

pytestmark = pytest.mark.franka_sim("--lockstep", "--scene", "pick-place")

@pytest.mark.parametrize("n", range(2))
def test_a_step_fails(franka_rig, n):
    robot, hand = Robot(franka_rig.host, RealtimeConfig.kIgnore), Gripper(franka_rig.host)
    hand.move(0.01, 0.1)
    control = robot.start_joint_velocity_control(ControllerMode.JointImpedance)
    for _ in range(10):
        control.readOnce()
        control.writeOnce(JointVelocities([1.0] * 7))

def test_a_failure_inside_a_motion(franka_rig):
    robot = Robot(franka_rig.host, RealtimeConfig.kIgnore)
    control = robot.start_joint_velocity_control(ControllerMode.JointImpedance)
    control.readOnce()
    control.writeOnce(JointVelocities([0.0] * 7))
    assert not "done"

@pytest.mark.franka_sim(seed=7)
@pytest.mark.parametrize("n", range(4))
def test_a_fresh_robot(franka_rig, worker_id, n):
    assert franka_rig.api.scene()["seed"] == 7
    assert Robot(franka_rig.host, RealtimeConfig.kIgnore).read_once().robot_mode.name == "Idle"
    assert Gripper(franka_rig.host).read_once().width > 0.079
    open(f"{worker_id} {franka_rig.address}.seen", "w").close()
"""
SESSION_TESTS = """
import pytest
from pylibfranka import RealtimeConfig, Robot

@pytest.fixture(scope="module")
def robot(franka_sim_server):
    return Robot(franka_sim_server.host, RealtimeConfig.kIgnore)

def test_fails(franka_sim_server, robot):
    franka_sim_server.api.reflex("arm", "joint_reflex")
    robot.start_torque_control()

def test_the_modules_robot_is_reset_and_still_connected(franka_sim_server, robot):
    robot.start_torque_control()
    assert franka_sim_server.process.poll() is None and "hand" not in franka_sim_server.log_path.read_text()
"""


def run_pytest(folder, tests, *flags):
    (folder / "test_mine.py").write_text(tests)
    command = [sys.executable, "-m", "pytest", "-q", "--strict-markers", "--junitxml=out.xml", *flags]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=150)
    assert result.returncode == 1, result
    return result.stdout


@pytest.mark.parametrize("workers", [1, 2])
def test_failures_are_explained_and_leave_the_next_test_a_fresh_robot(franka, tmp_path, workers):
    output = run_pytest(tmp_path, USERS_TESTS, *(["-n", "2", "--dist", "each"] if workers == 2 else []))
    assert f"{3 * workers} failed, {4 * workers} passed" in output, output
    for report in (output, (tmp_path / "out.xml").read_text()):
        assert report.count("the commanded jerk of joint 1") == 2 * workers
    addresses = {path.stem.split()[1] for path in tmp_path.glob("*.seen")}
    assert len(addresses) == workers and all(address.endswith(":1337") for address in addresses)


def test_the_session_server_is_reset_too(franka, tmp_path):
    output = run_pytest(tmp_path, SESSION_TESTS)
    assert "1 failed, 1 passed" in output and "call automaticErrorRecovery first" in output, output


def test_an_open_episode_ends_with_its_test_and_no_flood_of_events_hides_a_reflex(tmp_path):
    output = run_pytest(tmp_path, Path(__file__).with_name("careless_tests.py").read_text())
    assert "1 failed, 1 passed" in output and "s: reflex: joint_reflex" in output, output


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
    program = """import time, franka_sim.testing
    print("pid", franka_sim.testing.start_server().process.pid, flush=True)
    time.sleep(100)""".replace("\n    ", "\n")
    with Process([sys.executable, "-c", program]) as launcher:
        server = psutil.Process(int(launcher.expect(r"pid (\d+)", 120)[1]))
        launcher.process.kill()
        wait_until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)
