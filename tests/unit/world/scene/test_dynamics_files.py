"""Dynamics files, and the places that name them or the kind of sensors."""

import tomllib
from dataclasses import fields
from typing import get_args

import numpy as np
import pytest

import franka_sim
from franka_sim._util.errors import SetupError
from franka_sim._util.paths import SCENES
from franka_sim._util.schema import parse
from franka_sim.robot.description.dynamics import ArmDynamics, Family
from franka_sim.world.scene.dynamics import read_dynamics, shipped_dynamics

SOFT = 'version = 1\nrobot = "{}"\nstiffness = [5000, 5000, 5000, 5000, 5000, 5000, 5000]\n'


def stiffness(rig, role):
    state = rig.read(role)
    return round(state["tau_J"][3] / (state["theta"][3] - state["q"][3]))


@pytest.mark.parametrize("family", get_args(Family))
def test_a_shipped_file_is_valid_and_gives_the_source_of_each_figure(family):
    dynamics = parse(ArmDynamics, tomllib.loads((SCENES / "dynamics" / f"{family}.toml").read_text()))
    figures = {field.name for field in fields(dynamics) if getattr(dynamics, field.name) is not None}
    assert (dynamics.robot, dynamics.sources.keys()) == (family, figures - {"version", "robot", "sources"})
    assert shipped_dynamics(family).torque_offset is None


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_what_a_file_leaves_out_is_as_shipped(tmp_path, encoding, newline):
    (path := tmp_path / "arm.toml").write_text(SOFT.format("fr3v2_1"), encoding, newline=newline)
    dynamics = read_dynamics(path)
    assert (dynamics.stiffness, dynamics.link_friction) == ((5000,) * 7, shipped_dynamics("fr3v2").link_friction)
    assert "stiffness" not in dynamics.sources


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1\n", "", "must start with `version = 1`"),
        ("version = 1", "version = 2", "not 2; upgrade"),
        ('robot = "fr3"\n', "", "robot: it is missing"),
        ('"fr3"', '"ur5"', "robot: .*panda"),
        ('"fr3"', '"panda"', "it is for robot panda, and arm is fr3; add --robot panda"),
        ("stiffness", "stifness", r"did you mean stiffness\?"),
        ("[5000, ", "[", "stiffness"),
        ("[5000, ", "[5, ", "stiffness.*2000"),
        ("[5000, ", "[nan, ", "stiffness"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, old, new, message):
    (path := tmp_path / "arm.toml").write_text(SOFT.format("fr3").replace(old, new))
    with pytest.raises(SetupError, match=f"arm.toml.*{message}"):
        franka_sim.Rig(dynamics=path)


def test_a_scene_names_files_beside_itself_and_arguments_override_it(tmp_path):
    (tmp_path / "soft.toml").write_text(SOFT.format("fr3v2"))
    (scene := tmp_path / "scene.toml").write_text(
        'version = 1\nrig = "duo"\nsensors = "real"\ndynamics.left = "soft.toml"'
    )
    rig = franka_sim.Rig(scene)
    assert [stiffness(rig, role) for role in ("left", "right")] == [5000, 22590]
    assert np.abs(rig.read("left")["tau_ext_hat_filtered"]).max() > 0.2
    rig = franka_sim.Rig(scene, sensors="ideal", dynamics={"right": tmp_path / "soft.toml"})
    assert [stiffness(rig, role) for role in ("left", "right")] == [5000, 5000]
    assert np.abs(rig.read("left")["tau_ext_hat_filtered"]).max() < 0.01


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"sensors": "noisy"}, "sensors: .*ideal"), ({"dynamics": {"left": "a.toml"}}, "dynamics: .*arm")],
)
def test_bad_arguments_name_the_valid_ones(arguments, message):
    with pytest.raises(ValueError, match=message):
        franka_sim.Rig(**arguments)
