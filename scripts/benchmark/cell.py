"""Measures cells of 1 to 8 arms at real time, with the server held to one core.

Each arm has a hand, and a pylibfranka process that sends joint positions. The rate is the slowest client's.
"""

import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from servers import cores_used, run_from_command_line, running, spread, start_clients

from franka_sim.health_check import check_server

BLOCK = "127.0.80"
ARM = 'arms.a{0} = {{ position = [0, {0}, 0], tool = "hand", host = "{1}" }}\n'


def measure(arms: int, seconds: float) -> tuple[float, float]:
    """The slowest client's rate, and the share of one core that the server takes."""
    hosts = {f"a{number}": f"{BLOCK}.{21 + number}" for number in range(arms)}
    with tempfile.TemporaryDirectory() as folder:
        tables = "".join(ARM.format(number, host) for number, host in enumerate(hosts.values()))
        (scene := Path(folder, "cell.toml")).write_text(f'version = 1\nrig = "cell"\n{tables}')
        command = [sys.executable, "-m", "franka_sim.run_server", "--scene", str(scene), "--no-api"]
        with running(command) as server, contextlib.ExitStack() as stack:
            check_server(f"{BLOCK}.{20 + arms}", timeout=60)
            os.sched_setaffinity(server.pid, [min(os.sched_getaffinity(0))])
            outputs = start_clients(stack, "base", seconds, hosts)
            time.sleep(1)
            cores = cores_used(server.pid, seconds - 0.1)
            return min(json.loads(output.readline())["rate"] for output in outputs), cores


def report(seconds: float, rounds: int) -> None:
    runs = [{arms: measure(arms, seconds) for arms in (1, 2, 4, 8)} for _ in range(rounds)]
    print("| arms, all driven | rate | cores | for each arm |\n|---|---|---|---|")
    for arms in runs[0]:
        rates, cores = zip(*(run[arms] for run in runs), strict=True)
        used = statistics.median(cores)
        print(f"| {arms} | {spread(rates, 4)} | {used:.3f} | {used / arms:.3f} |")


if __name__ == "__main__":
    run_from_command_line(report, seconds=3)
