"""A mobile rig's incidents, which its clients do not see, in the tools that judge a run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import gymnasium
import numpy as np
import pytest
from support.process import PATIENCE, script

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("programs")
WALL = PROGRAMS / "wall.toml"


def run(*command, folder=None):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=150 * PATIENCE)


def test_one_fails_an_eval_run_unless_reflexes_are_allowed_and_is_in_its_recording(franka, tmp_path):
    recording = tmp_path / "run.mcap"
    flags = ["eval", "--out", tmp_path, "--scene", WALL, "--seeds", "0", f"--server-args=--record {recording}"]
    program = ["--", sys.executable, PROGRAMS / "ram.py", "{base}", "{left}"]
    done = run(script("franka-sim"), *flags, *program)
    (episode,) = json.loads((tmp_path / "results.json").read_text())["episodes"]
    assert (done.returncode, episode["outcome"], episode["exit_code"], episode["reflexes"]) == (1, "failure", 0, [])
    assert episode["reason"].startswith("an incident of ") and episode["reason"] in done.stderr
    assert {"tipping", "slipping"} <= {margin["rule"] for margin in episode["margins"]["base"]}
    assert "has met wall" in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text
    assert run(script("franka-sim"), *flags, "--resume", "--allow-reflexes", *program).returncode == 0

    told = run(script("franka-sim"), "explain", recording, "--plot").stdout
    assert "s: incident: hard_contact" in told and f"incidents in this recording: {len(episode['incidents'])}" in told


def test_one_fails_a_test_unless_its_mark_allows_it(franka, tmp_path):
    for name in ("wall.toml", "ram.py", "incident_tests.py"):
        shutil.copy(PROGRAMS / name, tmp_path)
    output = run(sys.executable, "-m", "pytest", "-q", "incident_tests.py", folder=tmp_path).stdout
    assert "1 failed, 2 passed" in output and "FAILED incident_tests.py::test_careless" in output, output
    assert "allow_incidents=True" in output and "has met wall" in output


@pytest.mark.parametrize(("flags", "status"), [((), 1), (("--allow-incidents",), 0)])
def test_one_ends_the_plant_unless_allowed(tmp_path, flags, status):
    (tmp_path / "in.csv").write_text("time,base.vx\n0,0.2\n")
    files = ("--scene", WALL, "--control", tmp_path / "in.csv", "--csv", tmp_path / "out.csv")
    done = run(script("franka-sim"), "plant", *files, "--for", "2s", "--every", "100ms", *flags)
    assert done.returncode == status and "incident: hard_contact" in done.stderr


def test_one_ends_an_episode():
    env = gymnasium.make("franka_sim.gym:FrankaSim/Fetch-v0", control="joint_delta").unwrapped
    env.reset(seed=0)
    env._rig.pushes.start(env._rig.robots["base"], (0, 0, 0), (0, 300, 0), 2000)
    for _ in range(60):
        _, _, terminated, _, info = env.step(np.zeros(len(env.action_names), np.float32))
        if terminated:
            break
    assert "wheel_lifted" in info["incident"] and "reflex" not in info and "incident" not in env.reset()[1]
