"""Every protocol version over real sockets, and the model library."""

import ctypes
import importlib.util
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.interpreter import python_call
from support.process import Server, script
from support.rigs import smooth
from support.wire_client import WireClient

from franka_sim.health_check import check_server
from franka_sim.robot.fci.enums import Command, Generator, RobotMode
from franka_sim.robot.fci.robot import PROTOCOLS
from franka_sim.world.scene.config import ROBOTS

PROGRAMS = Path(__file__).with_name("programs")
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


@pytest.mark.parametrize("version", PROTOCOLS)
def test_the_server_adopts_the_client_s_version(single, version):
    with WireClient(single.hosts["arm"], version) as wire:
        assert wire.response() == bytes([0, version, 0])
        state = wire.start(Generator.JointVelocity)
        for tick in range(100):
            wire.write(state, dq_c=tick * 1e-4)
            state = wire.read()
        assert state["dq_d"][0] == pytest.approx(0.0099, abs=1e-3)
        wire.write(state, dq_c=1)
        assert wire.response() == bytes([6 if version < 6 else 8])
        while (state := wire.read())["robot_mode"] != RobotMode.Reflex:
            pass
        assert list(np.flatnonzero(state["reflex_reason"])) == [14, 15]
        assert wire.call(Command.AutomaticErrorRecovery) == b"\0"
        if version < 6:
            assert len(wire.call(Command.GetCartesianLimit, id=1)) == 154
        if version > 7:
            assert b'<robot name="fr3">' in wire.call(Command.GetRobotModel)


def test_a_pinned_version_refuses_others_and_the_log_says_what_fits(connect):
    with Server("--protocol", "v7") as server:
        assert check_server(server.hosts["arm"]).server_version == 7
        with pytest.raises(Exception, match="server version: 7"):
            connect(server.hosts["arm"])
        server.expect("libfranka 0.13.3 to 0.13.6 would fit")


def download(host, folder):
    with WireClient(host, 9) as wire:
        wire.response()
        response = wire.call(Command.LoadModelLibrary, architecture=3 * (os.uname().machine == "aarch64"), system=0)
    assert response[0] == 0
    (folder / "model.so").write_bytes(response[1:])
    library = ctypes.CDLL(str(folder / "model.so"))

    def call(name, size, *args):
        out = (ctypes.c_double * size)()
        getattr(library, name)(
            *(ctypes.c_double(x) if np.isscalar(x) else (ctypes.c_double * len(x))(*x) for x in args), out
        )
        return list(out)

    return call


@needs_compiler
@pytest.mark.parametrize("name", ROBOTS)
def test_the_model_library_agrees_with_pylibfranka(name, connect, franka, tmp_path):
    with Server("--duo", "--hands", "--robot", name, "--rate", 3) as server:
        library, robot = download(server.hosts["left"], tmp_path), connect(server.hosts["left"])
        robot.set_load(0.3, [0.02, -0.03, 0.1], [2e-3, 1e-4, 0, 1e-4, 3e-3, 2e-4, 0, 2e-4, 4e-3])
        model, control = robot.load_model(), robot.start_joint_velocity_control(franka.ControllerMode.JointImpedance)
        for tick in range(700):
            s, _ = control.readOnce()
            control.writeOnce(franka.JointVelocities(np.linspace(0.5, 1, 7) * smooth(tick / 1000, 0.5)))
        del control
    load = (s.I_total, s.m_total, s.F_x_Ctotal)
    assert library("M_NE", 49, s.q, *load) == pytest.approx(model.mass(s), abs=1e-9)
    assert library("c_NE", 7, s.q, s.dq, *load) == pytest.approx(model.coriolis(s), abs=1e-9)
    assert library("g_NE", 7, s.q, s.O_ddP_O, *load[1:]) == pytest.approx(model.gravity(s), abs=1e-9)
    assert library("O_J_J9", 42, s.q, s.F_T_EE) == pytest.approx(model.zero_jacobian(s), abs=1e-6)
    assert library("O_T_J9", 16, s.q, s.F_T_EE) == pytest.approx(s.O_T_EE, abs=1e-6)


@needs_compiler
@pytest.mark.skipif(not importlib.util.find_spec("franky"), reason="franky-control is not installed")
def test_every_frame_of_the_model_library_agrees_with_libfranka_s_own_model(single, tmp_path):
    """pylibfranka binds no frames, so this asks the same model through franky."""
    q = [0.3, -0.5, 0.7, -1.9, 1.1, 2.2, -0.4]
    program = python_call(PROGRAMS / "franky_client.py", "print_the_model_s_frames", single.hosts["arm"], q)
    tool, rows = json.loads(subprocess.check_output(program, timeout=60))
    library = download(single.hosts["arm"], tmp_path)
    for number, row in enumerate(rows, 1):
        for name, expected in zip(("O_T_J", "O_J_J", "Ji_J_J"), row, strict=True):
            args = [q, tool] if number == 9 else [] if number == 1 and name != "O_T_J" else [q]
            assert library(f"{name}{number}", len(expected), *args) == pytest.approx(expected, abs=1e-9), (name, number)


def test_without_a_compiler_the_client_gets_the_error_and_the_log_the_cure():
    with Server(env=os.environ | {"PATH": ""}) as server, WireClient(server.hosts["arm"], 5) as wire:
        wire.response()
        assert wire.call(Command.LoadModelLibrary, architecture=1, system=1) == b"\1"
        server.expect("apt install gcc-mingw-w64-i686")
        assert wire.call(Command.LoadModelLibrary, architecture=9, system=0) == b"\1"


@needs_compiler
def test_ignore_realtime_gets_an_unchanged_program_past_libfranka_s_check(single, franka):
    program = python_call(PROGRAMS / "pylibfranka_client.py", "read_once_with_the_realtime_check", single.hosts["arm"])
    if not os.path.exists("/sys/kernel/realtime"):
        assert b"RealtimeException" in subprocess.run(program, capture_output=True, timeout=60).stderr
    assert subprocess.run([script("franka-sim"), "ignore-realtime", *program], timeout=60).returncode == 0
