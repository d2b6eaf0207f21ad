"""The chassis's pose, twist and acceleration, against finite differences of poses."""

import itertools

import numpy as np
import pytest
from support.process import PHYSICS
from support.rigs import client, idle, run, scene_with, smooth

from franka_sim._util.rigid import transform
from franka_sim.robot.fci.enums import Generator
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import MOBILE_DUO, RigConfig

DT = 0.001
TURNED = """<link name="world"/>
    <joint name="stand" type="fixed"><parent link="world"/><child link="base_link"/>
    <origin xyz="1 2 0" rpy="0 0 0.7"/></joint>"""


def twists(poses):
    """Between each two poses, in world axes."""
    found = []
    for before, after in itertools.pairwise(poses):
        turn = after[:3, :3] @ before[:3, :3].T
        found.append([*(after - before)[:3, 3], *(turn - turn.T)[(2, 0, 1), (1, 2, 0)] / 2])
    return np.array(found) / DT


def drive(base, note):
    """Speeds up along a curve, and calls `note` after each tick."""

    def twist(t):
        note()
        return smooth(t, 2) * np.array([0.25, 0.05, 0, 0, 0, 0.25])

    run(base, Generator.CartesianVelocity, twist, 0.9, finish=False)
    assert base.moving


@pytest.mark.conformance
@pytest.mark.parametrize("extra", ["", TURNED], ids=["as built", "turned by its description"])
def test_the_twist_and_the_acceleration_are_the_derivatives_of_the_pose(tmp_path, extra):
    base = client(MOBILE_DUO, "base", scene_urdf=scene_with(tmp_path, MOBILE_DUO, extra))
    chassis, seen = base.rig.plant.chassis, []
    drive(base, lambda: seen.append((chassis.pose(), chassis.twist(), chassis.acceleration())))
    poses, twist, acceleration = map(np.array, zip(*seen, strict=True))
    assert np.abs([twist[-1, [0, 1, 5]], acceleration[-1, [0, 1, 5]]]).min() > 0.01
    assert twist[1:] == pytest.approx(twists(poses), abs=1e-7)
    assert acceleration[2:] == pytest.approx(np.diff(twists(poses), axis=0) / DT, abs=1e-5)


@pytest.mark.conformance
def test_a_snapshot_brings_the_strain_of_the_tyres_back():
    rig = client(MOBILE_DUO, "base").rig
    rig.plant.push("base_link", [200, 100, 0])
    idle(rig, 100)
    rig.plant.push("base_link", [0, 0, 0])
    restore, ends = rig.snapshot(), []
    for _ in range(2):
        restore()
        idle(rig, 30)
        ends.append(rig.plant.chassis.twist().tolist())
    assert ends[0] == ends[1] and ends[0][0] < -1e-4


def test_a_reset_that_keeps_the_posture_leaves_a_base_where_it_is(tmp_path):
    rig = SimulatedRig(RigConfig(MOBILE_DUO, physics=PHYSICS, scene_urdf=scene_with(tmp_path, MOBILE_DUO, TURNED)))
    rig.plant.chassis.place((0.5, 0, 0.2))
    rig.reset(home_arms=False)
    expected = transform((1, 2, 0), (0, 0, 0.7)) @ transform((0.5, 0, 0), (0, 0, 0.2))
    assert rig.plant.chassis.pose() == pytest.approx(expected, abs=1e-4)
