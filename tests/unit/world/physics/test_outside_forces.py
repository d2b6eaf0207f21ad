"""Pushes and the mouse's pull, against the motion that Newton's laws give a free body."""

import numpy as np
import pytest
from support.rigs import client, cube, idle, scene_with

from franka_sim.world.scene.config import SINGLE

pytestmark = pytest.mark.conformance
GRAVITY = np.array([0, 0, -9.81])


@pytest.fixture
def rig(tmp_path):
    """With a cube of 0.1 kg and 3e-5 kg m^2, which falls from high up."""
    return client(scene_urdf=scene_with(tmp_path, SINGLE, cube("fr3_link0", "2 0 30"))).rig


def test_a_push_acts_at_its_point_along_the_axes_of_its_frame(rig):
    axes, rates = rig.plant.pose("fr3_link8")[:3, :3], rig.plant.data.joint("cube")
    force, torque, point = np.array([0.3, 0, 0.1]), np.array([0, 0, 0.001]), np.array([0, 0.01, 0])
    rig.plant.push("cube", force, torque, "fr3_link8", point)
    rig.tick()
    assert rates.qacc[:3] == pytest.approx(axes @ force / 0.1 + GRAVITY, abs=1e-6)
    assert rates.qacc[3:] == pytest.approx((axes @ torque + np.cross(point, axes @ force)) / 3e-5, abs=1e-3)
    rig.plant.push("cube", [0, 0, 0])
    rig.tick()
    assert rates.qacc[:3] == pytest.approx(GRAVITY, abs=1e-6)


def test_a_pull_is_a_spring_of_10_rad_per_s_that_gives_40_m_per_s2_at_most(rig):
    target = rig.plant.pose("cube")[:3, 3] + (3, 0, 0)
    rig.plant.pull(("cube", [0, 0, 0], target))
    rig.tick()
    assert np.linalg.norm(rig.plant.data.joint("cube").qacc[:3] - GRAVITY) == pytest.approx(40)
    idle(rig, 3000)
    assert rig.plant.pose("cube")[:3, 3] == pytest.approx(target + GRAVITY / 10**2, abs=1e-3)
