"""`eval --vary` and `--edges` with real clients, against edges that can be worked out by hand."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.libfranka import wheels_library
from support.process import ROOT, script

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("programs")
G = 9.81
TABLE_AND_CUBE = """version = 1
rig = "single"
furniture.table = { shape = "box", size = [0.3, 0.3, 0.05], position = [0.4, 0, 0.44] }
objects.cube = { shape = "box", size = [0.04, 0.04, 0.04], mass = 0.06, position = [0.307, 0, 0.485] }
"""  # the cube is between the fingers


def evaluate(folder, scene, flags, *program, status):
    words = [script("franka-sim"), "eval", "--out", folder, "--scene", scene, *flags, "--", *program]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done, json.loads((folder / "results.json").read_text())


def test_the_manuals_cpp_program_under_ctest(tmp_path):
    """The headers are libfranka's own. The library is the one in Franka's wheel, which brings all that it needs."""
    headers = Path(os.environ.get("FRANKA_TEST_LIBFRANKA", ROOT / ".venv/libfranka"), "include")
    if not (shutil.which("cmake") and (headers / "franka/robot.h").is_file()):
        pytest.skip("needs cmake, and libfranka 0.21's headers in $FRANKA_TEST_LIBFRANKA/include")
    library = wheels_library()
    (tmp_path / "FrankaConfig.cmake").write_text(
        "add_library(Franka::Franka SHARED IMPORTED)\n"
        f'set_target_properties(Franka::Franka PROPERTIES IMPORTED_LOCATION "{library}"\n'
        f'  INTERFACE_INCLUDE_DIRECTORIES "{headers}" INTERFACE_LINK_OPTIONS "LINKER:--disable-new-dtags")\n'
    )
    build = tmp_path / "build"
    places = (f"-DFranka_DIR={tmp_path}", f"-DCMAKE_PROGRAM_PATH={Path(script('franka-sim')).parent}")
    subprocess.run(["cmake", "-S", ROOT / "examples/ctest", "-B", build, *places], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    done = subprocess.run(["ctest", "--test-dir", build, "--verbose"], capture_output=True, text=True)
    assert done.returncode == 0 and "0 tests failed out of 2" in done.stdout, done.stdout
    holds, results = (json.loads((build / name / "results.json").read_text()) for name in ("holds", "edges"))
    assert len({each["values"]["payload"] for each in holds["episodes"]}) == holds["summary"]["successes"] == 5
    payload, burst = results["edges"]["payload"], results["edges"]["packet_burst"]
    assert [payload["passes"], payload["fails"]] == pytest.approx([20 / G] * 2, abs=0.2)  # the sensors' offsets
    assert (burst["passes"], burst["fails"]) == (19, 20)
    manual = (ROOT / "docs/evaluation.md").read_text()
    assert all(edge["summary"] in done.stdout and edge["summary"] in manual for edge in results["edges"].values())


def test_a_payload_trips_where_its_weight_is_the_threshold(franka, tmp_path):
    flags = ["--seeds", "0:2", "--edges", "--vary", "arm.payload=0.5:2.5", "--server-args=--sensors ideal"]
    done, results = evaluate(tmp_path, "single", flags, sys.executable, PROGRAMS / "holder.py", "{arm}", "12", status=1)
    edge = results["edges"]["arm.payload"]
    assert edge["passes"] < 12 / G < edge["fails"] < edge["passes"] + 0.1
    assert f"arm: trips above {edge['passes']} kg of undeclared payload: cartesian_reflex, along z" in done.stdout
    for run in results["episodes"]:
        assert (run["outcome"] == "success") == (run["values"]["arm.payload"] < 12 / G)


def test_a_grasp_holds_where_two_fingers_friction_bears_the_weight(franka, tmp_path):
    scene = tmp_path / "scene.toml"
    scene.write_text(TABLE_AND_CUBE)
    flags = ["--seeds", "0", "--edges", "--min-rate", "0", "--vary", "cube.friction=0.1:0.7", "--vary", "mass=2"]
    program = (sys.executable, PROGRAMS / "lifter.py", "{arm}", "{api}")
    done, results = evaluate(tmp_path / "out", scene, [*flags, "--no-recordings"], *program, status=0)
    (edge,) = results["edges"].values()
    assert [edge["fails"], edge["passes"]] == pytest.approx([2 * G / (2 * 40)] * 2, abs=0.03)
    assert f"cube: fails below {edge['passes']} as the coefficient of friction: the program exited" in done.stdout
    assert {kind for run in results["probes"] for kind in run["kept"]} == {"server_log"}
    assert {path.suffix for path in (tmp_path / "out/failures").iterdir()} == {".log"}


def test_a_name_that_the_scene_lacks_is_one_error(tmp_path):
    done, _ = evaluate(tmp_path, "single", ["--seeds", "0", "--vary", "left.payload=0:1"], "true", status=2)
    assert "error: --vary " in done.stderr and "arm.payload" in done.stderr


def test_a_program_that_undoes_the_variations_does_not_pass_for_having_borne_them(tmp_path):
    program = (sys.executable, "-c", "from franka_sim.client import SimClient; SimClient().reset()")
    _, results = evaluate(tmp_path, "single", ["--seeds", "0", "--vary", "payload=1"], *program, status=1)
    assert "the program reset the rig" in results["episodes"][0]["reason"]


def test_a_run_that_the_host_has_stalled_is_made_again_and_an_own_fault_still_counts(tmp_path):
    stalls = 'echo {seed} >>"$0"; [ $(grep -c {seed} "$0") -gt {seed} ] || ! echo "libfranka: UDP receive: Timeout"'
    ran = tmp_path / "ran"
    _, results = evaluate(tmp_path, "single", ["--seeds", "1,9", "--jobs", "1"], "sh", "-c", stalls, ran, status=1)
    assert [each["outcome"] for each in results["episodes"]] == ["success", "error"]
    assert ran.read_text().split() == list("11999")
