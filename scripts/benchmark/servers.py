"""Runs a server for a benchmark."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

HERE = Path(__file__).parent


@contextlib.contextmanager
def running(command: Sequence[str], environment: dict[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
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


def cpu_seconds(server: psutil.Process) -> float:
    """With its children."""
    return float(sum(sum(process.cpu_times()[:2]) for process in (server, *server.children(recursive=True))))
