"""Measures a tick against the number of objects, and against the number of rigs that run side by side.

A single arm swings above cubes that rest on the floor, with no sockets. Parallel rigs are one process each, with one
cube, and are measured once.
"""

import math
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from servers import run_from_command_line

from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.physics.mujoco.plant import MujocoPlant
from franka_sim.world.scene.loader import load_scene

CUBE = '[objects.cube{}]\nshape = "box"\nsize = [0.04, 0.04, 0.04]\nposition = [{}, {}, 0.02]\n'


def measure(cubes: int, seconds: float, start: float = 0.0) -> tuple[float, float, int]:
    """A tick's CPU time and wall time in us, and the contacts, while the arm swings above cubes on the floor."""
    with tempfile.TemporaryDirectory() as folder:
        objects = "".join(CUBE.format(each, 0.3 + each // 10 * 0.06, each % 10 * 0.06) for each in range(cubes))
        (scene := Path(folder, "cubes.toml")).write_text(f'version = 1\nrig = "single"\n{objects}')
        rig = SimulatedRig(load_scene(scene))
    controls = Controls(rig)
    ticks = 0
    time.sleep(max(0.0, start - time.monotonic()))
    cpu = time.process_time()
    began = time.monotonic()
    while time.monotonic() < began + seconds:
        controls.set({"fr3_joint1.velocity": 0.3 * math.cos(ticks / 1000)})
        controls.tick(100)
        ticks += 100
    assert isinstance(rig.plant, MujocoPlant)
    return (time.process_time() - cpu) / ticks * 1e6, (time.monotonic() - began) / ticks * 1e6, rig.plant.data.ncon


def report(seconds: float, rounds: int) -> None:
    runs = [{cubes: measure(cubes, seconds) for cubes in (0, 1, 10, 100)} for _ in range(rounds)]
    ticks = {cubes: statistics.median(run[cubes][0] for run in runs) for cubes in runs[0]}
    print("| objects | contacts | tick (us) | more for each contact (us) |\n|---|---|---|---|")
    for cubes, tick in ticks.items():
        contacts = runs[0][cubes][2]
        print(f"| {cubes} | {contacts} | {tick:.0f} | {f'{(tick - ticks[0]) / contacts:.1f}' if contacts else ''} |")
    print("\n| parallel rigs | CPU for a tick (us) | times real time, each | in all |\n|---|---|---|---|")
    for rigs in (1, 2, 4, 8):
        with ProcessPoolExecutor(rigs) as pool:
            start = time.monotonic() + rigs  # by when all have been built
            cpu, wall, _ = zip(*pool.map(measure, [1] * rigs, [seconds * rounds] * rigs, [start] * rigs), strict=True)
        total = sum(1000 / each for each in wall)
        print(f"| {rigs} | {statistics.median(cpu):.0f} | {total / rigs:.1f} | {total:.1f} |")


if __name__ == "__main__":
    run_from_command_line(report, seconds=1)
