"""franka-sim eval, and the shipped tasks' solutions through it."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import av
import numpy as np
import psutil
import pytest
from support.netns import isolated
from support.process import PATIENCE, PHYSICS, ROOT, Process, needs_gl, script, wait_until

from franka_sim.apps.evaluation.summary import wilson_interval

pytestmark = pytest.mark.slow

SEEDS = os.environ.get("FRANKA_TEST_SEEDS", "0:2")
PROGRAMS = Path(__file__).with_name("programs")
BY_FORCE = ("peg-insertion", "drawer", "wipe", "carry-box")
CARELESS = PROGRAMS / "careless.py"


def command(folder, scene, seeds, *rest):
    return [script("franka-sim"), "eval", "--out", folder, "--scene", scene, "--seeds", seeds, *rest]


def results(folder):
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize(
    ("scene", "example", "server_args"),
    [
        ("pick-place", "pick_place", ""),
        ("handover", "handover", ""),
        ("fetch", "fetch", ""),
        *([pytest.param("apartment", "apartment", "", marks=needs_gl)] if PHYSICS == "mujoco" else []),
        ("droid", "droid", ""),
        *((f"droid-{task}", f"droid_{task}", "") for task in ("can", "marker", "stack") if PHYSICS == "mujoco"),
        *((scene, scene.replace("-", "_"), "") for scene in BY_FORCE if PHYSICS == "mujoco"),
        ("mobile-duo-robotiq", "teleop_stack", "--desk --desk-port 8443 --cold-start"),
    ],
)
@pytest.mark.conformance
def test_each_shipped_task_is_solved(franka, tmp_path, scene, example, server_args):
    solution, limit = ROOT / "examples" / f"{example}.py", f"{120 * PATIENCE}s"
    flags = ("--min-rate", "0.95", f"--server-args=--physics {PHYSICS} {server_args}", "--timeout", limit)
    subprocess.run(command(tmp_path, scene, SEEDS, *flags, "--", sys.executable, solution), check=True)
    assert results(tmp_path)["episodes"][0]["task"]["held_s"] >= (0.1 if scene == "wipe" else 0.5)


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ('"$0" "$1"', "the control API placed cube at 0.100 s, and cube met its goal with no robot's touch since"),
        ('"$0" "$1" --aside && "$0" "$2"', "the program placed cube through the control API"),
    ],
)
def test_a_run_that_places_the_tasks_object_fails(franka, tmp_path, program, reason):
    files = (sys.executable, PROGRAMS / "teleporter.py", ROOT / "examples/pick_place.py")
    assert subprocess.run(command(tmp_path, "pick-place", "0", "--", "sh", "-c", program, *files)).returncode == 1
    (episode,) = results(tmp_path)["episodes"]
    assert episode["outcome"] == "failure" and episode["reason"].startswith(reason)


@needs_gl
def test_a_limit_in_robot_time_scores_the_stages_so_far_and_the_page_shows_a_video(franka, tmp_path):
    flags = ("--robot-time", "5600ms", "--videos", "--", sys.executable, ROOT / "examples/drawer.py")
    done = subprocess.run(command(tmp_path, "drawer", "0", *flags), capture_output=True, text=True)
    (episode,), summary = results(tmp_path)["episodes"], results(tmp_path)["summary"]
    assert (episode["outcome"], episode["robot_s"], episode["reflexes"]) == ("timeout", 5.6, []), done.stderr
    assert episode["reason"].startswith("5.6 s of robot time have passed: ") and "has drawer at" in episode["reason"]
    assert (
        summary["stages"]["touched"] == 1 and 0 < summary["mean_score"] < 1 and "100.0% reached touched" in done.stderr
    )
    with av.open(tmp_path / "videos/seed-0.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]
    assert len(frames) == pytest.approx(5.6 * 25, abs=3) and np.abs(frames[0] - frames[-1]).mean() > 1
    assert '<video src="videos/seed-0.mp4"' in (tmp_path / "index.html").read_text()


def test_each_outcome_is_told_apart(tmp_path):
    flags = ("--timeout", "1s", "--min-rate", "0.5", "--", "sh", PROGRAMS / "outcomes.sh", "seed={seed}")
    result = subprocess.run(command(tmp_path, "pick-place", "0:3", *flags), capture_output=True, text=True)
    assert result.returncode == 1 and "0 of 3 succeeded: 0.0% (95% interval 0.0% to 56.1%)" in result.stdout
    assert "seed 0: failure: cube is not inside tray" in result.stderr
    assert [each["outcome"] for each in results(tmp_path)["episodes"]] == ["failure", "error", "timeout"]
    assert "seed 2: timeout: the program hung: it waited for 1 s, and no robot time passed" in result.stderr
    assert (tmp_path / "logs" / "seed-1.log").read_text() == "broken\n"
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "2"]


def test_margins_are_kept_and_can_fail_a_run(franka, tmp_path):
    program = ("--", sys.executable, ROOT / "examples/move_arm.py", "{arm}")
    for most, outcome in (("0.9", "success"), ("0.3", "failure")):
        line = command(tmp_path / most, "single", "0", "--max-share", most, *program)
        assert "closest to a limit: seed 0, arm: " in subprocess.run(line, capture_output=True, text=True).stderr
        (episode,) = results(tmp_path / most)["episodes"]
        assert episode["outcome"] == outcome and 0.3 < episode["margins"]["arm"][0]["share"] < 0.9
    assert episode["reason"].startswith(f"above --max-share 0.3: arm: {episode['margins']['arm'][0]['rule']} reached")
    line = command(tmp_path / "0.3", "single", "0", "--resume", *program)
    assert "differs in: max_share" in subprocess.run(line, capture_output=True, text=True).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_it_resumes_and_never_mixes_two_programs(tmp_path, stop):
    program, gate = tmp_path / "program.sh", tmp_path / "gate"
    shutil.copy(PROGRAMS / "slow_from_seed_2.sh", program)
    evaluation = command(tmp_path, "single", "0:4", "--jobs", "1", "--resume", "--", "sh", program)
    with Process(evaluation) as first:
        first.expect("seed 1: success", 120)
        first.process.send_signal(stop)
        assert first.process.wait(30) != 0
    for name in ("junit.xml", "index.html"):
        assert "only 2 of 4 seeds ran" in (tmp_path / name).read_text()
    assert [results(tmp_path)["summary"][key] for key in ("done", "seeds", "complete")] == [2, 4, False]
    gate.touch()
    assert "resuming: 2 of 4" in subprocess.run(evaluation, check=True, capture_output=True, text=True).stderr
    assert results(tmp_path)["summary"]["successes"] == 4
    assert [(tmp_path / "ran").read_text().count(seed) for seed in "013"] == [1, 1, 1]
    program.write_text("exit 1")
    refused = subprocess.run(evaluation, capture_output=True, text=True)
    assert refused.returncode == 2 and "differs in: files" in refused.stderr


def test_no_seed_inherits_an_episode_and_no_reflex_is_lost(tmp_path):
    program = ("--jobs", "1", "--allow-reflexes", "--min-rate", "0.6", "--", sys.executable, CARELESS)
    subprocess.run(command(tmp_path, "single", "0:3", *program), cwd=tmp_path, check=True)
    episodes = results(tmp_path)["episodes"]
    assert [each["outcome"] for each in episodes] == ["error", "success", "success"]
    assert "episode, which is discarded" in (tmp_path / "logs/seed-0.log").read_text()
    notes = json.loads((tmp_path / "datasets/d/meta/franka_sim.json").read_text())
    assert [each["task"] for each in notes["episodes"]] == ["kept"]
    assert [each.splitlines()[0] for each in episodes[2]["reflexes"]] == ["arm: joint_reflex", "arm: cartesian_reflex"]


def test_reflexes_before_and_after_the_program_are_listed(franka, tmp_path):
    """A light flap on a stiff spring diverges while the reset settles, and again after the program has recovered."""
    flap = '<body><joint axis="0 1 0" stiffness="1000"/><geom size="0.01" pos="0.05 0 0" mass="0.001"/></body>'
    (tmp_path / "flap.xml").write_text(f'<mujoco><worldbody><geom size="0.005"/>{flap}</worldbody></mujoco>')
    scene = tmp_path / "scene.toml"
    scene.write_text('version = 1\nrig = "single"\nfurniture.flap = { mjcf = "flap.xml", position = [2, 0, 2] }')
    assert subprocess.run(command(tmp_path, scene, "3", "--", sys.executable, CARELESS)).returncode == 1
    (episode,) = results(tmp_path)["episodes"]
    assert (episode["outcome"], episode["reason"]) == ("failure", "a reflex stopped arm: instability_detected")
    assert [each.splitlines()[0] for each in episode["reflexes"]] == ["arm: instability_detected"] * 2


def test_in_lockstep_the_timeout_is_in_robot_time(tmp_path):
    flags = ("--timeout", "2s", "--", sys.executable, PROGRAMS / "paced.py")
    assert subprocess.run(command(tmp_path, "single", "0:3", "--jobs", "1", *flags)).returncode == 1
    slow, *endless = results(tmp_path)["episodes"]
    assert (slow["outcome"], slow["robot_s"]) == ("success", 0.8) and slow["wall_s"] > 4
    assert [each["reason"] for each in endless] == ["the program was still running after 2 s of robot time"] * 2
    assert endless[0]["robot_s"] == 2


def test_on_the_wall_clock_the_timeout_is_in_wall_time(tmp_path):
    subprocess.run(command(tmp_path, "single", "0", "--real-time", "--timeout", "500ms", "--", "sleep", "100"))
    assert results(tmp_path)["episodes"][0]["reason"] == "the program was still running after 0.5 s"


def test_an_interrupt_keeps_the_output_and_no_file_holds_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "SECRET3")
    program = "import ctypes, os, sys, time; ctypes.CDLL(None).puts(b'from C'); print(sys.argv, os.environ, end='')\n"
    program += "open('started', 'w'); time.sleep(100)"
    server = "--server-args=--api-token SECRET1 --desk --desk-login=me:SECRET2"
    line = command("out", "single", "0:5", "--jobs", "1", server, "--", sys.executable, "-c", program, "SECRET2")
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as evaluation:
        wait_until((tmp_path / "started").exists, 120)
        evaluation.terminate()
        assert evaluation.stdout.readline() == "incomplete: only 0 of 5 seeds ran\n" and evaluation.wait(60) == 130
    log = (tmp_path / "out/logs/seed-0.log").read_text()
    assert log.startswith("from C\n['-c', '***']") and "'HF_TOKEN': '***'" in log and "has no verdict" in log
    assert not [path for path in (tmp_path / "out").rglob("*.*") if "SECRET" in path.read_text()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", ["SIGHUP", "SIGTERM", "SIGQUIT", "SIGKILL", "a closed stderr"])
def test_no_process_outlives_it(tmp_path, stop):
    seeds = "0" if stop.startswith("SIG") else "0:2"
    words = command(tmp_path, "single", seeds, "--jobs", "2", "--", "sh", PROGRAMS / "child_on_seed_0.sh", "{seed}")
    with subprocess.Popen(["env", "--default-signal", *words], cwd=tmp_path, stderr=subprocess.PIPE) as evaluation:
        wait_until((tmp_path / "started").exists, 120)
        family = psutil.Process(evaluation.pid).children(recursive=True)
        if stop.startswith("SIG"):
            evaluation.send_signal(signal.Signals[stop])
        else:
            evaluation.stderr.close()
            (tmp_path / "go").touch()
        assert evaluation.wait(60) == (-signal.SIGKILL if stop == "SIGKILL" else 130)
    wait_until(lambda: all(map(has_ended, family)), 30)


def test_under_nohup_it_goes_on(tmp_path):
    program = ("--", "sh", PROGRAMS / "wait_for_go.sh")
    with Process(["nohup", *command(tmp_path, "single", "0", *program)], cwd=tmp_path) as evaluation:
        wait_until((tmp_path / "started").exists, 120)
        evaluation.process.send_signal(signal.SIGHUP)
        (tmp_path / "go").touch()
        assert evaluation.process.wait(60) == 0


def test_a_missing_program_is_one_error(tmp_path):
    result = subprocess.run(command(tmp_path, "single", "0:9", "--", "./nothing"), capture_output=True, text=True)
    assert result.returncode == 2 and "error: cannot run ./nothing" in result.stderr


def test_the_interval_is_wilsons():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe's worked example
    assert wilson_interval(20, 20) == pytest.approx((0.8389, 1), abs=1e-4)


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the ray extra")
def test_a_ray_cluster_gives_the_same_episodes(franka, tmp_path):
    solution = ("--vary", "cube.mass=0.05:0.1", "--", sys.executable, ROOT / "examples" / "pick_place.py")
    subprocess.run(command(tmp_path / "local", "pick-place", "0:3", *solution), check=True)
    remote = command(tmp_path / "ray", "pick-place", "0:3", "--ray", "ADDRESS", *solution)
    subprocess.run(isolated(sys.executable, PROGRAMS / "with_ray_cluster.py", *remote), check=True, timeout=150)
    local, spread = (
        [each | {"wall_s": 0, "deadline": {}} for each in results(tmp_path / name)["episodes"]]
        for name in ("local", "ray")
    )
    assert local == spread and len(local) == 3
