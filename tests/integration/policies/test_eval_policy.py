"""`franka-sim eval --policy` as a user runs it, against servers on openpi's and GR00T's own codecs."""

import html
import json
import os
import re
import shlex
import subprocess
import sys

import av
import numpy as np
import pytest
from support.process import ROOT, needs_gl, script

from franka_sim.apps.recording.readers import open_run

pytestmark = [pytest.mark.slow, needs_gl]

KEY = "k3y-of-the-lab"
QUICK = "version = 1\ndraw_width = 320\n"
# What a calibrated station knows. In a process of its own, which can still choose its OpenGL.
CALIBRATE = """
import json, gymnasium
env = gymnasium.make("franka_sim.gym:FrankaSim/Droid-v0", width=1280, height=720, object_poses=True).unwrapped
seen, _ = env.reset(seed=0, options={"randomize": False})
matrix, camera = env.calibration("exterior_1")
(x, y, z), (px, py, pz) = (seen[f"pose.{name}"][:3].tolist() for name in ("block", "plate"))
print(json.dumps({
    "size": [1280, 720], "matrix": matrix.tolist(), "camera": camera.tolist(), "tool": 0.144,
    "block": {"region": [[x - 0.13, y - 0.15], [x + 0.13, y + 0.14]], "height": z, "side": 0.05, "reach": 0.06},
    "plate": {"region": [[px - 0.15, py - 0.13], [px + 0.15, py + 0.16]], "height": pz + 0.006, "reach": 0.13},
}))
"""


def evaluate(folder, url, *flags, status, scene="droid", mapping=None, seeds="0"):
    if mapping:
        (folder / "mapping.toml").write_text(mapping)
    words = ["--scene", scene, "--seeds", seeds, "--jobs", "1", "--policy", url, *flags]
    words += ["--mapping", "mapping.toml"] if mapping else []
    variables = os.environ | {"OPENPI_API_KEY": KEY, "GROOT_API_TOKEN": KEY}
    command = [script("franka-sim"), "eval", *words]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=variables)
    assert done.returncode == status and "Traceback" not in done.stdout, done.stderr
    return done, json.loads((folder / "eval-results/results.json").read_text())


def forms(table):
    return {key: (value.dtype.name, value.shape) for key, value in table.items() if isinstance(value, np.ndarray)}


@pytest.fixture(scope="module")
def calibration():
    return json.loads(subprocess.run([sys.executable, "-c", CALIBRATE], stdout=subprocess.PIPE, check=True).stdout)


def test_a_policy_on_an_openpi_server_solves_droid_from_its_images(serve, calibration, tmp_path):
    server = serve("openpi", KEY, calibration)
    _, results = evaluate(tmp_path, server.url, status=0)
    assert results["episodes"][0]["task"]["success"]
    first = server.requests()[0]
    assert first.pop("prompt") == "Put the block on the plate."
    assert len(first) == 4 and forms(first) == {
        "observation/exterior_image_1_left": ("uint8", (224, 224, 3)),
        "observation/wrist_image_left": ("uint8", (224, 224, 3)),
        "observation/joint_position": ("float64", (7,)),
        "observation/gripper_position": ("float64", (1,)),
    }
    assert np.flatnonzero(first["observation/wrist_image_left"].any(axis=(1, 2))).tolist() == [*range(49, 175)]
    grips = [each["observation/gripper_position"].item() for each in server.requests()]
    assert grips[0] == pytest.approx(0, abs=0.01) and 0.15 < max(grips) < 0.45  # on 50 to 70 of its 85 mm


def test_a_policy_on_a_groot_server_solves_droid_and_gets_its_history(serve, calibration, tmp_path):
    server = serve("groot", KEY, calibration)
    evaluate(tmp_path, server.url, mapping=QUICK, status=0)
    first, second = (each["data"]["observation"] for each in server.requests()[:2])
    assert first["language"] == {"annotation.language.language_instruction": [["Put the block on the plate."]]}
    assert forms(first["video"]) == dict.fromkeys(
        ["exterior_image_1_left", "wrist_image_left"], ("uint8", (1, 2, 180, 320, 3))
    )
    sizes = {"eef_9d": 9, "gripper_position": 1, "joint_position": 7}
    assert forms(first["state"]) == {key: ("float32", (1, 1, size)) for key, size in sizes.items()}
    (before, start), (then, now) = (each["video"]["wrist_image_left"][0] for each in (first, second))
    assert np.array_equal(before, start) and np.array_equal(then, start) and not np.array_equal(now, start)


