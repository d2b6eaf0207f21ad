"""Contact that a controller can be tuned on: sliding, probing, soft surfaces, giving way, and the log of contacts."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import errors, idle, move_by, run, set_thresholds, shifted, smooth, unit

from franka_sim._util.errors import SetupError
from franka_sim.robot.description.mjcf import read_mjcf
from franka_sim.robot.fci.enums import Command, Controller, Error, Generator
from franka_sim.server.rig import report
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene

mujoco_only = pytest.mark.skipif(PHYSICS != "mujoco", reason="Genesis has contact laws of its own")
may_chatter = pytest.mark.xfail(PHYSICS != "mujoco", reason="on Genesis 1.7 a finger that is pushed sideways chatters")
TABLE = '[furniture.table]\nshape = "box"\nsize = [0.3, 0.6, 0.1]\nposition = [0.35, 0, 0.42]\n'
BLOCK = '[objects.block]\nshape = "box"\nsize = [0.1, 0.1, 0.02]\nmass = 0.5\nposition = [0.35, 0.2, 0.48]\n'
SLAB = '<mujoco><worldbody><body><geom type="box" size="0.15 0.3 0.05" {}/></body></worldbody></mujoco>'


@pytest.fixture
def build(tmp_path):
    """An arm whose fingertips are some 7 mm above the table."""

    def build(text=TABLE, slab="", sensors="ideal"):
        (tmp_path / "slab.xml").write_text(SLAB.format(slab))
        (tmp_path / "scene.toml").write_text(f'version = 1\nrig = "single"\n{text}')
        return LocalClient(
            SimulatedRig(replace(load_scene(tmp_path / "scene.toml"), physics=PHYSICS, sensors=sensors)), "arm"
        )

    return build


def pressing(rig):
    """The table's force on all that touches it."""
    forces = [np.multiply(each["force"], 1 - 2 * each["bodies"].index("table")) for each in touching(rig, "table")]
    return np.sum([np.zeros(3), *forces], axis=0)


def touching(rig, body):
    return [each for each in report.contacts(rig)["contacts"] if body in each["bodies"]]


def descend(arm, speed, seconds=3.0):
    return run(arm, Generator.CartesianVelocity, lambda t: -unit(2, 6) * speed * smooth(t, 0.1), seconds, finish=False)


def wipe(arm, direction, speed):
    """Presses with 10 N through a spring of 1000 N/m, and slides. Returns the forces at full speed."""
    set_thresholds(arm, 100, 100)
    arm.call(Command.SetCartesianImpedance, K_x=[3000, 3000, 1000, 300, 300, 300])

    def twist(t):
        x, y = np.multiply(direction, speed * smooth(t - 0.9, 0.3))
        return [x, y, -0.035 * np.sin(np.pi * min(t, 1)) ** 2, 0, 0, 0]

    states = run(arm, Generator.CartesianVelocity, twist, 1.9, Controller.CartesianImpedance, finish=False)
    assert not errors(arm)
    return states["O_F_ext_hat_K"][1500:, :3]


@pytest.mark.conformance
@pytest.mark.parametrize(
    ("direction", "speed"),
    [
        ((1, 0), 0.01),
        ((0, 1), 0.01),
        ((1, 0), 0.05),
        pytest.param((0, 1), 0.05, marks=may_chatter),
        pytest.param((1, 0), 0.15, marks=mujoco_only),
        pytest.param((0, 1), 0.15, marks=mujoco_only),
    ],
)
def test_a_wipe_holds_its_force(build, direction, speed):
    force = wipe(build(), direction, speed)[:, 2]
    assert force.mean() == pytest.approx(-10, abs=2.5)
    assert force.std() < 0.7


@mujoco_only
@pytest.mark.parametrize("friction", [0.05, 0.4])
def test_a_surface_s_friction_acts_against_the_rubber_of_a_finger(build, friction):
    _, along, down = wipe(build(f"{TABLE}friction = {friction}"), (0, 1), 0.05).mean(axis=0)
    assert -along / down == pytest.approx(friction, abs=0.02)


@mujoco_only
@pytest.mark.parametrize(
    ("table", "block", "pair"), [(0.2, 0.8, 0.2), (0.8, 0.2, 0.2), (None, 1.5, 1.5), (0.1, None, 0.1)]
)
def test_of_two_set_frictions_the_lower_acts_and_one_that_is_set_beats_a_default(build, table, block, pair):
    for share, slides in ((0.85, False), (1.15, True)):
        tilt, text = np.arctan(share * pair), ""
        for prop, mu, height in ((TABLE, table, 0), (BLOCK, block, 0.06)):
            place = (
                f"position = [-0.7, {-height * np.sin(tilt)}, {0.5 + height * np.cos(tilt)}]\nrpy = [{tilt}, 0, 0]\n"
            )
            text += prop.partition("position")[0] + place + f"friction = {mu}\n" * bool(mu)
        rig = build(text).rig
        idle(rig, 400)
        assert (np.linalg.norm(rig.plant.stage.motion("block")[1]) > 0.01) == slides


