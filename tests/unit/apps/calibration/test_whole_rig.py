"""`calibrate` on tilted arms, on each kind of command, on hands and the base, and the scene that holds it all."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support.local_client import LocalClient
from support.recorded import recording
from support.rigs import client, idle, run, scene_file, shifted, smooth

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial
from franka_sim.apps.calibration import logs
from franka_sim.apps.calibration.client import Client
from franka_sim.apps.calibration.fit import fit
from franka_sim.apps.calibration.inputs import Inputs
from franka_sim.apps.calibration.responses import _start_of_stroke, base_response, drives_of
from franka_sim.apps.recording.run import Piece, Robot, Rows, Run
from franka_sim.apps.recording.timeline import Timeline
from franka_sim.cli.main import main
from franka_sim.robot.fci.enums import Command, Controller, Generator
from franka_sim.robot.firmware.mobile.limits import BaseResponse
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import DUO, MOBILE_DUO
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.dynamics import read_dynamics, shipped_dynamics
from franka_sim.world.scene.loader import load_scene

FRICTION = [0.9, 0.25, 0.6, 0.8, 0.2, 0.6, 0.15]
JOINTS = np.arange(7)
SWAY = np.array([2.1, 2.7, 3.3, 2.3, 2.9, 3.5])  # rad/s along and about each axis


def other(folder, robot="fr3"):
    path = folder / "truth.toml"
    path.write_text(f'version = 1\nrobot = "{robot}"\nmotor_friction = {FRICTION}\ntorque_offset = {[0] * 7}')
    return path


def fitted(folder, states, fields, *flags):
    header = ["time", *(f"{name}_{index}" for name in fields for index in range(states[name].shape[1]))]
    rows = np.column_stack([states["message_id"], *(states[name] for name in fields)])
    np.savetxt(log := folder / "log.csv", rows, "%.9g", ",", header=",".join(header), comments="")
    assert main(["calibrate", str(log), "-o", str(folder / "arm.toml"), "--only=motor_friction", *flags]) == 0
    return read_dynamics(folder / "arm.toml").motor_friction


def swing(arm):
    return run(
        arm, Generator.JointVelocity, lambda t: 0.3 * smooth(t) * np.sin((3 + 0.4 * JOINTS) * t), 4, finish=False
    )


def sway(arm, controller=None):
    speeds = np.repeat([0.12, 0.3], 3)
    return run(arm, Generator.CartesianVelocity, lambda t: speeds * smooth(t) * np.cos(SWAY * t), 4, controller, False)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["scene", "gravity"])
def test_a_duos_arm_is_fitted_from_its_velocities_and_its_scene_starts(tmp_path, how):
    arm = client(DUO, "left", sensors="real", tool="hand", dynamics={"left": other(tmp_path, "fr3v2")})
    gravity = arm.state["O_ddP_O"]
    flags = ["--scene=duo", "--role=left"] if how == "scene" else [f"--gravity={gravity.tolist()}", "--robot=fr3v2"]
    states = swing(arm)
    assert fitted(tmp_path, states, ("q", "dq", "tau_J", "dq_d"), *flags) == pytest.approx(FRICTION, abs=0.06)
    rig = SimulatedRig(config := load_scene(tmp_path / "arm.scene.toml"))
    (role,) = config.dynamics
    assert describe(config).arms[role].family == "fr3v2"
    assert rig.robots[role].state["O_ddP_O"] == pytest.approx(gravity, abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["O_T_EE_c", "O_dP_EE_c"])
def test_cartesian_commands_alone_will_do(tmp_path, command):
    states = sway(client(sensors="real", dynamics={"arm": other(tmp_path)}))
    assert fitted(tmp_path, states, ("q", "dq", "tau_J", command)) == pytest.approx(FRICTION, abs=0.06)


@pytest.mark.slow
def test_so_will_cartesian_impedance(tmp_path):
    arm = client(sensors="real", dynamics={"arm": other(tmp_path)})
    arm.call(Command.SetCartesianImpedance, K_x=(K_x := [2000, 2000, 2000, 150, 150, 150]))
    states = sway(arm, Controller.CartesianImpedance)
    found = fitted(tmp_path, states, ("q", "dq", "tau_J", "q_d"), f"--cartesian-impedance={K_x}")
    assert found == pytest.approx(FRICTION, abs=0.06)


@pytest.mark.slow
def test_the_scene_has_the_weighed_load_and_desks_end_effector(tmp_path):
    """The robot is configured for a tool of 0.5 kg, and carries 0.6 kg more."""
    arm = client(sensors="real", tool="none")
    tool = Inertial(0.5, np.array([0, 0, 0.05]), 1e-3 * np.eye(3))
    arm.robot.settings.set_end_effector(tool, np.eye(4))
    arm.rig.plant.attach_payload("arm", Inertial(1.1, tool.com, tool.inertia))
    idle(arm.rig, 300)
    with recording(arm.rig, log := tmp_path / "run.mcap"):
        swing(arm)
    assert main(["calibrate", str(log), "-o", str(tmp_path / "lab.toml"), "--only=tracking_lag"]) == 0
    rig = SimulatedRig(load_scene(tmp_path / "lab.scene.toml"))
    assert rig.robots["arm"].state.m_ee == pytest.approx(0.5)
    assert rig.plant.payload_mass("arm") == pytest.approx(0.6, abs=0.1)
    rig.reset(vary={"payload": (0.2, 0.2)})
    assert rig.plant.payload_mass("arm") == pytest.approx(rig.config.scene.payload["arm"].mass + 0.2)
    assert main(["compare", str(log), "--scene", str(tmp_path / "lab.scene.toml"), "-o", str(tmp_path)]) == 0
    assert "load" not in [each["kind"] for each in json.loads((tmp_path / "comparison.json").read_text())["causes"]]


@pytest.mark.slow
@pytest.mark.parametrize("load", [0.0, 0.4])
def test_a_short_motions_standard_errors_cover_the_truth(tmp_path, load):
    arm = client(sensors="real", dynamics={"arm": other(tmp_path)})
    arm.rig.plant.attach_payload("arm", Inertial(load, np.array([0, 0, 0.05])))
    idle(arm.rig, 300)
    with recording(arm.rig, log := tmp_path / "run.mcap"):
        run(arm, Generator.JointVelocity, lambda t: np.full(7, 0.2 * np.sin(np.pi * t) ** 3), 1.5, finish=False)
    inputs, truth = Inputs.of_file(log), read_dynamics(tmp_path / "truth.toml")
    replays = inputs.replays({log: Client()}, None, False)
    names = ["motor_inertia", "motor_friction", "link_friction", "torque_offset"]
    found = fit(replays, shipped_dynamics("fr3"), names, inputs.doubts)
    misses = [
        np.subtract(getattr(found.dynamics, each), getattr(truth, each)) / found.uncertainty[each] for each in names
    ]
    assert np.isfinite(misses).sum() >= 10 and np.nanmax(np.abs(misses)) < 3


def as_run(states, role, events=()):
    ticks = np.arange(len(states))
    rows = [Rows(ticks[at : at + 1000], states[at : at + 1000]) for at in ticks[::1000]]
    return Run(
        path=Path("run"),
        robots={role: Robot(states.dtype.names, ())},
        timeline=Timeline(0, len(states) - 1, 0, []),
        starts=ticks[::1000],
        read_piece=lambda index: Piece({role: rows[index]}, {}, rows[index]),
        events=[(at, {"kind": kind, "role": role, "message": text}) for at, kind, text in events],
    )


def test_a_motion_has_the_last_stiffness_that_the_robot_took():
    arm = client()
    start = arm.state["O_T_EE_c"].copy()
    states = run(
        arm, Generator.CartesianPosition, lambda t: shifted(start, [0.01 * smooth(t), 0, 0]), 0.6, finish=False
    )
    events = [
        (0, "command", f"SetJointImpedance(K_theta={[900.0] * 7})"),
        (0, "command", f"SetJointImpedance(K_theta={[1e6] * 7})"),
        (0, "rejected", "SetJointImpedance rejected (InvalidArgumentRejected)"),
        (700, "command", f"SetJointImpedance(K_theta={[50.0] * 7})"),
    ]
    (log,) = logs.logs_of(as_run(states, "arm", events), "arm")
    assert log.setup.joint_impedance == [900] * 7
    (log,) = logs.logs_of(as_run(states, "arm", [*events[:3], (0, "reset", "")]), "arm")
    assert log.setup.joint_impedance is None


def test_a_long_run_gives_parts_from_all_over_it_and_none_in_which_it_stands():
    def motions():
        for number in range(40):
            q = np.full((20_000, 7), float(number))
            q[:, 0] += number % 2 * np.arange(len(q)) / 1e5
            yield logs.Log(Path("run"), "run", np.arange(len(q)), {"q": q})

    picked = logs.richest(motions())
    numbers = np.array([each.signals["q"][0, 1] for each in picked])
    assert 0.9 * logs.MOST_TICKS < sum(each.ticks[-1] for each in picked) <= logs.MOST_TICKS
    assert (numbers % 2 == 1).all() and np.diff([0, *numbers, 40]).max() <= 10


@pytest.mark.parametrize("stroke", [0.008, 0.05])
@pytest.mark.parametrize("delay", [0.1, 0.263, 0.7])
def test_a_strokes_start_is_found_between_the_hands_states(stroke, delay):
    seconds = np.arange(-0.09, 2, 0.067)
    widths = 0.08 - np.clip(0.06 * (seconds - delay), 0, stroke)
    assert _start_of_stroke(seconds, widths, 0.06) == pytest.approx(delay, abs=1e-6)
    assert _start_of_stroke(seconds, np.full_like(widths, 0.08), 0.06) is None
    assert _start_of_stroke(seconds, 0.08 - 0.01 * seconds, 0.06) is None  # it was on its way already


def slow_base(folder):
    return LocalClient(
        SimulatedRig(load_scene(scene_file(folder, "base = { delay = 0.08, lag = 0.04 }", "mobile-duo"))), "base", 10
    )


def ahead(speed):
    return np.array([speed, 0, 0, 0, 0, 0])


@pytest.mark.slow
def test_the_bases_delay_and_lag_are_recovered_or_said_to_be_open(tmp_path):
    states = run(
        slow_base(tmp_path), Generator.CartesianVelocity, lambda t: ahead(0.5 * max(0, 0.6 - abs(t - 0.7))), 1.7
    )
    found = base_response([*drives_of(as_run(states, "base"), "base")], BaseResponse())
    assert [found[name].value for name in ("delay", "lag")] == pytest.approx([0.08, 0.04], abs=0.003)
    for spoilt, why in ((states[:90], "does not speed up"), (blocked := states.copy(), "was it blocked")):
        blocked["O_T_EE"][600:] = blocked["O_T_EE"][600]
        found = base_response([*drives_of(as_run(spoilt, "base"), "base")], BaseResponse())
        assert found["delay"].value is None and re.search(why, found["delay"].words)


@pytest.mark.slow
def test_a_slow_base_stops_later_by_its_response_and_then_rests(tmp_path):
    distances = []
    for base in (client(MOBILE_DUO, "base"), slow_base(tmp_path)):
        run(base, Generator.CartesianVelocity, lambda t: ahead(0.5 * min(t, 0.4)), 0.9, finish=False)
        before = base.state["O_T_EE"][12]
        base.call(Command.StopMove)
        idle(base.rig, 1000)
        distances.append(base.state["O_T_EE"][12] - before)
        assert not base.rig.robots["base"].braking and not base.state["O_dP_EE_d"].any()
    assert distances[1] - distances[0] == pytest.approx(0.2 * 0.12, abs=0.002)


def test_a_response_needs_a_base(tmp_path):
    with pytest.raises(SetupError, match="base: it is the mobile base's response"):
        describe(load_scene(scene_file(tmp_path, "base.delay = 0.1")))
