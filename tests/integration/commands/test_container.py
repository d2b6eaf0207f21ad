"""The action's script against a stand-in for docker, and the image's entry point outside a container."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.process import ROOT

ENTRYPOINT = ROOT / "scripts" / "container_entrypoint.sh"
STRANGER = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
needs_root = pytest.mark.skipif(
    not (os.getuid() == 0 and shutil.which("setcap") and shutil.which("setpriv")),
    reason="needs root, setcap and setpriv",
)


def run_action(folder, log):
    inputs = {
        "IMAGE": "sim",
        "TAG": "1",
        "PORT": "1337",
        "NAME": "rig",
        "WAIT": "9",
        "ARGS": "--spine\n--record a.mcap",
    }
    stand_in = {"PATH": f"{ROOT}/tests/support:{os.environ['PATH']}", "DOCKER_CALLS": "calls", "DOCKER_LOG": log}
    environment = inputs | stand_in | {"GITHUB_OUTPUT": "outputs"}
    return subprocess.run(
        ROOT / "scripts/start_container.sh", cwd=folder, env=environment, capture_output=True, text=True
    )


def test_the_action_runs_as_the_runners_user_in_a_writable_workspace(tmp_path):
    done = run_action(tmp_path, "warning: lost\n  base         127.0.0.10:1337\nready: mobile-duo")
    assert (done.returncode, done.stdout) == (0, "::warning::lost\n")
    assert (tmp_path / "calls").read_text().splitlines()[0] == (
        f"run --detach --name rig --network host --user {os.getuid()}:{os.getgid()} --volume {tmp_path}:/workspace "
        "--workdir /workspace sim:1 --port 1337 --spine --record a.mcap"
    )
    assert (tmp_path / "outputs").read_text() == "host=127.0.0.10\nport=1337\n"


def test_the_action_shows_why_the_server_has_exited(tmp_path):
    done = run_action(tmp_path, "error: no such scene")
    assert done.returncode == 1 and done.stdout.startswith("error: no such scene\n::error::")


@pytest.fixture
def enter():
    """Runs the entry point as a user with no passwd entry. In the server's place, it prints its capabilities."""

    def enter(*flags, limits=()):
        command = [*STRANGER, *limits, "env", ENTRYPOINT.name, *flags]
        return subprocess.run(command, cwd="/", env={"PATH": f"{folder}:{os.defpath}"}, capture_output=True, text=True)

    with tempfile.TemporaryDirectory() as name:  # only root may enter the parents of tmp_path
        (folder := Path(name)).chmod(0o755)
        shutil.copy(ENTRYPOINT, folder)
        shutil.copy(ROOT / "tests/support/capabilities", folder / "run-franka-sim-server")
        setpriv = shutil.copy(shutil.which("setpriv"), folder / "setpriv-bind")
        refused = subprocess.run(["setcap", "cap_net_bind_service=p", setpriv]).returncode
        if refused or os.statvfs(folder).f_flag & os.ST_NOSUID:
            pytest.skip("file capabilities do not work in the temporary folder")
        yield enter


@needs_root
@pytest.mark.parametrize(
    ("flag", "limits", "granted", "noted"),
    [
        ("--spine", [], True, False),
        ("--desk", [], True, False),
        ("--duo", [], False, False),
        ("--spine", ["--no-new-privs"], False, True),
        ("--spine", ["--bounding-set=-net_bind_service"], False, True),
    ],
)
def test_the_server_gets_the_right_to_bind_port_443_or_a_note(enter, flag, limits, granted, noted):
    done = enter(flag, limits=limits)
    assert int(done.stdout, 16) == (1 << 10 if granted else 0)  # CAP_NET_BIND_SERVICE
    assert ("NET_BIND_SERVICE" in done.stderr) == noted


@needs_root
@pytest.mark.parametrize("flags", [["--record", "/usr/a.mcap"], ["--dataset-dir=/usr/new/sets"]])
def test_an_unwritable_output_is_refused_with_the_fix(enter, flags):
    done = enter(*flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert "user 54321 cannot write to /usr in" in done.stderr and "--volume" in done.stderr
