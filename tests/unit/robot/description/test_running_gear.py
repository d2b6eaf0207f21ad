"""Franka's descriptions of the mobile rig, and those that lack parts of its running gear, roll as the built-in one."""

import functools
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from support.process import DATA, needs_data
from support.rigs import client, idle, run, smooth

from franka_sim._util.errors import SetupError
from franka_sim._util.rigid import roll_pitch_yaw
from franka_sim._util.schema import parse
from franka_sim.robot.description.robot_model import base_urdf
from franka_sim.robot.description.sources import MOBILE_DUO_XACRO
from franka_sim.robot.description.urdf import Urdf
from franka_sim.robot.fci.enums import Generator
from franka_sim.world.scene.config import MOBILE_DUO, RigConfig
from franka_sim.world.scene.describe import describe
from franka_sim.world.scene.schema import Scene

UPSTREAM = DATA / "franka_description"
SILL = {"sill": {"shape": "box", "size": [0.04, 2, 0.002], "position": [0.36, 0, 0.001]}}
GEAR = "argo_drive|caster|rocker|tmrv0_2_joint"
ROCKER, CASTERS, INERTIALS = (f"the base's {part}" for part in ("rocker", "casters", "inertials"))


@functools.cache
def trip(path=None, **xacro):
    """The wheels' loads at rest, the speed at rest, and poses on a curve that takes the front wheels over a sill."""
    scene = parse(Scene, {"version": 1, "rig": MOBILE_DUO.name, "furniture": SILL, "xacro": xacro})
    base = client(MOBILE_DUO, "base", scene_urdf=path, mesh_roots=[UPSTREAM] if path else [], scene=scene)
    chassis, poses = base.rig.plant.chassis, []
    idle(base.rig, 200)
    loads, speed = chassis.tyres["load"].copy(), np.abs(chassis.twist()).max()

    def twist(t):
        if round(1000 * t) % 100 == 0:
            poses.append([*chassis.pose()[:3, 3], *roll_pitch_yaw(chassis.pose())])
        return smooth(t, 1.2) * np.array([0.2, 0.02, 0, 0, 0, 0.1])

    run(base, Generator.CartesianVelocity, twist, 1.6, finish=False)
    assert base.moving and not base.rig.plant.chassis.tyres["slip"].max() > 0.01
    return loads, speed, np.array(poses)


def assert_rolls(path, **xacro):
    (loads, speed, poses), (its_loads, _, its_poses) = trip(path, **xacro), trip()
    assert loads.sum() == pytest.approx(its_loads.sum(), rel=0.005) and speed < 1e-4
    assert loads == pytest.approx(its_loads, abs=50)  # descriptions differ by 4.5 kg in a drive's housing
    assert its_poses[-1, 0] > 0.18 and its_poses[:, 2].max() - its_poses[0, 2] > 0.0004
    assert poses == pytest.approx(its_poses, abs=0.002)


def lacked(caplog):
    return sorted(re.findall(r"the base's \w+", caplog.text))


def built_in():
    return ElementTree.fromstring(describe(RigConfig(MOBILE_DUO)).urdf.text)


def named(robot, tag, pattern):
    return [each for each in robot.findall(tag) if re.match(pattern, each.get("name"))]


def without(robot, pattern):
    for each in named(robot, "link", pattern) + named(robot, "joint", pattern):
        robot.remove(each)


def fixed(robot, pattern):
    for joint in named(robot, "joint", pattern):
        joint.set("type", "fixed")


def massless(robot, pattern):
    for link in named(robot, "link", pattern):
        link[:] = [each for each in link if each.tag != "inertial"]


def rigid(robot):
    """As the built-in description of earlier releases was, which users may have copied."""
    without(robot, "caster_.*(steering|left_link|right_link|left_joint|right_joint)")
    fixed(robot, "rocker")
    named(robot, "joint", "rocker")[0].set("name", "rocker_arm_link_fixed_joint")


def no_range(robot):
    named(robot, "joint", "rocker")[0].find("limit").attrib.clear()


def two_wheels(robot):
    without(robot, "caster|rocker")
    (mount,) = named(robot, "joint", "argo_drive_rear_fixed")
    mount.find("parent").set("link", "base_link")
    mount.find("origin").set("xyz", "-0.3 0.2 0.05")


