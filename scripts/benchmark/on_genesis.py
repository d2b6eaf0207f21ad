"""Measures the mobile rig on Genesis. docs/genesis.md has the method."""

import argparse
import contextlib
import json
import statistics
import time

import psutil
from servers import BLOCK, HOSTS, OURS, running, start_clients

from franka_sim.client import SimClient
from franka_sim.health_check import check_server

CASES = {"the mobile rig": [], "`fetch`": ["--scene", "fetch"]}


def report(seconds: float, rounds: int) -> None:
    print("| on Genesis | rate | tick (us) | lost packets | memory (MB) | ready (s) |\n|---|---|---|---|---|---|")
    for name, flags in CASES.items():
        began, rates, ticks = time.monotonic(), [], []
        with running([*OURS, "--physics", "genesis", *flags], {}) as server:
            check_server(HOSTS["right"], timeout=900)
            ready, api = time.monotonic() - began, SimClient(f"{BLOCK}.1:8337")
            for _ in range(rounds):
                api.reset()
                with contextlib.ExitStack() as stack:
                    outputs = start_clients(stack, "base", seconds)
                    time.sleep(seconds)
                    ticks.append(api.health()["tick_us"]["mean"])
                    rates.append(min(json.loads(output.readline())["rate"] for output in outputs))
            lost = sum(packets["lost"] for packets in api.health()["packets"].values())
            memory = psutil.Process(server.pid).memory_info().rss / 1e6
        rate = f"{statistics.median(rates):.3f} ({min(rates):.3f} to {max(rates):.3f})"
        print(f"| {name} | {rate} | {statistics.median(ticks):.0f} | {lost} | {memory:.0f} | {ready:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    report(**vars(parser.parse_args()))
