"""What only Genesis has to show. The tests that are marked `conformance` run on both engines."""

import os
import re
import socket
import subprocess

import pytest
from compare_bases import trials
from compare_engines import RIGS, largest_gap
from support.libfranka import CppRobot
from support.process import PHYSICS, SERVER, Process, Server, free_block
from test_engines import with_prop

import franka_sim
from franka_sim.health_check import check_server
from franka_sim.robot.fci.enums import Controller, Generator

pytestmark = [pytest.mark.conformance, pytest.mark.skipif(PHYSICS != "genesis", reason="run scripts/test_genesis.sh")]

SLIDER = (
    """<mujoco><worldbody><body><joint name="j" type="slide" {}/><geom size="0.01"/></body></worldbody>{}</mujoco>"""
)


@pytest.mark.parametrize("rig", RIGS)
def test_the_engines_agree_in_free_motion(rig):
    gap, travel = largest_gap(rig)
    assert gap < 0.005 and travel > 0.3


def test_the_engines_agree_on_how_the_base_rolls_and_how_hard_it_hits():
    """Genesis has only the hull's damper, and its spring adds about a tenth to a blow's peak on MuJoCo."""
    ours, theirs = trials("mujoco"), trials("genesis")
    assert ours["a curve: x, mm"] > 200 and ours["into a kerb at 0.2 m/s: peak, N"] > 1000
    for name, value in ours.items():
        if "cart" not in name:  # Genesis does not know a moving obstacle's speed
            assert theirs[name] == pytest.approx(value, abs=0.2 * value if name.endswith("N") else 0.2), name


@pytest.mark.parametrize(
    ("attributes", "elements", "name"),
    [
        ("", '<tendon><fixed><joint joint="j" coef="1"/></fixed></tendon>', "tendons"),
        ("", '<actuator><position joint="j"/></actuator>', "actuators"),
        ('stiffness="1" springref="0.1"', "", "springs whose springref"),
    ],
)
def test_what_it_cannot_simulate_is_refused_by_name(tmp_path, attributes, elements, name):
    scene = with_prop(tmp_path, SLIDER.format(attributes, elements))
    franka_sim.Rig(scene)
    with pytest.raises(franka_sim.SetupError, match=f"Genesis cannot simulate {name}"):
        franka_sim.Rig(scene, physics="genesis")


def test_a_missing_gpu_is_an_error_and_no_silent_cpu():
    command = [*SERVER, "--physics", "genesis", "--address-block", free_block()]
    hidden = {"FRANKA_SIM_BACKEND": "gpu", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=os.environ | hidden, capture_output=True, text=True)
    assert (done.returncode, "Genesis finds none" in done.stderr) == (2, True)


def test_it_shows_progress_and_opens_its_ports_only_when_ready():
    block = free_block()
    with Process([*SERVER, "--physics", "genesis", "--address-block", block]) as server:
        server.expect("starting Genesis on the CPU")
        for port in (1337, 1338, 8337):
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((f"{block}.1", port))
        server.expect("ready: single on Genesis", 900)
        assert re.search(r"Genesis, after 10 s: \w+|Genesis is ready after \d s", server.log)
        assert check_server(f"{block}.1").server_version == 10


def test_time_slows_where_it_cannot_keep_up_and_no_packet_is_lost():
    with Server("--duo", "--rate", 100) as server, CppRobot(server.hosts["left"]) as robot:
        q = robot.read()["q_d"]
        robot.control(Generator.JointPosition, Controller.JointImpedance, lambda *_: (q, []), 3)
        health = server.api.health()
    assert 0 < health["rate"] < 20
    assert health["packets"]["left"]["cycles"] >= 3000 and health["packets"]["left"]["lost"] == 0
