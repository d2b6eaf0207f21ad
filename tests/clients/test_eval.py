"""franka-sim eval, and the shipped tasks' solutions through it."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support.netns import isolated
from support.process import PATIENCE, PHYSICS, ROOT, Process, script

from franka_sim.evaluation.results import wilson_interval

pytestmark = pytest.mark.slow

SEEDS = os.environ.get("FRANKA_TEST_SEEDS", "0:2")


def command(folder, scene, seeds, *rest):
    return [script("franka-sim"), "eval", "--out", folder, "--scene", scene, "--seeds", seeds, *rest]


def results(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("scene", ["pick-place", "handover", "fetch"])
@pytest.mark.conformance
def test_each_shipped_task_is_solved(franka, tmp_path, scene):
    solution = ROOT / "examples" / f"{scene.replace('-', '_')}.py"
    flags = ("--min-rate", "0.95", f"--server-args=--physics {PHYSICS}", "--timeout", f"{120 * PATIENCE}s")
    subprocess.run(command(tmp_path, scene, SEEDS, *flags, "--", sys.executable, solution), check=True)
    assert results(tmp_path)["episodes"][0]["task"]["held_s"] >= 0.5


def test_each_outcome_is_told_apart(tmp_path):
    program = "case {seed} in 1) echo broken; exit 3;; 2) sleep 100;; esac"
    flags = ("--timeout", "1s", "--min-rate", "0.5", "--", "sh", "-c", program)
    result = subprocess.run(command(tmp_path, "pick-place", "0:3", *flags), capture_output=True, text=True)
    assert result.returncode == 1 and "0 of 3 succeeded: 0.0% (95% interval 0.0% to 56.1%)" in result.stdout
    assert "seed 0: failure: cube is not inside tray" in result.stderr
    assert [each["outcome"] for each in results(tmp_path)["episodes"]] == ["failure", "error", "timeout"]
    assert (tmp_path / "logs" / "seed-1.log").read_text() == "broken\n"
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "2"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_it_resumes_and_never_mixes_two_programs(tmp_path, stop):
    program, gate = tmp_path / "program.sh", tmp_path / "gate"
    program.write_text(
        f"echo $FRANKA_SIM_SEED >>{tmp_path}/ran; [ $FRANKA_SIM_SEED -lt 2 ] || [ -e {gate} ] || sleep 5"
    )
    evaluation = command(tmp_path, "single", "0:4", "--jobs", "1", "--", "sh", program)
    with Process(evaluation) as first:
        first.expect("seed 1: success", 120)
        first.process.send_signal(stop)
        assert first.process.wait(30) != 0
    gate.touch()
    assert "resuming: 2 of 4" in subprocess.run(evaluation, check=True, capture_output=True, text=True).stderr
    assert results(tmp_path)["summary"]["successes"] == 4
    assert [(tmp_path / "ran").read_text().count(seed) for seed in "013"] == [1, 1, 1]
    program.write_text("exit 1")
    refused = subprocess.run(evaluation, capture_output=True, text=True)
    assert refused.returncode == 2 and "differs in: files" in refused.stderr


def test_a_missing_program_is_one_error(tmp_path):
    result = subprocess.run(command(tmp_path, "single", "0:9", "--", "./nothing"), capture_output=True, text=True)
    assert result.returncode == 2 and "error: cannot run ./nothing" in result.stderr


def test_the_interval_is_wilsons():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe's worked example
    assert wilson_interval(20, 20) == pytest.approx((0.8389, 1), abs=1e-4)


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the ray extra")
def test_a_ray_cluster_gives_the_same_episodes(franka, tmp_path):
    solution = ("--", sys.executable, ROOT / "examples" / "pick_place.py")
    subprocess.run(command(tmp_path / "local", "pick-place", "0:3", *solution), check=True)
    cluster = """import ray, subprocess, sys
address = ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1").address_info["gcs_address"]
sys.exit(subprocess.run([address if word == "ADDRESS" else word for word in sys.argv[1:]]).returncode)"""
    remote = command(tmp_path / "ray", "pick-place", "0:3", "--ray", "ADDRESS", *solution)
    subprocess.run(isolated(sys.executable, "-c", cluster, *remote), check=True, timeout=150)
    local, spread = (
        [each | {"wall_s": 0} for each in results(tmp_path / name)["episodes"]] for name in ("local", "ray")
    )
    assert local == spread and len(local) == 3
