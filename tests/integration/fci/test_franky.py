"""franky's stock motions, on libfranka's callback API. The programs hold the assertions."""

import importlib.util
import subprocess
from pathlib import Path

import pytest
from support.interpreter import python_call
from support.process import Server

PROGRAMS = Path(__file__).with_name("programs")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("franky"), reason="franky-control is not installed"),
]


def franky(function, *arguments):
    command = python_call(PROGRAMS / "franky_client.py", function, *arguments)
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr


def test_poses_agree_with_the_client_s_model(every_arm):
    franky("compare_poses_with_the_model", every_arm)


@pytest.mark.parametrize("cutoff", [100, 1000])
def test_franky_plans_with_the_panda_s_limits_until_given_the_fr3_s(single, cutoff):
    franky("move_with_the_panda_s_limits_and_then_the_fr3_s", single.hosts["arm"], cutoff)


@pytest.mark.parametrize(("joints", "cartesian"), [(0.05, 0.05), (0.5, 0.15)])
def test_stock_motions_raise_no_reflex(single, joints, cartesian):
    franky("run_the_stock_motions", single.hosts["arm"], joints, cartesian)


def test_an_arm_pressed_into_the_floor_ends_in_cartesian_reflex():
    with Server("--rate", 3, "--initial-q", "0,0.45,0,-2.35,0,2.8,0.785") as server:
        franky("press_into_the_floor", server.hosts["arm"])
        server.expect("external force along z")
