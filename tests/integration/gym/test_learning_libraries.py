"""Stable-Baselines3 and lerobot-rollout, where FRANKA_TEST_SB3 and FRANKA_TEST_LEROBOT name their Pythons.

CI leaves these libraries out, because they take 2 GB. To run their tests:

    micromamba create -y -p /tmp/lerobot -c conda-forge python=3.12 'pytorch-cpu<2.12' 'torchvision=*=cpu*' pip
    /tmp/lerobot/bin/pip install 'lerobot[dataset,training]>=0.6,<0.7' stable-baselines3 \\
        -e '.[gym,datasets]' -e plugins/lerobot
    export FRANKA_TEST_LEROBOT=/tmp/lerobot/bin/python FRANKA_TEST_SB3=/tmp/lerobot/bin/python
    scripts/test.sh tests/integration/{recording,gym}
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support.process import ROOT, needs_gl

pytestmark = [pytest.mark.slow, needs_gl]
PROGRAMS = Path(__file__).with_name("programs")
SB3 = os.environ.get("FRANKA_TEST_SB3")
LEROBOT = os.environ.get("FRANKA_TEST_LEROBOT")
needs_sb3 = pytest.mark.skipif(not SB3, reason="FRANKA_TEST_SB3 is not set")
needs_lerobot = pytest.mark.skipif(not LEROBOT, reason="FRANKA_TEST_LEROBOT is not set")


def output(*command, cwd, fails=False):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_LEROBOT_HOME": str(cwd / "home")}
    done = subprocess.run([*map(str, command)], cwd=cwd, env=offline, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr[-3000:]
    return done.stdout + done.stderr


@needs_sb3
def test_multi_input_policy_trains_on_the_bare_environment_with_cameras(tmp_path):
    assert "trained" in output(SB3, PROGRAMS / "train_sb3.py", cwd=tmp_path)


@needs_sb3
def test_the_example_learns_to_reach(tmp_path):
    before, after = map(int, re.findall(r"(\d+) of 50", output(SB3, ROOT / "examples/learn_reach.py", cwd=tmp_path)))
    assert before <= 5 and after >= 45


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with a dataset of DROID's own actions at 12 Hz, and a tiny policy that lerobot-train has made of it."""
    folder = tmp_path_factory.mktemp("lerobot")
    output(sys.executable, PROGRAMS / "record_turns.py", cwd=folder)
    tiny = "type=act device=cpu push_to_hub=false pretrained_backbone_weights=null dim_model=32 dim_feedforward=32"
    tiny += " n_encoder_layers=1 use_vae=false chunk_size=4 n_action_steps=4"
    run = "--dataset.repo_id=me/turns --dataset.video_backend=pyav --steps=1 --batch_size=2 --num_workers=0"
    policy = [f"--policy.{each}" for each in tiny.split()]
    output(Path(LEROBOT).with_name("lerobot-train"), *policy, *run.split(), "--output_dir=out", cwd=folder)
    return folder


def rollout(folder, flags, fails=False):
    given = "--robot.type=franka_sim --policy.path=out/checkpoints/last/pretrained_model --play_sounds=false " + flags
    return output(Path(LEROBOT).with_name("lerobot-rollout"), *given.split(), cwd=folder, fails=fails)


@needs_lerobot
def test_rollout_takes_the_policys_scene_control_rate_and_cameras_and_resets_between_episodes(trained):
    recording = "repo_id=me/rollout_a root=rolled num_episodes=2 episode_time_s=3 reset_time_s=0 push_to_hub=false"
    flags = " ".join(f"--dataset.{each}" for each in recording.split())
    assert "Could not return" not in rollout(trained, f"--strategy.type=episodic --task=Turn {flags}")
    info = json.loads((trained / "rolled/meta/info.json").read_text())
    assert info["fps"] == 12 and info["features"]["observation.images.wrist"]["shape"] == [48, 64, 3]
    rows = pq.read_table(trained / "rolled/data").to_pylist()
    starts = [row["observation.state"][0] for row in rows if row["frame_index"] == 0]
    assert starts == pytest.approx([0, 0], abs=0.01) and all(0.28 < row["action"][0] < 0.33 for row in rows)
    assert all(row["observation.state"][0] > 0.005 * row["frame_index"] for row in rows if row["frame_index"] > 1)


@needs_lerobot
@pytest.mark.parametrize(
    ("flag", "refusal"),
    [
        ("--robot.control=joint_position", r"--robot.control is joint_position, but the dataset \S+ has droid"),
        ("--fps=30", "--fps is 30, but the robot's rate is 12"),
    ],
)
def test_rollout_refuses_what_does_not_fit_the_policy(trained, flag, refusal):
    assert re.search(refusal, rollout(trained, f"--duration=1 {flag}", fails=True))
