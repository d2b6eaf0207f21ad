"""Props from a user's meshes, and props with joints."""

import shutil
import sys

import numpy as np
import pytest
import trimesh
from support.meshes import textured_block
from support.process import PHYSICS
from support.rigs import scene_file

import franka_sim
from franka_sim._util.errors import SetupError
from franka_sim._util.files.text import MB
from franka_sim.robot.description.meshes import resolve_meshes
from franka_sim.robot.description.packages import Packages
from franka_sim.robot.description.solids import read_solid
from franka_sim.robot.description.urdf import Urdf
from franka_sim.server.rig.readings import Readings

PART = 'objects.part = {{ mesh = "{}", position = [1, 0, 0.05]{} }}\n'
RING = """furniture.ring = { mesh = "ring.stl", position = [1, 0, 0.02] }
objects.ball = { shape = "sphere", size = [0.01], position = [1, 0, 0.08] }"""
CABINET = """<mujoco><worldbody><geom type="box" size="0.1 0.1 0.01"/>
<body pos="0 0 0.1"><joint name="slide" type="slide" axis="1 0 0" range="0 0.2" damping="5"/>
<geom type="box" size="0.1 0.1 0.05"/></body></worldbody></mujoco>"""
DRAWER = """furniture.cabinet = { mjcf = "cabinet.xml", position = [1, 0, 0.2] }
keyframes.ajar.joints.cabinet.slide = 0.15
randomize.cabinet.joints.slide = [0.01, 0.1]
"""


@pytest.fixture
def build(tmp_path):
    (tmp_path / "cabinet.xml").write_text(CABINET)
    trimesh.creation.annulus(0.05, 0.07, 0.04, sections=6).export(tmp_path / "ring.stl")
    return lambda text: franka_sim.Rig(scene_file(tmp_path, text), physics=PHYSICS)


def rests_at(rig, name):
    rig.tick(ticks=500)
    return rig.state()["objects"][name]["position"][2]


@pytest.mark.conformance
@pytest.mark.parametrize(("name", "form"), [("a.stl", "stl"), ("Teil ä.STL", "stl_ascii"), ("a.obj", "obj")])
def test_a_mesh_has_its_scale_and_the_mass_of_wood(build, tmp_path, name, form):
    trimesh.creation.box((50, 40, 20)).export(tmp_path / name, form)
    rig = build(PART.format(name, ", scale = 0.001"))
    assert rests_at(rig, "part") == pytest.approx(0.01, abs=3e-4)
    assert [rig.scene()["objects"]["part"][key] for key in ("shape", "mass")] == ["mesh", pytest.approx(0.028)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("texture", ["maps\\my paint.png", "C:\\Users\\me\\paint.png"])
def test_an_obj_file_from_windows_keeps_its_texture(tmp_path, encoding, texture):
    textured_block(tmp_path)
    (tmp_path / "maps").mkdir()
    shutil.copy(tmp_path / "paint.png", tmp_path / "maps/my paint.png")
    for path in tmp_path.glob("block.*"):
        path.write_text(path.read_text().replace(" ", "\t").replace("paint.png", texture), encoding, newline="\r\n")
    solid = read_solid(tmp_path / "block.obj", 1, None, 1)
    assert solid.inertial.mass == pytest.approx(5.6) and solid.visuals[0].texture


@pytest.mark.slow
def test_a_concave_mesh_keeps_its_hole_and_is_decomposed_once(build, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [rests_at(build(RING), "ball") for _ in range(2)] == pytest.approx([0.01, 0.01], abs=3e-4)
    assert caplog.text.count("is concave, so it is split") == 1


def test_without_coacd_the_log_says_that_it_collides_as_its_hull(build, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "coacd", None)
    assert rests_at(build(RING), "ball") == pytest.approx(0.05, abs=3e-4)
    assert "ring.stl collides as its convex hull; to keep its hollows, run pip install coacd" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (trimesh.creation.box((50, 40, 20)).export(file_type="stl"), "50 m long.*scale = 0.001"),
        (trimesh.creation.box((1, 1, 1e-5)).export(file_type="stl"), "thinner than 0.1 mm"),
        (trimesh.creation.box().export(file_type="stl")[:300], "export it as STL or OBJ"),
        (b"version https://git-lfs.github.com/spec/v1\n", "export it as STL or OBJ"),
        (b"", "export it as STL or OBJ"),
        (trimesh.creation.box((1, 1, 1e12)).export(file_type="stl"), "a vertex that is not three numbers under"),
    ],
    ids=["mm", "flat", "cut short", "pointer", "empty", "far"],
)
def test_a_wrong_mesh_is_refused_with_its_fix(build, tmp_path, content, message):
    (tmp_path / "a.stl").write_bytes(content)
    with pytest.raises(franka_sim.SetupError, match=f"objects.part.mesh: .*{message}"):
        build(PART.format("a.stl", ""))