def saved(folder, robot):
    ElementTree.ElementTree(robot).write(path := folder / "rig.urdf")
    return path


@pytest.mark.parametrize(
    ("change", "lacks"),
    [
        pytest.param(lambda robot: without(robot, "caster"), [CASTERS], id="no casters"),
        pytest.param(lambda robot: fixed(robot, "caster_front|rocker"), [CASTERS, ROCKER], id="fixed joints"),
        pytest.param(no_range, [ROCKER], id="a rocker without a range"),
        pytest.param(rigid, [CASTERS, ROCKER], id="an earlier release's"),
        pytest.param(two_wheels, [CASTERS, INERTIALS, ROCKER], id="two wheels"),
        pytest.param(lambda robot: massless(robot, f"{GEAR}|base_link|franka_spine"), [INERTIALS], id="no masses"),
    ],
)
def test_a_base_is_completed_from_the_built_in_one(tmp_path, caplog, change, lacks):
    change(robot := built_in())
    assert_rolls(path := saved(tmp_path, robot))
    assert lacked(caplog) == lacks and "held at zero" not in caplog.text

    description = describe(RigConfig(MOBILE_DUO, path))
    for text in (description.urdf.text, base_urdf(description)):  # what ROS and libfranka are given
        served = Urdf(text)
        assert served.root() == "base_link"
        for joint in description.base.passive_joints + [wheel.swivel for wheel in description.base.wheels]:
            its = served.joints[joint.name]
            assert (its.kind, its.parent) == (joint.kind, joint.parent) and its.origin == pytest.approx(joint.origin)


def test_a_caster_that_is_not_on_the_base_is_refused(tmp_path):
    robot = built_in()
    ElementTree.SubElement(robot, "link", name="world")
    stand = ElementTree.SubElement(robot, "joint", name="stand", type="fixed")
    ElementTree.SubElement(stand, "parent", link="world")
    ElementTree.SubElement(stand, "child", link="base_link")
    named(robot, "joint", "caster_front_left_fixed")[0].find("parent").set("link", "world")
    with pytest.raises(SetupError, match="caster_front_left_joint must hang on a link named base_link"):
        describe(RigConfig(MOBILE_DUO, saved(tmp_path, robot)))


def test_a_base_link_at_the_height_of_the_hubs_is_refused(tmp_path):
    named(robot := built_in(), "joint", "argo_drive_front_fixed")[0].find("origin").set("xyz", "0.3 -0.2 0")
    with pytest.raises(SetupError, match="tmrv0_2_joint_1 is 0 m above base_link, which must lie on the floor"):
        describe(RigConfig(MOBILE_DUO, saved(tmp_path, robot)))


@needs_data("franka_description")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "xacro", "lacks"),
    [
        (f"franka_description/{MOBILE_DUO_XACRO}", {"with_sc": "true"}, []),
        (f"franka_description/{MOBILE_DUO_XACRO}", {"reduced_version": "true"}, [CASTERS]),
        ("urdf/description-2.8.0/mobile_fr3_duo_v0_2.urdf", {}, []),
        ("urdf/franka_ros2-3.4.0/mobile_fr3_duo_v0_2.urdf", {}, []),  # 2.6, whose casters weigh 11 g
    ],
)
def test_frankas_descriptions_roll(caplog, name, xacro, lacks):
    assert_rolls(DATA / name, **xacro)
    assert lacked(caplog) == lacks and "held at zero" not in caplog.text


@needs_data("urdf/libfranka-0.21.2")
@pytest.mark.slow
def test_the_running_gear_of_libfrankas_tests_rolls(tmp_path, caplog):
    """That file has only the base, and no mass in its casters and steering links."""
    without(robot := built_in(), GEAR)
    its = ElementTree.parse(DATA / "urdf/libfranka-0.21.2/tmrv0_2.urdf").getroot()
    robot.extend(named(its, "link", GEAR) + named(its, "joint", GEAR))
    assert_rolls(saved(tmp_path, robot))
    assert lacked(caplog) == [INERTIALS]
