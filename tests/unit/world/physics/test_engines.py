"""Choosing an engine, and what happens when one diverges."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest
from support.process import PHYSICS, SERVER

import franka_sim

# A 1 g flap on a spring that no 1 ms step can follow, which gravity sets off.
FLAP = """<mujoco><worldbody><body name="post"><geom size="0.01"/><body name="flap" pos="0.1 0 0">
<joint name="hinge" axis="0 1 0" stiffness="{}"/><geom size="0.01" pos="0.05 0 0" mass="0.001"/>
</body></body></worldbody></mujoco>"""


def with_prop(folder, mjcf):
    (folder / "prop.xml").write_text(mjcf)
    scene = (
        'version = 1\nrig = "mobile-duo"\ntool = "hand"\nfurniture.prop = { mjcf = "prop.xml", position = [2, 0, 1] }'
    )
    (folder / "scene.toml").write_text(scene)
    return folder / "scene.toml"


def test_mujoco_imports_neither_genesis_nor_torch():
    code = "import sys, franka_sim; franka_sim.Rig().tick(); assert not {'genesis', 'torch'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_without_the_extra_the_error_has_the_install_command(monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "torch" else find_spec(name))
    with pytest.raises(franka_sim.SetupError, match=r"needs .*torch: .*pip install '.\[genesis\]'"):
        franka_sim.Rig(physics="genesis")


def test_an_unknown_backend_is_refused():
    command = [*SERVER, "--physics", "genesis", "--address-block", "127.99.0", "--no-api"]
    done = subprocess.run(command, env=os.environ | {"FRANKA_SIM_BACKEND": "tpu"}, capture_output=True, text=True)
    assert (done.returncode, "set it to cpu or gpu" in done.stderr) == (2, True)


@pytest.mark.conformance
def test_diverging_physics_is_a_reflex_on_every_robot_and_no_state_has_nan(tmp_path, caplog):
    rig = franka_sim.Rig(with_prop(tmp_path, FLAP.format(1000)), physics=PHYSICS)
    start = rig.read("left")["q"]
    for _ in range(30):
        with pytest.raises(franka_sim.ReflexError, match=r"(?s)instability_detected.*physics has diverged"):
            rig.tick(ticks=200)
        for role, robot in rig.state()["robots"].items():
            assert (robot["mode"], robot["errors"]) == ("Reflex", ["instability_detected"])
            assert all(np.isfinite(value).all() for value in rig.read(role).values())
    assert rig.read("left")["q"] == pytest.approx(start, abs=0.001)
    assert caplog.text.count("physics has diverged") == 3
    assert "the speed of prop/hinge has run away" in caplog.text


@pytest.mark.conformance
def test_a_spring_that_a_step_can_follow_is_no_divergence(tmp_path):
    rig = franka_sim.Rig(with_prop(tmp_path, FLAP.format(0.1)), physics=PHYSICS)
    rig.tick(ticks=500)
    assert rig.state()["robots"]["left"]["mode"] == "Idle"