ATTACHING = """<mujoco><asset><model name="m" file="slab.xml"/></asset>
<worldbody><body><attach model="m" prefix="m"/></body></worldbody></mujoco>"""
INCLUDING = '<mujoco><include file="attaching.xml"/></mujoco>'
CLASSED = """<mujoco><default class="main"><default class="a"><geom {}/></default></default>
<worldbody><geom class="a" type="box" size="0.15 0.3 0.05"/></worldbody></mujoco>"""


@mujoco_only
@pytest.mark.parametrize(
    "file",
    [SLAB, ATTACHING, INCLUDING, CLASSED],
    ids=["on the geom", "attached", "attached in an include", "in a class"],
)
@pytest.mark.parametrize(("setting", "slides"), [('friction="1"', True), ("", False)])
def test_a_friction_of_1_in_an_mjcf_file_counts_as_set(build, tmp_path, file, setting, slides):
    """A block with a friction of 1.5 lies on a slope of 1.2."""
    (tmp_path / "table.xml").write_text(file.format(setting))
    (tmp_path / "attaching.xml").write_text(ATTACHING)
    tilt, text = np.arctan(1.2), ""
    for prop, height in (('[furniture.table]\nmjcf = "table.xml"\n', 0), (BLOCK.partition("position")[0], 0.06)):
        position = [-0.7, float(-height * np.sin(tilt)), float(0.5 + height * np.cos(tilt))]
        text += f"{prop}position = {position}\nrpy = [{tilt}, 0, 0]\n"
    rig = build(f"{text}friction = 1.5", setting).rig
    idle(rig, 400)
    assert (np.linalg.norm(rig.plant.stage.motion("block")[1]) > 0.01) == slides
    assert rig.plant.stage.friction("table") == 1


def attaching(*files):
    assets = "".join(f'<model name="m{n}" file="{file}"/>' for n, file in enumerate(files))
    bodies = "".join(f'<body><attach model="m{n}" prefix="m{n}"/></body>' for n in range(len(files)))
    return f"<asset>{assets}</asset><worldbody>{bodies}</worldbody>"


def ball(radius):
    return f'<worldbody><geom size="{radius}"/></worldbody>'


def including(file):
    return f'<include file="{file}"/>'


@pytest.mark.parametrize(
    "files",
    [
        {"m.xml": including("a/i.xml"), "a/i.xml": attaching("b.xml"), "a/b.xml": ball(1), "b.xml": ball(2)},
        {
            "m.xml": including("a/i.inc"),
            "a/i.inc": including("j.xml"),
            "a/j.xml": attaching("../b.xml"),
            "b.xml": ball(1),
        },
        {
            "m.xml": attaching("a/b.xml"),
            "a/b.xml": including("i.xml"),
            "a/i.xml": attaching("c.xml"),
            "a/c.xml": ball(1),
        },
        {"m.xml": attaching("a\\b&amp;c.xml"), "a/b&c.xml": ball(1)},
        {"m.xml": attaching("a/m.xml", "b/m.xml"), "a/m.xml": ball(1), "b/m.xml": ball(2)},
        {"m.xml": including("a/m.xml"), "a/m.xml": ball(1)},
        {"m.xml": including("a/i.xml"), "a/i.xml": including("b/i.xml"), "a/b/i.xml": ball(1)},
        {"m.xml": including("a/b.xml") + attaching("b.xml"), "a/b.xml": ball(1), "b.xml": ball(2)},
    ],
    ids=lambda files: " ".join(files),
)
def test_the_default_friction_reaches_every_file_that_mujoco_would_load(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"<mujoco>{text}</mujoco>")
    plain = mujoco.MjModel.from_xml_path(str(tmp_path / "m.xml"))
    _, model = read_mjcf(tmp_path / "m.xml", friction=0.5)
    assert model.geom_size.tolist() == plain.geom_size.tolist()
    assert set(model.geom_friction[:, 0]) == {0.5}


@pytest.mark.parametrize("inner", [attaching("m.xml"), including("i.xml")])
def test_a_model_that_attaches_itself_is_refused(tmp_path, inner):
    for name, text in (("m.xml", including("i.xml")), ("i.xml", attaching("b.xml")), ("b.xml", inner)):
        (tmp_path / name).write_text(f"<mujoco>{text}</mujoco>")
    with pytest.raises(SetupError, match=r"\.xml attaches itself; remove its <model> from"):
        read_mjcf(tmp_path / "m.xml")