@pytest.mark.conformance
def test_a_drawers_joint_is_in_the_state_keyframes_and_draws(build):
    rig = build(DRAWER)

    def slide(**reset):
        rig.reset(**reset)
        return rig.state()["prop_joints"]["cabinet"]["slide"]["position"]

    assert [slide(randomize=False), slide(randomize=False, keyframe="ajar")] == pytest.approx([0, 0.15], abs=1e-5)
    draws = [slide(seed=seed, keyframe="home") for seed in (0, 1, 2, 0)]
    assert draws[0] == pytest.approx(draws[3], abs=1e-6) and np.ptp(draws) > 0.01
    assert 0.0099 < min(draws) < max(draws) < 0.1
    assert Readings(rig._rig).take()["cabinet.slide.position"] == draws[3]


def test_a_drawer_that_faces_down_slides_to_its_stop(build):
    rig = build(DRAWER.replace("[1, 0, 0.2]", "[1, 0, 0.6], rpy = [0, 1, 0]"))
    rig.tick(ticks=50)
    assert rig.state()["prop_joints"]["cabinet"]["slide"]["velocity"] > 0.2
    rig.tick(ticks=1000)
    assert rig.state()["prop_joints"]["cabinet"]["slide"]["position"] == pytest.approx(0.2, abs=2e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("= 0.15", "= 0.3", "keyframes.ajar.joints.cabinet.slide: it is outside its range of 0 to 0.2"),
        ("cabinet.slide", "cabinet.slid", "keyframes.ajar.joints.cabinet: 'slid' is unknown; valid: slide"),
        ("joints.slide", "joints.hinge", "randomize.cabinet.joints: 'hinge' is unknown; valid: slide"),
    ],
)
def test_a_wrong_joint_is_refused_by_key(build, old, new, message):
    with pytest.raises(franka_sim.SetupError, match=message):
        build(DRAWER.replace(old, new))


def test_an_obj_file_whose_vertex_lacks_a_number_is_refused(tmp_path):
    (path := tmp_path / "cut.obj").write_text("v 0 0 0\nv 1 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4\n")
    with pytest.raises(SetupError, match="has a vertex that is not three numbers"):
        read_solid(path, 1.0, None, 3.0)


def test_a_descriptions_mesh_of_over_a_gigabyte_is_refused_unread(tmp_path):
    with (tmp_path / "big.stl").open("wb") as file:
        file.truncate(1001 * MB)
    shape = '<collision><geometry><mesh filename="big.stl"/></geometry></collision>'
    urdf = Urdf(f'<robot name="r"><link name="a">{shape}</link></robot>')
    with pytest.raises(SetupError, match="it may have 1000 MB at most"):
        resolve_meshes(urdf, Packages(tmp_path / "r.urdf", []))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_mesh_and_its_path_may_be_as_windows_writes_them(build, tmp_path, encoding):
    text = trimesh.creation.box((0.05, 0.04, 0.02)).export(file_type="stl_ascii").replace("solid", "solid Würfel", 1)
    (tmp_path / "Teile").mkdir()
    (tmp_path / "Teile" / "a.STL").write_text(text, encoding, newline="\r\n")
    rig = build(PART.format(r"Teile\\a.STL", ""))
    assert [each["mass"] for each in rig.scene()["objects"].values()] == [pytest.approx(0.028)]


def test_an_mjcf_file_of_over_a_gigabyte_is_refused_unread(build, tmp_path):
    with (tmp_path / "big.xml").open("wb") as file:
        file.truncate(1001 * MB)
    with pytest.raises(SetupError, match="it may have 1000 MB at most"):
        build('objects.big = { mjcf = "big.xml", position = [0.5, 0, 0] }')


def test_a_props_mesh_of_over_50_mb_is_refused_unread(build, tmp_path):
    with (tmp_path / "big.stl").open("wb") as file:
        file.truncate(51 * MB)
    with pytest.raises(SetupError, match="it may have 50 MB at most"):
        build(PART.format("big.stl", ""))


DOOR = '<body name="Flügel"><joint name="Tür"/><geom size="0.1"/></body>'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_mjcf_file_may_be_as_windows_writes_it(build, tmp_path, encoding):
    (tmp_path / "door.xml").write_text(f"<mujoco>\n<worldbody>{DOOR}</worldbody></mujoco>", encoding, newline="\r\n")
    rig = build('furniture.door = { mjcf = "door.xml", position = [1, 0, 0] }')
    assert list(rig.state()["prop_joints"]["door"]) == ["Tür"]


def test_what_an_mjcf_file_includes_must_be_utf_8(build, tmp_path):
    (tmp_path / "leaf.xml").write_text(f"<mujoco>{DOOR}</mujoco>", "cp1252")
    (tmp_path / "door.xml").write_text('<mujoco><worldbody><include file="leaf.xml"/></worldbody></mujoco>')
    with pytest.raises(SetupError, match="includes a file that is not UTF-8; save it as UTF-8"):
        build('furniture.door = { mjcf = "door.xml", position = [1, 0, 0] }')
