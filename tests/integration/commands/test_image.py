"""The real Dockerfile, built once with buildah, and run through a stand-in for docker: by hand and by the Action.

FRANKA_TEST_IMAGES names a folder in which the image is kept for the next run. Delete the folder to build it anew.
"""

import faulthandler
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support import base_image
from support.libfranka import drop_priority
from support.process import ROOT, free_block, wait_until

from franka_sim.apps.recording.readers import open_run
from franka_sim.client import SimClient

pytestmark = pytest.mark.slow
IMAGE = "franka-rig-sim"
STRANGER = 54321  # a user that the image does not know
CELL = """version = 1
rig = "cell"
arms.a = { robot = "fr3", tool = "robotiq-2f85" }
arms.b = { robot = "panda", position = [1.2, 0, 0] }
"""
SAFETY = """version = 1
rig = "mobile-duo"
safety.rules.room = { robot = "left", keep_inside = { size = [4, 4, 4], position = [0, 0, 0] } }
safety.rules.near = { robot = "base", protective_field = { size = [2.4, 1.8], speed = 0.1 } }
"""


class Docker:
    """The stand-in for the docker command, with its store of images and containers in a mount namespace of its own."""

    def __init__(self, store, namespace):
        path = f"{ROOT}/tests/support/on_buildah:{Path(sys.executable).parent}:{os.environ['PATH']}"
        self._prefix = ["nsenter", f"--target={namespace}", "--mount", "env"]
        self._variables = {"PATH": path, "DOCKER_STORE": str(store)}

    def beside(self, *command, folder=ROOT, **variables):
        """Runs a command that can use docker, and returns what it has printed."""
        drop_priority()  # buildah spins for minutes at real-time priority
        command = [*self._prefix, f"--chdir={folder}", *map(str, command)]
        environment = os.environ | self._variables | variables
        done = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=1800
        )
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    def __call__(self, *words):
        return self.beside("docker", *words)

    def inspect(self, field):
        return json.loads(self("inspect", "--format", f"{{{{{field}}}}}", "franka-sim"))

    def start(self, options, *flags):
        """Returns the block of addresses, once the server is ready or has exited."""
        block = free_block()
        options = ["--detach", "--name", "franka-sim", "--network", "host", "--stop-timeout", 120, *options]
        self("run", *options, f"--env=FRANKA_SIM_API={block}.1:8337", IMAGE, "--address-block", block, *flags)
        wait_until(lambda: "ready: " in self("logs", "franka-sim") or not self.inspect(".State.Running"), 150)
        return block

    def stop(self):
        """Stops the server, and checks that it has compiled nothing, warned of nothing, and ended cleanly."""
        family = self.processes()
        self("stop", "franka-sim")
        log = self("logs", "franka-sim")
        assert "ready: " in log and log.endswith("stopped"), log
        assert not re.search("compiling|warning:|note:|Traceback", log), log
        assert self.inspect(".State.ExitCode") == 0
        assert not psutil.wait_procs(family, 60)[1]

    def processes(self):
        """The container's processes."""
        first = psutil.Process(self.inspect(".State.Pid"))
        return [first, *first.children(recursive=True)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if os.getuid() or not all(map(shutil.which, ("buildah", "mmdebstrap"))):
        pytest.skip("needs root, buildah and mmdebstrap")
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a mount namespace")
    if not base_image.mirror():
        pytest.skip(f"needs an apt source for Debian {base_image.RELEASE}")
    faulthandler.cancel_dump_traceback_later()  # the build outlasts pytest's limit for a test, and has its own
    kept = os.environ.get("FRANKA_TEST_IMAGES")
    store = Path(kept).absolute() if kept else tmp_path_factory.mktemp("images")
    store.mkdir(exist_ok=True)
    # vfs copies every file for each container, which is far quicker in memory, where it takes up to 7 GB.
    # The mount cannot outlive pytest.
    mount = "true" if kept or psutil.virtual_memory().available < 12e9 else "mount -t tmpfs -o size=12g tmpfs"
    hold = ["unshare", "--mount", "sh", "-c", f'{mount} "$0"; echo; exec cat', store]
    try:
        with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            holder.stdout.readline()
            docker = Docker(store, holder.pid)
            if not any(store.iterdir()):
                docker.beside(sys.executable, base_image.__file__, store)
                # This also shows that a container's log would say so, if it had to compile.
                assert "compiling" in docker("build", "--tag", IMAGE, ROOT)
            yield docker
    finally:
        if not kept:
            shutil.rmtree(store)


@pytest.fixture
def docker(built):
    yield built
    for name in built("ps", "--all", "--quiet").split():
        print(built("logs", name))
        built("rm", "--force", name)


def workspace(folder, user):
    """The options that run the image as this user, with this folder as its volume."""
    os.chown(folder, user, user)
    return [f"--volume={folder}:/workspace", *([f"--user={user}:{user}"] if user != 1000 else [])]


@pytest.mark.parametrize("user", [1000, STRANGER])
def test_an_ordinary_user_runs_the_mobile_rig_and_it_is_driven_from_outside(docker, tmp_path, user):
    pytest.importorskip("pylibfranka")
    block = docker.start(workspace(tmp_path, user), "--mobile-duo", "--spine", "--lockstep", "--record", "drive.mcap")
    assert {each.uids().effective for each in docker.processes()} == {user}
    kind, *health_check = docker.inspect("json .Config")["Healthcheck"]["Test"]
    assert kind == "CMD"
    docker("exec", "franka-sim", *health_check)

    hosts = [f"--{role}={block}.{10 + index}" for index, role in enumerate(("base", "left", "right", "spine"))]
    said = subprocess.check_output([sys.executable, ROOT / "examples/drive_rig.py", *hosts], text=True, timeout=120)
    assert "at 200 mm" in said
    assert float(re.search(r"base is at (\S+)", said)[1]) == pytest.approx(0.27, abs=0.03)
    docker.stop()
    flight = open_run(tmp_path / "drive.mcap")
    assert flight.last >= 3000 and flight.losses == []
    assert (tmp_path / "drive.mcap").stat().st_uid == user


@pytest.mark.parametrize("flags", ["", "--scene droid-can", "--scene safety.toml", "--scene fetch --web"])
def test_other_rigs_and_scenes_start_without_compiling(docker, tmp_path, flags):
    (tmp_path / "safety.toml").write_text(SAFETY)
    block = docker.start(workspace(tmp_path, STRANGER), "--lockstep", *flags.split())
    SimClient(f"{block}.1:8337").step(50)
    docker.stop()


def test_a_recording_without_a_volume_is_refused(docker):
    docker.start([], "--record", "lost.mcap")
    assert docker.inspect(".State.ExitCode") == 2
    assert "would be deleted with the container" in docker("logs", "franka-sim")


def run_action(docker, folder, **given):
    """Runs action.yml's step as a runner would, whose user is STRANGER. Returns what it printed, and its outputs."""
    action = pytest.importorskip("ruamel.yaml").YAML().load(ROOT / "action.yml")
    inputs = {name: each["default"] for name, each in action["inputs"].items()} | given
    (step,) = action["runs"]["steps"]
    variables = {name: inputs[re.fullmatch(r"\${{ inputs\.(.*) }}", each)[1]] for name, each in step["env"].items()}
    (outputs := folder / "outputs").write_text("")
    runner = {"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_OUTPUT": str(outputs), "RUNNER_NAME": "one"}
    script = f"id() {{ echo {STRANGER}; }}; export -f id; {step['run']}"
    said = docker.beside("bash", "-ec", script, folder=folder, **variables, **runner)
    return said, dict(line.split("=") for line in outputs.read_text().split())


def test_the_action_starts_a_cell_after_a_cancelled_job_and_after_a_finished_one(docker, tmp_path):
    pylibfranka = pytest.importorskip("pylibfranka")
    os.chown(tmp_path, STRANGER, STRANGER)
    (tmp_path / "cell.toml").write_text(CELL)
    block = free_block()
    for job in ("cancelled", "finished", "last"):
        args = f"--scene cell.toml --lockstep --address-block {block} --record {job}.mcap"
        said, outputs = run_action(docker, tmp_path, image=IMAGE, args=args)
        assert "franka-sim: ready: " in said and "compiling" not in said
        assert ("::notice::stopping the container" in said) == (job == "finished")
        assert outputs == {"host": f"{block}.21", "port": "1337"}
        state = pylibfranka.Robot(outputs["host"], pylibfranka.RealtimeConfig.kIgnore).read_once()
        assert state.robot_mode == pylibfranka.RobotMode.Idle
        SimClient(f"{block}.1:8337").step(9)
        if job != "cancelled":
            docker.stop()
    flights = map(open_run, tmp_path.glob("*.mcap"))
    assert [(flight.last, flight.losses) for flight in flights] == [(9, [])] * 3