@pytest.mark.conformance
def test_a_probe_sees_the_force_rise(build):
    arm = build()
    force = -descend(arm, 0.02)["O_F_ext_hat_K"][:, 2]
    assert Error.cartesian_reflex in errors(arm)
    assert np.sum(force > 5) >= 50
    assert np.diff(force).max() < 10  # the impact itself


@mujoco_only
@pytest.mark.parametrize("stiffness", [500, 5000])
def test_a_soft_surface_yields_by_force_over_stiffness(build, stiffness):
    arm, readings = build(f"{TABLE}stiffness = {stiffness}"), []
    for depth in (0.009, 0.002):
        move_by(arm, [0, 0, -depth], 0.4)
        idle(arm.rig, 300)
        readings.append([pressing(arm.rig)[2], -arm.rig.plant.pose("fr3_link8")[2, 3]])
    force, way = np.diff(readings, axis=0)[0]
    assert force / way == pytest.approx(stiffness, rel=0.05)


@mujoco_only
def test_a_soft_surface_s_damping_adds_a_force_for_the_speed(build):
    forces = []
    for damping in (1, 201):
        descend(arm := build(f"{TABLE}stiffness = 100\ndamping = {damping}"), 0.03, 0.6)
        forces.append(pressing(arm.rig)[2])
    assert forces[1] - forces[0] == pytest.approx(200 * 0.03, rel=0.1)


@mujoco_only
@pytest.mark.parametrize("stiffness", [10, 1e6])
def test_an_object_comes_to_rest_on_the_softest_and_the_hardest_surface(build, stiffness):
    rig = build(f"{TABLE}stiffness = {stiffness}\ndamping = 2\n{BLOCK.replace('0.5', '0.01')}").rig
    idle(rig, 1500)
    assert rig.plant.stage.pose("block")[2, 3] == pytest.approx(0.48 - 0.01 * 9.81 / stiffness, abs=1e-4)


@mujoco_only
def test_an_mjcf_file_keeps_its_contact_settings_on_request(build):
    def sinking(contact):
        table = f'[furniture.table]\nmjcf = "slab.xml"\nposition = [0.35, 0, 0.42]\ncontact = "{contact}"\n'
        rig = build(table + BLOCK, 'solref="0.2 1" solimp="0.5 0.5 0.001"').rig
        idle(rig, 1500)
        return 0.48 - rig.plant.stage.pose("block")[2, 3]

    assert sinking("hard") < 1e-4 < 0.005 < sinking("own")


@pytest.mark.parametrize(
    ("line", "message"),
    [("damping = 5", "give its stiffness too"), ('contact = "own"', "it needs mjcf"), ("stiffness = 0", "equal to 10")],
)
def test_settings_that_could_not_act_are_refused(build, line, message):
    with pytest.raises(SetupError, match=f"furniture.table.*{message}"):
        build(TABLE + line)


@pytest.mark.conformance
@pytest.mark.parametrize("sensors", ["ideal", "real"])
def test_after_a_crash_the_arm_gives_way_says_what_it_hit_and_can_retreat(build, sensors):
    arm = build(sensors=sensors)
    move_by(arm, [0, 0, 0.1])
    run(arm, Generator.CartesianVelocity, lambda t: -unit(2, 6) * 0.4 * smooth(t, 0.4), 2)
    assert errors(arm) & {Error.cartesian_reflex, Error.joint_reflex}
    assert "finger touches table with" in arm.robot.explanation
    idle(arm.rig, 1000)
    assert pressing(arm.rig)[2] < 20
    assert arm.call(Command.AutomaticErrorRecovery) == 0
    start = arm.state["O_T_EE_c"].copy()
    run(arm, Generator.CartesianPosition, lambda t: shifted(start, [0, 0, 0.05 * smooth(t)]), 1)
    assert (errors(arm), touching(arm.rig, "table")) == (set(), [])


@pytest.mark.conformance
def test_contacts_give_points_and_forces_and_peaks_last_until_the_reset(build):
    arm = build(TABLE + BLOCK)
    rig, pairs = arm.rig, lambda: {frozenset(peak["owners"]) for peak in report.contacts(arm.rig)["peaks"]}
    assert pressing(rig) == pytest.approx([0, 0, 0.5 * 9.81], abs=0.05)
    assert [each["point"][2] for each in touching(rig, "block")] == pytest.approx([0.47] * 4, abs=1e-3)
    restore, resting = rig.snapshot(), {frozenset(("table", "block"))}
    for undo in (restore, rig.reset):
        descend(arm, 0.02)
        arm.call(Command.AutomaticErrorRecovery)
        move_by(arm, [0, 0, 0.02], 0.5)
        assert pairs() == resting | {frozenset(("table", "arm"))}
        hardest = report.contacts(rig)["peaks"][0]
        assert 15 < hardest["force"] < 80
        assert 0.3 < hardest["time"] < 0.9
        undo()
        assert pairs() == resting
