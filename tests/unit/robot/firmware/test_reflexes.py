"""Each rule from both sides, and the provocations reported from real robots."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.process import ROOT
from support.rigs import client, errors, idle, move_by, move_joints, run, set_thresholds, shifted, smooth, unit

from franka_sim.robot.fci.enums import Command, Controller, Error, Generator, MoveStatus, RobotMode
from franka_sim.robot.fci.robot import COMMAND
from franka_sim.robot.firmware.safety.rules import Rule

JOINT_POSITION, JOINT_VELOCITY, POSE, TWIST, TORQUE = list(Generator)[1:]
both_sides = pytest.mark.parametrize("share", [0.9, 1.1], ids=["inside", "outside"])
few = settings(max_examples=8)


def expect(arm, share, *bits):
    assert errors(arm) == (set(bits) if share > 1 else set()), arm.robot.explanation


def integrated(jerks, start, times):
    """A command for each tick, whose backward differences are exactly the jerks."""
    for _ in range(times):
        jerks = np.cumsum(jerks, axis=0) / 1000
    return lambda t: start + jerks[round(t * 1000)]


def with_elbow(arm, elbow):
    pose = arm.state["O_T_EE"].copy()
    return lambda t: {"O_T_EE_c": pose, "elbow_c": elbow(t), "valid_elbow": True}


@both_sides
@pytest.mark.parametrize("generator", [JOINT_POSITION, JOINT_VELOCITY])
@pytest.mark.parametrize(
    ("jerks", "bit"), [([0, 0, 0, 5000, 0], 15), ([0, 0, *[2000] * 5, 0], 14)], ids=["jerk", "acceleration"]
)
@few
@given(st.integers(0, 6), st.sampled_from([-1, 1]))
def test_joint_smoothness(generator, jerks, bit, share, joint, sign):
    arm = client()
    start, times = (arm.state["q"].copy(), 3) if generator is JOINT_POSITION else (0, 2)
    command = integrated(np.outer(jerks, unit(joint)) * sign * share, start, times)
    run(arm, generator, command, (len(jerks) - 1) / 1000, finish=False)
    expect(arm, share, bit)
    assert share < 1 or f"joint {joint + 1} is" in arm.robot.explanation


@both_sides
@pytest.mark.parametrize(("part", "limits"), [(0, (9, 4500)), (3, (17, 8500))], ids=["translation", "rotation"])
@pytest.mark.parametrize("bit", [19, 20])
@few
@given(st.integers(0, 1000))
def test_cartesian_smoothness_is_judged_by_the_norm(part, limits, bit, share, seed):
    direction = np.zeros(6)
    direction[part : part + 3] = np.random.default_rng(seed).normal(size=3)
    jerks = [0, *[limits[0] * 200] * 5, 0] if bit == 19 else [0, limits[1], 0]
    arm = client(joint_discontinuity_scale=100)
    command = integrated(np.outer(jerks, direction / np.linalg.norm(direction)) * share, 0, 2)
    run(arm, TWIST, command, (len(jerks) - 1) / 1000, finish=False)
    expect(arm, share, bit)


@both_sides
def test_cartesian_speed(share):
    arm = client()
    run(arm, TWIST, lambda t: unit(5, 6) * 2.5 * share * min(t / 0.6, 1), 0.65, finish=False)
    expect(arm, share, 18)


@both_sides
@pytest.mark.parametrize(("joint", "cap"), [(0, 2.62), (6, -5.26)])
def test_joint_speed(share, joint, cap):
    arm = client(initial_q={"arm": [-2, -0.78, 0, -2.36, 0, 1.57, 2.5]})
    run(arm, JOINT_VELOCITY, lambda t: unit(joint) * cap * share * np.clip(t / 0.7 - 0.0007, 0, 1), 0.75, finish=False)
    expect(arm, share, 3, 13)
    assert share < 1 or "beyond its top speed" in arm.robot.explanation


@few
@given(st.floats(0.5, 2))
def test_the_velocity_envelope_trips_where_the_formula_says(speed):
    arm = client(initial_q={"arm": [1, -0.78, 0, -2.36, 0, 1.57, 0]})
    states = run(arm, JOINT_VELOCITY, lambda t: unit(0) * min(4 * t, speed), 5)
    assert errors(arm) == {3, 13}
    assert states["q"][-1, 0] == pytest.approx(2.9007 - (speed + 0.6599) ** 2 / 12, abs=0.012)
    arm.call(Command.AutomaticErrorRecovery)
    assert arm.state["q"][0] < 2.9007
    move_joints(arm, arm.state["q"] - 0.5 * unit(0))
    assert not errors(arm)


def test_creeping_out_of_the_range():
    arm = client(initial_q={"arm": [2.895, -0.78, 0, -2.36, 0, 1.57, 0]})
    run(arm, JOINT_VELOCITY, lambda t: unit(0) * min(t, 0.01), 2)
    assert errors(arm) == {Error.joint_position_limits_violation}


def test_an_async_goal_out_of_range():
    arm = client()
    arm.start(JOINT_POSITION, use_async_motion_generator=True)
    arm.step(q_c=np.zeros(7))
    assert errors(arm) == {Error.joint_position_limits_violation}


@pytest.mark.parametrize(("rate", "bits"), [(999.99, set()), (1000.1, {32})])
def test_torque_rate(rate, bits):
    arm = client()
    run(arm, TORQUE, lambda t: unit(1) * rate * (t + 0.001), 0.005, finish=False)
    assert errors(arm) == bits


@pytest.mark.parametrize(
    ("generator", "size", "bits"),
    [
        *((generator, 0.0002, {14, 15}) for generator in (JOINT_POSITION, JOINT_VELOCITY)),
        *((generator, 0.1, {13, 14, 15}) for generator in (JOINT_POSITION, JOINT_VELOCITY)),
        *((generator, 0.0002, {19, 20, 30}) for generator in (POSE, TWIST)),
        *((generator, 0.1, {18, 19, 20, 30}) for generator in (POSE, TWIST)),
    ],
)
def test_a_step_in_mid_motion_sets_the_reported_bits_and_never_acts(generator, size, bits):
    arm = client()
    q, pose = arm.state["q"].copy(), arm.state["O_T_EE"].copy()
    command = {
        JOINT_POSITION: lambda step: q + step,
        JOINT_VELOCITY: lambda step: np.full(7, 100 * step),
        POSE: lambda step: shifted(pose, step),
        TWIST: lambda step: np.full(6, 100 * step),
    }[generator]
    run(arm, generator, lambda t: command(size * (t > 0.05)), 1)
    assert errors(arm) == bits
    idle(arm.rig, 100)
    assert arm.state["q"] == pytest.approx(q, abs=1e-5)


@both_sides
def test_start_tolerances(share):
    arm = client()
    run(arm, JOINT_POSITION, lambda t: arm.state["q"] + 0.02 * share * unit(4), 0, finish=False)
    expect(arm, share, 11)
    arm = client()
    run(arm, POSE, lambda t: shifted(arm.state["O_T_EE"], [0, 0.01 * share, 0]), 0, finish=False)
    expect(arm, share, 16)
    arm = client()
    run(arm, POSE, with_elbow(arm, lambda t: [0.02 * share, -1]), 0, finish=False)
    expect(arm, share, 22)


def test_a_generator_s_and_a_controller_s_errors_come_together():
    arm = client()
    run(arm, JOINT_VELOCITY, lambda t: {"dq_c": unit(0) / 10, "tau_J_d": unit(0) * 5}, 1, Controller.ExternalController)
    assert errors(arm) == {14, 15, 32}


@pytest.mark.parametrize("protocol", [5, 8, 9])
@pytest.mark.parametrize("offset", [0, 2e-5])
@pytest.mark.parametrize("kind", ["joints", "pose", "elbow"])
def test_before_protocol_9_the_first_position_must_continue_the_desired_one(protocol, offset, kind):
    arm = client(protocol=protocol)
    q, pose = arm.state["q_d"].copy(), arm.state["O_T_EE_d"].copy()
    generator, command = {
        "joints": (JOINT_POSITION, lambda t: q + offset * unit(0)),
        "pose": (POSE, lambda t: shifted(pose, [offset, 0, 0])),
        "elbow": (POSE, with_elbow(arm, lambda t: [offset, -1])),
    }[kind]
    run(arm, generator, command, 0.01)
    assert bool(errors(arm)) == ("before libfranka 0.15" in arm.robot.explanation) == (protocol < 9 and offset > 0)


def test_a_panda_s_pose_on_an_fr3_is_explained_by_the_range():
    arm = client(initial_q={"arm": [0, 0, 0, -1.5, 0, 0.8, 0.78]})
    move_joints(arm, arm.state["q"] - 0.7 * unit(5))
    assert re.search(r"joint 6 is at 0\.5\d+ rad, and its range is 0.4398 to 4.6216 rad", arm.robot.explanation)
    assert "A Panda reaches -0.0175 to 3.7525 rad" in arm.robot.explanation


@pytest.mark.parametrize(("direction", "bits"), [([1, 0, 0], {7}), ([0.7071, 0.7071, 0], set())])
def test_force_thresholds_apply_along_the_axes_of_the_base(direction, bits):
    arm = client(initial_q={"arm": [0, -0.785, 0, -2.356, 0, 1.571, 0]})  # the K frame is turned by 45 degrees
    set_thresholds(arm, 10, 50, force=10)
    arm.rig.plant.push("fr3_link7", 12 * np.array(direction))
    run(arm, JOINT_VELOCITY, lambda t: np.zeros(7), 0.3)
    assert errors(arm) == bits


def test_start_errors_outrank_all_else():
    arm = client()
    run(arm, POSE, lambda t: shifted(arm.state["O_T_EE"], [10, 0, 0]), 1)
    assert errors(arm) == {16}
    assert "the first command is 10 m from the arm" in arm.robot.explanation


def test_a_pose_that_is_not_rigid():
    arm = client()
    run(arm, POSE, lambda t: arm.state["O_T_EE"] * np.repeat([1.01, 1, 1, 1], 4), 1)
    assert errors(arm) == {31}


def test_a_flipped_elbow_sign():
    arm = client()
    run(arm, POSE, with_elbow(arm, lambda t: [0, -1 if t < 0.1 else 1]), 1)
    assert errors(arm) == {21}


def test_a_ramped_elbow_ends_at_the_elbow_limit():
    arm = client()
    run(arm, POSE, with_elbow(arm, lambda t: [0.15 * t * t, -1]), 10)
    assert errors(arm) == {17}, arm.robot.explanation


@pytest.mark.parametrize(
    ("acceleration", "jerk", "scale", "bits"),
    [(1.5, 200, 1, set()), (4, 500, 1, {29}), (4, 500, 2, set()), (8.9, 4400, 1, {29, 30})],
)
def test_joint_limits_apply_again_after_inverse_kinematics(acceleration, jerk, scale, bits):
    arm = client(joint_discontinuity_scale=scale)
    jerks = np.diff(np.minimum(np.arange(50) * jerk / 1000, acceleration), prepend=0) * 1000
    run(arm, POSE, integrated(np.outer(jerks, unit(12, 16)), arm.state["O_T_EE"].copy(), 3), 0.049, finish=False)
    assert errors(arm) == bits


def test_a_cartesian_motion_that_runs_joint_7_into_its_stop():
    arm = client(initial_q={"arm": [0, -0.78, 0, -2.36, 0, 1.57, 2.5]})
    run(arm, TWIST, lambda t: -unit(5, 6) * min(t, 0.5), 5)
    assert errors(arm) == {3}


def test_a_torque_ramp_on_joint_6_overspeeds():
    arm = client()
    run(arm, TORQUE, lambda t: unit(5) * min(10 * t, 3), 3)
    assert errors(arm) == {3}


@pytest.mark.parametrize(("reach", "bits"), [(0.5, {4}), (0, {3, 13})])
def test_joints_2_and_4_ramped_with_a_long_tool(reach, bits):
    arm = client(initial_q={"arm": [0, -0.3, 0, -2.6, 0, 2.6, 0.785]})
    arm.call(Command.SetNEToEE, NE_T_EE=list(shifted(np.eye(4).ravel(), [0, 0, reach])))
    run(arm, JOINT_VELOCITY, lambda t: (unit(3) - unit(1)) * 3 * t, 2)
    assert errors(arm) == bits, arm.robot.explanation


@pytest.mark.parametrize("controller", [Controller.JointImpedance, Controller.ExternalController])
def test_folding_joint_4_stops_before_contact_and_can_be_undone(controller):
    arm = client(initial_q={"arm": [0, 0, 0, -2.3, 0, 1.57, 0.785]})
    start = arm.state["q"].copy()

    def command(t):
        torque = 200 * (arm.state["q_d"] - arm.state["q"]) - 5 * arm.state["dq"]
        return {"dq_c": -unit(3) * min(t, 0.2), "tau_J_d": torque}

    run(arm, JOINT_VELOCITY, command, 6, controller)
    assert errors(arm) == {2}, arm.robot.explanation
    arm.call(Command.AutomaticErrorRecovery)
    assert arm.rig.plant.data.ncon == 0
    move_joints(arm, start)
    assert not errors(arm)


def test_power():
    arm = client(initial_q={"arm": [-2, 0, -2, -2.4, 0, 1.57, 0]})
    set_thresholds(arm, 100, 1000)

    def against_a_brake(t):
        arm.rig.plant.push("fr3_link3", [0, 0, 0], [0, 0, -78 * smooth(t, 0.3)])
        return (unit(0) + unit(2)) * min(2.5 * t, 2.6)

    run(arm, JOINT_VELOCITY, against_a_brake, 1.2)
    assert errors(arm) == {26}, arm.robot.explanation


def test_a_torque_beyond_the_sensor_s_range():
    arm = client()
    set_thresholds(arm, 100, 1000)
    arm.rig.plant.push("fr3_link7", [0, 0, 0], [0, 0, 20])
    run(arm, JOINT_VELOCITY, lambda t: np.zeros(7), 1)
    assert errors(arm) == {34}


@pytest.mark.parametrize(("field", "bit"), [("maximum_path_deviation", 9), ("maximum_goal_pose_deviation", 8)])
def test_the_move_s_deviation_limits_act(field, bit):
    arm = client()
    arm.start(TWIST, Controller.ExternalController, **{field: {"translation": 0.01, "rotation": 1, "elbow": 1}})
    for tick in range(1001):
        arm.step(O_dP_EE_c=unit(0, 6) * min(tick, 1000 - tick) * 1e-4, motion_generation_finished=tick == 1000)
    assert errors(arm) == {bit}


@pytest.mark.parametrize(("generator", "bit", "speed"), [(JOINT_VELOCITY, 14, 0.05), (TWIST, 19, 0.02)])
@both_sides
def test_finishing_at_speed(generator, bit, speed, share):
    arm = client()
    run(arm, generator, lambda t: unit(0, 7 if bit == 14 else 6) * speed * share * smooth(t, 0.1), 0.1)
    expect(arm, share, bit)
    assert arm.move_responses[-1] == (MoveStatus.ReflexAborted if share > 1 else MoveStatus.Success)


def test_a_singular_pose_refuses_cartesian_motions_only():
    arm = client(initial_q={"arm": [0, 1.28, 0, -0.5415, 0, 2.74, 0]})
    assert arm.start(POSE) is MoveStatus.StartAtSingularPoseRejected
    assert arm.start(JOINT_POSITION) is MoveStatus.MotionStarted


def test_after_a_reflex_the_arm_brakes_and_recovery_waits_for_rest():
    arm = client()
    run(arm, JOINT_VELOCITY, lambda t: unit(0) * (4 * t if t < 0.4 else 0), 1)
    assert arm.start(JOINT_VELOCITY) is MoveStatus.CommandNotPossibleRejected
    answers, modes = arm.send(Command.AutomaticErrorRecovery), set()
    while not answers:
        modes.add(arm.state["robot_mode"])
        arm.rig.tick()
    assert (modes, arm.state["robot_mode"]) == ({RobotMode.AutomaticErrorRecovery}, RobotMode.Idle)
    assert np.abs(arm.state["dq"]).max() < 0.005
    assert (errors(arm), list(np.flatnonzero(arm.state["reflex_reason"]))) == (set(), [14, 15])


def test_the_explanation_blames_late_packets():
    arm = client()
    run(arm, JOINT_VELOCITY, lambda t: unit(0) * 5 * t, 0.1, finish=False)
    idle(arm.rig, 3)
    arm.step(dq_c=unit(0) * 0.505)
    lines = arm.robot.explanation.split("\n    ")
    assert lines[1] == "the commanded jerk of joint 1 is -15000 rad/s^3; the limit is -5000 rad/s^3"
    assert lines[2].startswith("likely cause: 3 packets were late just before")
    assert [line.split("[")[1][:5] for line in lines[3:]] == ["0.490", "0.495", "0.500", "0.505"]


def test_without_enforcement_the_same_text_is_a_warning_and_the_arm_goes_on(caplog):
    strict, lax = client(), client(enforce_motion_limits=False)
    start = lax.state["q"].copy()
    for arm in (strict, lax):
        caplog.clear()
        run(arm, JOINT_POSITION, lambda t: start + 0.1 * (t > 0.1) * unit(0), 1)
    assert strict.robot.explanation in caplog.records[0].getMessage()
    assert len(caplog.records) < 5
    assert lax.move_responses[-1] == MoveStatus.Success
    assert lax.state["q"] == pytest.approx(start + 0.1 * unit(0), abs=1e-3)


def test_without_enforcement_an_unreachable_pose_leaves_the_arm_calm():
    arm = client(enforce_motion_limits=False)
    move_by(arm, [1.5, 0, 0], 3)
    idle(arm.rig, 500)
    assert arm.state["O_T_EE"][12] > 0.7
    assert np.abs(arm.state["dq"]).max() < 0.01


def test_the_docs_table_says_which_bits_can_be_raised():
    rows = re.findall(r"^\| (\d+) \| `(\w+)` \| (Never)?", (ROOT / "docs/reflexes.md").read_text(), re.MULTILINE)
    assert [(int(bit), name) for bit, name, _ in rows] == [(error.value, error.name) for error in Error]
    assert {int(bit) for bit, _, never in rows if not never} == {
        1,
        12,
        27,
        35,
        *(bit for rule in Rule for bit in rule.spec.errors),
    }


@pytest.mark.parametrize("generator", [Generator.JointPosition, Generator.CartesianPosition])
@pytest.mark.parametrize(
    ("late", "strict", "trips"),
    [("replaced", None, False), ("taken", None, False), ("replaced", True, True), ("", None, True)],
)
def test_a_filter_may_settle_from_the_old_echo_only_if_our_clock_ran_on_without_the_first_command(
    generator, late, strict, trips
):
    """The motion starts from the measured pose. libfranka has filtered its second command towards the desired one."""
    arm = client(enforce_comm_constraints=strict)
    move_joints(arm, arm.state["q"] + 0.1, 0.5)
    idle(arm.rig, 300)
    arm.start(generator)
    field, measured, echo = (
        ("q_c", "q", "q_d") if generator is Generator.JointPosition else ("O_T_EE_c", "O_T_EE", "O_T_EE_c")
    )
    goal = arm.state[measured].copy()
    filtered = lambda: {field: arm.state[echo] + 0.386 * (goal - arm.state[echo])}  # noqa: E731
    second = filtered()
    if late:
        arm.rig.tick()
        command = np.zeros(1, COMMAND)
        command[field] = goal
        arm.deliver(command.tobytes(), arm.rig.time - 1)
    if late == "taken":
        arm.rig.tick()
    arm.step(**second)
    for _ in range(30):
        arm.step(**filtered())
    assert bool(errors(arm)) == trips
