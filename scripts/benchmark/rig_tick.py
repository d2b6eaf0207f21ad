"""Measures a `Rig` tick under a position target against a steady FCI tick, and rigs in one thread and in two.

The FCI tick is the same scene with one arm in a 1 kHz velocity motion, with no socket and no Python. Each figure is the
median of 41 rounds of 500 ticks, taken in turns, in thread CPU time. The threads' figures are in times real time.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from franka_sim import Rig
from franka_sim._util.compiled.program import Program, call
from franka_sim.robot.fci.enums import Controller, Generator
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.cycle import open_command
from franka_sim.robot.firmware.motion import Motion
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

SCENES = ("single", "pick-place", "droid", "fetch")
TICKS = 500
Job = Callable[[], None]
"""Runs TICKS ticks."""


def fci(scene: str) -> Job:
    """One arm in a 1 kHz velocity motion. A kernel stands in for its client, so no socket and no Python is timed."""
    rig = SimulatedRig(load_scene(scene))
    robot = rig.robots[next(iter(rig.description.arms))]
    robot.move(Motion(Generator.JointVelocity, Controller.JointImpedance, lambda _: None, LATEST))
    robot.settle()
    return Program([call(open_command, robot.timing.cycle, robot.timing.command), rig.steps] * TICKS)


def in_process(scene: str, ticks: int, with_controls: bool) -> Job:
    """One arm's last joint swings. Calls of so many ticks give all seven positions, or only the first call does."""
    rig = Rig(scene)
    names = [name for name in rig.controls if name.endswith(".position")][:7]
    rest = {name: rig.state()["joints"][name.removesuffix(".position")]["position"] for name in names}
    swing = (0.05 * math.cos(math.tau * tick / TICKS) for tick in range(0, TICKS, ticks))
    targets = [rest | {names[6]: rest[names[6]] + offset} for offset in swing]
    calls = targets if with_controls else [targets[0], *[None] * (len(targets) - 1)]

    def run() -> None:
        for controls in calls:
            rig.tick(controls, ticks)

    return run


def microseconds(jobs: list[Job], rounds: int) -> list[list[float]]:
    """For each round, every job's CPU time for a tick. They take turns, so that the host's load is the same for all."""

    def timed(job: Job) -> float:
        began = time.thread_time()
        job()
        return (time.thread_time() - began) / TICKS * 1e6

    return [[timed(job) for job in jobs] for _ in range(rounds + 1)][1:]


def times_real_time(jobs: list[Job], rounds: int) -> float:
    """The speed of all together, with a thread for each."""
    began = time.perf_counter()
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: [job() for _ in range(rounds)], jobs))
    return len(jobs) * rounds * TICKS / 1000 / (time.perf_counter() - began)


def report(rounds: int) -> None:
    print("| scene | FCI tick (us) | `ticks=50` | one tick | one tick, with 7 controls | 1 thread | 2 threads |")
    print("|---" * 7 + "|")
    for scene in SCENES:
        long_calls = [in_process(scene, 50, True) for _ in range(2)]
        rows = microseconds(
            [fci(scene), long_calls[0], in_process(scene, 1, False), in_process(scene, 1, True)], rounds
        )
        floor = statistics.median(row[0] for row in rows)
        ratios = (f"{statistics.median(row[column] / row[0] for row in rows):.2f}" for column in (1, 2, 3))
        speeds = (f"{times_real_time(long_calls[:threads], rounds):.1f}" for threads in (1, 2))
        print("|", " | ".join([f"`{scene}`", f"{floor:.1f}", *ratios, *speeds]), "|", flush=True)
    print("\nA `Rig` tick is given as a multiple of the FCI tick, and threads in times real time, all rigs together.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=41)
    report(**vars(parser.parse_args()))
