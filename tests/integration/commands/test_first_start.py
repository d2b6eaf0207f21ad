"""A start with an empty cache: waiting for it, stopping it, and what it leaves for the next."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.process import ROOT, SERVER, Process, free_block, gone, script, wait_until

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "franka-rig-sim"


def test_the_check_tells_of_the_compiling_and_the_next_start_needs_no_compiler(franka, cache):
    host = f"{(block := free_block())}.1"
    with Process([*SERVER, "--address-block", block]) as server:
        check = subprocess.run([script("franka-sim-check"), "--host", host], capture_output=True, text=True)
        assert check.returncode == 0 and "waiting: compiling the 1 kHz kernels" in check.stderr, check
        subprocess.run([sys.executable, ROOT / "examples/move_arm.py", host], check=True, timeout=60)
        assert "compiling" not in server.log.partition("ready: ")[2]
    code = b"".join(path.read_bytes() for path in cache.glob("kernels-*/*.o"))
    assert b"arm.impedance" in code and b"mobile.swerve" not in code and b"tasks.gauge" not in code
    with Process([*SERVER, "--address-block", block]) as server:
        server.expect("ready: ")
        assert "compiling" not in server.log
        assert not [each.path for each in psutil.Process(server.process.pid).memory_maps() if "/numba/" in each.path]


def test_the_plugin_tells_of_the_compiling(cache, tmp_path):
    (tmp_path / "test_mine.py").write_text("def test_it(franka_rig):\n    assert franka_rig.api.health()\n")
    with Process([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path) as run:
        run.expect("franka-sim: waiting for the server: .*compiling the 1 kHz kernels", 120)
        family = psutil.Process(run.process.pid).children(recursive=True)
    wait_until(lambda: all(map(gone, family)))


@pytest.mark.parametrize(
    ("command", "moment", "number"),
    [
        (SERVER, "compiling", signal.SIGINT),
        (SERVER, r"(?s)compiling.*compiling", signal.SIGTERM),
        ([sys.executable, PROGRAMS / "stuck_start.py"], "stuck", signal.SIGINT),
    ],
    ids=["early", "compiling", "in C"],
)
def test_a_signal_before_ready_stops_as_one_after_it(cache, tmp_path, command, moment, number):
    flags = ["--mobile-duo", "--spine", "--spine-port", "8443", "--web", "--record", tmp_path / "run.mcap"]
    with Process([*command, *flags, "--address-block", free_block()]) as server:
        server.expect(moment, 120)
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.send_signal(number)
        assert server.process.wait(60) == 0
        wait_until(lambda: all(map(gone, family)))
        assert server.log.endswith("stopped\n") and "ready" not in server.log and len(family) >= 3
    assert not (tmp_path / "run.mcap").exists()


def test_compile_refuses_a_cache_that_it_cannot_write():
    environment = os.environ | {"XDG_CACHE_HOME": os.devnull}
    done = subprocess.run([script("franka-sim"), "compile"], env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "point XDG_CACHE_HOME at a writable folder" in done.stderr
