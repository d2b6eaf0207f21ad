import codecs
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support.process import DATA, ROOT, needs_data
from support.rigs import client, idle

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import roll_pitch_yaw, transform
from franka_sim.robot.description.sources import MOBILE_DUO_XACRO
from franka_sim.robot.description.urdf import Urdf
from franka_sim.world.physics.model.scene import MujocoScene
from franka_sim.world.scene.armatures import armatures
from franka_sim.world.scene.config import DUO, MOBILE_DUO, SINGLE, RigConfig
from franka_sim.world.scene.describe import describe

UPSTREAM = DATA / "franka_description"
upstream = needs_data("franka_description")
GRAVITY_TORQUES = {
    "left": [-1.374, 4.666, -18.964, 11.103, -0.226, 1.083, -0.108],
    "right": [0.913, 4.666, 17.944, 11.103, 1.112, 1.083, 0.093],
}


def builtin(preset):
    return describe(RigConfig(preset)).urdf.text


def load(folder, text, preset=MOBILE_DUO, **config):
    path = folder / "rig.urdf"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return describe(RigConfig(preset, path, **config))


@pytest.mark.parametrize(
    "path",
    [
        None,
        pytest.param(UPSTREAM / MOBILE_DUO_XACRO, marks=upstream),
        pytest.param(DATA / "urdf/description-2.8.0/mobile_fr3_duo_v0_2.urdf", marks=upstream),
    ],
    ids=["built-in", "xacro", "urdf"],
)
def test_the_mobile_rig_reproduces_the_published_check_values(path):
    rig = client(MOBILE_DUO, scene_urdf=path, mesh_roots=[UPSTREAM] if path else []).rig
    for role, side in (("left", 1), ("right", -1)):
        arm, state = rig.description.arms[role], rig.robots[role].state
        link0 = rig.plant.pose(arm.link(0))
        assert link0[:3, 3] == pytest.approx([0.442, side * 0.05018, 0.5], abs=1e-5)
        assert np.degrees(np.arccos(link0[2, 2])) == pytest.approx(51.9, abs=0.05)
        assert rig.plant.pose(arm.link(8))[:3, 3] == pytest.approx([0.86044, side * 0.35526, 0.91767], abs=1e-5)
        assert state["O_ddP_O"] == pytest.approx([-1.7038, side * 7.5275, -6.0555], abs=1e-4)
        assert state["tau_J"] == pytest.approx(GRAVITY_TORQUES[role], abs=2e-3)
    # The description's 176.719 kg, and what the manual adds at the centres of the chassis and of the spine.
    masses = np.array([176.719, 130 - 118.538, 45 - 21.909])
    centres = [(0.1296, -0.0009, 0.3682), (0.006619, -0.00221, 0.184355), (0.180647, 0.000378, 0.845198)]
    assert rig.plant.model.body_mass.sum() == pytest.approx(masses.sum(), abs=0.002)
    assert rig.plant.data.subtree_com[0] == pytest.approx(masses @ centres / masses.sum(), abs=1e-4)


def test_the_single_arm_carries_desks_hand_preset():
    state = client().state
    assert (state["m_ee"], *state["F_x_Cee"]) == pytest.approx([0.73, -0.01, 0, 0.03], abs=1e-8)
    assert state["I_ee"] == pytest.approx(np.diag([0.001, 0.0025, 0.0017]).ravel(), abs=1e-8)
    assert state["F_T_EE"] == pytest.approx(transform((0, 0, 0.1034), (0, 0, -np.pi / 4)).T.ravel())


@upstream
@pytest.mark.parametrize(
    ("name", "preset"),
    [
        ("urdf/franka_ros2-3.4.0/mobile_fr3_duo_v0_2.urdf", MOBILE_DUO),  # 2.6
        ("urdf/franka_ros2-3.4.0/fr3_duo.urdf", DUO),  # 2.7
        ("urdf/description-2.8.0/mobile_fr3_duo_v0_2_hands.urdf", MOBILE_DUO),
        ("urdf/description-2.8.0/fr3_duo.urdf", DUO),
        ("urdf/description-2.8.0/fr3v2_1.urdf", SINGLE),
        ("urdf/description-2.8.0/fer.urdf", SINGLE),
        ("urdf/libfranka-0.21.2/fr3.urdf", SINGLE),
        ("franka_description/robots/fr3_duo/fr3_duo.urdf.xacro", DUO),
        ("franka_description/robots/fr3/fr3.urdf.xacro", SINGLE),
    ],
)
def test_upstream_descriptions_stand_still_and_touch_nothing(name, preset):
    arm = client(preset, scene_urdf=DATA / name, mesh_roots=[UPSTREAM])
    start = arm.state["q"].copy()
    idle(arm.rig, 500)
    assert arm.state["q"] == pytest.approx(start, abs=1e-5)
    assert arm.state["tau_ext_hat_filtered"] == pytest.approx(0, abs=0.01)
    assert arm.rig.plant.data.ncon == (4 if arm.rig.plant.chassis else 0)  # the tyres


@pytest.mark.parametrize("joint", ["tmrv0_2_joint_2", "franka_spine_vertical_joint"])
def test_a_missing_joint_is_refused_by_name(tmp_path, joint):
    with pytest.raises(SetupError, match=f"lacks joints that this rig needs: {joint}$"):
        load(tmp_path, builtin(MOBILE_DUO).replace(f'"{joint}"', '"renamed"'))


