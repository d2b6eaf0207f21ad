"""What learning libraries need of the environment: keys without dots, and a quiet log."""

import logging
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import franka_sim

ID = "franka_sim.gym:FrankaSim/PickPlace-v0"


@pytest.fixture(scope="module")
def env():
    return gymnasium.make(ID, object_poses=True)


def test_no_key_has_a_dot_which_torchs_module_dict_refuses_and_dotted_keys_still_find_their_values(env):
    observation, _ = env.reset(seed=0)
    space = env.observation_space
    assert {*observation} == {*space} and not any("." in key for key in space) and observation in space
    for keyed in (observation, space.sample(), pickle.loads(pickle.dumps(observation)), observation | {"more": 1}):
        assert keyed["arm.q"] is keyed["arm/q"] is keyed.get("arm.q") and "pose.cube" in keyed and "a.b" not in keyed
    observation["arm.q"] = observation.pop("arm.dq")
    assert len(observation) == len(space) - 1 and np.abs(observation["arm/q"]).max() < 0.1
    with pytest.raises(KeyError, match=r"arm\.dq"):
        observation["arm.dq"]
    assert space["arm.q"].shape == (7,) and [*space] == sorted(space, key=lambda key: key.replace("/", "."))
    assert b"franka_sim" not in pickle.dumps(space) and pickle.loads(pickle.dumps(space)) == space


def test_dotted_keys_pass_through_gymnasiums_wrappers(env):
    q = env.reset(seed=0)[0]["arm.q"]
    assert (wrappers.FrameStackObservation(env, 2).reset(seed=0)[0]["arm.q"] == q).all()
    for key in ("arm.q", "arm/q"):
        assert (wrappers.FilterObservation(env, [key]).reset(seed=0)[0][key] == q).all()
    flat = wrappers.FlattenObservation(env).reset(seed=0)[0]
    assert (spaces.unflatten(env.observation_space, flat)["arm.q"] == q).all()


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", pytest.param("async", marks=pytest.mark.slow)])
def test_dotted_keys_pass_through_vector_environments(mode):
    envs = gymnasium.make_vec(ID, 2, mode)
    for observation in (envs.reset(seed=0)[0], envs.step(envs.action_space.sample())[0]):
        assert observation["arm.q"].shape == envs.observation_space["arm.q"].shape == (2, 7)
    envs.close()


def test_it_logs_no_reflex_unless_asked_and_a_rig_beside_it_still_does(caplog):
    env = gymnasium.make(ID, control="torque")

    def provoke():
        caplog.clear()
        env.reset(seed=0)
        assert any("reflex" in env.step(env.action_space.high)[4] for _ in range(20))
        return caplog.text

    with caplog.at_level(logging.INFO):
        assert not provoke()
    with caplog.at_level(logging.DEBUG, "franka_sim"):
        assert "arm: reflex" in provoke()
    caplog.clear()
    with pytest.raises(franka_sim.ReflexError):
        franka_sim.Rig().tick({"fr3_joint1.torque": 80.0}, ticks=2000)
    assert "arm: reflex" in caplog.text
