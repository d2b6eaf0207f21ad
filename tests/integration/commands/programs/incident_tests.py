"""A user's tests, of which the first must fail."""

import pytest
from ram import ram

pytestmark = pytest.mark.franka_sim("--lockstep", "--scene", "wall.toml")


def test_careless(franka_rig):
    ram(franka_rig.hosts["base"], franka_rig.hosts["left"])


@pytest.mark.franka_sim(allow_incidents=True)
def test_on_purpose(franka_rig):
    ram(franka_rig.hosts["base"], franka_rig.hosts["left"])


def test_standing(franka_rig):
    franka_rig.api.step(300)
