"""Measures `eval` beside the same runs in a running lockstep server, with a reset before each.

The runs are twenty seeds of a 2 s pylibfranka program; one after `--` takes its place. Times are by the wall clock, and
a ratio is (`eval` - one start) / the runs. To each run `eval` adds a second of robot time to settle, a dozen calls of
the control API, and the writing of its ticks.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from servers import HERE, spread

from franka_sim.apps.cores import usable_cores
from franka_sim.testing import start_server, stop_server

CLIENT = [sys.executable, str(HERE / "swing_client.py"), "{arm}", "{seed}"]
ALLOWED = 1.5  # times the runs' own cost


def clocks() -> np.ndarray:
    """The wall time, and the CPU time of this process and of all its descendants, whether ended or not."""
    alive = sum(sum(each.cpu_times()[:4]) for each in psutil.Process().children(recursive=True))
    return np.array([time.monotonic(), sum(os.times()[:4]) + alive])


def by_hand(program: list[str], seeds: int) -> tuple[np.ndarray, np.ndarray, int]:
    """What a server's start costs, what a reset and a run for each seed then cost, and how many runs fail."""
    began = clocks()
    server = start_server(["--scene", "single", "--lockstep"])
    try:
        ready = clocks()
        failed = 0
        for seed in range(seeds):
            server.api.reset(seed)
            words = [word.replace("{arm}", server.host).replace("{seed}", str(seed)) for word in program]
            failed += bool(subprocess.run(words, capture_output=True).returncode)
        return ready - began, clocks() - ready, failed
    finally:
        stop_server(server)
        server.log_path.unlink()


def by_eval(program: list[str], seeds: int, failed: int, *flags: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as out:
        command = [str(Path(sys.executable).with_name("franka-sim")), "eval", "--scene", "single", "--out", out]
        began = clocks()
        done = subprocess.run([*command, "--seeds", f"0:{seeds}", *flags, "--", *program], capture_output=True)
        cost: np.ndarray = clocks() - began
        summary = json.loads(Path(out, "results.json").read_bytes())["summary"]
    assert (summary["done"], summary["successes"]) == (seeds, seeds - failed), done.stderr.decode()
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("program", nargs="*", help="after --, a program in the place of ours, with {arm} for the host")
    args = parser.parse_args()
    ours = {"none fails": [*CLIENT, "0"], "a quarter fails": [*CLIENT, "4"], "all fail": [*CLIENT, "1"]}
    by_hand(args.program or ours["none fails"], 1)  # fills the cache of kernels
    print("| runs | clock | one start (s) | the runs (s) | `eval --jobs 1` (s) | its ratio | `eval` (s) | its ratio |")
    print("|---" * 8 + "|")
    for name, program in ({"yours": args.program} if args.program else ours).items():
        rounds = []
        for _ in range(args.rounds):
            start, runs, failed = by_hand(program, args.seeds)
            one, every = (by_eval(program, args.seeds, failed, *flags) for flags in (["--jobs", "1"], []))
            rounds.append([start, runs, one, (one - start) / runs, every, (every - start) / runs])
        for clock, columns in zip(("wall", "CPU"), np.transpose(rounds), strict=True):
            print(f"| {name} | {clock} | {' | '.join(spread(each.tolist(), 2) for each in columns)} |", flush=True)
    print(f"\nA ratio is (eval - one start) / the runs. The target is at most {ALLOWED}, for `eval` in wall time.")
    print(f"That has {usable_cores()} rigs here, and its CPU time includes the start of each.")


if __name__ == "__main__":
    main()
