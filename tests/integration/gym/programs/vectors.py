"""Cameras under both vector environments, in a process that has not imported MuJoCo. It prints what it has seen."""

import json

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import check_env, data_equivalence

NAME = "franka_sim.gym:FrankaSim/PickPlace-v0"
OPTIONS = {"cameras": ["front", "wrist"], "width": 96, "height": 72, "depth": True, "segmentation": True}

if __name__ == "__main__":
    runs = []
    for mode in ("async", "sync"):
        envs = gymnasium.make_vec(NAME, 2, mode, control="ee_delta", time_limit=0.1, **OPTIONS)
        envs.action_space.seed(0)
        runs.append([envs.reset(seed=[3, 4]), *(envs.step(envs.action_space.sample()) for _ in range(4))])
        envs.close()
    env = gymnasium.make(NAME, render_mode="rgb_array", camera_quality="high", **OPTIONS).unwrapped
    check_env(env)
    ids = env.reset(seed=3)[0]["segmentation.front"]
    print(json.dumps([data_equivalence(*runs, exact=True), [env.segments[each] for each in np.unique(ids)]]))
