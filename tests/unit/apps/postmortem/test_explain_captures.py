"""`franka-sim explain` on made-up traffic, for what a real robot or network may do and the emulator does not."""

import numpy as np
import pytest
from support.captures import Link, Wire, pcap

from franka_sim.cli.main import main
from franka_sim.robot.fci import vacuum
from franka_sim.robot.fci.enums import Command, Error, Generator
from franka_sim.robot.fci.gripper import GripperStatus
from franka_sim.robot.fci.robot import ROBOT


@pytest.fixture
def explain(tmp_path, capsys):
    def explain(wire, *flags, **options):
        packets = sorted(wire.packets, key=lambda packet: packet.time)
        (tmp_path / "run.pcap").write_bytes(b"".join(pcap(packets, **options)))
        assert main(["explain", str(tmp_path / "run.pcap"), *map(str, flags)]) == 0
        return capsys.readouterr().out

    return explain


def moving(**where):
    wire = Wire(first_id=100, **where)
    for name in ("F_T_NE", "NE_T_EE", "O_T_EE_c"):
        wire.state[name] = np.eye(4).ravel()
    wire.idle(2)
    return wire


def test_late_answers_and_lost_commands_are_counted_with_their_times(explain):
    wire = moving()
    wire.start()
    wire.cycle(200)
    wire.answer(delay=0.0021)
    wire.cycle(2, answers=False, is_lost=True)
    wire.cycle(200)
    wire.end()
    output = explain(wire)
    assert "0.20 ms as a median, and 99% within 0.20 ms; 1 of 40" in output and "longest 2.10 ms at 0.302 s" in output
    assert "counts as lost: 2; at most 2 in a row, at 0.304 s" in output


@pytest.mark.parametrize(
    ("answers", "cause"), [(True, "the network; the client answered 20"), (False, "the control loop")]
)
def test_lost_packets_are_put_down_to_the_network_or_to_the_client(explain, answers, cause):
    wire = moving()
    wire.start()
    wire.cycle(50)
    wire.cycle(19, answers=answers, is_lost=True)
    wire.end(Error.communication_constraints_violation, answers=answers)
    assert f"lost in a row is 20; the limit is 19\n    likely cause: {cause}" in explain(wire)


@pytest.mark.parametrize(("value", "limit"), [(-12, -11), (33, 30)])
def test_a_collision_has_the_programs_threshold_and_may_be_reported_later(explain, value, limit):
    wire = moving()
    wire.state["m_load"] = 0.25
    fields = ROBOT.requests[Command.SetCollisionBehavior].subcons
    wire.call(
        Command.SetCollisionBehavior,
        **{each.name: [11.0 if "nominal" in each.name else 30.0] * each.subcon.count for each in fields},
    )
    wire.start()
    wire.cycle(20)
    wire.state["tau_ext_hat_filtered"][4], wire.state["joint_collision"][4] = value, 1
    wire.cycle(3)
    wire.end(Error.joint_reflex)
    output = explain(wire)
    assert f"torque on joint 5 is {value} Nm; the limit is {limit} Nm" in output and "a load of 0.25 kg" in output
    assert "3 ms before the robot reported it" in output


def test_a_collision_without_the_setter_says_that_the_threshold_is_missing(explain):
    wire = moving()
    wire.start()
    wire.state["O_F_ext_hat_K"][2], wire.state["cartesian_collision"][2] = 31, 1
    wire.end(Error.cartesian_reflex)
    assert "along z of the base frame is 31 N; the capture lacks the call that set its threshold" in explain(wire)


def test_a_base_that_stops_within_our_limits_shows_how_near_it_came_and_a_scene_gives_its_own(explain, tmp_path):
    wire = moving(q=(0.1, 0.2, 0.3, 0.4, 0, 0, 0))
    wire.start()
    wire.state["motion_generator_mode"] = Generator.CartesianVelocity
    for cycle in range(400):
        wire.command["O_dP_EE_c"][1] = wire.state["O_dP_EE_c"][1] = 0.0003 * cycle
        wire.cycle()
    wire.end(Error.cartesian_motion_generator_velocity_discontinuity)
    output = explain(wire)
    assert "no rule of ours raises this" in output and "closest, at 50% " in output and "limits are inferred" in output
    (tmp_path / "own.toml").write_text('version = 1\nrig = "mobile-duo"\nlimits.base.acceleration = 0.2')
    output = explain(wire, "--scene", tmp_path / "own.toml")
    assert "mostly along y" in output and "the limit is 0.2 m/s^2" in output and "ramp is too steep" in output


def test_a_gripper_s_failed_command_is_told(explain):
    wire = moving()
    cup = Link(wire.packets, "172.16.0.2", vacuum.PORT, vacuum.VACUUM, 42_000)
    cup.connect(wire.time)
    for status in (GripperStatus.Unsuccessful, GripperStatus.Success):
        request = cup.ask(wire.time, vacuum.VacuumCommand.Vacuum, vacuum=60, profile=0, timeout=3)
        wire.idle(3)
        cup.answer(wire.time, request, status)
    told = [line for line in explain(wire).splitlines() if "vacuum" in line]
    assert told == ["arm vacuum at 0.104 s: Vacuum(vacuum=60, profile=0, timeout=3) ended with Unsuccessful"]


def test_a_capture_refuses_a_logs_flags(explain, tmp_path, capsys):
    explain(moving())
    assert main(["explain", str(tmp_path / "run.pcap"), "--robot", "panda"]) == 2
    assert "a capture holds its own" in capsys.readouterr().err
