"""A kind of gripper is one module and one entry in the table. Everything else takes it as it comes."""

import shutil
import socket
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from plunger import PORT, STROKE, PlungerKind
from support.process import free_block, wait_until

from franka_sim._util.paths import SCENES
from franka_sim.cli.server.options import parse_options
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.server.realtime import stream_endpoint
from franka_sim.server.realtime.devices import bind_tools
from franka_sim.server.realtime.server import Server
from franka_sim.server.realtime.time.lockstep import Pace
from franka_sim.server.rig import episode_sampler, report
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.drivers.owners import TELEOP
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.export import export_rig, import_rig


@pytest.fixture
def rig(monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "plunger", PlungerKind())
    scenes = shutil.copytree(SCENES, tmp_path / "scenes")
    tools, macro = scenes / "parts/tools.xacro", Path(__file__).with_name("plunger.xacro").read_text()
    tools.write_text(tools.read_text().replace("</robot>", f"{macro}</robot>"))
    monkeypatch.setattr("franka_sim.robot.description.sources.SCENES", scenes)
    return SimulatedRig(parse_options(["--tool", "plunger", "--scene-urdf", str(scenes / "single.urdf.xacro")], {}).rig)


@pytest.fixture
def connect(rig, monkeypatch):
    """Opens connections to the plunger of a server in lockstep."""
    monkeypatch.setattr("gc.freeze", lambda: None)
    host, opened = f"{free_block()}.1", []
    server = Server(
        rig, {}, bind_tools(rig, {"arm": host}, {}, ExitStack()), {}, None, Pace(1.0, lockstep=True), None, []
    )
    loop = threading.Thread(target=server.run)
    loop.start()

    def open_one():
        opened.append(socket.create_connection((host, PORT), timeout=10))
        return opened[-1]

    yield open_one
    server.stop()
    loop.join()
    for each in opened:
        each.close()


def ask(connection, line=b""):
    connection.sendall(line + b"\n")
    return int(connection.recv(99))


def test_it_has_a_control_a_reading_and_a_column_and_comes_back_with_a_snapshot(rig):
    controls, restore = Controls(rig), rig.snapshot()
    controls.set({"fr3_plunger": 0.01})
    for _ in range(300):
        controls.tick()
    assert report.state(rig)["joints"]["fr3_plunger"]["position"] == pytest.approx(0.01, abs=2e-4)
    assert episode_sampler.columns(rig)["action"][-1] == "arm.plunger"
    assert episode_sampler.vectors(rig)[2][-1] == 0.01
    restore()
    assert rig.tools["arm"].telemetry()[::2] == pytest.approx((STROKE, STROKE), abs=2e-4)
    assert import_rig(export_rig(rig.config)).tool == "plunger"


def test_it_speaks_its_own_protocol_and_time_runs_for_it_in_lockstep(connect):
    connection = connect()
    connection.sendall(b"1")
    assert ask(connection, b"2") == 30
    wait_until(lambda: ask(connection) == 12)


def test_it_is_told_while_its_arm_has_an_owner(rig, connect):
    rig.robots["arm"].take(TELEOP)
    ask(connect(), b"12")
    assert rig.tools["arm"].goal == STROKE


def test_one_client_too_many_pushes_out_the_oldest(connect):
    oldest, *others = (connect() for _ in range(stream_endpoint.MOST_CLIENTS + 1))
    assert ask(oldest) == 30
    assert [ask(each) for each in reversed(others)] == [30] * len(others)
    with pytest.raises(ConnectionError):
        ask(oldest)


@pytest.mark.parametrize(
    "opening",
    [b"POST / HTTP/1.1\r\n", b"GET /x HTTP/1.1\r\n", b"\x16\x03\x01\x02\0", b"\0\x03\0\x08\x21\x12\xa4\x42"],
    ids=["post", "get", "tls", "stun"],
)
def test_a_browser_commands_nothing_and_pushes_no_client_out(rig, connect, opening):
    assert ask(client := connect()) == 30
    for page in [connect() for _ in range(stream_endpoint.MOST_CLIENTS + 1)]:
        with pytest.raises(ConnectionError):
            ask(page, opening + b"12")
    assert ask(client) == 30 and rig.tools["arm"].goal == STROKE
