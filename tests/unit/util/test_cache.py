"""A damaged, full or read-only cache, and no home folder."""

import argparse
import errno
import importlib
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from support.process import script

from franka_sim import SetupError
from franka_sim._util import cache as _cache
from franka_sim._util import jit as _jit
from franka_sim._util.cache import cached_files, cached_folder
from franka_sim._util.paths import SCENES
from franka_sim.cli import values
from franka_sim.robot.description.packages import Packages
from franka_sim.robot.description.sources import Variant, read_urdf
from franka_sim.robot.native.compiler import shared_object
from franka_sim.server.services.tls import server_context
from franka_sim.world.scene.loader import load_scene

FILES = {"a": b"first", "b": b"second"}
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "empty": lambda path: os.truncate(path, 0),
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "garbage": lambda path: path.write_bytes(b"\xff" * 99),
    "flipped": flip,
    "missing": Path.unlink,
}
damages = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, as a new process would find it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("_unsaved", "_temporary", "_logged"):
        monkeypatch.setattr(_cache, name, type(getattr(_cache, name))())
    return tmp_path / "cache" / "franka-rig-sim"


def fail_writes(monkeypatch, folder, code, after=0):
    """Root may write anywhere, so permissions cannot stand in for such a disk."""
    write, count = Path.write_bytes, iter(range(after))

    def write_bytes(path, data):
        if folder in path.parents and next(count, None) is None:
            raise OSError(code, os.strerror(code))
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", write_bytes)


def entries(cache):
    return [name for name in os.listdir(cache) if name != "locks"]


def never():
    pytest.fail("it was built again")


@damages
def test_a_damaged_urdf_is_rebuilt_with_one_line(cache, caplog, damage):
    def read_both():
        path = SCENES / "single.urdf.xacro"
        return [read_urdf(path, Packages(path), Variant(tool)) for tool in (None, {"hand": "true"})]

    good = read_both()
    for path in cache.glob("*/urdf"):
        damage(path)
    assert read_both() == good
    assert sorted(path.read_text() for path in cache.glob("*/urdf")) == sorted(good)
    assert caplog.messages == [f"the cache in {cache} had damaged files; they are rebuilt"]


@needs_compiler
@damages
def test_a_damaged_library_is_rebuilt(damage):
    path = shared_object("int answer(void) { return 42; }")
    good = path.read_bytes()
    damage(path)
    assert shared_object("int answer(void) { return 42; }").read_bytes() == good


@damages
@pytest.mark.parametrize("file", ["cert.pem", "key.pem", "checksum"])
def test_a_certificate_is_replaced_only_if_it_is_damaged_itself(damage, file):
    _, path = server_context(["127.0.0.13"], None, None)
    before = path.read_bytes()
    damage(path.with_name(file))
    assert server_context(["127.0.0.13"], None, None)[1] == path
    assert (path.read_bytes() == before) == (file == "checksum")
    assert path.parent.stat().st_mode & 0o077 == 0


def test_a_file_in_the_place_of_an_entry_is_replaced(cache):
    cache.mkdir(parents=True)
    (cache / "entry").touch()
    assert cached_files("entry", FILES.copy) == cached_files("entry", never) == FILES
    assert entries(cache) == ["entry"]


@pytest.mark.parametrize(("code", "after"), [(errno.EROFS, 0), (errno.ENOSPC, 1)], ids=["read-only", "fills"])
def test_an_unwritable_cache_is_read_and_what_it_lacks_is_gone_without(cache, monkeypatch, caplog, code, after):
    cached_files("old", FILES.copy)
    fail_writes(monkeypatch, cache, code, after)
    assert cached_folder("old", never) == cache / "old" and not caplog.messages
    assert cached_files("new", FILES.copy) == cached_files("new", never) == FILES
    assert (cached_folder("other", FILES.copy) / "b").read_bytes() == b"second"
    (message,) = caplog.messages
    assert f"{cache} ({os.strerror(code)})" in message and "XDG_CACHE_HOME" in message
    assert entries(cache) == ["old"]


