"""Descriptions as labs have them: in ROS packages, incomplete, and with names of their own."""

import logging
import re

import numpy as np
import pytest
import trimesh
from support.process import DATA, PHYSICS, needs_data
from support.rigs import client, idle, scene_file

import franka_sim
from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import transform
from franka_sim.world.scene.config import DUO, SINGLE, RigConfig
from franka_sim.world.scene.describe import describe

HANDS_FRAME = transform((0, 0, 0.1034), (0, 0, -np.pi / 4)).T.ravel()
MOVEIT, ROBOTS = "moveit_resources", "franka_ros/franka_description/robots"


@pytest.fixture(scope="module")
def fr3():
    return describe(RigConfig()).urdf.text


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def package(folder, name):
    written(folder / "package.xml", f"<package><name>{name}</name></package>")
    trimesh.creation.box((0.01, 0.01, 0.01)).export(folder / "part.stl")


def with_mesh(text, name):
    return text.replace('<link name="fr3_link0">', f'<link name="fr3_link0">{collision(name)}')


def collision(name):
    return f'<collision><geometry><mesh filename="{name}"/></geometry></collision>'


@needs_data("users_descriptions")
@pytest.mark.parametrize(
    ("name", "preset", "robot"),
    [
        (f"{MOVEIT}/panda_description/urdf/panda.urdf", SINGLE, "panda"),
        (f"{MOVEIT}/panda_description/urdf/panda.urdf.xacro", SINGLE, "panda"),
        (f"{MOVEIT}/dual_arm_panda_moveit_config/config/panda.urdf.xacro", DUO, "panda"),
        (f"{ROBOTS}/panda/panda.urdf.xacro", SINGLE, "panda"),
        (f"{ROBOTS}/fr3/fr3.urdf.xacro", SINGLE, "fr3"),
    ],
)
def test_public_descriptions_stand_still_with_the_hands_frame(name, preset, robot):
    arm = client(preset, scene_urdf=DATA / "users_descriptions" / name)
    idle(arm.rig, 300)
    assert {each.robot for each in arm.rig.description.arms.values()} == {robot}
    assert arm.state["F_T_EE"] == pytest.approx(HANDS_FRAME, abs=1e-4)
    assert np.abs([arm.state["dq"], arm.state["tau_ext_hat_filtered"]]).max() < 0.01
    assert arm.rig.plant.data.ncon == 0


@needs_data("users_descriptions")
def test_a_scene_names_a_description_its_arguments_and_its_arms(tmp_path):
    text = f"""description = "{DATA}/users_descriptions/{ROBOTS}/dual_panda/dual_panda_example.urdf.xacro"
xacro = {{ arm_id_1 = "one", arm_id_2 = "two" }}
arms.a.prefix = "two_"
arms.b.tool = "robotiq-2f85"
"""
    rig = franka_sim.Rig(scene_file(tmp_path, text, "cell"))
    rig.tick({"two_joint1": 0.1, "b.gripper": 0.01}, ticks=1200)
    assert (rig.read("a")["q"][0], rig.state()["robots"]["b"]["hand_width"]) == pytest.approx((0.1, 0.01), abs=2e-3)


@pytest.mark.parametrize("place", ["near", "mesh root", "ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"])
def test_a_package_is_found_by_its_name(tmp_path, monkeypatch, fr3, place):
    source, far = tmp_path / "ws/a/b/c/src", tmp_path / "far"
    package(source / "cell", "cell")
    folder = {"near": source / "repo/checkout", "AMENT_PREFIX_PATH": far / "share/parts"}.get(place, far / "checkout")
    package(folder, "parts")
    if place.isupper():
        monkeypatch.setenv(place, f"/nowhere:{far}")
    urdf = written(source / "cell/urdf/arm.urdf", with_mesh(fr3, "package://parts/part.stl"))
    config = RigConfig(SINGLE, urdf, [source / "cell", far] if place == "mesh root" else [])
    (source / "cell/part.stl").unlink()
    assert describe(config).urdf.links["fr3_link0"].collisions[0].mesh == str(folder / "part.stl")


