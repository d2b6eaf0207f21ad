"""`rig = "cell"`, and which arm gets which tool."""

import math

import numpy as np
import pytest
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import idle, move_joints, scene_file, unit

import franka_sim
from franka_sim.cli.server.options import parse_options
from franka_sim.server.rig import episode_sampler
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.export import export_rig, import_rig

EIGHT = """
arms.a = { robot = "fr3", position = [0, 0, 0], tool = "hand", host = "127.0.0.22" }
arms.b = { robot = "panda", position = [0, 0.4, 0] }
arms.c = { robot = "fr3v2", position = [0, 2, 0], tool = "robotiq-2f85" }
arms.d = { robot = "fr3v2_1", position = [0, 4, 0], rpy = [0, 0, 3.14], tool = "vacuum" }
arms.wall = { position = [2, 0, 1.2], rpy = [0, 1.5707963, 0], tool = "none" }
arms.ceiling = { position = [2, 2, 2], rpy = [3.1415927, 0, 0] }
arms.a_2 = { position = [2, 4, 0] }
arms.H = { position = [4, 0, 0] }
"""


def options(folder, text=EIGHT, *flags):
    return parse_options(["--scene", str(scene_file(folder, text, "cell")), "--physics", PHYSICS, *flags], {})


def kinds(config):
    return {role: arm.tool and arm.tool.kind for role, arm in describe(config).arms.items()}


@pytest.mark.conformance
def test_eight_mixed_arms_stand_still_on_the_floor_a_wall_and_the_ceiling(tmp_path):
    rig = SimulatedRig(options(tmp_path, EIGHT, "--sensors", "ideal").rig)
    idle(rig, 300)
    assert [arm.robot for arm in rig.description.arms.values()][:5] == ["fr3", "panda", "fr3v2", "fr3v2_1", "fr3"]
    assert [tool.kind for tool in rig.description.tools.values()][:4] == ["hand", "hand", "robotiq-2f85", "vacuum"]
    for role, gravity in {"a": (0, 0, -9.81), "wall": (9.81, 0, 0), "ceiling": (0, 0, 9.81)}.items():
        assert rig.robots[role].state["O_ddP_O"] == pytest.approx(gravity, abs=1e-4)
    for robot in rig.robots.values():
        assert np.abs([robot.state["dq"], robot.state["tau_ext_hat_filtered"]]).max() < 0.01
    assert len(episode_sampler.vectors(rig)[0]) == 8 * 7 + 7


@pytest.mark.parametrize(("role", "collides"), [("a", True), ("b", False), ("wall", False), ("ceiling", False)])
def test_an_arm_moves_until_it_meets_another(tmp_path, role, collides):
    arm = LocalClient(SimulatedRig(options(tmp_path).rig), role)
    move_joints(arm, arm.state["q_d"] + unit(0) * math.pi / 2, seconds=1.6)
    assert ("reflex" in arm.robot.explanation) == collides


def test_usual_addresses_leave_out_those_that_are_given_and_move_with_the_block(tmp_path):
    assert list(options(tmp_path).hosts.values())[:3] == ["127.0.0.22", "127.0.0.21", "127.0.0.23"]
    hosts = options(tmp_path, EIGHT, "--address-block", "127.9.9", "--bind", "H=127.0.0.99").hosts
    assert (hosts["a"], hosts["H"]) == ("127.9.9.22", "127.0.0.99")


def test_flags_and_recordings_take_its_roles(tmp_path):
    config = options(tmp_path, EIGHT, "--tool", "b=none", "--initial-q", "wall=0,0,0,-1,0,1,0").rig
    assert list(config.initial_q) == ["wall"]
    assert kinds(config)["b"] is None and kinds(import_rig(export_rig(config))) == kinds(config)


def test_tasks_keyframes_cameras_and_rig_take_its_roles(tmp_path):
    text = """
arms.giver = {}
arms.taker = { position = [0, 1, 0], tool = "robotiq-2f85" }
keyframes.k = { arms.taker = [1, 0, 0, -1, 0, 1, 0], hands.taker = 0.02 }
cameras.own = { link = "taker", position = [0, 0, 0], look_at = [0, 0, 1] }
objects.bar = { shape = "sphere", size = [0.02], position = [1, 1, 0.02] }
furniture.mat = { shape = "box", size = [1, 1, 0.001], position = [1, 1, 0] }
task = { place.bar = "mat", handover = true }
"""
    rig = franka_sim.Rig(scene_file(tmp_path, text, "cell"))
    rig.reset(keyframe="k")
    rig.tick({"giver_fr3_joint1": 0.05}, ticks=1000)
    assert [rig.read(role)["q"][0] for role in ("giver", "taker")] == pytest.approx([0.05, 1], abs=2e-3)
    assert rig.state()["robots"]["taker"]["hand_width"] == pytest.approx(0.02, abs=2e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "arms: a cell has 1 to 16"),
        ("".join(f"arms.a{n} = {{}}\n" for n in range(17)), "arms: a cell has 1 to 16"),
        ('arms."left arm" = {}', "a role has 1 to 32 ASCII letters"),
        ("arms.a = {}\narms.A = {}", "arms.A: the name is taken"),
        ("arms.seed = {}", "arms.seed: the name is taken"),
        ('arms.a.robot = "ur5"', "arms.a.robot: .*'fr3v2_1' or 'panda'"),
        ('arms.a.tool = "robotiq"', "arms.a.tool: .*did you mean robotiq-2f85"),
        ('arms.a.host = "127.0.0.21:1337"', "arms.a.host: it must be an IPv4 address"),
        ('arms.a.host = "127.0.0.5"\narms.b.host = "127.0.0.5"', "arms.b.host: a has it too"),
        ('arms.a.prefix = "x_"', "arms.a.prefix: .* there is none"),
        ('arms.a = {}\nobjects.a = { shape = "sphere", size = [1], position = [0, 0, 0] }', "objects.a: .* taken"),
    ],
)
def test_a_wrong_cell_is_refused_by_key(tmp_path, text, message):
    with pytest.raises(franka_sim.SetupError, match=message):
        franka_sim.Rig(scene_file(tmp_path, text, "cell"))


@pytest.mark.parametrize(
    ("scene", "flags", "left", "right"),
    [
        ("", "--tool robotiq-2f85", "robotiq-2f85", "robotiq-2f85"),
        ("", "--tool left=vacuum", "vacuum", None),
        ("", "--hands --tool right=robotiq-2f85", "hand", "robotiq-2f85"),
        ('tool = { left = "hand", right = "vacuum" }', "", "hand", "vacuum"),
        ('tool = { left = "hand", right = "vacuum" }', "--tool none", None, None),
        ('tool = "robotiq-2f85"', "--tool left=hand", "hand", "robotiq-2f85"),
    ],
)
def test_a_role_beats_all_arms_and_a_flag_beats_the_scene(tmp_path, scene, flags, left, right):
    config = parse_options(["--scene", str(scene_file(tmp_path, scene, "duo")), *flags.split()], {}).rig
    assert kinds(config) == {"left": left, "right": right}
