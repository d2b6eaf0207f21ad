"""Measures the mobile rig on Genesis. docs/genesis.md has the results.

They are of three rounds of 10 s, with the kernels cached and a CPU build of torch.
"""

import contextlib
import json
import statistics
import time

import psutil
from servers import BLOCK, HOSTS, OURS, run_from_command_line, running, spread, start_clients

from franka_sim.client import SimClient
from franka_sim.health_check import check_server

CASES = {"the mobile rig": [], "`fetch`": ["--scene", "fetch"]}


def report(seconds: float, rounds: int) -> None:
    print("| on Genesis | rate | tick (us) | lost packets | memory (MB) | ready (s) |\n|---|---|---|---|---|---|")
    for name, flags in CASES.items():
        began = time.monotonic()
        rates = []
        ticks = []
        with running([*OURS, "--physics", "genesis", *flags]) as server:
            check_server(HOSTS["right"], timeout=900)
            ready = time.monotonic() - began
            api = SimClient(f"{BLOCK}.1:8337")
            for _ in range(rounds):
                api.reset()
                with contextlib.ExitStack() as stack:
                    outputs = start_clients(stack, "base", seconds)
                    time.sleep(seconds)
                    ticks.append(api.health()["tick_us"]["mean"])
                    rates.append(min(json.loads(output.readline())["rate"] for output in outputs))
            lost = sum(packets["lost"] for packets in api.health()["packets"].values())
            memory = psutil.Process(server.pid).memory_info().rss / 1e6
        print(f"| {name} | {spread(rates, 3)} | {statistics.median(ticks):.0f} | {lost} | {memory:.0f} | {ready:.0f} |")


if __name__ == "__main__":
    run_from_command_line(report, seconds=10, rounds=3)
