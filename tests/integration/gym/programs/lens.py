"""Prints a camera's distortion, and which of its images are equal, for the scene in the first argument."""

import json
import sys

import gymnasium
import numpy as np

env = gymnasium.make("franka_sim.gym:FrankaSim/PickPlace-v0", scene=sys.argv[1], cameras=["side"], width=64, height=48)
first, other, again = (env.reset(seed=seed)[0]["camera.side"] for seed in (1, 2, 1))
matrix, pose = calibration = env.unwrapped.calibration("side")
print(json.dumps([calibration.distortion.tolist(), np.array_equal(first, again), np.array_equal(first, other)]))
env.close()
