"""An environment's episodes are saved, whatever ends them."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

from franka_sim._util.errors import SetupError

NAME = "franka_sim.gym:FrankaSim/PickPlace-v0"
ACTION = np.array([0.01] * 7 + [0.08], np.float32)


def saved(folder):
    """Each episode's length, and what cut it short."""
    path = folder / "d/meta/franka_sim.json"
    episodes = json.loads(path.read_text())["episodes"] if path.exists() else []
    return [(each["stats"]["index"]["count"][0], each["cut_short"]) for each in episodes]


@pytest.fixture
def settings(tmp_path):
    return {"control": "joint_delta", "record": "d", "dataset_dir": str(tmp_path)}


def test_gymnasiums_time_limit_saves_in_its_last_step(settings, tmp_path):
    with gymnasium.make(NAME, max_episode_steps=2, **settings) as env:
        for index in range(2):
            env.reset(seed=index)
            assert [env.step(ACTION)[4].get("episode_index") for _ in range(2)] == [None, index]
            assert saved(tmp_path) == [(2, None)] * (index + 1)
    assert len(saved(tmp_path)) == 2


def test_a_reset_and_a_close_save_every_episode_that_has_a_step(settings, tmp_path):
    env = gymnasium.wrappers.TimeLimit(gymnasium.make(NAME, **settings), 3)
    for steps in (3, 0, 1, 2):
        env.reset()
        for _ in range(steps):
            env.step(ACTION)
    env.close()
    env.close()
    assert saved(tmp_path) == [(3, "reset"), (1, "reset"), (2, "close")]


@pytest.mark.parametrize("mode", gymnasium.vector.AutoresetMode)
def test_a_vector_environment_saves_them_under_each_kind_of_autoreset(settings, tmp_path, mode):
    envs = gymnasium.make_vec(NAME, 2, "sync", {"autoreset_mode": mode}, max_episode_steps=2, **settings)
    envs.reset(seed=0)
    for _ in range(2):
        envs.step(np.array([ACTION] * 2))
    envs.close()
    assert saved(tmp_path) == [(2, None)] * 2


def test_an_episode_that_cannot_be_saved_waits_for_the_next_environment(settings, tmp_path):
    with gymnasium.make(NAME, max_episode_steps=1, **settings) as env:
        env.reset()
        (tmp_path / "d/thesis.txt").write_text("precious")
        with pytest.raises(SetupError, match=r"not recorded here.*The episode waits in"):
            env.step(ACTION)
    (tmp_path / "d/thesis.txt").unlink()
    gymnasium.make(NAME, **settings).close()
    assert saved(tmp_path) == [(1, None)]


def test_a_container_without_a_volume_is_refused_before_anything_is_written(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("FRANKA_SIM_REQUIRE_VOLUME", "1")
    monkeypatch.setattr("franka_sim._util.files.volumes.fleeting_place", lambda *_: "on no volume")
    with pytest.raises(SetupError, match=r"dataset_dir: .* would be deleted with the container"):
        gymnasium.make(NAME, **settings)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "episodes"), [("make(NAME,", 1), ("make_vec(NAME, 2, 'async',", 2)], ids=["single", "async"]
)
def test_a_program_that_never_closes_them_loses_nothing(settings, tmp_path, make, episodes):
    program = f"""import gymnasium
NAME = {NAME!r}
env = gymnasium.{make} **{settings})
env.reset(seed=0)
env.step(env.action_space.high / 100)
raise KeyboardInterrupt"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=170)
    assert saved(tmp_path) == [(1, "close")] * episodes, done.stderr
