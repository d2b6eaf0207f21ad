"""A user's rigid tool on the flange."""

import numpy as np
import pytest
import trimesh
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import idle, move_by, scene_file

import franka_sim
from franka_sim.cli.server.options import parse_options
from franka_sim.server.rig.rig import SimulatedRig

# Each is a bar of 2 x 2 x 10 cm and 0.3 kg along the flange's z axis, with its TCP at the tip.
URDF = """<robot name="bar"><link name="bar">
<inertial><origin xyz="0 0 0.05"/><mass value="0.3"/><inertia ixx="2.6e-4" iyy="2.6e-4" izz="2e-5"/></inertial>
<collision><geometry><mesh filename="bar.stl" scale="0.001 0.001 0.001"/></geometry></collision></link>
<link name="tcp"/><joint name="tip" type="fixed"><parent link="bar"/><child link="tcp"/><origin xyz="0 0 0.1"/></joint>
</robot>"""
MJCF = """<mujoco><worldbody><geom type="plane" size="1 1 1"/><body pos="0 0 1"><freejoint/>
<geom type="box" size="0.01 0.01 0.05" pos="0 0 0.05" mass="0.3"/><site name="tcp" pos="0 0 0.1"/>
</body></worldbody></mujoco>"""
MESH = 'tool = "bar"\ntools.bar = { file = "bar.stl", scale = 0.001, mass = 0.3, tcp = [0, 0, 0.1] }'


@pytest.fixture
def folder(tmp_path):
    trimesh.creation.box((20, 20, 100)).apply_translation((0, 0, 50)).export(tmp_path / "bar.stl")
    (tmp_path / "bar.urdf").write_text(URDF)
    (tmp_path / "bar.xml").write_text(MJCF)
    return tmp_path


@pytest.mark.conformance
@pytest.mark.parametrize("tool", [MESH, 'tool = "bar.urdf"', 'tool = "bar.xml"'], ids=["mesh", "urdf", "mjcf"])
def test_it_is_the_end_effector_and_touches_with_its_tip(folder, tool):
    table = 'furniture.table = { shape = "box", size = [0.2, 0.2, 0.1], position = [0.3, 0, 0.4] }'
    flags = ["--scene", str(scene_file(folder, f"{tool}\n{table}")), "--physics", PHYSICS, "--sensors", "ideal"]
    arm = LocalClient(SimulatedRig(parse_options(flags, {}).rig), "arm")
    idle(arm.rig, 200)
    state = arm.state
    assert (state["m_ee"], *state["F_x_Cee"], state["F_T_EE"][14]) == pytest.approx([0.3, 0, 0, 0.05, 0.1], abs=1e-6)
    assert state["I_ee"] == pytest.approx(np.diag([2.6e-4, 2.6e-4, 2e-5]).ravel(), abs=1e-8)
    assert state["tau_ext_hat_filtered"] == pytest.approx(0, abs=0.01)
    move_by(arm, [0, 0, -0.06], 2)
    assert "reflex" in arm.robot.explanation and arm.state["O_T_EE"][14] == pytest.approx(0.45, abs=2e-3)


def test_a_flag_names_a_file_and_a_table_places_it(folder):
    flags = ["--duo", "--tool", f"left={folder / 'bar.urdf'}"]
    assert [robot.state["m_ee"] for robot in SimulatedRig(parse_options(flags, {}).rig).robots.values()] == [0.3, 0]
    placed = 'tool = "t"\ntools.t = { file = "bar.xml", position = [0, 0, 0.02], rpy = [0, 1.5707963, 0], mass = 1 }'
    state = franka_sim.Rig(scene_file(folder, placed)).read("arm")
    assert (state["m_ee"], *state["F_T_EE"][12:15]) == pytest.approx([1, 0.1, 0, 0.02], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('tool = "bar.stl"', "100 m long.*scale = 0.001"),
        ('tool = "gone.stl"', "tool: there is no file"),
        ('tool = "bar.step"', "must end in one of .stl"),
        (MESH.replace("0.3", "4"), "weighs 4 kg, and an arm carries 3"),
        ('tools.hand.file = "bar.xml"', "tools.hand: the name is that of a built-in tool"),
        ('tools.t = { file = "bar.xml", scale = 2 }', "tools.t.scale: it is for a mesh"),
    ],
)
def test_a_wrong_tool_is_refused_with_its_fix(folder, text, message):
    with pytest.raises(franka_sim.SetupError, match=message):
        franka_sim.Rig(scene_file(folder, text))
