"""Measures the CPU time of recording one short episode, as a dataset grows. docs/recording.md has the results."""

import argparse
import statistics
import tempfile
import time

import psutil

from franka_sim.testing import start_server, stop_server

_AVERAGED = 20  # episodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("marks", type=int, nargs="*", default=[1, 150, 500], help="episodes in the dataset")
    marks = parser.parse_args().marks
    with tempfile.TemporaryDirectory() as folder:
        server = start_server(["--scene", "pick-place", "--lockstep", "--dataset-dir", folder])
        try:
            costs: list[float] = []
            for _ in range(max(marks) + _AVERAGED):
                before = _cpu_seconds(server.process.pid)
                server.api.record_start("bench", cameras=[])
                server.api.step(100)
                server.api.record_stop()
                costs.append(_cpu_seconds(server.process.pid) - before)
        finally:
            stop_server(server)
    for mark in marks:
        print(f"after {mark} episodes: {statistics.median(costs[mark : mark + _AVERAGED]) * 1000:.0f} ms of CPU")


def _cpu_seconds(pid: int) -> float:
    """The CPU time of the server and all its processes, by Linux's CPU clocks, which are finer than psutil's 10 ms."""
    family = [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
    return sum(time.clock_gettime((~each << 3) | 2) for each in family)


if __name__ == "__main__":
    main()
