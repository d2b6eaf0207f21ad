"""Trains a policy for the scene `reach` with PPO, and scores it before and after. Usage: python learn_reach.py [STEPS]

It needs no server, but `pip install stable-baselines3`. The policy is saved as reach.zip.
"""

import sys
import time
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO

ABOVE = np.array([0, 0, 0.25], np.float32)  # m from the mark to the task's goal
UNIT = 0.05  # m: the most that a target leads the hand, which brings actions, observations and rewards near 1
DOWN = (0, 1, 0, 0)  # the hand's quaternion
TEST_SEEDS = range(1000, 1050)


class Reach(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Makes the task quick to learn: the policy only shifts the hand, and is paid for each step towards the goal.

    A shift is from where the hand is. Those of `ee_delta` add up to a target that the policy would not see.
    """

    def __init__(self) -> None:
        arguments: dict[str, Any] = {"control": "ee_pose", "hz": 10, "time_limit": 3, "object_poses": True}
        super().__init__(gymnasium.make("franka_sim.gym:FrankaSim/Reach-v0", **arguments))
        self.action_space = gymnasium.spaces.Box(-1, 1, (3,))
        vector = gymnasium.spaces.Box(-np.inf, np.inf, (3,))
        self.observation_space = gymnasium.spaces.Dict(to_goal=vector, moved=vector)

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        self.pose = observation["arm/ee_pose"]
        self.to_goal = to_goal(observation)
        return {"to_goal": self.to_goal, "moved": np.zeros(3, np.float32)}, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        target = [*self.pose[:3] + action * UNIT, *DOWN, 0.08]  # with the fingers open
        observation, score, terminated, truncated, info = self.env.step(target)
        self.pose = observation["arm/ee_pose"]
        before, self.to_goal = self.to_goal, to_goal(observation)
        progress = np.linalg.norm(before) - np.linalg.norm(self.to_goal)
        seen = {"to_goal": self.to_goal, "moved": before - self.to_goal}
        return seen, float(progress) + float(score), terminated, truncated, info


def to_goal(observation: dict[str, Any]) -> Any:
    return (observation["pose/mark"][:3] + ABOVE - observation["arm/ee_pose"][:3]) / UNIT


def successes(model: PPO, env: Reach) -> str:
    """How often the scene's own task is solved, in layouts that training has not seen."""
    count = 0
    for seed in TEST_SEEDS:
        observation, info = env.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            observation, _, terminated, truncated, info = env.step(model.predict(observation, deterministic=True)[0])
        count += info["is_success"]
    return f"{count} of {len(TEST_SEEDS)} episodes succeed"


torch.set_num_threads(1)  # more only slow so small a network
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 10_240
test_env = Reach()
model = PPO(
    "MultiInputPolicy",
    Reach(),
    n_steps=512,
    learning_rate=lambda share_left: 1.5e-3 * share_left,
    gamma=0.8,
    policy_kwargs={"log_std_init": -0.7},
    seed=0,
    device="cpu",
)
print("before:", successes(model, test_env), flush=True)
began = time.process_time()
model.learn(steps)
print(f"trained for {model.num_timesteps} steps in {time.process_time() - began:.0f} CPU seconds")
print("after:", successes(model, test_env))
model.save("reach.zip")
