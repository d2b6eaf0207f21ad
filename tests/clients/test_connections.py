"""Who gets a robot, and what a misbehaving connection can do."""

import contextlib
import socket

import numpy as np
import pytest
from support.wire_client import WireClient

from franka_sim.health_check import HealthCheckError, check_server
from franka_sim.wire.enums import Command, Generator, MoveStatus, RobotMode
from franka_sim.wire.robot import ROBOT


def test_a_second_client_is_refused_and_the_first_goes_on(single, connect, franka):
    first = connect(single.hosts["arm"])
    with pytest.raises(franka.NetworkException):
        connect(single.hosts["arm"])
    single.expect("refused .* one client at a time")
    with pytest.raises(HealthCheckError, match="another client"):
        check_server(single.hosts["arm"], timeout=0)
    first.automatic_error_recovery()
    assert first.read_once().robot_mode == franka.RobotMode.Idle


def test_silent_connections_take_nobody_s_place(single):
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(socket.create_connection((single.hosts["arm"], 1337))).send(b"\0\0")
        assert check_server(single.hosts["arm"], timeout=0).state_bytes == 1377


def test_a_client_can_reconnect_at_once(single):
    for _ in range(100):
        with WireClient(single.hosts["arm"]) as wire:
            assert wire.response() == b"\0\x0a\0"


def test_another_protocol_version_is_refused_with_ours(single):
    with WireClient(single.hosts["arm"], version=3) as wire:
        assert wire.response() == b"\1\x0a\0"
    single.expect("speaks protocol 3, .* libfranka 0.8.0 to 0.21.3 would fit")


@pytest.mark.parametrize(
    "frame", [b"GET / HTTP/1.1\r\n\r\n", ROBOT.request(Command.StopMove, 0), ROBOT.frame(0, 0, b"")]
)
def test_a_malformed_frame_closes_that_connection_only(single, frame):
    with WireClient(single.hosts["arm"]) as wire, socket.create_connection((single.hosts["arm"], 1337), 10) as other:
        wire.response()
        other.send(frame)
        with pytest.raises(ConnectionResetError):
            other.recv(1)
        wire.tcp.send(ROBOT.request(Command.StopMove, 1))
        assert wire.response() == b"\0"
        wire.tcp.send(ROBOT.frame(77, 2, b""))
        with pytest.raises(ConnectionResetError):
            wire.response()
    assert check_server(single.hosts["arm"], timeout=0).server_version == 10


def test_foreign_short_and_non_finite_datagrams_never_reach_the_physics(single):
    with WireClient(single.hosts["arm"]) as wire, socket.socket(type=socket.SOCK_DGRAM) as stranger:
        wire.response()
        start = state = wire.start(Generator.JointVelocity)
        for _ in range(100):
            wire.write(state, via=stranger, dq_c=1)
            wire.udp.sendto(b"\1" * 370, wire.server)
            state = wire.read()
        assert (state["robot_mode"], state["dq_d"].any()) == (RobotMode.Move, False)
        wire.write(state, dq_c=np.nan)
        assert wire.response()[0] == MoveStatus.InputErrorAborted
        while (state := wire.read())["robot_mode"] == RobotMode.Move:
            pass
        assert state["q"] == pytest.approx(start["q"], abs=1e-6)


def test_ids_rise_by_one(duo):
    with WireClient(duo.hosts["left"]) as wire:
        assert set(np.diff([wire.read()["message_id"] for _ in range(50)])) == {1}
