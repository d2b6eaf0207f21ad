"""The Gymnasium environment's frames against a bare mujoco.Renderer. Medians of five rounds."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium

NAME = "franka_sim.gym:FrankaSim/PickPlace-v0"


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


def drawing(quality: str, width: int, height: int) -> None:
    env: Any = gymnasium.make(NAME, cameras=["front"], width=width, height=height, camera_quality=quality).unwrapped
    env.reset(seed=0)
    import mujoco  # after the environment has chosen an OpenGL

    observer = env._observer
    scenery = observer.scenery
    bare = mujoco.Renderer(observer.scenery.model, height, width)
    bare.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = quality == "high"

    draw = functools.partial(bare.update_scene, scenery.data, "front")
    ours, theirs = seconds(lambda _: observer.observe(), lambda _: (draw(), bare.render()), count=10)
    print(f"{quality}, {width} by {height}: {1000 * ours:.1f} ms, which is {ours / theirs:.2f} of a bare renderer's")
    bare.close()
    env.close()


if __name__ == "__main__":
    for case in (("fast", 84, 84), ("fast", 320, 240), ("high", 320, 240)):
        drawing(*case)
