"""What the fault scripts share: a server on loopback addresses of its own, clients, and a verdict."""

import contextlib
import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from franka_sim.testing import FrankaSimProcess, start_server, stop_server

_failures: list[str] = []


def check(holds: object, claim: str) -> None:
    print(f"{'ok    ' if holds else 'FAILED'} {claim}", flush=True)
    if not holds:
        _failures.append(claim)


def verdict() -> int:
    return 1 if _failures else 0


def eventually(condition: Callable[[], object], seconds: float = 10) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


@contextlib.contextmanager
def serving(*flags: object) -> Iterator[FrankaSimProcess]:
    server, failures = start_server(flags), len(_failures)
    try:
        yield server
    finally:
        stop_server(server)
        check("Traceback" not in server.log_path.read_text(errors="replace"), "the log has no traceback")
        if len(_failures) > failures or sys.exception():
            print(f"the log is in {server.log_path}")
        else:
            server.log_path.unlink()


def family(server: FrankaSimProcess) -> list[psutil.Process]:
    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children(recursive=True)]


def footprint(server: FrankaSimProcess) -> tuple[float, int]:
    """Resident megabytes and open files, of all its processes."""
    processes = family(server)
    return sum(each.memory_info().rss for each in processes) / 1e6, sum(each.num_fds() for each in processes)


class Mover:
    """mover.py, or another client with its habits, in a process of its own."""

    def __init__(self, server: FrankaSimProcess, role: str, *arguments: float, program: str = "mover.py") -> None:
        job = "base" if role == "base" else "arm"
        command = [
            sys.executable,
            str(Path(__file__).with_name(program)),
            server.hosts[role],
            job,
            *map(str, arguments),
        ]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.moving = threading.Event()
        self.motions: list[dict[str, Any]] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> "Mover":
        return self

    def finish(self) -> None:
        """This motion is its last."""
        assert self.process.stdin
        self.process.stdin.close()

    def __exit__(self, *_: object) -> None:
        self.finish()
        self._reader.join(120)
        if self._reader.is_alive():
            self.motions.append({"error": "it hangs"})
        self.process.kill()
        self.process.wait()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if line.startswith("{"):
                    self.motions.append(json.loads(line))
                self.moving.set()


def check_undisturbed(name: str, motions: list[dict[str, Any]]) -> None:
    errors = [motion["error"] for motion in motions if "error" in motion]
    check(motions and not errors, f"{name}: {len(motions)} motions, errors: {errors or 'none'}")
    if done := [motion for motion in motions if "error" not in motion]:
        gap, rates = max(motion["gap"] for motion in done), [motion["rate"] for motion in done]
        pace = f"at {min(rates):.3f} to {max(rates):.3f} of real time"
        check(gap < 1e-3, f"{name}: within {gap * 1000:.3f} mrad or mm of its first path, {pace}")
