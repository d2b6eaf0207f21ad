"""A user's tests, which test_plugin.py runs."""

import pytest

from franka_sim.client import SimError

pytestmark = pytest.mark.franka_sim("--lockstep")


def test_fails_with_an_episode_open_and_its_reflex_long_ago(franka_rig):
    api = franka_rig.api
    api.record_start("d", "lost", cameras=[])
    api.step(200)
    api.reflex("arm", "joint_reflex")
    for _ in range(1001):
        api.guide("arm", False)
    raise RuntimeError


def test_starts_clean(franka_rig):
    api = franka_rig.api
    with pytest.raises(SimError, match="no episode is open"):
        api.record_stop()
    assert api.record_start("d", "kept", cameras=[])["episode_index"] == 0
