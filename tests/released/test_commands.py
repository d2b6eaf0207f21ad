"""Every command's flags, its defaults, and the GitHub Action. test_settings.py checks that they act."""

import contextlib
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import yaml

from franka_sim.client import SimClient
from franka_sim.health_check import check_server
from released.comparing import assert_kept
from released.running import CHECKOUT, ask, in_own_network, run, started

_UNKNOWN = "--no-such-flag"


def unknown_words(name, *words):
    """A command parses its whole line before it refuses an unknown flag, so this checks a line and runs nothing."""
    error = run(name, _UNKNOWN, *words, status=2).stderr.splitlines()[-1]
    return re.sub(r".*unrecognized arguments: ", "", error)


def refusals(commands):
    """Gives each command all of its flags, with each of their values."""

    def refusal(name, needs):
        flags = commands[name]["flags"]
        return unknown_words(name, *(word for flag in flags for use in flags[flag] for word in (flag, *use)), *needs)

    lines = [(name, needs) for name, command in commands.items() for needs in command["needs"]]
    with ThreadPoolExecutor(2) as pool:
        errors = pool.map(lambda line: refusal(*line), lines)
    return [f"{name}: {error}" for (name, _), error in zip(lines, errors, strict=True) if error != _UNKNOWN]


def action():
    content = yaml.safe_load((CHECKOUT / "action.yml").read_text())
    inputs = {
        name: {"default": each.get("default"), "required": each.get("required", False)}
        for name, each in content["inputs"].items()
    }
    return {"inputs": inputs, "outputs": list(content["outputs"])}


def defaults(recording):
    """What each command does without flags. It takes the usual addresses, so it needs a network of its own."""
    found = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with started("run-franka-sim-server") as process:
            run("franka-sim-check")
            assert check_server().state_bytes
            found["one arm"] = _served()
            root = SimClient().record_start("name", "Wait.", cameras=[])["root"]
            found["dataset"] = os.path.relpath(root)
        found["status after SIGTERM"] = process.returncode
        for flags in (
            "--duo --vacuum",
            "--duo --hands --address-block 127.1.2 --api-host 127.0.0.1",
            "--mobile-duo --spine --desk --web --vr",
        ):
            with started("python -m franka_sim.run_server", *flags.split()):
                found[flags] = _served()
        with started("run-franka-spine-stub"):
            found["stub"] = [_listening(), ask("GET", "https://127.0.0.13/spine/api/position-mm")[1]]
        with started("franka-sim replay", recording):
            found["replay"] = _listening()
    return found


def _listening():
    return sorted(f"{each.laddr.ip}:{each.laddr.port}" for each in psutil.net_connections() if each.status == "LISTEN")


def _served():
    scene, health, state = SimClient().scene(), SimClient().health(), SimClient().state()
    return {
        "ports": _listening(),
        **{key: scene[key] for key in ("name", "rig", "physics", "seed", "keyframe")},
        **{key: health[key] for key in ("lockstep", "paused", "target_rate", "recording", "mirror")},
        "joints": list(state["joints"]),
        "q": {role: robot["q"] for role, robot in state["robots"].items() if role != "base"},
        "modes": {role: robot["mode"] for role, robot in state["robots"].items()},
    }


def test_every_flag_takes_the_values_that_it_took(release):
    assert not refusals(release.pinned("commands"))


def test_the_action_keeps_its_inputs_and_outputs(release):
    pinned, now = release.pinned("action"), action()
    assert_kept(pinned, now)
    assert {name for name, each in now["inputs"].items() if each["required"]} <= pinned["inputs"].keys()


@pytest.mark.slow
def test_every_command_has_help(release):
    for name in release.pinned("commands"):
        assert "usage:" in run(name, "--help").stdout


@pytest.mark.slow
def test_defaults(release):
    recording = Path(release.folder, "files", "run.mcap")
    assert_kept(release.pinned("defaults"), in_own_network(defaults, str(recording)))
