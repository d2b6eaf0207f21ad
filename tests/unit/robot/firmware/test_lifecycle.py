"""Starting, finishing and stopping motions, and lost packets."""

import numpy as np
import pytest
from support.rigs import client, errors, idle, run, smooth, unit

from franka_sim.robot.fci.enums import Command, Controller, Error, Generator, MoveStatus, RobotMode, Status


def modes(arm):
    return tuple(arm.state[name] for name in ("robot_mode", "motion_generator_mode", "controller_mode"))


def at_speed(**config):
    arm = client(**config)
    run(arm, Generator.JointVelocity, lambda t: unit(0) * smooth(t, 0.3), 0.3, finish=False)
    return arm


def test_motion_started_comes_20_states_before_all_three_modes_change():
    arm, tick, seen = client(), None, []
    tick = arm.rig.tick
    arm.rig.tick = lambda: (tick(), seen.append((list(arm.move_responses), modes(arm))))
    arm.start(Generator.NoGenerator, Controller.ExternalController)
    assert seen == [([MoveStatus.MotionStarted], (1, 0, 0))] * 20 + [([MoveStatus.MotionStarted], (2, 5, 2))]


def test_a_long_gap_before_the_first_command_loses_nothing_and_holds_the_arm():
    arm = client()
    start = arm.state["q"].copy()
    arm.start(Generator.NoGenerator, Controller.ExternalController)
    idle(arm.rig, 2000)
    assert (arm.moving, arm.robot.timing.awaits_answer, arm.state["control_command_success_rate"]) == (True, False, 1)
    assert arm.state["q"] == pytest.approx(start, abs=1e-6)


def test_stop_brakes_then_answers_the_move_first():
    arm, order = at_speed(), []
    arm.robot.motion.reply = order.append
    arm.robot.request(Command.StopMove, None, lambda status: order.append(f"stop {status}"))
    while arm.moving:
        assert order == []
        arm.rig.tick()
    assert order == [MoveStatus.Preempted, "stop 0"]
    assert modes(arm) == (1, 0, 0)
    assert np.abs(arm.state["dq"]).max() < 0.005


def test_stop_and_recovery_succeed_when_nothing_is_wrong():
    arm = client()
    assert arm.call(Command.StopMove) == arm.call(Command.AutomaticErrorRecovery) == Status.Success


def test_a_straggling_finish_does_not_end_the_next_motion():
    arm = client()
    run(arm, Generator.JointVelocity, lambda t: np.zeros(7), 0.01)
    old = arm.rig.time
    arm.start(Generator.JointVelocity)
    arm.step(message_id=old, motion_generation_finished=True)
    idle(arm.rig, 5)
    assert arm.moving


def test_a_finish_with_zeros_does_not_go_to_zero():
    arm = client()
    start = arm.state["q_d"].copy()
    arm.start(Generator.JointPosition, Controller.ExternalController)
    arm.step(motion_generation_finished=True)
    idle(arm.rig, 100)
    assert arm.move_responses == [MoveStatus.MotionStarted, MoveStatus.Success]
    assert arm.state["q"] == pytest.approx(start, abs=1e-5)


def test_a_client_that_leaves_a_moving_arm_leaves_a_reflex():
    arm = at_speed()
    arm.robot.disconnect()
    assert (modes(arm), errors(arm)) == ((RobotMode.Reflex, 0, 0), {Error.communication_constraints_violation})
    assert "the client left while the robot moved" in arm.robot.explanation


@pytest.mark.parametrize("how", ["at rest", "after a stop", "FCI is switched off", "losses never abort"])
def test_other_ways_of_leaving_are_no_reflex_and_the_next_motion_waits_for_rest(how):
    arm = at_speed(enforce_comm_constraints=False if how == "losses never abort" else None)
    if how == "at rest":
        for tick in range(500):
            arm.step(dq_c=unit(0) * (1 - smooth(tick, 300)))
    if how == "after a stop":
        arm.send(Command.StopMove)
    arm.robot.disconnect(by_client=how != "FCI is switched off")
    assert modes(arm) == (1, 0, 0)
    assert arm.start(Generator.JointVelocity) is MoveStatus.MotionStarted
    assert np.abs(arm.state["dq"]).max() < 0.005


@pytest.mark.parametrize("mode", [RobotMode.Reflex, RobotMode.UserStopped, RobotMode.Guiding, RobotMode.Other])
def test_a_move_that_the_mode_forbids_is_started_and_then_rejected(mode):
    arm = client()
    {
        RobotMode.Reflex: lambda: arm.robot.trip([Error.joint_reflex], ""),
        RobotMode.UserStopped: lambda: arm.robot.press_stop(True),
        RobotMode.Guiding: lambda: arm.robot.guide(True),
        RobotMode.Other: lambda: arm.robot.set_ready(RobotMode.Other, "the brakes are locked"),
    }[mode]()
    arm.start(Generator.JointVelocity)
    idle(arm.rig, 30)
    assert (arm.move_responses, modes(arm)) == (
        [MoveStatus.MotionStarted, MoveStatus.CommandNotPossibleRejected],
        (mode, 0, 0),
    )


@pytest.mark.parametrize("command", [command for command in Command if command.name.startswith("Set")])
def test_every_setter_is_refused_in_reflex(command):
    arm, answers = client(protocol=5), []
    arm.robot.trip([Error.joint_reflex], "")
    arm.robot.request(command, None, answers.append)
    assert answers == [Status.CommandNotPossibleRejected]


