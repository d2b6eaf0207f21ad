"""The environment's cameras and recordings. LeRobot's own tools run where FRANKA_TEST_LEROBOT names their Python."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from support.process import ROOT, needs_gl

from franka_sim.apps.recording.datasets.actions import read_actions

pytestmark = [pytest.mark.slow, needs_gl]
PROGRAMS, LEROBOT = Path(__file__).with_name("programs"), os.environ.get("FRANKA_TEST_LEROBOT")


def output(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=170)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera_policy")
    return folder / "datasets/examples/cubes", output(sys.executable, ROOT / "examples/camera_policy.py", 0, cwd=folder)


def test_cameras_repeat_under_all_vector_environments_and_pass_the_checker(tmp_path):
    same, seen = json.loads(output(sys.executable, PROGRAMS / "vectors.py", cwd=tmp_path).splitlines()[0])
    assert same and {"floor", "arm", "table", "tray", "cube"} <= set(seen)
    assert [len(list(tmp_path.glob(f"datasets/{name}/videos/*front/*/*.mp4"))) for name in "de"] == [4, 4]


def test_delayed_images_are_the_earlier_ones_and_are_recorded_beside_the_present_state(tmp_path):
    output(sys.executable, PROGRAMS / "delayed.py", cwd=tmp_path)
    prompt, delayed = (np.load(tmp_path / f"{name}.npz") for name in ("prompt", "delayed"))
    assert np.array_equal(delayed["arm.q"], prompt["arm.q"]) and np.diff(prompt["depth.wrist"], axis=0)[-1].any()
    for key in ("camera.wrist", "depth.wrist"):
        assert np.array_equal(delayed[key], prompt[key][[0, 0, *range(7)]])
    with av.open(next(tmp_path.glob("datasets/delayed/videos/*wrist_depth/*/*.mp4"))) as video:
        assert np.array_equal([frame.to_ndarray() for frame in video.decode(video=0)], delayed["depth.wrist"][:-1])
    states = pq.read_table(tmp_path / "datasets/delayed/data")["observation.state"].to_pylist()
    assert np.array_equal(np.array(states)[:, :7], delayed["arm.q"][:-1])


def test_the_camera_policy_succeeds_and_so_does_the_replay_of_its_recorded_actions(recorded):
    root, said = recorded
    assert re.search(r"solved at (\S+) s; replayed: True at \1 s", said)
    rows = pq.read_table(root / "data").to_pydict()
    assert rows["next.reward"][-2:] == [0, 1] and rows["next.done"][-2:] == [False, True]
    assert rows["observation.end_effector"][-1][:3] == pytest.approx(rows["action"][-1][:3], abs=0.002)
    assert read_actions(root, 0)[1][-1]["fr3_joint4"] == pytest.approx(rows["observation.state"][-1][3], abs=0.002)
    with av.open(next(root.glob("videos/*front_depth/*/*.mp4"))) as video:
        frames = [frame.to_ndarray() for frame in video.decode(video=0)]
    assert len(frames) == len(rows["action"]) and frames[0][120, 160] == pytest.approx(1127, abs=5)


@pytest.mark.skipif(not LEROBOT, reason="FRANKA_TEST_LEROBOT is not set")
def test_lerobots_own_tools_replay_an_episode_and_evaluate_a_policy(recorded, tmp_path):
    root, tools = recorded[0], Path(LEROBOT).parent
    robot = ("--robot.type=franka_sim", "--robot.control=ee_pose", "--robot.fps=20", "--play_sounds=false")
    dataset = ("--dataset.repo_id=examples/cubes", f"--dataset.root={root}", "--dataset.episode=0")
    assert "the task is solved" in output(tools / "lerobot-replay", *robot, *dataset)

    said = output(LEROBOT, PROGRAMS / "save_policy.py", "examples/cubes", root, tmp_path / "policy")
    assert float(re.search(r"depth (\S+)", said)[1]) == pytest.approx(1127, abs=5)
    env = (
        "--env.type=franka_sim",
        "--env.control=ee_pose",
        "--env.fps=20",
        "--env.views=[front]",
        "--env.time_limit=1",
    )
    runs = ("--eval.n_episodes=2", "--eval.batch_size=2", f"--output_dir={tmp_path}/eval")
    output(tools / "lerobot-eval", f"--policy.path={tmp_path}/policy", *env, *runs)
    assert json.loads((tmp_path / "eval/eval_info.json").read_text())["overall"]["n_episodes"] == 2
    assert len(list(tmp_path.glob("eval/videos/*/*.mp4"))) == 2
