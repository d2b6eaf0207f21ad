"""Run where Stable-Baselines3 is installed: checks the bare environment, trains on it, and loads the saved model."""

import gymnasium
import numpy as np
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env

ID = "franka_sim.gym:FrankaSim/PickPlace-v0"
arguments = {"control": "ee_delta", "object_poses": True, "time_limit": 0.2}
env = gymnasium.make(ID, cameras=["wrist"], depth=True, width=48, height=40, **arguments)
check_env(env)
model = PPO("MultiInputPolicy", env, n_steps=8, batch_size=8, n_epochs=1, seed=0, device="cpu")
observation, _ = env.reset(seed=0)
before, _ = model.predict(observation, deterministic=True)
after, _ = model.learn(8).predict(observation, deterministic=True)
model.save("model.zip")
loaded, _ = PPO.load("model.zip", env).predict(observation, deterministic=True)
assert np.array_equal(after, loaded) and not np.array_equal(before, after)

envs = make_vec_env(lambda: gymnasium.make(ID, **arguments), 2)
SAC("MultiInputPolicy", envs, buffer_size=100, learning_starts=8, batch_size=8, device="cpu").learn(16)
print("trained")
