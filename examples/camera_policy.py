"""Solves pick-place in the Gymnasium environment from one depth camera, records that, and replays the recording.

Usage: python camera_policy.py [SEED...]. It needs the gym and datasets extras, and writes datasets/examples/cubes.
"""

import math
import sys
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

Array = NDArray[np.float64]
NAME, HZ, OPEN, CLOSED = "franka_sim.gym:FrankaSim/PickPlace-v0", 20, 0.08, 0.0
CUBE, TRAY = 0.04, 0.01  # m, their heights


def points(depth: NDArray[np.uint16], lens: Array, pose: Array) -> Array:
    """Of the world, in front of the arm."""
    rows, columns = np.nonzero(depth)
    rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(lens).T
    found = rays * (depth[rows, columns, None] / 1000) @ pose[:3, :3].T + pose[:3, 3]
    return np.asarray(found[(found[:, 0] > 0.3) & (found[:, 0] < 0.8) & (np.abs(found[:, 1]) < 0.45)])


def top_face(cloud: Array, height: float) -> tuple[Array, float]:
    """The middle and the yaw of the smallest rectangle around the points at that height."""
    level = cloud[np.abs(cloud[:, 2] - height) < 0.0015, :2]
    level = level[np.linalg.norm(level - np.median(level, axis=0), axis=1) < 0.11]  # another thing's side is as high
    turns = {
        yaw: np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
        for yaw in np.linspace(-0.78, 0.78, 79)
    }
    yaw = min(turns, key=lambda yaw: float(np.ptp(level @ turns[yaw], axis=0).prod()))
    along = level @ turns[yaw]
    return np.append(turns[yaw] @ (along.min(axis=0) + along.max(axis=0)) / 2, height), float(yaw)


def plan(observation: dict[str, Any], lens: Array, pose: Array) -> Iterator[Array]:
    cloud = points(observation["depth.front"], lens, pose)
    table = float(np.median(cloud[:, 2]))
    (cube, yaw), (tray, _) = top_face(cloud, table + CUBE), top_face(cloud, table + TRAY)
    last = np.append(observation["arm.ee_pose"][:3], 0.0)
    for place, above, turn, width, seconds in (
        (cube, 0.08, yaw, OPEN, 2.5),
        (cube, -CUBE / 2, yaw, OPEN, 1.5),
        (cube, -CUBE / 2, yaw, CLOSED, 1.3),  # the fingers start 0.6 s after the command
        (cube, 0.08, yaw, CLOSED, 1.0),
        (tray, 0.11, 0.0, CLOSED, 2.5),
        (tray, CUBE / 2 + 0.003, 0.0, CLOSED, 1.5),
        (tray, CUBE / 2 + 0.003, 0.0, OPEN, 2.0),
    ):
        goal = np.append(np.add(place, (0, 0, above)), turn)
        for share in np.minimum(1, np.linspace(0, 1.3, round(seconds * HZ))):  # with time to catch up at the end
            *position, angle = last + (goal - last) * (1 - math.cos(math.pi * share)) / 2
            yield np.array([*position, 0, math.cos(angle / 2), math.sin(angle / 2), 0, width])  # pointing down
        last = goal


def run(env: Any, actions: Any) -> dict[str, Any]:
    """Returns the last step's info."""
    for action in actions:
        _, _, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            break
    return dict(info)


if __name__ == "__main__":
    env: Any = gymnasium.make(NAME, control="ee_pose", hz=HZ, cameras=["front"], depth=True, record="examples/cubes")
    blind = gymnasium.make(NAME, control="ee_pose", hz=HZ)
    for seed in map(int, sys.argv[1:] or ["0"]):
        observation, _ = env.reset(seed=seed)
        info = run(env, plan(observation, *env.unwrapped.calibration("front")))
        if not info["is_success"]:
            sys.exit(f"seed {seed} has failed: {info}")
        rows = pq.read_table("datasets/examples/cubes/data", filters=[("episode_index", "=", info["episode_index"])])
        blind.reset(seed=seed)
        again = run(blind, rows["action"].to_pylist())
        print(f"seed {seed}: solved at {info['time']} s; replayed: {again['is_success']} at {again['time']} s")
    env.close()
