"""The Action's script against a scripted docker, its linters, and the image's entry point and rules on their own."""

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
LINTERS = f"{sys.prefix}/linters/bin:{os.environ['PATH']}"
BANNER = "  role         address\n  roof         127.0.0.10:1337\nready: rig"


def run_action(folder, log, **changes):
    inputs = {
        "IMAGE": "sim",
        "TAG": "1",
        "PORT": "1337",
        "NAME": "rig",
        "WAIT": "1",
        "ARGS": "--spine\n--record a.mcap",
    }
    runner = {"PATH": f"{ROOT}/tests/support:{os.environ['PATH']}", "GITHUB_OUTPUT": "outputs", "RUNNER_NAME": "one"}
    docker = {"DOCKER_CALLS": "calls", "DOCKER_LOG": log, "DOCKER_FINDS": "nothing", "DOCKER_RUNNING": "true"}
    (folder / "calls").touch()
    environment = inputs | runner | docker | changes
    done = subprocess.run(
        ROOT / "scripts/start_container.sh", cwd=folder, env=environment, capture_output=True, text=True
    )
    assert not done.stderr
    return done, (folder / "calls").read_text().splitlines()


def test_the_action_runs_as_the_runners_user_in_a_writable_workspace(tmp_path):
    done, calls = run_action(tmp_path, BANNER)
    assert done.returncode == 0
    assert calls[3] == (
        "run --detach --name rig --label franka-rig-sim.action=rig --label franka-rig-sim.runner=one "
        f"--stop-timeout 120 --network host --user {os.getuid()}:{os.getgid()} --volume {tmp_path}:/workspace "
        "--workdir /workspace sim:1 --port 1337 --spine --record a.mcap"
    )
    assert (tmp_path / "outputs").read_text() == "host=127.0.0.10\nport=1337\n"


def test_the_action_keeps_the_token_out_of_the_workflows_log(tmp_path):
    rows = "  API token    s3cret\n  viewer       http://0.0.0.0:8080/?token=s3cret\nready: "
    done, _ = run_action(tmp_path, BANNER.replace("ready: ", rows))
    assert done.returncode == 0 and "s3cret" not in done.stdout and done.stdout.count("(hidden)") == 2


def test_the_action_builds_the_image_unless_it_is_given_one(tmp_path):
    done, calls = run_action(tmp_path, BANNER, IMAGE="")
    assert done.returncode == 0 and calls[3] == f"build --tag franka-rig-sim:1 {ROOT}/scripts/.."
    assert " franka-rig-sim:1 " in calls[4]


@pytest.mark.slow
def test_the_action_waits_and_says_why_for_as_long_as_the_server_makes_progress(tmp_path):
    """The log gains a line for each half second at most, so the start takes four times the timeout or more."""
    steps = [f"12:00:01 compiling {step} of 6" for step in range(6)]
    done, _ = run_action(tmp_path, "\n".join(["12:00:01 warning: lost", *steps, BANNER]))
    shown = [f"rig: {line}" for line in [*steps, *BANNER.splitlines()]]
    assert (done.returncode, done.stdout.splitlines()) == (0, ["::warning::lost", *shown])


@pytest.mark.slow
@pytest.mark.parametrize("log", ["", "compiling"])
def test_the_action_gives_up_on_a_server_that_makes_no_progress(tmp_path, log):
    done, calls = run_action(tmp_path, log)
    assert done.returncode == 1 and "::error::the server has made no progress for 1 s" in done.stdout
    assert calls[-1] == "rm --force rig"


def test_the_action_shows_why_the_server_has_exited_and_removes_its_container(tmp_path):
    done, calls = run_action(tmp_path, "starting\nerror: no such scene", DOCKER_RUNNING="false")
    assert done.returncode == 1 and "rig: error: no such scene\n::error::the server has exited" in done.stdout
    assert calls[-1] == "rm --force rig"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"DOCKER_FINDS": "*action=rig"}, "another runner's container rig is running"),
        *(({"WAIT": wait}, "wait-timeout must be a whole number") for wait in ("90s", "1.5", "0", "100000")),
    ],
)
def test_the_action_refuses_before_it_touches_a_container(tmp_path, changes, cause):
    done, calls = run_action(tmp_path, BANNER, **changes)
    assert done.returncode == 1 and done.stdout.startswith(f"::error::{cause}")
    assert all(call.startswith("ps ") for call in calls)


@pytest.mark.skipif(not shutil.which("actionlint", path=LINTERS), reason="needs actionlint, which .ci/run installs")
@pytest.mark.parametrize(
    ("right", "wrong"),
    [("", ""), ("args:", "flags:"), ("outputs.host", "outputs.address")],
    ids=["as it is", "no such input", "no such output"],
)
def test_actionlint_checks_the_manuals_workflow_against_the_action(tmp_path, right, wrong):
    (workflow,) = re.findall(r"(?ms)^```yaml\n(.*?)^```$", (ROOT / "docs/container.md").read_text())
    for folder in (".git", ".github/workflows", "franka-rig-sim"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path / "franka-rig-sim")
    (tmp_path / ".github/workflows/test.yml").write_text(workflow.replace(right, wrong))
    done = subprocess.run("actionlint", cwd=tmp_path, env={"PATH": LINTERS}, capture_output=True, text=True)
    assert (done.returncode, "is not defined" in done.stdout) == (int(bool(wrong)), bool(wrong)), done.stdout


@pytest.mark.skipif(not shutil.which("shellcheck", path=LINTERS), reason="needs shellcheck, which .ci/run installs")
def test_shellcheck_passes_the_scripts():
    subprocess.run(["shellcheck", ENTRYPOINT, ROOT / "scripts/start_container.sh"], env={"PATH": LINTERS}, check=True)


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