@pytest.mark.parametrize(
    ("written", "served", "fix"),
    [(MOBILE_DUO, DUO, "--mobile-duo"), (DUO, SINGLE, "--duo"), (SINGLE, DUO, "left_fr3v2_joint1")],
)
def test_a_description_of_another_rig_is_refused(tmp_path, written, served, fix):
    with pytest.raises(SetupError, match=fix):
        load(tmp_path, builtin(written), served)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0 0 0.333", "0 0 0,333", 'left_fr3v2_joint1: xyz="0 0 0,333" should be 3 numbers'),
        ("</robot>", "", "not well-formed XML"),
        ('<link name="mount">', '<link name="moved">', "refers to link mount"),
        ('right_fr3v2_joint4" type="revolute"', 'elbow" type="fixed"', "lacks joints .*: right_fr3v2_joint4$"),
        (
            '<box size="0.8 0.58 0.321"/>',
            '<mesh filename="package://x/hull.stl"/>',
            "hull.stl is not at .* --mesh-root",
        ),
    ],
)
def test_a_broken_description_names_the_cause(tmp_path, old, new, message):
    with pytest.raises(SetupError, match=message):
        load(tmp_path, builtin(MOBILE_DUO).replace(old, new))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: f"\n\n{text}".encode(),
        lambda text: text.replace("</robot>", "<!-- 51.9\xb0 --></robot>").encode("cp1252"),
    ],
    ids=["bom-crlf", "utf-16", "blank-lines", "cp1252"],
)
def test_a_urdf_loads_however_an_editor_saved_it(tmp_path, save):
    assert load(tmp_path, save(builtin(MOBILE_DUO))).lifted_mass == pytest.approx(36.27, abs=0.01)


def test_a_description_without_hands_gets_ours(tmp_path):
    assert {tool.kind for tool in load(tmp_path, builtin(DUO), DUO, tool="hand").tools.values()} == {"hand"}


def test_dae_is_converted_once_and_missing_visuals_are_fine(tmp_path, monkeypatch):
    trimesh = pytest.importorskip("trimesh")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    dae = trimesh.exchange.dae.export_collada(trimesh.creation.box((10, 20, 30))).decode()
    (tmp_path / "part.dae").write_text(dae.replace("<up_axis>", '<unit name="cm" meter="0.01"/><up_axis>'))
    visuals = "".join(
        f'<visual><geometry><mesh filename="package://p/{n}.dae"/></geometry></visual>' for n in ("part", "gone")
    )
    text = builtin(SINGLE).replace('<link name="fr3_link8"/>', f'<link name="fr3_link8">{visuals}</link>')
    load(tmp_path, text, SINGLE)
    next(tmp_path.rglob("0.obj")).write_text("v 0 0")  # damage, which the next load mends
    load(tmp_path, text, SINGLE)
    monkeypatch.setitem(sys.modules, "trimesh", None)
    description = load(tmp_path, text, SINGLE)
    model = MujocoScene(description, armatures(description), 0, visuals=True).compile()
    assert sorted(np.ptp(model.mesh_vert, axis=0)) == pytest.approx([0.1, 0.2, 0.3])
    (tmp_path / "part.dae").write_text(dae)
    with pytest.raises(SetupError, match="pip install trimesh pycollada"):
        load(tmp_path, text.replace("visual>", "collision>"), SINGLE)


def test_the_served_urdf_is_the_bare_chain():
    urdf = Urdf(client(MOBILE_DUO).robot.urdfs[10])
    assert (urdf.name, list(urdf.links)) == ("fr3v2", [f"link{n}" for n in range(9)])
    assert urdf.joints["joint1"].limits["velocity_offset"] == 0.6599


@pytest.mark.parametrize("rpy", [(0.3, -0.2, 2.0), (1.0, np.pi / 2, 0.4), (np.pi, 0, -np.pi)])
def test_roll_pitch_yaw_inverts_transform(rpy):
    assert transform(rpy=roll_pitch_yaw(transform(rpy=rpy))) == pytest.approx(transform(rpy=rpy))


@upstream
def test_the_generator_script_keeps_an_edited_file_and_refuses_an_unknown_version_unless_forced(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHON", sys.executable)
    checkout, out = tmp_path / "franka description", tmp_path / "out.urdf"
    shutil.copytree(UPSTREAM, checkout, copy_function=shutil.copyfile)

    def generate(*flags):
        return subprocess.run(
            [ROOT / "scripts/generate_mobile_duo_urdf.sh", checkout, out, *flags], capture_output=True
        )

    assert generate().returncode == 0
    assert describe(RigConfig(MOBILE_DUO, out, [checkout])).arms["left"].prefix == "left_fr3v2_"
    (checkout / "package.xml").write_text("<package><version>2.9.0</version></package>")
    assert generate().returncode == 0  # over its own file
    out.write_text(edited := out.read_text().replace("0.85", "0.5"))
    assert b"is not as this command wrote it" in generate("--force").stderr and out.read_text() == edited
    out.unlink()
    (checkout / "package.xml").write_text("<package><version>3.1.0</version></package>")
    assert re.search(rb"3\.1\.0.*--force", generate().stderr)
    assert not out.exists()
    assert generate("--force", "--hands").returncode == 0
    assert describe(RigConfig(MOBILE_DUO, out, [checkout])).arms["left"].tool_joints
