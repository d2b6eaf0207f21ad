"""Desk's end-effector files as tools."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import idle, move_by, scene_file

import franka_sim
from franka_sim._util.rigid import transform
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

INERTIA = [0.003, 0.0002, 0, 0.0002, 0.0032, -0.0001, 0, -0.0001, 0.0006]
CONFIG = {
    "name": "Greifer ä",
    "mass": 1.4,
    "centerOfMass": [-0.02, 0.01, 0.06],
    "transformation": [0.7071, -0.7071, 0, 0, 0.7071, 0.7071, 0, 0, 0, 0, 1, 0, 0, 0, 0.12, 1],
    "inertia": INERTIA,
    "collisionModel": {"pointA": [0, 0, 0.02, *[0] * 6], "pointB": [0, 0, 0.1, *[0] * 6], "radius": [0.02, 0, 0]},
}
PROFILE = {
    "inertial": {
        "mass": 1.4,
        "centerOfMass": {"x": -0.02, "y": 0.01, "z": 0.06},
        "inertia": {"x11": 0.003, "x22": 0.0032, "x33": 0.0006, "x12": 0.0002, "x23": -0.0001},
    },
    "tcp": {"rotation": {"roll": 0, "pitch": 0, "yaw": -np.pi / 4}, "translation": {"x": 0, "y": 0, "z": 0.12}},
}
RIGID = 'tool = "ee.json"'
WITH = 'tool = "lab"\ntools.lab = {{ file = "ee.json", gripper = "{}" }}'.format


@pytest.fixture
def build(tmp_path):
    def build(content, text=RIGID, encoding="utf-8"):
        content = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        (tmp_path / "ee.json").write_text(content, encoding)
        config = load_scene(scene_file(tmp_path, f'sensors = "ideal"\n{text}'))
        return LocalClient(SimulatedRig(replace(config, physics=PHYSICS)), "arm")

    return build


@pytest.mark.parametrize(
    ("content", "text", "encoding"),
    [
        (CONFIG, RIGID, "utf-8"),
        (CONFIG, RIGID, "utf-16"),
        (PROFILE, RIGID, "utf-8-sig"),
        *((CONFIG, WITH(kind), "utf-8") for kind in ("hand", "robotiq-2f85", "vacuum")),
    ],
)
def test_the_controller_and_the_physics_have_its_figures(build, content, text, encoding):
    arm = build(content, text, encoding)
    idle(arm.rig, 200)
    state = arm.state
    assert (state["m_ee"], *state["F_x_Cee"], *state["I_ee"]) == pytest.approx([1.4, -0.02, 0.01, 0.06, *INERTIA])
    assert state["F_T_NE"] == pytest.approx(transform((0, 0, 0.12), (0, 0, -np.pi / 4)).T.ravel(), abs=1e-9)
    assert state["tau_ext_hat_filtered"] == pytest.approx(0, abs=0.01)  # the links weigh what the controller expects


def test_the_physics_has_its_inertia(build):
    def about_joint_7(izz):
        plant = build(CONFIG | {"inertia": [0.02, 0, 0, 0, 0.02, 0, 0, 0, izz]}).rig.plant
        return plant.model.dof_M0[plant.model.joint("fr3_joint7").dofadr[0]]

    assert about_joint_7(0.03) - about_joint_7(0.01) == pytest.approx(0.02)


def test_its_capsules_touch(build):
    arm = build(
        CONFIG, f'{RIGID}\nfurniture.t = {{ shape = "box", size = [0.2, 0.2, 0.1], position = [0.3, 0, 0.38] }}'
    )
    move_by(arm, [0, 0, -0.06], 2)
    assert "reflex" in arm.robot.explanation and arm.state["O_T_EE"][14] == pytest.approx(0.43, abs=2e-3)


def test_its_gripper_works(build, tmp_path):
    build(CONFIG, WITH("robotiq-2f85"))
    rig = franka_sim.Rig(tmp_path / "scene.toml")
    rig.tick({"arm.gripper": 0.02}, ticks=1200)
    assert rig.state()["robots"]["arm"]["hand_width"] == pytest.approx(0.02, abs=1e-3)


@pytest.mark.parametrize("change", [{"mass": 0, "inertia": [0] * 9}, {"inertia": [0] * 9, "collisionModel": None}])
def test_it_may_be_only_a_frame_or_a_point(build, change):
    state = build(CONFIG | change).state
    assert (state["m_ee"], state["F_T_EE"][14]) == pytest.approx(((CONFIG | change)["mass"], 0.12))


@pytest.mark.parametrize(
    ("content", "text", "message"),
    [
        (CONFIG | {"mass": 900}, RIGID, "ee.json: mass: .* 3; got 900; the units are kg"),
        (CONFIG | {"mass": "0,9"}, RIGID, "mass: it must be a valid number"),
        (CONFIG | {"centerOfMass": [0, 0, 57]}, RIGID, r"centerOfMass\[2\].*the units"),
        (CONFIG | {"inertia": [1e-3] * 3}, RIGID, "inertia: .*9 items"),
        (CONFIG | {"inertia": [-x for x in INERTIA]}, RIGID, "positive semi-definite"),
        (CONFIG | {"transformation": transform((0, 0, 0.1)).ravel().tolist()}, RIGID, "column by column"),
        (CONFIG | {"transformation": np.diag([1, 1, -1, 1]).ravel().tolist()}, RIGID, "must be a rotation"),
        (CONFIG | {"collisionModel": {"radius": [0.1]}}, RIGID, "three numbers for each radius"),
        (PROFILE | {"inertial": PROFILE["inertial"] | {"mass": 900}}, RIGID, "inertial.mass .*900; the units are kg"),
        (PROFILE | {"tcp": {}}, RIGID, "tcp.translation.x is missing"),
        ({"mass": 1}, RIGID, "centerOfMass: it is missing"),
        ({"fps": 30}, RIGID, "no end effector of Desk's"),
        ('{"mass": 1, "mass": 2}', RIGID, "mass: it is given twice"),
        ('{"mass": 1,}', RIGID, "not JSON.*line 1"),
        pytest.param("[" * 100_000, RIGID, "not JSON", id="deep"),
        pytest.param(" " * 1_000_001, RIGID, "1 MB at most", id="large"),
        (CONFIG | {"mass": 0.1}, WITH("robotiq-2f85"), "less than the gripper's fingers weigh"),
        (CONFIG, WITH("robotiq"), "tools.lab.gripper: .*did you mean robotiq-2f85"),
        (CONFIG, 'tools.t = { file = "ee.json", mass = 1 }', "tools.t.mass: leave it out"),
    ],
)
def test_a_wrong_file_is_refused_with_its_fix(build, content, text, message):
    with pytest.raises(franka_sim.SetupError, match=message):
        build(content, text)