def test_a_server_that_dies_half_way_leaves_its_seed_without_a_score(serve, tmp_path):
    url = serve("openpi", KEY).url
    done, results = evaluate(tmp_path, url, "--prompt", "die 3", mapping=QUICK + "steps = 16", seeds="0:2", status=2)
    assert "has died" in done.stderr and "seed 1 has no score" in done.stderr
    assert done.stdout.startswith("incomplete: only 1 of 2 seeds ran")
    assert [each["seed"] for each in results["episodes"]] == [0]
    assert "has died" in (tmp_path / "eval-results/logs/seed-1.log").read_text()
    done, results = evaluate(tmp_path, url, "--restart", status=2)
    assert "is down" in done.stderr and results["summary"]["success_rate"] is None


def test_an_error_that_repeats_the_key_leaves_it_in_no_file(serve, tmp_path):
    done, _ = evaluate(tmp_path, serve("openpi", KEY).url, "--prompt", "raise", mapping=QUICK, status=2)
    files = [path.read_text() for path in (tmp_path / "eval-results").rglob("*.*")]
    assert "out of memory" in done.stderr and KEY not in "".join([done.stdout, done.stderr, *files])


def test_edges_kept_failures_videos_and_the_command_that_runs_one_again(serve, tmp_path):
    """The arm stands still, and 40 N is the weight of 4.08 kg. The sensors' offsets move that."""
    mapping = 'version = 1\nsteps = 4\nobservation = { prompt = "prompt" }\naction = { actions = ["arm", "unused"] }\n'
    flags = ("--prompt", "still", "--vary", "payload=0:8", "--edges", "--min-rate", "0")
    url = serve("openpi").url
    _, results = evaluate(tmp_path, url, *flags, scene="droid-station", mapping=mapping, status=0)
    edge = results["edges"]["payload"]
    assert edge["verdict"] == "above" and 3 < edge["passes"] < 4.5 and "cartesian_reflex" in edge["summary"]
    out = tmp_path / "eval-results"
    failed = next(each for each in results["probes"] if each["outcome"] == "failure")
    assert "reflex" in [event["kind"] for _, event in open_run(out / failed["kept"]["recording"]).events]
    again = html.unescape(re.search(r"(franka-sim eval --scene .*?)</pre>", (out / "index.html").read_text())[1])
    done = subprocess.run([script("franka-sim"), *shlex.split(again)[1:], "--videos"], cwd=tmp_path)
    (run,) = json.loads((out / "again/results.json").read_text())["episodes"]
    twin = next(each for each in results["probes"] if each["values"] == run["values"])
    assert done.returncode == 1 and run["reflexes"] == twin["reflexes"]
    with av.open(out / "again" / run["kept"]["video"]) as video:
        assert next(video.decode()).to_ndarray().std() > 5


def test_the_manuals_mapping_moves_both_arms_the_lift_and_the_base(serve, tmp_path):
    mapping = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/policies.md").read_text(), re.DOTALL)[-1]
    server = serve("openpi")
    row = [0.02, *[0] * 6, 1, -0.02, *[0] * 6, 0, 0.5, 0.1, 0, 0]
    flags = ("--prompt", f"rows {[row] * 25}", "--robot-time", "1100ms", "--vary", "real")
    _, results = evaluate(tmp_path, server.url, *flags, scene="mobile-duo-robotiq", mapping=mapping, status=1)
    assert results["episodes"][0]["outcome"] == "timeout" and not results["episodes"][0]["reflexes"]
    first, last = server.requests()[0], server.requests()[-1]
    assert forms(last["images"]) == dict.fromkeys(["head", "left", "right"], ("uint8", (3, 224, 224)))
    moved = last["state"] - first["state"]
    assert moved[0] > 0.1 and moved[8] < -0.1 and moved[7] > 0.3 and abs(moved[15]) < 0.05
    assert abs(moved[16]) > 0.005 and moved[17] > 0.01