@pytest.mark.parametrize("name", ["../part.stl", "part.stl", "..\\part.stl", "file://$(find cell)/part.stl"])
def test_a_path_counts_from_the_file_or_its_package(tmp_path, fr3, name):
    package(tmp_path, "cell")
    urdf = written(tmp_path / "urdf/arm.urdf.xacro", with_mesh(fr3, name))
    assert (tmp_path / "part.stl").samefile(
        describe(RigConfig(SINGLE, urdf)).urdf.links["fr3_link0"].collisions[0].mesh
    )


def test_a_path_may_start_with_the_name_of_a_folder_nearby(tmp_path, fr3):
    urdf = written(tmp_path / "arm/arm.urdf", with_mesh(fr3, "arm/part.stl"))
    trimesh.creation.box((0.01, 0.01, 0.01)).export(part := tmp_path / "arm/part.stl")
    assert part.samefile(describe(RigConfig(SINGLE, urdf)).urdf.links["fr3_link0"].collisions[0].mesh)


def test_a_missing_package_is_named(tmp_path):
    text = '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:include filename="$(find gone)/a.xacro"/></robot>'
    with pytest.raises(SetupError, match="No package is named gone; give --mesh-root"):
        describe(RigConfig(SINGLE, written(tmp_path / "arm.xacro", text)))


def test_what_is_missing_comes_from_the_built_in_arm_with_one_warning(tmp_path, fr3, caplog):
    bare = re.sub(r"(?s)<inertial>.*?</inertial>|<position_based_velocity_limits[^>]*>| effort=\"\d+\"", "", fr3)
    caplog.set_level(logging.WARNING)
    theirs, ours = client(scene_urdf=written(tmp_path / "arm.urdf", bare)), client()
    assert len(caplog.messages) == 1 and re.search("lacks limits .*the arm's inertials.*gripper's", caplog.text)
    for field in ("tau_J", "m_ee", "F_x_Cee", "I_ee", "F_T_EE"):
        assert theirs.state[field] == pytest.approx(ours.state[field], abs=1e-6)
    limits = ([joint.limits for joint in arm.rig.description.arms["arm"].joints] for arm in (theirs, ours))
    assert next(limits) == next(limits)


def test_an_arm_is_found_by_its_chain_whatever_its_names(tmp_path, fr3):
    text = re.sub(r"fr3_joint(\d)", r"A\1", re.sub(r"fr3_link(\d)", r"L\1", fr3)).replace("fr3", "x")
    arm = client(scene_urdf=written(tmp_path / "arm.urdf", text))
    assert [joint.name for joint in arm.rig.description.arms["arm"].joints[:7]] == [f"A{n}" for n in range(1, 8)]
    assert arm.state["O_T_EE"] == pytest.approx(client().state["O_T_EE"])


@pytest.mark.conformance
def test_a_joint_follows_the_one_that_it_mimics(tmp_path, fr3):
    flag = """<link name="flag"><inertial><mass value="0.01"/><inertia ixx="1e-5" iyy="1e-5" izz="1e-5"/></inertial>
</link><joint name="flag" type="revolute"><parent link="fr3_hand"/><child link="flag"/>
<limit lower="-1" upper="1"/><mimic joint="fr3_finger_joint1" multiplier="-10" offset="0.1"/></joint></robot>"""
    written(tmp_path / "arm.urdf", fr3.replace("</robot>", flag))
    rig = franka_sim.Rig(scene_file(tmp_path, 'description = "arm.urdf"'), physics=PHYSICS)
    rig.tick({"fr3_finger_joint1": 0.02}, ticks=1500)
    turned = np.linalg.solve(rig._rig.plant.pose("fr3_hand"), rig._rig.plant.pose("flag"))
    assert turned == pytest.approx(transform(rpy=(-0.1, 0, 0)), abs=2e-3)
