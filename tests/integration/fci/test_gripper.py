"""The Franka Hand through pylibfranka."""

import socket

import pytest
from support.process import Server


@pytest.mark.conformance
def test_the_single_arm_has_a_hand_and_a_grasp_of_air_fails(single, franka):
    gripper = franka.Gripper(single.hosts["arm"])
    assert gripper.homing()
    assert gripper.move(0.03, 0.1)
    state = gripper.read_once()
    assert (state.width, state.max_width, state.is_grasped) == (pytest.approx(0.03, abs=1e-4), 0.08, False)
    assert not gripper.grasp(0.02, 0.1, 40)
    assert gripper.stop()
    with pytest.raises(franka.CommandException):
        gripper.move(0.04, -1)


def test_duo_hands_grasp_an_imaginary_object(franka, connect):
    with Server("--mobile-duo", "--hands", "--gripper-physics", "--gripper-object-width", 0.03, "--rate", 3) as server:
        for role in ("left", "right"):
            gripper = franka.Gripper(server.hosts[role])
            assert gripper.grasp(0.032, 0.1, 40)
            assert gripper.read_once().is_grasped
            assert not gripper.grasp(0.032, 0.1, 40, 0.001, 0.001)
            assert connect(server.hosts[role]).read_once().m_ee == pytest.approx(0.73)


@pytest.mark.parametrize("flag", ["--no-gripper", "--duo"])
def test_without_a_hand_its_port_is_closed(flag):
    with Server(flag) as server, pytest.raises(ConnectionRefusedError):
        socket.create_connection((next(iter(server.hosts.values())), 1338))
