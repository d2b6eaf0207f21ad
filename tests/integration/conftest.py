"""Fixtures: one server of each built-in rig for a test module, with ideal sensors, and pylibfranka."""

import gc

import pytest
from support.libfranka import drop_priority
from support.process import PHYSICS, Server


@pytest.fixture(scope="module")
def single():
    with Server("--rate", 3, "--sensors", "ideal") as server:
        yield server


@pytest.fixture(scope="module")
def duo():
    with Server("--duo", "--rate", 3, "--sensors", "ideal") as server:
        yield server


@pytest.fixture(scope="module")
def mobile():
    with Server("--mobile-duo", "--spine", "--rate", 3, "--sensors", "ideal") as server:
        yield server


_DUOS = [("duo", "left"), ("mobile", "right"), ("duo", "right"), ("mobile", "left")]
ARMS = [("single", "arm"), *(pytest.param(arm, marks=pytest.mark.slow) for arm in _DUOS)]


@pytest.fixture(params=ARMS if PHYSICS == "mujoco" else ARMS[:3], ids="-".join)
def every_arm(request):
    rig, role = request.param
    return request.getfixturevalue(rig).hosts[role]


@pytest.fixture
def franka():
    """The pylibfranka module. Its robots disconnect when they are collected."""
    module = pytest.importorskip("pylibfranka")
    gc.collect()
    return module


@pytest.fixture(autouse=True)
def _usual_priority():
    """As root, libfranka makes its thread real-time, which every later test's processes would inherit."""
    yield
    drop_priority()


@pytest.fixture(autouse=True)
def _no_full_collection():
    """One takes so long in pytest's process that a client in it would lose 20 packets."""
    usual = gc.get_threshold()
    gc.set_threshold(*usual[:2], 2**30)
    yield
    gc.set_threshold(*usual)


@pytest.fixture
def connect(franka):
    def connect(host):
        try:
            return franka.Robot(host, franka.RealtimeConfig.kIgnore)
        finally:
            drop_priority()

    return connect
