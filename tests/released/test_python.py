"""The public Python names, and the pytest plugin."""

import dataclasses
import importlib
import inspect
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import franka_sim
from franka_sim.testing import FrankaSimStartupError, start_server
from released.comparing import assert_kept, outline
from released.running import PROJECT
from released.schemas import mismatches

_MODULES = ("franka_sim", "franka_sim.client", "franka_sim.testing", "franka_sim.health_check")


def names():
    """Everything in `__all__`, and each class's public members, by dotted name."""
    found = {}
    for module in map(importlib.import_module, _MODULES):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = _described(thing)
            fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
            for member in {*fields, *dir(thing)} - set(dir(Exception)) if inspect.isclass(thing) else ():
                if not member.startswith("_"):
                    found[f"{path}.{member}"] = _described(getattr(thing, member, None))
    return dict(sorted(found.items()))


def _described(thing):
    if not callable(thing):
        return {"kind": "attribute"}
    if not inspect.isclass(thing):
        return {"kind": "function", "parameters": _parameters(thing)}
    bases = [base.__name__ for base in thing.__mro__ if base.__module__ == "builtins"]
    parameters = _parameters(thing) if inspect.isfunction(thing.__init__) else []
    return {"kind": "class", "bases": bases, "parameters": parameters}


def _parameters(function):
    described = []
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if not each.name.startswith("_") and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            default = list(each.default) if isinstance(each.default, tuple) else each.default
            described.append(
                ({} if each.kind is each.POSITIONAL_ONLY else {"name": each.name})
                | ({} if each.kind is each.KEYWORD_ONLY else {"position": position})
                | ({} if default is each.empty else {"default": default})
            )
    return described


def rig_readings():
    rig = franka_sim.Rig("pick-place")
    return {name: outline(np.asarray(value).tolist()) for name, value in rig.read("arm").items()}


def test_every_call_that_the_release_took_is_still_taken(release):
    pinned, now = release.pinned("python"), names()
    assert_kept(pinned, now)
    for name, described in pinned.items():
        known = [each.get("name") for each in described.get("parameters", [])]
        needed = [each.get("name") for each in now[name].get("parameters", []) if "default" not in each]
        assert set(needed) <= set(known), f"{name} has a new argument without a default"


def test_the_rig_without_sockets(release):
    assert_kept(release.pinned("rig_read"), rig_readings())
    rig = franka_sim.Rig("pick-place", seed=1, enforce_motion_limits=True, physics="mujoco")
    rig.tick({"fr3_joint1": 0.02}, ticks=500)
    assert rig.read("arm")["q"][0] == pytest.approx(0.02, abs=0.002) and "fr3_joint1.torque" in rig.controls
    for name in ("state", "scene", "task_status", "reset"):
        assert not list(mismatches(release.pinned("control_api")[name]["answer"], getattr(rig, name)(), name))
    rig.push("arm", [0, 0, 150], duration=0.5)
    with pytest.raises(franka_sim.ReflexError):
        rig.tick({"fr3_joint1": 0.3}, 500)
    with pytest.raises(ValueError):
        rig.read("nobody")
    with pytest.raises(franka_sim.SetupError):
        franka_sim.Rig("no-such-scene")


@pytest.mark.slow
def test_a_server_that_cannot_start_raises():
    with pytest.raises(FrankaSimStartupError):
        start_server(["--scene", "no-such-scene"])


@pytest.mark.slow
def test_a_users_tests_pass_with_the_plugin(tmp_path):
    (tmp_path / "test_mine.py").write_text(Path(__file__).with_name("users_tests.py").read_text())
    plugin = PROJECT["entry-points"]["pytest11"]["franka_sim"]
    subprocess.run(
        [sys.executable, "-m", "pytest", "-p", plugin, "--strict-markers"],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        check=True,
    )
