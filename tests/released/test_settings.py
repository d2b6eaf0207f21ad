"""The flags, environment variables and pytest fixtures that the manual shows act."""

import asyncio
import os
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest

from franka_sim.health_check import check_server
from franka_sim.testing import FrankaSimStartupError, free_tcp_port, start_server, stop_server
from released.running import CHECKOUT, PROJECT, ask, needs_gl, run, serving, started, wait_until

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


def test_ignore_realtime_runs_its_program_with_our_compiler_and_cache(tmp_path):
    compiler = tmp_path / "compiler"
    compiler.write_text('#!/bin/sh\ntouch "$0.used"\nexec cc "$@"\n')
    compiler.chmod(0o755)
    environment = os.environ | {"CC": str(compiler), "XDG_CACHE_HOME": str(tmp_path)}
    run("franka-sim ignore-realtime", "sh", "-c", "exit 7", status=7, env=environment)
    assert (tmp_path / "compiler.used").exists() and any((tmp_path / "franka-rig-sim").iterdir())


def test_the_spine_stub_takes_its_flags(certificate):
    (cert, key, trust), port = certificate, free_tcp_port()
    address = ("--host", "127.0.0.1", "--port", port)
    with started("run-franka-spine-stub", *address, "--cert", cert, "--key", key, "--initial-position", 0.7):
        assert ask("GET", f"https://127.0.0.1:{port}/spine/api/position-mm", tls=trust)[1]["position"] == 700
    with started("run-franka-spine-stub", *address, "--no-tls"):
        assert ask("GET", f"http://127.0.0.1:{port}/spine/api/state") == (200, "SwitchedOff")


@pytest.mark.skipif(not _DESCRIPTION.exists(), reason="FRANKA_TEST_DATA has no franka_description")
def test_a_generated_urdf_is_served(tmp_path):
    run("scripts/generate_mobile_duo_urdf.sh", "--hands", "--force", _DESCRIPTION, tmp_path / "rig.urdf")
    with serving("--mobile-duo", "--scene-urdf", tmp_path / "rig.urdf", "--mesh-root", _DESCRIPTION) as server:
        assert server.api.state()["robots"]["left"]["hand_width"] > 0


@needs_gl
def test_the_vr_page_takes_controllers_and_sends_a_camera_and_a_status():
    hand = {"position": [0, 1, 0], "orientation": [0, 0, 0, 1], "stick": [0, 0], "buttons": [False, False]}
    hand |= {"squeeze": False, "trigger": True}

    async def close_the_hand(url):
        heard = {}
        async with aiohttp.ClientSession() as session, session.ws_connect(url, ssl=False) as socket:
            while len(heard) < 2 or server.api.state()["robots"]["arm"]["hand_width"] > 0.07:
                await socket.send_json({"left": hand, "right": hand})
                message = await socket.receive()
                heard[message.type] = message.data
        return heard

    port = free_tcp_port()
    with serving("--vr", "--vr-host", "127.0.0.1", "--vr-port", port, "--api-token", "secret") as server:
        status, page = ask("GET", f"https://127.0.0.1:{port}/?token=secret")
        assert status == 200 and "immersive-vr" in page
        server.api.teleop_start({"source": "vr", "record": {"repo_id": "mine", "fps": 10}})
        wait_until(lambda: server.api.state()["robots"]["arm"]["owner"])
        heard = asyncio.run(asyncio.wait_for(close_the_hand(f"https://127.0.0.1:{port}/socket?token=secret"), 100))
    assert heard[aiohttp.WSMsgType.BINARY].startswith(b"\xff\xd8") and heard[aiohttp.WSMsgType.TEXT]


def test_a_server_that_cannot_start_raises():
    with pytest.raises(FrankaSimStartupError):
        start_server(["--scene", "no-such-scene"])


def test_a_users_tests_pass_with_the_plugin(tmp_path):
    (tmp_path / "test_mine.py").write_text(Path(__file__).with_name("users_tests.py").read_text())
    plugin = PROJECT["entry-points"]["pytest11"]["franka_sim"]
    subprocess.run(
        [sys.executable, "-m", "pytest", "-p", plugin, "--strict-markers"],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        check=True,
    )
