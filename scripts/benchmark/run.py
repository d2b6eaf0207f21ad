"""Measures this server beside franka-sim 1.1.7 and a sockets-only server, for docs/performance.md.

Three pylibfranka processes at ordinary priority are the clients. Both arms follow joint positions, and the base is only
read, because franka-sim aborts every base motion. The URDF is that of franka_description 2.6.0, which franka-sim needs,
without its visuals. The script installs franka-sim into an environment of its own. A first start is measured once.
It then runs lockstep.py, cell.py, observed.py and scaling.py.
"""

import argparse
import compileall
import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cell
import lockstep
import observed
import psutil
import scaling
from servers import BINDS, HERE, HOSTS, OURS, cores_used, running, spread, start_clients

from franka_sim._util.paths import PACKAGE
from franka_sim.health_check import check_server

SPINE = ["--spine", "--spine-host", "127.0.77.13", "--spine-port", "8443"]
COLUMNS = {
    "rate": 4,
    "cores": 3,
    "p99 jitter (us)": 0,
    "memory (MB)": 0,
    "ready (s)": 2,
    "its CPU (s)": 1,
    "cores when idle": 3,
}
"""Each column's decimals."""


def franka_sim_command(environment: Path) -> str:
    command = environment / "bin" / "run-franka-sim-server"
    if not command.exists():
        print(f"installing franka-sim 1.1.7 into {environment}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "--quiet", "franka-sim==1.1.7"], check=True)
    return str(command.absolute())


def measure(command: Sequence[str], base_job: str, seconds: float, **environment: str) -> list[float]:
    """One value for each of COLUMNS. Rate and jitter are those of the worst client."""
    began = time.monotonic()
    with running(command, **environment) as server, contextlib.ExitStack() as stack:
        check_server(HOSTS["right"], timeout=60)
        ready = time.monotonic() - began
        family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
        start_cpu = sum(sum(each.cpu_times()[:4]) for each in family)  # with the children that have ended
        time.sleep(3)
        idle = cores_used(server.pid, 2)
        outputs = start_clients(stack, base_job, seconds)
        time.sleep(1)
        cores = cores_used(server.pid, seconds - 0.1)
        memory = sum(process.memory_info().rss for process in family) / 1e6
        results = [json.loads(output.readline()) for output in outputs]
    rate = min(each["rate"] for each in results)
    jitter = max(each["jitter"] for each in results)
    return [rate, cores, jitter, memory, ready, start_cpu, idle]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene-urdf", type=Path, required=True, help="the mobile rig from franka_description 2.6.0")
    parser.add_argument("--mesh-root", type=Path, required=True)
    parser.add_argument("--franka-sim", type=Path, default=HERE.parents[1] / ".benchmark", help="its own environment")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    # franka-sim cannot start without the visual meshes that a URDF names, and no server draws anything here.
    urdf = tempfile.NamedTemporaryFile("w", suffix=".urdf")  # noqa: SIM115
    print(re.sub(r"(?s)<visual\b.*?</visual>", "", args.scene_urdf.read_text()), file=urdf, flush=True)
    scene = ["--scene-urdf", urdf.name, "--mesh-root", str(args.mesh_root.absolute())]
    cases = {
        "sockets only": ([sys.executable, str(HERE / "sockets_only.py"), *HOSTS.values()], "read"),
        "franka-sim 1.1.7": ([franka_sim_command(args.franka_sim), "--mobile-duo", *BINDS, *scene], "read"),
        "this server, same URDF": ([*OURS, *scene], "read"),
        "this server, built-in rig with spine, base driven too": ([*OURS, *SPINE], "base"),
    }
    compileall.compile_dir(PACKAGE, quiet=1)  # as pip does for an installed package, such as franka-sim
    with tempfile.TemporaryDirectory() as empty:
        cold = measure([*OURS, *SPINE], "base", args.seconds, XDG_CACHE_HOME=empty)
    measure([*OURS, *SPINE], "base", 1)  # fills the usual cache
    rows: dict[str, list[list[float]]] = {name: [] for name in cases}
    for _ in range(args.rounds):  # interleaved, so that a noisy minute hits every server
        for name, (command, base_job) in cases.items():
            rows[name].append(measure(command, base_job, args.seconds))
    rows["the same, at its first start"] = [cold]
    print(f"| server | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for name, runs in rows.items():
        cells = [
            spread(values, decimals) if len(runs) > 1 and index < 3 else f"{statistics.median(values):.{decimals}f}"
            for index, (decimals, values) in enumerate(zip(COLUMNS.values(), zip(*runs, strict=True), strict=True))
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    for benchmark, share in ((lockstep, 1 / 3), (cell, 1 / 3), (observed, 1), (scaling, 1 / 10)):
        print()
        benchmark.report(args.seconds * share, args.rounds)


if __name__ == "__main__":
    main()
