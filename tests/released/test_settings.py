"""Flags and environment variables act. The other files here cover those of Desk, ROS, VR, the mirror and the tools."""

import os
import socket
import ssl
import subprocess
from pathlib import Path

import pytest

import franka_sim
from franka_sim.health_check import check_server
from franka_sim.testing import free_tcp_port, start_server, stop_server
from released.comparing import assert_kept
from released.running import CHECKOUT, ask, run, serving, started
from released.test_devices import talk_to_spine

pytestmark = pytest.mark.slow

_DESCRIPTION = Path(os.environ.get("FRANKA_TEST_DATA", CHECKOUT.parent / "shared" / "data"), "franka_description")
_BLOCK = f"127.{60 + os.getpid() // 256 % 32}.{os.getpid() % 256}"  # no other test uses these addresses
_POSE = [0.3, -0.5, 0, -2, 0, 1.5, 0]


@pytest.fixture
def certificate(tmp_path):
    """The two files, and a context that trusts only them."""
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=mine"]
    subprocess.run(["openssl", "req", "-x509", *kind, "-out", cert, "-keyout", key], check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=cert)
    trust.check_hostname = False
    return cert, key, trust


def is_open(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def kinds_of_events_after_a_shove(server):
    server.api.pause()
    server.api.home("left", "home")
    server.api.push("left", [0, 0, 150], duration=0.5)
    server.api.step(500)
    return {event["kind"] for event in server.api.events()["events"]}


def test_one_arm_takes_its_flags():
    port, api_port, web_port = (free_tcp_port() for _ in range(3))
    flags = [
        "--host",
        f"{_BLOCK}.1",
        "--api-port",
        api_port,
        "--web",
        "--web-host",
        f"{_BLOCK}.2",
        "--web-port",
        web_port,
    ]
    flags += ["--robot", "panda", "--protocol", "v5", "--no-gripper", "--seed", 7, "--rate", 2, "--initial-q", *_POSE]
    server = start_server(flags, port)
    try:
        assert server.address == f"{_BLOCK}.1:{port}" and server.api.url.endswith(f":{api_port}")
        assert check_server(server.host, port).server_version == 5 and not is_open(server.host, 1338)
        run("franka-sim-check", "--host", server.host, "--port", port, "--timeout", 30)
        assert ask("GET", f"http://{_BLOCK}.2:{web_port}")[0] == 200
        assert (server.api.scene()["seed"], server.api.health()["target_rate"]) == (7, 2)
        assert server.api.state()["joints"]["panda_joint1"]["position"] == pytest.approx(0.3, abs=0.005)
    finally:
        stop_server(server, grace=20)
    run("franka-sim-check", "--host", server.host, "--port", port, "--timeout", 0, status=1)
    run("run-franka-sim-server", "--duo", "--mobile-duo", status=2)


def test_the_mobile_rig_takes_its_flags(certificate):
    (cert, key, trust), port = certificate, free_tcp_port()
    flags = ["--spine", "--spine-host", f"{_BLOCK}.3", "--spine-port", port, "--spine-cert", cert, "--spine-key", key]
    flags += ["--bind", f"right={_BLOCK}.4", "--initial-q", f"left={','.join(map(str, _POSE))}"]
    with serving("--mobile-duo", "--lockstep", "--start-together", "left", "right", *flags) as server:
        assert ask("GET", f"https://{_BLOCK}.3:{port}/spine/api/state", tls=trust) == (200, "SwitchedOff")
        assert is_open(f"{_BLOCK}.4", 1337)
        robots = server.api.state()["robots"]
        assert robots["left"]["q"] == pytest.approx(_POSE, abs=0.005) != robots["right"]["q"]
    with serving("--no-api") as server:
        assert not is_open(server.host, 8337)


@pytest.mark.parametrize(("flags", "kind"), [([], "limit_warning"), (["--enforce-motion-limits"], "reflex")])
def test_a_variable_acts_unless_its_flag_overrides_it(flags, kind, monkeypatch):
    monkeypatch.setenv("FRANKA_SIM_ENFORCE_MOTION_LIMITS", "off")
    with serving("--scene", "fetch", "--lockstep", *flags) as server:
        assert kinds_of_events_after_a_shove(server) & {"limit_warning", "reflex"} == {kind}


def test_libfranka_grasps_the_imaginary_object(monkeypatch):
    franka = pytest.importorskip("pylibfranka")
    monkeypatch.setenv("FRANKA_SIM_GRIPPER_OBJECT_WIDTH", "0.03")
    with serving("--rate", 5) as server:
        assert franka.Gripper(server.host).grasp(0.03, 0.1, 40)
    with serving("--rate", 5, "--gripper-physics", "--gripper-object-width", 0.05) as server:
        assert franka.Gripper(server.host).grasp(0.05, 0.1, 40)


def test_an_unreadable_variable_is_named_and_ignored(monkeypatch):
    names = ["ENFORCE_MOTION_LIMITS", "ENFORCE_COMM_CONSTRAINTS", "JOINT_DISCONTINUITY_SCALE", "GRIPPER_OBJECT_WIDTH"]
    names = ["FR3_JOINT_DAMPING", *(f"FRANKA_SIM_{name}" for name in names)]
    for name in names:
        monkeypatch.setenv(name, "unreadable")
    with serving() as server:
        assert [name for name in names if name in server.log_path.read_text()] == names


def test_the_variables_of_other_libraries_are_still_read():
    """Their effects need a GPU, a second way to draw or a network, so this only looks for their names."""
    source = "".join(path.read_text() for path in Path(franka_sim.__file__).parent.rglob("*.py"))
    names = ["FRANKA_SIM_BACKEND", "MUJOCO_GL", "CYCLONEDDS_URI"]
    names += ["ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_STATIC_PEERS", "ROS_LOCALHOST_ONLY"]
    assert [name for name in names if f'"{name}"' in source] == names


def test_ignore_realtime_runs_its_program_with_our_compiler_and_cache(tmp_path):
    compiler = tmp_path / "compiler"
    compiler.write_text('#!/bin/sh\ntouch "$0.used"\nexec cc "$@"\n')
    compiler.chmod(0o755)
    environment = os.environ | {"CC": str(compiler), "XDG_CACHE_HOME": str(tmp_path)}
    run("franka-sim ignore-realtime", "sh", "-c", "exit 7", status=7, env=environment)
    assert (tmp_path / "compiler.used").exists() and any((tmp_path / "franka-rig-sim").iterdir())


def test_the_spine_stub_takes_its_flags(release, certificate):
    (cert, key, trust), port = certificate, free_tcp_port()
    address = ("--host", "127.0.0.1", "--port", port)
    with started("run-franka-spine-stub", *address, "--cert", cert, "--key", key, "--initial-position", 0.85):
        assert ask("GET", f"https://127.0.0.1:{port}/spine/api/position-mm", tls=trust)[1]["position"] == 850
    with started("run-franka-spine-stub", *address, "--no-tls"):
        assert_kept(release.pinned("devices")["spine"], talk_to_spine(f"http://127.0.0.1:{port}/spine/api"))


@pytest.mark.skipif(not _DESCRIPTION.exists(), reason="FRANKA_TEST_DATA has no franka_description")
def test_a_generated_urdf_is_served(tmp_path):
    run("scripts/generate_mobile_duo_urdf.sh", "--hands", "--force", _DESCRIPTION, tmp_path / "rig.urdf")
    with serving("--mobile-duo", "--scene-urdf", tmp_path / "rig.urdf", "--mesh-root", _DESCRIPTION) as server:
        assert server.api.state()["robots"]["left"]["hand_width"] > 0
