"""A tool that is asked for takes the place of a description's gripper, of whatever make."""

import re

import numpy as np
import pytest
from support.rigs import scene_file

import franka_sim
from franka_sim.world.scene.config import SINGLE, RigConfig
from franka_sim.world.scene.describe import describe


def part(name, parent, kg=0.1, kind="fixed", joint=None, at="0 0 0", yaw=0.0, axis="0 1 0", more=""):
    weight = f'<inertial><mass value="{kg}"/><inertia ixx="1e-4" iyy="1e-4" izz="1e-4"/></inertial>' * bool(kg)
    return f"""<link name="{name}">{weight}</link><joint name="{joint or name}" type="{kind}">
<parent link="{parent}"/><child link="{name}"/><origin xyz="{at}" rpy="0 0 {yaw}"/><axis xyz="{axis}"/>
<limit lower="0" upper="0.04"/>{more}</joint>"""


FLANGE, MIMIC = "fr3_link8", '<mimic joint="finger_joint"/>'
GRIPPERS = {
    "an older Robotiq, as in DROID": part("robotiq_85_base_link", FLANGE, 0.3, yaw=1.57)
    + part("left_outer_knuckle", "robotiq_85_base_link", 0.05, "revolute", "finger_joint", "0.0306 0 0.0628")
    + part(
        "right_outer_knuckle", "robotiq_85_base_link", 0.05, "revolute", None, "-0.0306 0 0.0628", np.pi, more=MIMIC
    ),
    "jaws with any names": part("wsg", FLANGE, 1.2) + part("a", "wsg", kind="prismatic"),
    "frozen fingers": part("ee", FLANGE, 0.7) + part("leftfinger", "ee"),
    "one link": part("my_hand", FLANGE, 0.7),
    "on link 7": part("gripper", "fr3_link7", 0.7, at="0 0 0.107"),
    "a hand's names on other joints": part("rg2", FLANGE) + part("a", "rg2", 0.1, "revolute", "finger_joint1"),
    "a frame beside it": part("gripper", FLANGE) + part("old_tcp", FLANGE, 0, at="0 0 0.3"),
}


@pytest.fixture(scope="module")
def bare():
    return describe(RigConfig(tool="none")).urdf.text


@pytest.fixture
def arm(tmp_path, bare):
    def arm(extra, tool):
        (tmp_path / "arm.urdf").write_text(bare.replace("</robot>", f"{extra}</robot>"))
        return describe(RigConfig(SINGLE, tmp_path / "arm.urdf", tool=tool)).arms["arm"]

    return arm


@pytest.mark.parametrize("tool", ["hand", "vacuum", "robotiq-2f85", "none"])
@pytest.mark.parametrize("gripper", GRIPPERS)
def test_only_the_one_that_is_asked_for_is_left(arm, gripper, tool):
    theirs, ours = arm(GRIPPERS[gripper], tool), arm("", tool)
    assert (theirs.tool.kind if theirs.tool else "none") == tool
    assert theirs.end_effector.mass == ours.end_effector.mass
    np.testing.assert_allclose(theirs.F_T_NE[:3, 3], ours.F_T_NE[:3, 3], atol=1e-9)


@pytest.mark.parametrize("name", ["hand_camera", "robotiq_ft300", "gripper_coupling", "handle", "probe"])
def test_what_is_no_gripper_stays(arm, name):
    extra = GRIPPERS["one link"] + part(name, FLANGE, 0.06)
    assert arm(extra, "robotiq-2f85").end_effector.mass == pytest.approx(0.985)


def test_a_robotiq_opens_as_the_one_before_it_did_and_a_hand_sits_as_it_must(arm, tmp_path):
    droid = GRIPPERS["an older Robotiq, as in DROID"]
    assert np.array_equal(arm(droid, "hand").F_T_NE, arm("", "hand").F_T_NE)
    assert np.abs(arm(droid, "robotiq-2f85").F_T_NE[:3, 1]) == pytest.approx([0, 1, 0], abs=1e-3)
    rig = franka_sim.Rig(scene_file(tmp_path, 'description = "arm.urdf"\ntool = "robotiq-2f85"'))
    rig.tick({"arm.gripper": 0.02}, ticks=1200)
    assert (rig.read("arm")["m_ee"], rig.state()["robots"]["arm"]["hand_width"]) == pytest.approx(
        (0.925, 0.02), abs=1e-3
    )


def test_without_a_tool_an_unknown_gripper_stays_and_the_warning_names_the_flag(arm, caplog):
    assert arm(GRIPPERS["jaws with any names"], None).end_effector.mass == pytest.approx(1.3)
    assert re.search("held at zero: a.*--tool", caplog.text)


def test_a_known_gripper_that_is_far_too_light_gets_the_real_mass(tmp_path):
    text = describe(RigConfig(tool="robotiq-2f85")).urdf.text
    (tmp_path / "arm.urdf").write_text(text.replace("0.6674", "0.1"))
    masses = [
        describe(RigConfig(SINGLE, tmp_path / "arm.urdf", tool=tool)).arms["arm"].end_effector.mass
        for tool in (None, "robotiq-2f85")
    ]
    assert masses == pytest.approx([0.3576, 0.925])
