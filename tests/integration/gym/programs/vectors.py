"""Cameras under all vector environments, before and after this process has drawn. It prints what it has seen."""

import json

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import check_env, data_equivalence

NAME = "franka_sim.gym:FrankaSim/PickPlace-v0"
OPTIONS = {"cameras": ["front", "wrist"], "width": 96, "height": 72, "depth": True, "segmentation": True}

if __name__ == "__main__":
    runs = []
    native = [("vector_entry_point", more) for more in ({"threads": 2}, {"record": "e"})]
    for mode, more in (("async", {}), ("sync", {}), *native, ("async", {"record": "d"})):
        envs = gymnasium.make_vec(NAME, 2, mode, control="ee_delta", time_limit=0.1, **OPTIONS, **more)
        envs.action_space.seed(0)
        runs.append([envs.reset(seed=[3, 4]), *(envs.step(envs.action_space.sample()) for _ in range(4))])
        envs.close()
    env = gymnasium.make(NAME, render_mode="rgb_array", camera_quality="high", **OPTIONS).unwrapped
    check_env(env)
    ids = env.reset(seed=3)[0]["segmentation.front"]
    same = all(data_equivalence([step[0] for step in run], [step[0] for step in runs[0]], exact=True) for run in runs)
    same &= all(data_equivalence(runs[0], run, exact=True) for run in runs[1:3])
    print(json.dumps([same, [env.segments[each] for each in np.unique(ids)]]))
