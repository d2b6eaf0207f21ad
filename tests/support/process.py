"""Real server processes, each on a block of loopback addresses of its own.

Some tests read data that is not ours to ship, from the folder that FRANKA_TEST_DATA names:

    franka_description/             Franka's package at 2.8.0, with the collision meshes of 2.6.0 and 1.0.1 under their
                                    old paths
    urdf/description-2.8.0/         URDFs expanded from it
    urdf/franka_ros2-3.4.0/         the URDFs in that project's tests
    urdf/libfranka-0.21.2/          the same for libfranka
    users_descriptions/             moveit_resources/ and franka_ros/, with their Panda and FR3 descriptions
    real_panda/                     logs of a real Panda (docs/dynamics.md)
    real_fr3/pd_sine.npz            a log of a real FR3 (docs/dynamics.md)
    real_droid/                     real DROID episodes, such as episode_0.npz (docs/droid.md)
    ../reference/fci-layouts.json   struct layouts measured on libfranka's headers
"""

import ctypes.util
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from franka_sim.client import SimClient
from franka_sim.world.scene.loader import load_scene

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("FRANKA_TEST_DATA", ROOT.parent / "shared" / "data"))
SERVER = [sys.executable, "-m", "franka_sim.run_server"]
PHYSICS = os.environ.get("FRANKA_TEST_PHYSICS", "mujoco")
PATIENCE = 1 if PHYSICS == "mujoco" else 8  # Genesis may have to compile
_blocks = itertools.count(1)


def needs_data(path):
    return pytest.mark.skipif(
        not (DATA / path).exists(), reason=f"FRANKA_TEST_DATA has no {path} (docs/development.md)"
    )


needs_gl = pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs libosmesa6")


def script(name):
    return str(Path(sys.executable).with_name(name))


def free_block():
    return f"127.{100 + os.getpid() % 100}.{next(_blocks)}"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
    return result


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Process:
    def __init__(self, command, **popen):
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(command, stdout=self._output, stderr=subprocess.STDOUT, **popen)

    @property
    def log(self):
        return os.pread(self._output.fileno(), 1 << 24, 0).decode()

    def expect(self, pattern, seconds=60):
        wait_until(lambda: re.search(pattern, self.log) or self.process.poll() is not None, seconds)
        match = re.search(pattern, self.log)
        assert match, self.log
        return match

    def child(self, word):
        return self.children(word)[0]

    def children(self, word):
        """The descendants whose command lines have that word."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        return [each for each in family if any(word in part for part in each.cmdline())]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()
            log = self.log
            print(log)
            self._output.close()
        assert "Traceback" not in log


class Server(Process):
    def __init__(self, *args, command=SERVER, **popen):
        block = free_block()
        scene = "mobile-duo" if "--mobile-duo" in args else "duo" if "--duo" in args else "single"
        roles = load_scene(args[args.index("--scene") + 1] if "--scene" in args else scene).preset.hosts
        self.hosts = {role: f"{block}.{10 + index}" for index, role in enumerate(roles)}
        flags = [word for role, host in self.hosts.items() for word in ("--bind", f"{role}={host}")]
        flags += ["--address-block", block, "--physics", PHYSICS]
        self.api = SimClient(f"{block}.1:8337")
        if "--spine" in args:
            self.spine = f"{block}.13:8443"
            flags += ["--spine-host", f"{block}.13", "--spine-port", "8443"]
        super().__init__([*command, *map(str, args), *flags], **popen)
        self.expect("ready: ", 120 * PATIENCE)

    def solve(self, example):
        """Runs one of the tasks' solutions."""
        variables = {f"FRANKA_SIM_{name.upper()}": at for name, at in {**self.hosts, "api": self.api.url}.items()}
        subprocess.run(
            [sys.executable, ROOT / "examples" / example],
            env=os.environ | variables,
            check=True,
            timeout=120 * PATIENCE,
        )
