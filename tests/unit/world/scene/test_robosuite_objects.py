"""MJCF files in the manner of robosuite, LIBERO and RoboCasa."""

import pytest
from support.rigs import scene_file

import franka_sim
from franka_sim.robot.description.mjcf import read_mjcf

# A flap that falls open under its weight. Its second geom is only drawn.
FLAP = """<geom type="box" size="0.1 0.1 0.01" mass="2" group="0" material="steel"/><body name="flap" pos="0 0 0.5">
<joint name="hinge" axis="0 1 0" range="0 0.6" damping="0.05"/>
<geom type="box" size="0.1 0.1 0.01" pos="0.1 0 0" mass="0.5" group="0"/>
<geom type="box" size="0.1 0.1 0.01" pos="0.1 0 0" mass="9" group="1" contype="0" conaffinity="0"/></body>"""
TEXTURE = '<texture name="t" type="cube" builtin="flat" width="{0}" height="{0}"/>'.format
STEEL = '<material name="steel" texture="t"/>'
ASSETS = f"<asset>{TEXTURE(4)}{STEEL}</asset>"


def wrapped(head, beside=""):
    body = f'<body name="object" pos="0 0.8 0">{FLAP}</body>'
    return f"<mujoco>{head}<worldbody><body>{body}{beside}</body></worldbody></mujoco>"


FILES = {
    "angles in rad, unsaid": wrapped(ASSETS),
    "a texture twice": wrapped(f"<asset>{TEXTURE(4)}{STEEL}{TEXTURE(8)}</asset>{ASSETS}"),
    "another group for the mass": wrapped(f'<compiler angle="radian" inertiagrouprange="4 4"/>{ASSETS}'),
    "sizes": wrapped(f'<size njmax="500" nconmax="100"/>{ASSETS}'),
    "a region": wrapped(ASSETS, '<region name="r"/>'),
    "no texture file": wrapped(f'<asset><texture name="t" type="cube" file="gone.png"/>{STEEL}</asset>'),
    "no texture": wrapped(f"<asset>{STEEL}</asset>"),
    "no material": wrapped(""),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FILES)
def test_its_joint_has_its_range_and_only_the_solid_geoms_weigh(tmp_path, form):
    (tmp_path / "a.xml").write_text(FILES[form])
    rig = franka_sim.Rig(scene_file(tmp_path, 'furniture.a = { mjcf = "a.xml", position = [1, 0, 0.01] }'))
    rig.tick(ticks=600)
    assert rig.state()["prop_joints"]["a"]["hinge"]["position"] == pytest.approx(0.6, abs=0.01)
    assert rig._rig.plant.model.body("prop/a/flap").mass == pytest.approx(0.5)
    assert rig._rig.plant.data.body("prop/a/flap").xpos == pytest.approx([1, 0, 0.51])


@pytest.mark.parametrize("name", ["a.xml", "A.XML", "a.mjcf"])
def test_a_solid_geom_is_drawn_only_where_its_body_has_no_other(tmp_path, name):
    (tmp_path / name).write_text(wrapped(ASSETS))
    assert (read_mjcf(tmp_path / name)[1].geom_group < 3).tolist() == [True, False, True]


def test_the_first_asset_of_a_name_counts(tmp_path):
    (tmp_path / "a.xml").write_text(FILES["a texture twice"])
    assert read_mjcf(tmp_path / "a.xml")[1].tex_width.tolist() == [4]


@pytest.mark.parametrize(("groups", "mass"), [("1 1", 9), ("0 0", 2.5), ("4 4", None)])
def test_any_other_file_keeps_its_compiler_line_unless_that_leaves_no_mass(tmp_path, groups, mass):
    body = FLAP.replace('group="1"', 'group="5"') if mass is None else FLAP
    head = f'<compiler inertiagrouprange="{groups}"/>{ASSETS}'
    (tmp_path / "a.xml").write_text(f"<mujoco>{head}<worldbody><body>{body}</body></worldbody></mujoco>")
    _, model = read_mjcf(tmp_path / "a.xml")
    assert (model.body_mass.sum(), model.jnt_range[0, 1]) == pytest.approx((mass or 2.5, 0.6 * 0.0174533))
