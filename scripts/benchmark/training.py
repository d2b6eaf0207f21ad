"""How fast a policy can be trained: `PickPlace-v0` beside bare MuJoCo and panda-gym, and the vector environment.

All take random actions, in episodes of 50 steps, and the resets count. The contenders take turns in each round.
Bare MuJoCo is seven capsules with position servos, a box for a hand and a cube, stepped 50 times by 1 ms in one call.
panda-gym is `PandaPickAndPlace-v3` of release 3.0.7, installed apart. Its step is 20 of PyBullet's, of 2 ms each.
"""

import argparse
import contextlib
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import psutil
from servers import HERE, spread
from training_rivals import BARE

from franka_sim.apps.cores import usable_cores

NAME = "franka_sim.gym:FrankaSim/PickPlace-v0"
EPISODE = 50  # steps, as in panda-gym
PERIOD = 0.05  # s of robot time in a step
Job = Callable[[], float]


def rounds_of(jobs: dict[str, Job], rounds: int) -> dict[str, Any]:
    """Each job's results. A first round warms the caches, and does not count."""
    results = np.array([[job() for job in jobs.values()] for _ in range(rounds + 1)])
    return dict(zip(jobs, results[1:].T, strict=True))


def bare_mujoco() -> Job:
    import mujoco  # after an environment has chosen an OpenGL

    model = mujoco.MjModel.from_xml_string(BARE)
    data = mujoco.MjData(model)
    walks = np.random.default_rng(0).uniform(-0.05, 0.05, (10, EPISODE, 7)).cumsum(axis=1)

    def job() -> float:
        began = time.process_time()
        for walk in walks:
            mujoco.mj_resetData(model, data)
            for target in walk:
                data.ctrl = target
                mujoco.mj_step(model, data, round(PERIOD / model.opt.timestep))
        assert data.ncon == 4, "only the cube may touch anything"
        return len(walks) * EPISODE * PERIOD / (time.process_time() - began)

    return job


def ours(control: str) -> Job:
    env = gymnasium.make(NAME, control=control, time_limit=EPISODE * PERIOD)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(10 * EPISODE)]

    def job() -> float:
        began = time.process_time()
        start = env.reset(seed=0)[1]["time"]
        simulated = 0.0  # a reflex cuts a step short
        for action in actions:
            *_, terminated, truncated, info = env.step(action)
            simulated += info["time"] - start
            start = (env.reset()[1] if terminated or truncated else info)["time"]
        return simulated / (time.process_time() - began)

    return job


@contextlib.contextmanager
def panda_gym(environment: Path) -> Iterator[Job]:
    python = environment / "bin" / "python"
    if not any(environment.glob("lib/*/site-packages/panda_gym")):
        print(f"installing panda-gym 3.0.7 into {environment}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "panda-gym==3.0.7"], check=True)
    command = [python, HERE / "training_rivals.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def job() -> float:
            assert child.stdin and child.stdout
            print(5 * EPISODE, file=child.stdin, flush=True)
            return next(float(line.split()[1]) for line in child.stdout if line.startswith("speed"))

        yield job


def memory() -> float:
    """The MB that are this process's and its children's alone."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return float(sum(each.memory_full_info().uss for each in family)) / 1e6


def vector(count: int, **settings: Any) -> Any:
    envs = gymnasium.make_vec(NAME, count, control="ee_delta", time_limit=EPISODE * PERIOD, **settings)
    envs.reset(seed=0)
    return envs


def stepping(envs: Any, steps: int) -> Job:
    """A job that gives robot seconds for a second of wall time. It takes the same steps in every round."""
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(steps)]

    def job() -> float:
        began = time.perf_counter()
        envs.reset(seed=0)
        for action in actions:
            envs.step(action)
        return float(envs.num_envs * steps * PERIOD / (time.perf_counter() - began))

    return job


def compare(environment: Path, rounds: int) -> None:
    jobs = {f"`PickPlace-v0`, `{control}`": ours(control) for control in ("ee_delta", "joint_delta")}
    with panda_gym(environment) as theirs:
        speeds = rounds_of({"bare MuJoCo": bare_mujoco(), **jobs, "panda-gym": theirs}, rounds)
    print("| simulator | robot seconds for a CPU second | share of bare MuJoCo's |\n|---|---|---|")
    for name, values in speeds.items():
        print(f"| {name} | {spread(values, 1)} | {spread(values / speeds['bare MuJoCo'], 2)} |")


def weigh() -> None:
    print("\n| cameras | MB for each further rig |\n|---|---|")
    kept = []  # or the next would reuse their memory
    for cameras in ([], ["front"]):
        grown = []
        for count in (1, 2, 10):  # the first loads what all share
            before = memory()
            kept.append(vector(count, threads=1, cameras=cameras, width=84, height=84))
            stepping(kept[-1], 10)()
            grown.append(memory() - before)
        print(f"| {len(cameras)} | {(grown[2] - grown[1]) / 8:.1f} |")
    for envs in kept:
        envs.close()


def scale(rounds: int) -> None:
    cores = usable_cores()
    print(f'\n| rigs | cameras | 1 thread | {cores} threads | share of linear | `"async"` |\n|---|---|---|---|---|---|')
    for each, cameras in ((1, []), (4, []), (8, []), (4, ["front"])):
        count = each * cores
        settings = {"cameras": cameras, "width": 84, "height": 84}
        kinds = {
            "async": vector(count, vectorization_mode="async", vector_kwargs={"context": "forkserver"}, **settings),
            "one": vector(count, threads=1, **settings),
            "all": vector(count, **settings),
        }
        steps = EPISODE * (1 if cameras else max(1, 4 // each))
        speeds = rounds_of({name: stepping(envs, steps) for name, envs in kinds.items()}, rounds)
        one, every, processes = (f"{np.median(speeds[name]):.1f}" for name in ("one", "all", "async"))
        share = spread(speeds["all"] / speeds["one"] / cores, 2)
        print(f"| {count} | {len(cameras)} | {one} | {every} | {share} | {processes} |", flush=True)
        for envs in kinds.values():
            envs.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--panda-gym-env", type=Path, default=HERE.parents[1] / ".benchmark" / "panda-gym", help="its own environment"
    )
    args = parser.parse_args()
    weigh()
    print()
    compare(args.panda_gym_env, args.rounds)
    scale(args.rounds)
