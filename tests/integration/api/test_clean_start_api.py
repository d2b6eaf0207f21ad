"""A clean start after a reset or a snapshot, for what lives in the HTTP service: teleoperation's loop, and episodes."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.process import Server

from franka_sim.client import SimError

pytestmark = pytest.mark.slow

CALLS = {
    "teleop": lambda api: api.teleop_start({"source": "arm", "arm_name": "left"}, "right"),
    "teleop stops": lambda api: api.teleop_stop(),
    "home": lambda api: api.home("left"),
    "record": lambda api: (api.record_start("d", "task", cameras=[]), api.step(120)),
    "record stops": lambda api: api.record_stop(save=False),
    "pause": lambda api: api.pause(),
    "resume": lambda api: api.resume(),
    "save": lambda api: api.save_snapshot(),
    "restore": lambda api: api.restore_snapshot(),
    "reset": lambda api: api.reset(0),
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    pytest.importorskip("mink")
    with Server("--duo", "--lockstep", "--dataset-dir", tmp_path_factory.mktemp("datasets")) as server:
        server.api.save_snapshot()
        yield server.api


@settings(max_examples=25)
@given(calls=st.lists(st.sampled_from(list(CALLS)), max_size=6), jump=st.sampled_from(["reset", "restore"]))
def test_nothing_that_was_started_survives_a_reset_or_a_snapshot(api, calls, jump):
    for call in calls:
        with contextlib.suppress(SimError):
            CALLS[call](api)
    CALLS[jump](api)
    assert (api.teleop_status()["running"], api.record_status()["recording"]) == (False, False)
    assert not any(robot["owner"] for robot in api.state()["robots"].values())
    CALLS["teleop"](api)  # both may start again at once
    CALLS["record"](api)
