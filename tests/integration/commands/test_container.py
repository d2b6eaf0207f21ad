"""The action's script against a stand-in for docker, and the image's entry point and rules outside a container."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.process import ROOT, SERVER, free_block

from franka_sim.apps.recording.readers import open_run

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
    environment = inputs | stand_in | {"DOCKER_STOPPED": "1f", "GITHUB_OUTPUT": "outputs"}
    return subprocess.run(
        ROOT / "scripts/start_container.sh", cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("role", ["base", "roof"])
def test_the_action_runs_as_the_runners_user_in_a_writable_workspace(tmp_path, role):
    banner = f"  role         address\n  {role}         127.0.0.10:1337\n  left         127.0.0.11:1337\nready: rig"
    done = run_action(tmp_path, f"12:00:01 warning: lost\n{banner}")
    assert (done.returncode, done.stdout) == (0, "::warning::lost\n")
    assert (tmp_path / "calls").read_text().splitlines()[:3] == [
        "ps --all --quiet --filter label=franka-rig-sim.action=rig --filter status=exited",
        "rm 1f",
        "run --detach --name rig --label franka-rig-sim.action=rig --stop-timeout 120 --network host "
        f"--user {os.getuid()}:{os.getgid()} --volume {tmp_path}:/workspace "
        "--workdir /workspace sim:1 --port 1337 --spine --record a.mcap",
    ]
    assert (tmp_path / "outputs").read_text() == "host=127.0.0.10\nport=1337\n"


def test_the_action_shows_why_the_server_has_exited_and_removes_its_container(tmp_path):
    done = run_action(tmp_path, "error: no such scene")
    assert done.returncode == 1 and done.stdout.startswith("error: no such scene\n::error::")
    assert (tmp_path / "calls").read_text().splitlines()[-2:] == ["stop rig", "rm rig"]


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


@pytest.fixture
def contained(tmp_path):
    """Runs a command under the image's rule, in a mount namespace where `host` is at `volume`, and `memory` a tmpfs."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a mount namespace")
    for name in ("host", "volume", "memory"):
        (tmp_path / name).mkdir()
    (tmp_path / "host/link").symlink_to("../memory")
    (setting,) = re.findall(r"^ENV (FRANKA_SIM_REQUIRE_VOLUME=1)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    script = f'mount --bind host volume && mount -t tmpfs tmpfs memory && cd volume && {setting} exec "$@"'

    def contained(*command):
        wrapped = ["unshare", "--mount", "sh", "-c", script, "sh", *map(str, command)]
        return subprocess.run(wrapped, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return contained


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [["--record", "../memory/a.mcap"], ["--record", "link/a.mcap"], ["--dataset-dir", "link/sets"]]
)
def test_a_result_that_would_vanish_is_refused_with_the_fix(contained, flags):
    done = contained(*SERVER, "--address-block", free_block(), *flags)
    assert done.returncode == 2 and "would be deleted with the container" in done.stderr and "--volume" in done.stderr


@pytest.mark.slow
def test_a_recording_on_a_volume_outlasts_the_container(contained, tmp_path):
    start = "server = t.start_server(['--lockstep', '--record', 'a.mcap'])"
    done = contained(
        sys.executable, "-c", f"import franka_sim.testing as t; {start}; server.api.step(9); t.stop_server(server)"
    )
    assert done.returncode == 0, done.stderr
    flight = open_run(tmp_path / "host/a.mcap")
    assert (flight.last, flight.losses) == (9, [])
