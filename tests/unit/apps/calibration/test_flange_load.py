"""`calibrate` weighs what is on the flange, or refuses."""

import numpy as np
import pytest
from support.process import DATA, needs_data
from support.rigs import client, run, smooth

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import Inertial
from franka_sim.apps.calibration.client import Client
from franka_sim.apps.calibration.fit import fit
from franka_sim.apps.calibration.inputs import Inputs
from franka_sim.cli.main import main
from franka_sim.robot.fci.enums import Generator
from franka_sim.world.scene.dynamics import shipped_dynamics

FIELDS = ("q", "dq", "tau_J", "tau_J_d")
TOOL = """<robot name="t"><link name="b"><inertial><origin xyz="0 0 0.06"/><mass value="1.8"/>
<inertia ixx=".003" ixy="0" ixz="0" iyy=".003" iyz="0" izz=".002"/></inertial></link></robot>"""
EXTRA = Inertial(0.4, np.array([0.03, 0, 0.1]))
KP, KD = np.array([240, 240, 240, 240, 100, 60, 20]), np.array([20, 20, 20, 10, 10, 10, 5])


def record(path, extra_from=None, fields=FIELDS, **config):
    """4 s under a PD, with real sensors. From that time on, the arm carries a load that it is not configured for."""
    arm = client(sensors="real", **config)
    start, state, joints = arm.state["q"].copy(), arm.state, np.arange(7)

    def law(t):
        if t == extra_from:
            arm.rig.plant.attach_payload("arm", EXTRA)
        target = start + 0.2 * smooth(t) * np.sin((2 + 0.4 * joints) * t + joints)
        hum = smooth(t) * KP / 200 * np.sin((40 + 7 * joints) * t)
        return KP * (target - state["q"]) - KD * state["dq"] + hum

    states = run(arm, Generator.NoGenerator, law, 4)
    header = ",".join(["time", *(f"{name}_{joint}" for name in fields for joint in range(1, 8))])
    rows = np.column_stack([states["message_id"], *(states[name] for name in fields)])
    np.savetxt(path, rows, "%.12g", ",", header=header, comments="")
    return path


def weighed(path, robot="fr3"):
    inputs = Inputs.of_file(path, robot)
    return inputs.replays({path: Client()}, None, True), inputs.notes


def assert_inertias_are_found(replays):
    truth = shipped_dynamics("fr3")
    found = fit(replays, truth, ["motor_inertia"])
    assert not np.isnan(found.uncertainty["motor_inertia"]).any()
    assert found.dynamics.motor_inertia == pytest.approx(truth.motor_inertia, rel=0.05)


@pytest.mark.slow
def test_a_tool_is_weighed(tmp_path):
    (tool := tmp_path / "tool.urdf").write_text(TOOL)
    replays, (line,) = weighed(record(tmp_path / "log.csv", tool=str(tool)))
    mass, *centre = map(float, line.split()[3].strip(",").split(","))
    assert mass == pytest.approx(1.8, abs=0.04) and centre == pytest.approx([0, 0, 0.06], abs=0.005)
    assert_inertias_are_found(replays)


@pytest.mark.slow
def test_a_load_that_the_robot_does_not_know_of_is_weighed(tmp_path):
    replays, (whole, excess) = weighed(record(tmp_path / "log.csv", extra_from=0))
    assert float(whole.split()[3].split(",")[0]) == pytest.approx(0.73 + 0.4, abs=0.04)
    assert "kg more" in excess and float(excess.split()[4]) == pytest.approx(0.4, abs=0.04)
    assert_inertias_are_found(replays)


@pytest.mark.slow
def test_a_load_that_changes_is_refused(tmp_path):
    with pytest.raises(SetupError, match=r"no load on the flange explains tau_J: .* on joint [24]"):
        weighed(record(tmp_path / "log.csv", extra_from=2))


@pytest.mark.slow
def test_without_tau_j_the_load_must_be_given(tmp_path, capsys):
    log = record(tmp_path / "log.csv", fields=("q", "dq", "tau_J_d"))
    words = ["calibrate", str(log), "-o", str(tmp_path / "arm.toml"), "--only", "motor_inertia"]
    assert main(words) == 2 and "give --end-effector" in capsys.readouterr().err
    assert main([*words, "--end-effector", "hand"]) == 0


@needs_data("real_panda")
@pytest.mark.parametrize("name", ["joint_position_internal_b", "joint_torque_pd_a", "joint_torque_pd_b"])
def test_a_real_pandas_bare_flange_is_found(name):
    _, (line,) = weighed(DATA / "real_panda" / f"{name}.csv.gz", "panda")
    assert "taking --end-effector none;" in line
