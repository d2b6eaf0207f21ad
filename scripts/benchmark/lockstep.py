"""Measures lockstep beside a sockets-only lockstep server, the floor.

One pylibfranka client runs a joint PD law under torque control. The floor is Python: it answers each command with the
next state, and sleeps in between. Our tick is compiled, which makes up for most of the physics, so a share near 1 means
only that the two are about as fast.
"""

import statistics
import subprocess
import sys
import time

from servers import HERE, cores_used, run_from_command_line, running, spread

from franka_sim.health_check import check_server

BLOCK = "127.0.79"
HOST = f"{BLOCK}.1"
OURS = [sys.executable, "-m", "franka_sim.run_server", "--lockstep", "--address-block", BLOCK]
CASES = {
    "sockets only": ([sys.executable, str(HERE / "sockets_only.py"), "--lockstep", HOST], HOST),
    "one arm": (OURS, HOST),
    "`pick-place`": ([*OURS, "--scene", "pick-place"], HOST),
    "`droid`": ([*OURS, "--scene", "droid"], HOST),
    "the mobile rig, one arm driven": ([*OURS, "--mobile-duo"], f"{BLOCK}.11"),
}


def measure(command: list[str], host: str, seconds: float) -> tuple[float, float]:
    """The speed with a client, and the cores used without one."""
    with running(command) as server:
        check_server(host, timeout=60)
        client = [sys.executable, str(HERE / "torque_client.py"), host, str(seconds)]
        speed = float(subprocess.run(client, stdout=subprocess.PIPE, check=True).stdout)
        time.sleep(0.2)
        return speed, cores_used(server.pid, 2)


def report(seconds: float, rounds: int) -> None:
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in CASES}
    for _ in range(rounds):  # interleaved, so that a noisy minute hits every server
        for name, (command, host) in CASES.items():
            runs[name].append(measure(command, host, seconds))
    floor = statistics.median(speed for speed, _ in runs["sockets only"])
    print("| lockstep server | times real time | share of the floor | cores when idle |\n|---|---|---|---|")
    for name, results in runs.items():
        speeds, idle = zip(*results, strict=True)
        share = statistics.median(speeds) / floor
        print(f"| {name} | {spread(speeds, 1)} | {share:.2f} | {statistics.median(idle):.3f} |")


if __name__ == "__main__":
    run_from_command_line(report, seconds=3)
