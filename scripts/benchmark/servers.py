"""What the benchmarks share: running a server and its clients, and reporting."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

import psutil

HERE = Path(__file__).parent
BLOCK = "127.0.77"
HOSTS = {role: f"{BLOCK}.{last}" for role, last in (("base", 10), ("left", 11), ("right", 12))}
BINDS = [word for role, host in HOSTS.items() for word in ("--bind", f"{role}={host}")]
OURS = [sys.executable, "-m", "franka_sim.run_server", "--mobile-duo", "--address-block", BLOCK]


@contextlib.contextmanager
def running(command: Sequence[str], **environment: str) -> Iterator["subprocess.Popen[bytes]"]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=os.environ | environment)
        try:
            yield server
        except Exception:
            log.seek(0)
            print(log.read()[-3000:].decode(errors="replace"), file=sys.stderr)
            raise
        finally:
            server.kill()
            server.wait()


def start_clients(
    stack: contextlib.ExitStack, base_job: str, seconds: float, hosts: dict[str, str] = HOSTS
) -> list[IO[str]]:
    """Starts one client for each robot. Returns their outputs, on which each prints its measurements at its end."""
    clients = []
    for role, host in hosts.items():
        job = [sys.executable, str(HERE / "client.py"), host, base_job if role == "base" else "arm", str(seconds)]
        client = stack.enter_context(subprocess.Popen(job, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        stack.callback(client.kill)
        assert client.stdin and client.stdout
        clients.append((client.stdin, client.stdout))
    for _, output in clients:
        output.readline()
    for go, _ in clients:
        print(file=go, flush=True)
    return [output for _, output in clients]


def cores_used(pid: int, seconds: float) -> float:
    """The cores that a process and its children use over the next seconds."""
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    before = sum(sum(each.cpu_times()[:2]) for each in family)
    began = time.monotonic()
    time.sleep(seconds)
    return float(sum(sum(each.cpu_times()[:2]) for each in family) - before) / (time.monotonic() - began)


def spread(values: Sequence[float], decimals: int) -> str:
    """The median, and the range in brackets."""
    return f"{statistics.median(values):.{decimals}f} ({min(values):.{decimals}f} to {max(values):.{decimals}f})"


def run_from_command_line(report: Callable[[float, int], None], seconds: float, rounds: int = 5) -> None:
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--seconds", type=float, default=seconds)
    parser.add_argument("--rounds", type=int, default=rounds)
    args = parser.parse_args()
    report(args.seconds, args.rounds)