def test_last_motion_errors_last_until_the_next_motion_has_ended():
    arm = client()
    last = lambda states: set(np.nonzero(states["reflex_reason"])[-1])  # noqa: E731
    arm.robot.trip([Error.joint_reflex], "")
    arm.call(Command.AutomaticErrorRecovery)
    states = run(arm, Generator.NoGenerator, lambda t: unit(0) * 5 * (t > 0.05), 0.1)
    assert (last(states[-2:-1]), last(states[-1:])) == ({Error.joint_reflex}, {Error.controller_torque_discontinuity})
    arm.call(Command.AutomaticErrorRecovery)
    assert last(run(arm, Generator.NoGenerator, lambda t: np.zeros(7), 0.1)[-1:])
    assert not last(arm.state)


def test_the_commanded_elbow_is_zero_outside_a_motion():
    arm = client(initial_q={"arm": [0, -0.78, 0.3, -2.36, 0, 1.57, 0.78]})
    assert list(arm.state["elbow_c"]) == [0, 0]
    arm.start(Generator.CartesianPosition)
    assert arm.state["elbow_c"] == pytest.approx([0.3, -1])
    arm.call(Command.StopMove)
    arm.call(Command.SetNEToEE, NE_T_EE=list(np.eye(4).ravel()))
    assert list(arm.state["elbow_c"]) == [0, 0]


def test_requests_during_a_motion_are_not_possible():
    arm = at_speed()
    assert arm.call(Command.SetJointImpedance, K_theta=[100] * 7) == Status.CommandNotPossibleRejected
    assert arm.call(Command.AutomaticErrorRecovery) == Status.CommandNotPossibleRejected
    assert arm.start(Generator.JointPosition) is MoveStatus.CommandNotPossibleRejected
    assert arm.moving


@pytest.mark.parametrize(
    "fields",
    [
        {"motion_generator_mode": 9},
        {"controller_mode": 3},
        {"motion_generator_mode": 4},
        {"motion_generator_mode": 1, "use_async_motion_generator": True},
        {"use_async_motion_generator": True, "maximum_velocity": [np.nan] * 7},
    ],
)
def test_a_senseless_move_is_an_invalid_argument(fields):
    assert client().start(Generator.JointPosition, **fields) is MoveStatus.InvalidArgumentRejected


@pytest.mark.parametrize("enforce", [True, False])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_non_finite_command_never_reaches_the_physics(value, enforce):
    arm = client(enforce_motion_limits=enforce)
    start = arm.state["q"].copy()
    run(arm, Generator.NoGenerator, lambda t: [0, 0, 0, 0, 0, 0, value], 0.1)
    idle(arm.rig, 50)
    assert arm.move_responses[-1] == MoveStatus.InputErrorAborted
    assert arm.state["q"] == pytest.approx(start, abs=1e-6)


def test_a_lost_packet_keeps_the_acceleration_and_lowers_the_success_rate():
    arm = client()
    run(arm, Generator.JointVelocity, lambda t: unit(0) * t, 0.2, finish=False)
    idle(arm.rig, 5)
    assert (arm.state["dq_d"][0], arm.state["ddq_d"][0]) == pytest.approx((0.205, 1))
    assert arm.state["control_command_success_rate"] == pytest.approx(0.95)
    for tick in range(206, 306):
        arm.step(dq_c=unit(0) * tick / 1000)
    assert (arm.moving, arm.state["control_command_success_rate"]) == (True, 1)


def test_the_twentieth_loss_in_a_row_is_a_reflex_and_late_answers_do_not_help():
    arm = at_speed(enforce_motion_limits=False)
    arm.rig.tick()
    for _ in range(19):
        assert arm.moving
        arm.step(message_id=arm.rig.time - 1, dq_c=unit(0))
    assert errors(arm) == {Error.communication_constraints_violation}
    assert arm.move_responses[-1] == MoveStatus.ReflexAborted


def test_a_client_that_lags_a_state_but_misses_no_cycle_loses_nothing():
    arm = at_speed()
    for _ in range(50):
        arm.step(message_id=arm.rig.time - 1, dq_c=unit(0))
    assert (arm.moving, arm.robot.timing.counts.lost) == (True, 0)


def test_where_losses_never_abort_a_silent_client_s_arm_stops():
    arm = at_speed(enforce_comm_constraints=False)
    idle(arm.rig, 1000)
    assert (arm.robot.mode, arm.state["control_command_success_rate"]) == (RobotMode.Move, 0)
    assert np.abs(arm.state["dq"]).max() < 1e-4


@pytest.mark.parametrize(("hardware_deadline", "survives"), [(None, True), (True, False)])
def test_a_hiccup_before_the_first_command_is_forgiven_only_with_slack(hardware_deadline, survives):
    arm = client(enforce_comm_constraints=hardware_deadline)
    start = arm.state["q_d"].copy()
    arm.start(Generator.JointPosition)
    read_at = arm.rig.time
    idle(arm.rig, 10)
    arm.step(message_id=read_at, q_c=start)
    for _ in range(50):
        arm.step(q_c=start + unit(0) * ((arm.rig.time - read_at) / 1000) ** 2)
    assert arm.moving == survives


@pytest.mark.parametrize(("rise", "survives"), [(0.9, True), (1.3, False)])
def test_a_short_torque_ramp_within_the_limit_survives_the_command_that_catching_up_drops(rise, survives):
    arm = client()
    arm.start(Generator.NoGenerator, Controller.ExternalController)
    first = arm.rig.time
    arm.rig.tick()  # the host holds the client up, so it starts one state behind
    for cycle in range(60):
        arm.write(message_id=first + cycle, tau_J_d=unit(3) * min(rise * cycle, 4))
        if cycle != 2:  # this command and the next arrive in one cycle
            arm.rig.tick()
    assert errors(arm) == (set() if survives else {Error.controller_torque_discontinuity})
