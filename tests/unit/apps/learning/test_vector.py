"""The vector environment gives what Gymnasium's own gives, and fails cleanly."""

import json
import subprocess
import sys
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from franka_sim.apps.learning.vector import FrankaVectorEnv

NAME = "franka_sim.gym:FrankaSim/PickPlace-v0"
STILL = np.zeros((3, 7), np.float32)


def our_threads():
    return [each for each in threading.enumerate() if each.name.startswith("franka-sim_")]


def run(envs, steps=7):
    """All that some steps return. Rig 1 is reset after the first, so that the episodes end at different times."""
    envs.action_space.seed(0)
    seen = [envs.reset(seed=5), envs.step(envs.action_space.sample())]
    chosen = np.array([False, True, False])
    seen.append(envs.reset(seed=[None, 9, None], options={"reset_mask": chosen, "vary": "payload=0.3"}))
    for _ in range(steps):
        seen.append(result := envs.step(envs.action_space.sample()))
        if envs.autoreset_mode is AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
            seen.append(envs.reset(options={"reset_mask": ended}))
    return seen


@pytest.fixture
def envs():
    envs = gymnasium.make_vec(NAME, 3, threads=2, control="ee_delta")
    yield envs
    envs.close()
    assert not our_threads()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_equals_single_environments_bit_for_bit(mode):
    settings = {"control": "ee_delta", "vary": {"payload": (0, 1)}, "max_episode_steps": 3, "object_poses": True}
    ours = gymnasium.make_vec(NAME, 3, "vector_entry_point", threads=3, autoreset_mode=mode, **settings)
    theirs = gymnasium.make_vec(NAME, 3, "sync", {"autoreset_mode": mode}, **settings)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert ours.metadata == theirs.metadata
    seen = run(ours)
    assert data_equivalence(seen, run(theirs), exact=True)
    assert any(len(each) == 5 and each[3].tolist() == [False, True, False] for each in seen)
    assert ours.call("state") == theirs.call("state")
    ours.close()


def test_rigs_that_share_a_scenery_scan_as_single_ones_do():
    settings = {"lidars": ["front"], "imu": True, "time_limit": 0.1, "control": "joint_delta"}
    ours = gymnasium.make_vec(NAME.replace("PickPlace", "Fetch"), 3, threads=2, **settings)
    theirs = gymnasium.make_vec(NAME.replace("PickPlace", "Fetch"), 3, "sync", **settings)
    assert data_equivalence(run(ours, 2), run(theirs, 2), exact=True)
    ours.close()


def test_it_is_the_default_and_a_bad_action_moves_no_rig(envs):
    assert isinstance(envs, FrankaVectorEnv)
    with pytest.raises(ResetNeeded):
        envs.step(STILL)
    start = envs.reset(seed=np.arange(3))[1]["time"]
    for bad, problem in ((STILL[:2], "3 rows of arm.dx"), ("up", "3 rows"), ([[0] * 7] * 2 + [[1e99] * 7], r"\[2\]")):
        with pytest.raises(ValueError, match=problem):
            envs.step(bad)
    for bad in ({"seed": [1, 2]}, {"seed": 1.5}, {"options": {"reset_mask": [1, 0, 0]}}):
        with pytest.raises(ValueError, match=r"seed|reset_mask"):
            envs.reset(**bad)
    assert envs.step(STILL)[4]["time"] == pytest.approx(start + 0.05)
    envs.close()
    with pytest.raises(ClosedEnvironmentError):
        envs.step(STILL)


@pytest.mark.parametrize("kind", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("in_caller", [True, False])
def test_a_failure_on_any_thread_reaches_the_caller_and_a_reset_recovers(envs, monkeypatch, kind, in_caller):
    before = run(envs, 1)
    both_step = threading.Barrier(2, timeout=60)
    stepping = set()

    def breaking(index, step):
        def broken(action):
            stepping.add(index)
            if index < 2:
                both_step.wait()
            result = step(action)
            stepping.remove(index)
            if (threading.current_thread() is threading.main_thread()) == in_caller:
                raise kind("broken")
            return result

        return broken

    with monkeypatch.context() as patch:
        for index, env in enumerate(envs.envs):
            patch.setattr(env, "step", breaking(index, env.step))
        with pytest.raises(kind, match=r"broken\nin rig [01] of" if kind is RuntimeError else "broken"):
            envs.step(STILL)
    assert not stepping
    with pytest.raises(ResetNeeded, match="has failed"):
        envs.step(STILL)
    assert data_equivalence(run(envs, 1), before, exact=True)


def test_without_autoreset_an_ended_episode_is_not_stepped():
    envs = gymnasium.make_vec(NAME, 3, threads=1, control="ee_delta", time_limit=0.05, autoreset_mode="Disabled")
    envs.reset()
    envs.step(STILL)
    with pytest.raises(ResetNeeded, match="rig 0 has ended"):
        envs.step(STILL)


def test_it_records_episodes_in_order(tmp_path):
    settings = {"control": "ee_delta", "record": "d", "dataset_dir": str(tmp_path), "max_episode_steps": 2}
    envs = gymnasium.make_vec(NAME, 3, **settings)
    envs.reset(seed=0)
    assert [envs.step(STILL) for _ in range(4)][1][4]["episode_index"].tolist() == [0, 1, 2]
    envs.close()
    episodes = json.loads((tmp_path / "d/meta/franka_sim.json").read_text())["episodes"]
    assert [each["cut_short"] for each in episodes] == [None] * 3 + ["close"] * 3
    with pytest.raises(ValueError, match="threads: it must be 1, because recorded"):
        gymnasium.make_vec(NAME, 3, threads=2, **settings)


@pytest.mark.parametrize("bad", [{"num_envs": 0}, {"threads": 0}, {"autoreset_mode": "never"}, {"contol": "torque"}])
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))}: "):
        gymnasium.make_vec(NAME, **bad)


def test_mujoco_is_not_imported_before_an_environment_has_chosen_its_opengl():
    program = "import sys, franka_sim.gym, franka_sim.apps.learning.vector; sys.exit('mujoco' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
