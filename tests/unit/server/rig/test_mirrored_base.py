"""The mirror carries a mobile base over this scene's ground, and through whatever stands in its way."""

import dataclasses
import math

import numpy as np
import pytest
from support.process import PHYSICS
from support.rigs import idle, scene_file

from franka_sim._util.rigid import roll_pitch_yaw
from franka_sim.server.rig.mirror import Mirror
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.physics.chassis import PLACEMENT
from franka_sim.world.scene.loader import load_scene

pytestmark = pytest.mark.conformance

SLOPE = math.radians(5)
SCENE = f"""
furniture.ramp = {{ shape = "box", size = [2.5, 2, 0.02], position = [1.8, 0, 0.0985], rpy = [0, {-SLOPE}, 0] }}
furniture.wall = {{ shape = "box", size = [0.1, 2, 0.4], position = [-1, 0, 0.2] }}
"""
HEIGHT = 0.0985 + 0.01 / math.cos(SLOPE)  # of the ramp's surface at x = 1.8


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    config = load_scene(str(scene_file(tmp_path_factory.mktemp("twin"), SCENE, "mobile-duo")))
    rig = SimulatedRig(dataclasses.replace(config, physics=PHYSICS, sensors="ideal"))
    rig.add_driver(mirror := Mirror(rig, kinematic=False))
    return rig, mirror


def follow(twin, places):
    """Gives a sample every 20 ms. Returns the pose after each, and after the last has been reached."""
    rig, mirror = twin
    rig.reset()
    poses = []
    for place in (*places, *places[-1:] * 5):
        mirror.follow(dict(zip(PLACEMENT, place, strict=False)), 25)
        idle(rig, 20)
        poses.append(rig.plant.chassis.pose())
    assert {robot.mode.name for robot in rig.robots.values()} == {"Idle"}
    return np.array(poses)


@pytest.mark.parametrize(
    "places",
    [[(x, 0, 0) for x in np.linspace(0, 1.8, 60)], [(1.8, 0, 0)], [(0, 0, 3), (1.8, 0, 0)]],
    ids=["driving", "from its first sample", "after a jump of its odometry"],
)
def test_it_stands_on_a_ramp(twin, places):
    pose = follow(twin, places)[-1]
    assert pose[:3, 3] == pytest.approx([1.8, 0, HEIGHT], abs=0.001)
    assert roll_pitch_yaw(pose) == pytest.approx([0, -SLOPE, 0], abs=0.002)


def test_a_wall_neither_stops_it_nor_tips_it_nor_shakes_its_arms(twin):
    poses = follow(twin, [(-x, 0, 0) for x in np.linspace(0, 2, 60)])
    assert poses[-1, 0, 3] == pytest.approx(-2, abs=1e-4) and poses[:, 2, 2].min() > math.cos(0.002)
    state = twin[0].robots["left"].state
    assert state["q"] == pytest.approx(state["q_d"], abs=0.002)


def test_its_yaw_takes_the_short_way_across_pi(twin):
    poses = follow(twin, [(0, 0, 3.1), (0, 0, -3.1)])
    assert poses[:, 0, 0].max() < -0.99 and roll_pitch_yaw(poses[-1])[2] == pytest.approx(-3.1, abs=1e-3)


def test_after_a_reset_it_is_as_heavy_as_it_was(twin):
    rig, _ = twin

    def pushed():
        rig.reset()
        rig.plant.push("base_link", [300, 0, 0])
        idle(rig, 30)
        return rig.plant.chassis.twist().tolist()

    before = pushed()
    follow(twin, [(0.1,)])
    assert pushed() == before and before[0] > 1e-4
