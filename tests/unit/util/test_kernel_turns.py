"""Processes that compile into one cache at the same time."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.process import script

from franka_sim._util.machine_code import turns
from franka_sim._util.machine_code.turns import in_turn

ENTRIES = {"a": "entry-a", "b": "entry-b", "c": "entry-c"}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "franka-rig-sim"


@pytest.fixture
def other():
    """A process that is compiling module a."""
    program = Path(__file__).with_name("programs") / "claim.py"
    with subprocess.Popen([sys.executable, program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"a\n"
        yield process
        process.kill()


def never():
    pytest.fail("it waited")


@pytest.mark.parametrize("writable", [True, False])
def test_a_process_alone_keeps_the_order(cache, writable):
    if not writable:
        cache.touch()
    assert list(in_turn(ENTRIES, never)) == ["a", "b", "c"]


def test_a_claimed_module_is_put_off_until_the_claim_ends(other):
    assert list(in_turn(ENTRIES, other.kill)) == ["c", "b", "a"]
    assert other.wait() == -signal.SIGKILL


def test_a_frozen_process_is_not_waited_for_for_ever(other, monkeypatch):
    order = in_turn(ENTRIES, lambda: None)
    assert next(order) == "c"
    monkeypatch.setattr(turns, "_PATIENCE", 0.1)
    assert (list(order), other.poll()) == (["b", "a"], None)


def test_a_full_cache_is_read_without_a_claim(cache, other):
    for entry in ENTRIES.values():
        (cache / entry).mkdir()
    assert list(in_turn(ENTRIES, never)) == ["a", "b", "c"]


@pytest.mark.slow
@pytest.mark.skipif(os.cpu_count() == 1, reason="one core gets no helper")
def test_the_helper_ends_with_a_process_that_is_killed():
    command = [script("franka-sim"), "plant", "--for", "1ms", "--csv", os.devnull]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert b"compiling" in process.stderr.readline()
        (helper,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.kill()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while Path(f"/proc/{helper}/stat").read_text().split()[2] != "Z":
            time.sleep(0.05)
    assert len(list(Path(os.environ["XDG_CACHE_HOME"]).glob("*/kernels-*"))) < 10  # of over 20


@pytest.mark.slow
def test_code_that_several_processes_compiled_gives_the_same_run(tmp_path):
    def run(name, cache):
        command = [script("franka-sim"), "plant", "--scene", "fetch", "--for", "300ms", "--csv", tmp_path / name]
        return subprocess.Popen(command, env=os.environ | {"XDG_CACHE_HOME": str(cache)})

    runs = {"first": run("first", tmp_path), "second": run("second", tmp_path), "alone": run("alone", os.devnull)}
    assert [process.wait() for process in runs.values()] == [0, 0, 0]
    assert len({(tmp_path / name).read_bytes() for name in runs}) == 1
