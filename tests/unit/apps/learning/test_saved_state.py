"""Saving and restoring an environment's state."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence


def make(name="PickPlace", **arguments):
    return gymnasium.make(f"franka_sim.gym:FrankaSim/{name}-v0", object_poses=True, **arguments).unwrapped


def play(env, actions):
    return [(*env.step(action), env.margins()) for action in actions]


def same(first, second):
    return data_equivalence(first, second, exact=True)


@pytest.mark.parametrize(
    ("name", "control", "vary"),
    [
        ("PickPlace", "ee_delta", {"payload": (0, 1)}),
        ("Droid", "droid", {}),
        *(
            pytest.param(*each, {"real": True}, marks=pytest.mark.slow)
            for each in (("Wipe", "torque"), ("Fetch", "joint_delta"), ("MobileDuoRobotiq", "ee_delta"))
        ),
    ],
)
def test_a_restored_state_goes_on_as_if_it_had_never_been_saved(name, control, vary):
    """Random actions keep the arms, grippers, lift and base in mid-motion, and the latency keeps actions waiting."""
    env = make(name, control=control, vary=vary, latency=0.12, hz=15)
    env.action_space.seed(0)
    actions = [env.action_space.sample() * np.float32(0.3) for _ in range(26)]
    env.reset(seed=3)
    original = play(env, actions)
    next_episode = env.reset()

    env.reset(seed=3)
    states = {}
    for step, action in enumerate(actions):
        if step in (3, 4, 12, 15):
            states[step] = env.save_state()
        assert same(play(env, [action]), [original[step]])
    for step in (12, 3, 15, 12):
        env.reset(seed=step)
        play(env, actions[:-4:-1])
        assert same(env.restore_state(states[step])[0], original[step - 1][0])
        assert same(play(env, actions[step:]), original[step:])
    assert same(env.reset(), next_episode)


def test_a_grasp_and_a_tasks_progress_come_back_here_and_in_another_environment(tmp_path):
    (scene := tmp_path / "lift.toml").write_text(
        'version = 1\nrig = "single"\n[objects.cube]\nshape = "box"\nsize = [0.04, 0.04, 0.04]\nmass = 0.06\n'
        'position = [0.4, 0, 0.02]\n[task]\ndescription = "Lift it."\n'
        "near.cube = { position = [0.4, 0, 0.1], distance = 0.03 }\n"
        '[[task.stages]]\nname = "touched"\ntouch.cube = "arm"\nhold_s = 0.3\n'
    )
    env, other = (make("Scene", scene=str(scene), control="ee_pose", hz=5) for _ in range(2))
    actions = [[0.4, 0, z, 0, 1, 0, 0, width] for z, width in [(0.02, 0.08)] * 10 + [(0.02, 0)] * 8 + [(0.1, 0)] * 6]
    env.reset(seed=0)
    states, original = zip(*[(env.save_state(), env.step(action)) for action in actions], strict=True)
    assert [reward for _, reward, *_ in original if reward] == [0.5, 0.5] and original[-1][4]["is_success"]
    for step in (23, 21, 16, 15, 14, 11):
        env.restore_state(states[step])
        assert same(tuple(map(env.step, actions[step:])), original[step:])
    other.restore_state(pickle.loads(pickle.dumps(states[19])))
    assert same(tuple(map(other.step, actions[19:])), original[19:])


def test_it_does_not_run_the_episode_again(monkeypatch):
    env = make()
    env.reset(seed=0)
    env.save_state()
    env.step(env.action_space.sample())
    monkeypatch.setattr(env._controls, "tick", None)
    assert env.restore_state(env.save_state())[1]["time"] == 0.15


def test_what_cannot_be_saved_or_restored_is_refused(tmp_path):
    env = make()
    with pytest.raises(ResetNeeded):
        env.save_state()
    env.reset()
    with pytest.raises(ValueError, match="state: it must be a result of save_state"):
        env.restore_state(env.state())
    with pytest.raises(ValueError, match="saved with hz=20, and this environment has hz=10"):
        make(hz=10).restore_state(env.save_state())
    with pytest.raises(ValueError, match="record: a recorded episode cannot jump"):
        make(record="cubes", dataset_dir=str(tmp_path)).restore_state(env.save_state())
