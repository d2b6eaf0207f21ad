"""The whole loop: record an emulated arm with other figures and real sensors, calibrate, and load the result."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.process import ROOT, Server, script
from support.rigs import scene_file

from franka_sim.world.scene.dynamics import read_dynamics
from franka_sim.world.scene.loader import load_scene

pytestmark = pytest.mark.slow

TRUTH = {
    "motor_inertia": [0.26, 0.22, 0.25, 0.17, 0.09, 0.125, 0.075],
    "motor_friction": [0.9, 0.25, 0.6, 0.8, 0.2, 0.6, 0.15],
    "link_friction": [0.2, 0.8, 0.3, 0.6, 0.6, 0.35, 0.3],
    "torque_offset": [0.4, -0.6, 0.2, 0.5, -0.2, 0.3, 0.1],
    "torque_delay": 0.0015,
    "tracking_lag": 0.0035,
}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    pytest.importorskip("pylibfranka")
    folder = tmp_path_factory.mktemp("logs")
    truth = folder / "truth.toml"
    truth.write_text('version = 1\nrobot = "fr3"\n' + "".join(f"{name} = {value}\n" for name, value in TRUTH.items()))
    with Server("--lockstep", "--sensors=real", "--dynamics", truth, "--record", folder / "log.mcap") as server:
        record = [sys.executable, ROOT / "examples/record_excitation.py", server.hosts["arm"], folder / "log.csv"]
        subprocess.run([*record, "--yes"], check=True, timeout=300)
    truth.rename(folder / "known.toml")  # a recording does not need it
    return folder


def calibrate(log, out, *flags):
    command = [script("franka-sim"), "calibrate", log, "-o", out, *flags]
    return subprocess.check_output(command, text=True, timeout=170)


def test_a_recording_replays_as_it_was_made(tmp_path, logs):
    report = calibrate(logs / "log.mcap", tmp_path / "arm.toml", "--start", logs / "known.toml", "--only=tracking_lag")
    controllers = re.findall(r"log.mcap \(\d+\): ([a-z ]+), ", report)
    assert controllers == ["joint impedance", "torque control"]
    errors = [float(mrad) for mrad in re.findall(r"held out +q \S+ -> (\S+) mrad", report)]
    assert len(errors) >= 2
    assert max(errors) < 0.05


def test_the_figures_of_an_unknown_arm_are_recovered(tmp_path, connect, logs):
    calibrate(logs / "log.csv", out := tmp_path / "arm.toml", "--only", ",".join(TRUTH))
    found = read_dynamics(out)
    for name, value in TRUTH.items():
        assert getattr(found, name) == pytest.approx(value, rel=0.05, abs=0.02 * np.max(value)), name

    with Server("--sensors=real", f"--dynamics=arm={out}") as server:
        state = connect(server.hosts["arm"]).read_once()
    assert state.tau_ext_hat_filtered == pytest.approx(TRUTH["torque_offset"], abs=0.2)


def test_the_hands_and_the_bases_figures_go_into_a_scene_that_starts(tmp_path):
    pytest.importorskip("pylibfranka")
    scene = scene_file(tmp_path, 'tool = "hand"\nhand.delay = 0.31\nbase = { delay = 0.08, lag = 0.04 }', "mobile-duo")
    with Server("--lockstep", "--scene", scene, "--record", tmp_path / "run.mcap") as server:
        program = Path(__file__).parent / "programs" / "hand_and_base.py"
        subprocess.run([sys.executable, program, server.hosts["base"], server.hosts["left"]], check=True, timeout=120)
    report = calibrate(tmp_path / "run.mcap", tmp_path / "lab.toml", "--scene=mobile-duo")  # which has other figures
    assert "left is not fitted" in report and not (tmp_path / "lab.left.toml").exists()
    found = load_scene(tmp_path / "lab.scene.toml").scene
    assert [found.hand.delay, found.base.delay, found.base.lag] == pytest.approx([0.31, 0.08, 0.04], abs=0.004)
    with Server("--lockstep", "--scene", tmp_path / "lab.scene.toml") as server:
        server.api.step(1)
