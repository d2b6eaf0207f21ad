"""Who gets a robot, and what a misbehaving connection can do."""

import contextlib
import socket
import time

import numpy as np
import pytest
from support.process import Server, wait_until
from support.wire_client import WireClient

from franka_sim.health_check import HealthCheckError, check_server
from franka_sim.robot.fci.enums import Command, Generator, MoveStatus, RobotMode
from franka_sim.robot.fci.robot import ROBOT


@pytest.mark.parametrize("flags", [(), ("--lockstep",)], ids=["real time", "lockstep"])
def test_a_second_client_of_an_fr3_only_reads_until_the_first_leaves(flags, connect, franka):
    with Server(*flags) as server:
        host = server.hosts["arm"]
        with WireClient(host, version=9) as first:
            first.response()
            first.start(Generator.JointVelocity)
            second = connect(host)
            server.expect(rf"may only read .*: 127\S+:{first.tcp.getsockname()[1]} has been connected")
            assert second.read_once().robot_mode == franka.RobotMode.Move
            with pytest.raises(franka.CommandException, match='"Move"'):
                second.set_joint_impedance([2000.0] * 7)
            with pytest.raises(franka.CommandException):
                second.stop()
            assert server.api.state()["robots"]["arm"]["mode"] == "Move"
            assert first.call(Command.StopMove)[0] == MoveStatus.Preempted
            assert first.response() == b"\0"
            wait_until(lambda: second.read_once().robot_mode == franka.RobotMode.Idle)
            with pytest.raises(franka.ControlException, match="not possible"):
                second.start_torque_control()
            assert check_server(host, timeout=0).server_version == 10
        server.expect("may now command it")
        second.set_joint_impedance([2000.0] * 7)
        assert second.start_torque_control().readOnce()[0].robot_mode == franka.RobotMode.Move


def test_a_second_client_of_a_panda_gets_no_states(connect, franka):
    with Server("--robot", "panda") as server:
        first = connect(server.hosts["arm"])
        with pytest.raises(franka.NetworkException, match="UDP receive: Timeout"):
            connect(server.hosts["arm"])
        server.expect("gets no states, as from a Panda, .* has been connected")
        with pytest.raises(HealthCheckError, match="another client"):
            check_server(server.hosts["arm"], timeout=0)
        first.automatic_error_recovery()
        assert "firewall" not in server.log


def test_a_fifth_client_of_a_robot_and_a_second_of_a_hand_are_reset(single, franka):
    host = single.hosts["arm"]
    with contextlib.ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(WireClient(host)).response()
        with pytest.raises(ConnectionResetError):
            stack.enter_context(WireClient(host)).response()
    single.expect("it takes 4 clients at a time")
    hand = franka.Gripper(host)
    with pytest.raises(franka.NetworkException):
        franka.Gripper(host)
    assert hand.read_once().max_width


def test_the_log_says_when_states_are_refused_or_seem_not_to_arrive(duo):
    with WireClient(duo.hosts["left"]) as refusing, WireClient(duo.hosts["right"]) as firewalled:
        port = refusing.udp.getsockname()[1]
        refusing.udp.close()
        firewalled.response()
        time.sleep(1)  # libfranka's timeout
    duo.expect(f"left: states cannot reach .* UDP port {port}: open the firewall")
    duo.expect("right: .* without a request. If it said `UDP receive: Timeout`")


def test_the_log_says_why_a_port_is_closed(franka, connect):
    with Server("--duo", "--desk", "--desk-port", 8443, "--cold-start") as server:
        host = server.hosts["left"]
        for dial, reason in ((connect, "FCI was deactivated: activate it"), (franka.Gripper, "no Franka Hand")):
            with pytest.raises(franka.NetworkException, match="refused"):
                dial(host)
            server.expect(rf"a client was refused at {host}:133\d, because {reason}")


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