def test_with_no_space_anywhere_only_what_must_be_a_file_is_refused(tmp_path, monkeypatch):
    fail_writes(monkeypatch, tmp_path, errno.ENOSPC)
    assert cached_files("entry", FILES.copy) == FILES
    with pytest.raises(SetupError, match=r"No space left on device.*XDG_CACHE_HOME"):
        cached_folder("entry", never)


@pytest.mark.parametrize("damaged", [False, True])
def test_those_that_build_at_once_all_get_the_same(cache, damaged):
    if damaged:
        flip(cached_folder("entry", FILES.copy) / "a")
    together = Barrier(6)

    def build():
        return {"a": bytes([together.wait(60)])}

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: cached_files("entry", build), range(6)))
    assert results == [cached_files("entry", never)] * 6 and entries(cache) == ["entry"]


@pytest.mark.parametrize(
    ("given", "base"), [("", ".cache"), ("ci", "work/ci"), ("~/other", "other"), ("/var/c", "/var/c")]
)
def test_the_cache_is_where_the_manual_says(tmp_path, monkeypatch, given, base):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", given)
    assert _cache.cache_dir() == tmp_path / base / "franka-rig-sim"


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """No HOME, and a user id with no passwd entry, in an empty working folder."""
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("variables", [{}, {"HOME": "absent"}, {"XDG_CACHE_HOME": "~/.cache"}], ids=str)
def test_with_no_home_folder_nothing_is_created(homeless, monkeypatch, caplog, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert cached_files("entry", FILES.copy) == FILES
    assert not os.listdir() and "no home folder" in caplog.text


def test_with_no_home_folder_a_path_in_it_is_refused_by_name(homeless):
    with pytest.raises(argparse.ArgumentTypeError, match="no home folder"):
        values.path("~/out.csv")
    with pytest.raises(SetupError, match=r"cannot read ~/scene\.toml"):
        load_scene("~/scene.toml")
    Path("scene.toml").write_text('version = 1\nrig = "single"\nobjects.mug = {mjcf = "~/m.xml", position = [1, 0, 0]}')
    with pytest.raises(SetupError, match=r"there is no file .*~/m\.xml"):
        load_scene("scene.toml")


@needs_compiler
def test_ignore_realtime_works_without_a_cache_and_leaves_nothing(tmp_path):
    command = [script("franka-sim"), "ignore-realtime", "sh", "-c", "cat /proc/self/maps; true"]
    environment = os.environ | {"XDG_CACHE_HOME": os.devnull, "TMPDIR": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "library.so" in done.stdout and len(done.stderr.splitlines()) == 1 and not os.listdir(tmp_path)


@pytest.fixture
def start(tmp_path, monkeypatch, caplog):
    """Imports a copy of tests/support/tiny anew. Returns its kernel's result, and whether it had to compile."""
    shutil.copytree(Path(__file__).parents[2] / "support" / "tiny", tmp_path / "tiny")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    caplog.set_level("INFO", "franka_sim")

    def start():
        caplog.clear()
        monkeypatch.setattr(_jit, "_kernels", [])
        kernel = importlib.import_module("tiny.kernels").scaled
        _jit.compile_kernels()
        for name in [name for name in sys.modules if name.split(".")[0] == "tiny"]:
            del sys.modules[name]
        return kernel(2.0), "compiling" in caplog.text

    return start


def test_damaged_machine_code_is_never_loaded(start, cache):
    assert [start(), start()] == [(6, True), (6, False)]
    for damage in DAMAGE.values():
        damage(next(cache.rglob("kernels.o")))
        assert [start(), start()] == [(6, True), (6, False)]


def test_kernels_are_compiled_anew_after_an_edit_to_what_they_import_and_to_nothing_else(start, tmp_path):
    assert start() == (6, True)
    (tmp_path / "tiny" / "viewer.py").write_text("WIDTH = 640\n")
    assert start() == (6, False)
    (tmp_path / "tiny" / "nested" / "constants.py").write_text("GAIN = 5.0\n")
    assert start() == (10, True)
