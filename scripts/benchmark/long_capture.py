"""Measures how fast a made-up capture is read, in CPU time, and in how much memory.

Every robot is in a motion throughout. A minute of one arm takes 110 MB in the temporary folder, while it is measured.
"""

import argparse
import multiprocessing
import resource
import runpy
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from franka_sim.apps.recording.readers import open_run

MADE_UP = runpy.run_path(str(Path(__file__).parents[2] / "tests/support/captures.py"))
CASES = {  # the protocol, the number of robots, and the file's format
    "one FR3": (10, 1, "pcap"),
    "one Panda, in fragments": (5, 1, "pcap"),
    "three robots": (10, 3, "pcap"),
    "three robots, pcapng": (10, 3, "pcapng"),
}


def traffic(version: int, robots: int, seconds: int) -> Iterator[Any]:
    wires = [MADE_UP["Wire"](version, f"172.16.16.{12 - number}") for number in range(robots)]
    for tick in range(1000 * seconds):
        for wire in wires:
            if tick:
                wire.cycle()
            else:
                wire.start()
            yield from wire.packets
            wire.packets.clear()


def measure(path: Path) -> tuple[float, float, int, float]:
    """CPU seconds to open it, and to read all of it as well; the number of states; and the peak memory in MB."""
    start = time.process_time()
    run = open_run(path, warn=False)
    opened = time.process_time()
    states = sum(len(rows.ticks) for piece in run.pieces() for rows in piece.states.values())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return opened - start, time.process_time() - start, states, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=180)
    parser.add_argument("--case", choices=CASES, help="only this one")
    args = parser.parse_args()
    seconds = args.seconds
    for name in [args.case] if args.case else CASES:
        version, robots, form = CASES[name]
        with tempfile.NamedTemporaryFile(suffix=f".{form}") as file:
            file.writelines(MADE_UP[form](traffic(version, robots, seconds)))
            file.flush()
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                opened, whole, states, peak = pool.apply(measure, (Path(file.name),))
            assert states == 1000 * seconds * robots
            speeds = f"opened at {seconds / opened:.0f} and read whole at {seconds / whole:.0f} times real time"
            print(f"{name}: {seconds} s in {file.tell() / 1e6:.0f} MB, {speeds}, in {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
