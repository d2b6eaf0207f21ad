"""Runs the same actions without and with a delay of two steps, and stores and records the observations."""

import gymnasium
import numpy as np

SETTINGS = {"control": "joint_delta", "cameras": ["wrist"], "depth": True, "width": 64, "height": 48}

for name, delay in (("prompt", 0), ("delayed", 0.1)):
    with gymnasium.make("franka_sim.gym:FrankaSim/PickPlace-v0", **SETTINGS, camera_delay=delay, record=name) as env:
        seen = [env.reset(seed=0)[0], *(env.step(np.float32([0.02] * 7 + [0.08]))[0] for _ in range(8))]
    np.savez(name, **{key.replace("/", "."): [each[key] for each in seen] for key in seen[0]})
