"""What LeRobot's plugin reads from our datasets. That module needs no lerobot, unlike its package."""

import json
import runpy
from types import SimpleNamespace
from typing import get_args

import gymnasium
import pytest
from support.process import ROOT

from franka_sim.api.control import Control

plugin = SimpleNamespace(**runpy.run_path(ROOT / "plugins/lerobot/lerobot_robot_franka_sim/origin.py"))
STIFF = {"joint_impedance": "joint_position", "cartesian_impedance": "ee_pose"}


@pytest.mark.parametrize(
    "control",
    [pytest.param(each, marks=() if each == "joint_impedance" else pytest.mark.slow) for each in get_args(Control)],
)
def test_a_dataset_tells_its_control_and_rate_even_without_the_note_of_this_release(control, tmp_path):
    recording = {"record": "a", "dataset_dir": str(tmp_path)}
    with gymnasium.make("franka_sim.gym:FrankaSim/Reach-v0", control=control, hz=12, **recording) as env:
        env.reset(seed=0)
        env.step(env.action_space.low * 0)
    origin = plugin.of_dataset(tmp_path / "a")
    assert origin.fitting == {"control": (control,), "fps": (12,)} and origin.scene == "reach"
    with pytest.raises(ValueError, match=r"--robot\.fps is 30, but the dataset \S+ has 12; leave --robot\.fps out"):
        origin.choose("--robot.fps", "fps", 30, 30)
    names = env.unwrapped.action_names
    plugin.check_actions(origin, len(names), names, "--robot")
    for size, rigs in ((3, names), (None, names[:-1])):
        with pytest.raises(ValueError, match=r"change --robot\.scene or --robot\.control"):
            plugin.check_actions(origin, size, rigs, "--robot")
    assert all(plugin.feature(name).endswith((".pos", ".vel")) for name in names)  # lerobot-rollout drops any other

    notes = json.loads((file := tmp_path / "a/meta/franka_sim.json").read_text())
    del notes["episodes"][0]["control"]
    file.write_text(json.dumps(notes))
    earlier = plugin.of_dataset(tmp_path / "a")
    assert earlier.choose("", "control", None, None) == STIFF.get(control, control)
    assert earlier.choose("", "control", control, None) == control


def test_a_policy_names_its_dataset_and_a_broken_file_is_named(tmp_path):
    assert plugin.dataset_of_policy(tmp_path, tmp_path) is None and not plugin.of_dataset(tmp_path).name
    (file := tmp_path / "train_config.json").write_text('{"dataset": {"repo_id": "me/a", "root": null}}')
    assert plugin.dataset_of_policy(tmp_path, tmp_path / "home") == tmp_path / "home/me/a"
    file.write_text("{")
    with pytest.raises(ValueError, match=r"train_config\.json cannot be read"):
        plugin.dataset_of_policy(tmp_path, tmp_path)


def test_the_datasets_of_earlier_releases_tell_theirs():
    origins = [*map(plugin.of_dataset, ROOT.glob("tests/released/*/files/datasets/mobile"))]
    found = {(each.scene, each.fitting["control"][0], *each.fitting["fps"]) for each in origins}
    assert found == {("fetch", "joint_position", 10)}
