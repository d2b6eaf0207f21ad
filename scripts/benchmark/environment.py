"""The Gymnasium environment against `Rig`, and its frames against a bare mujoco.Renderer. Medians of five rounds."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import franka_sim

NAME = "franka_sim.gym:FrankaSim/PickPlace-v0"
STEPS = 100


def seconds(*jobs: Callable[[int], object], count: int) -> list[float]:
    """The wall time of one call of each job. They take turns, so that the host's load is the same for all."""
    rounds: list[list[float]] = []
    for _ in range(5):
        rounds.append([])
        for job in jobs:
            began = time.perf_counter()
            for step in range(count):
                job(step)
            rounds[-1].append((time.perf_counter() - began) / count)
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def stepping(control: str) -> None:
    env: Any = gymnasium.make(NAME, control=control)
    rig = franka_sim.Rig("pick-place")
    (start, _) = env.reset(seed=0)
    rest = np.append(start["arm.q"], 0.08) if control == "joint_position" else np.array([0, 0, 0, 0, 0, 0, 0.08])
    wave = 0.005 * np.cos(np.arange(STEPS) * 2 * np.pi / STEPS) * (40 if control == "joint_position" else 1)
    ours, theirs = seconds(
        lambda step: env.step(rest + wave[step] * np.eye(len(rest))[0]),
        lambda step: rig.tick({"fr3_joint1": wave[step]}, 50),
        count=STEPS,
    )
    print(f"{control} at 20 Hz: {0.05 / ours:.1f} times real time, which is {theirs / ours:.2f} of Rig's speed")


def drawing(quality: str, width: int, height: int) -> None:
    env: Any = gymnasium.make(NAME, cameras=["front"], width=width, height=height, camera_quality=quality).unwrapped
    env.reset(seed=0)
    import mujoco  # after the environment has chosen an OpenGL

    observer = env._observer
    scenery = observer.scenery
    bare = mujoco.Renderer(observer.scenery.model, height, width)
    bare.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = quality == "high"

    def observe(_: int) -> None:
        observer._shown = None  # as after a step
        observer.observe()

    draw = functools.partial(bare.update_scene, scenery.data, "front")
    ours, theirs = seconds(observe, lambda _: (draw(), bare.render()), count=10)
    print(f"{quality}, {width} by {height}: {1000 * ours:.1f} ms, which is {ours / theirs:.2f} of a bare renderer's")
    bare.close()
    env.close()


if __name__ == "__main__":
    stepping("joint_position")
    stepping("ee_delta")
    for case in (("fast", 84, 84), ("fast", 320, 240), ("high", 320, 240)):
        drawing(*case)
