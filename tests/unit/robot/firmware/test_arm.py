"""Tracking, the echo, and the measured fields."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.rigs import client, idle, matrix, move_by, move_joints, run, shifted, smooth, unit

from franka_sim._util.errors import SetupError
from franka_sim.robot.fci.enums import Generator, MoveStatus
from franka_sim.world.scene.config import DUO, MOBILE_DUO, SINGLE

pytestmark = pytest.mark.conformance
AT_REST = 6.4e-4  # rad: the most that friction is measured to leave on a real arm


def differences(values):
    return np.diff(values, axis=0) / 0.001


@pytest.mark.parametrize("preset", [SINGLE, DUO, MOBILE_DUO], ids=lambda preset: preset.name)
def test_a_move_of_every_joint_is_tracked_and_ends_on_its_goal(preset):
    arm = client(preset)
    goal = arm.state["q"] + 0.3
    states = move_joints(arm, goal, 1.0)
    assert np.abs(states["q"] - states["q_d"]).max() < 0.003
    assert arm.state["q"] == pytest.approx(goal, abs=AT_REST)


def test_the_pose_is_that_of_the_plant_in_the_arm_s_own_base_frame():
    arm = client(MOBILE_DUO, "left")
    start = arm.state["O_T_EE"].copy()
    move_by(arm, [0.03, 0, -0.04])
    assert arm.state["O_T_EE"] == pytest.approx(shifted(start, [0.03, 0, -0.04]), abs=AT_REST)
    link0, flange = (arm.rig.plant.pose(f"left_fr3v2_link{n}") for n in (0, 8))
    assert matrix(arm.state["O_T_EE"]) == pytest.approx(np.linalg.inv(link0) @ flange, abs=3e-4)  # q misses the ripple


def test_zero_torque_floats_a_tilted_arm():
    arm = client(MOBILE_DUO)
    states = run(arm, Generator.NoGenerator, lambda t: np.zeros(7), 3)
    assert np.ptp(states["q"], axis=0).max() < 1e-4


def test_the_joint_echo_is_the_command_and_its_backward_differences():
    arm = client()
    commands = [arm.state["q"] + 0.1 * smooth(tick / 1000) for tick in range(1001)]
    states = run(arm, Generator.JointPosition, lambda t: commands[round(t * 1000)], 1)
    assert np.array_equal(states["q_d"], commands)
    assert np.array_equal(states["dq_d"][1:], differences(commands))
    assert np.array_equal(states["ddq_d"][1:], differences(states["dq_d"]))
    assert np.array_equal(np.diff(states["message_id"]), np.ones(1000))
    assert states["dtau_J"][1:] == pytest.approx(differences(states["tau_J"]))
    assert states["O_dP_EE_d"][1:, :3] == pytest.approx(differences(states["O_T_EE_d"][:, 12:15]), abs=2e-4)


def test_the_cartesian_echo_is_the_command_and_its_backward_differences():
    arm = client()
    twists = [np.array([0.05, 0, 0.02, 0.1, 0, 0.3]) * np.sin(np.pi * tick / 1000) ** 2 for tick in range(1001)]
    elbows = [[0.1 * smooth(tick / 1000), -1] for tick in range(1001)]
    fields = lambda i: {"O_dP_EE_c": twists[i], "elbow_c": elbows[i], "valid_elbow": True}  # noqa: E731
    states = run(arm, Generator.CartesianVelocity, lambda t: fields(round(t * 1000)), 1)
    assert np.array_equal(states["O_dP_EE_c"], twists)
    assert np.array_equal(states["O_ddP_EE_c"][1:], differences(twists))
    assert np.array_equal(states["elbow_c"], elbows)
    assert np.array_equal(states["delbow_c"][1:], differences(elbows))
    assert np.array_equal(states["ddelbow_c"][1:], differences(states["delbow_c"]))

    other = client()
    replayed = run(other, Generator.CartesianPosition, lambda t: states["O_T_EE_c"][round(t * 1000)], 1)
    assert np.array_equal(replayed["O_T_EE_c"], states["O_T_EE_c"])
    assert replayed["O_dP_EE_c"] == pytest.approx(np.array(twists), abs=1e-9)


def test_the_torque_echo_is_exact_and_starts_each_motion_at_zero():
    arm = client()
    states = run(arm, Generator.NoGenerator, lambda t: 0.3 * unit(1), 0.01)
    assert np.array_equal(states["tau_J_d"][0], 0.3 * unit(1))
    assert not arm.state["tau_J_d"].any()


def test_a_first_command_near_the_arm_is_the_starting_point_and_causes_no_jolt():
    arm = client()
    near = arm.state["q"] + 0.01
    states = run(arm, Generator.JointPosition, lambda t: near, 0.5)
    assert not states["dq_d"].any()
    assert np.abs(states["dq"]).max() < 0.25
    assert arm.state["q"] == pytest.approx(near, abs=AT_REST)


@settings(max_examples=10)
@given(st.lists(st.floats(-0.3, 0.3), min_size=3, max_size=3), st.floats(0.3, 2))
def test_async_goals_are_reached_within_the_speed_caps(offsets, cap):
    arm = client()
    start, caps = arm.state["q"].copy(), cap * np.linspace(1, 1.3, 7)
    arm.start(Generator.JointPosition, use_async_motion_generator=True, maximum_velocity=list(caps))
    for offset, ticks in zip(offsets, (150, 30, 2000), strict=True):
        arm.write(q_c=start + offset)
        for _ in range(ticks):
            arm.rig.tick()
            assert not arm.robot.timing.awaits_answer
            assert all(np.abs(arm.state["dq_d"]) <= caps + 1e-12)
            assert np.abs(arm.state["ddq_d"]).max() < 2.5001
    assert arm.state["q_d"] == pytest.approx(start + offsets[-1], abs=1e-9)
    arm.step(motion_generation_finished=True)
    idle(arm.rig, 50)
    assert arm.move_responses[-1] == MoveStatus.Success
    assert arm.state["q"] == pytest.approx(start + offsets[-1], abs=AT_REST)


def test_initial_q_is_per_role_and_must_be_in_range():
    pose = [0.1, -0.7, 0, -2.0, 0, 1.5, 0]
    rig = client(DUO, initial_q={"left": pose}).rig
    assert rig.robots["left"].state["q"] == pytest.approx(pose, abs=1e-6)
    assert rig.robots["right"].state["q"][3] == pytest.approx(-3 * np.pi / 4)
    with pytest.raises(SetupError, match=r"joint 4 of arm is 0, outside its range of -3\.077"):
        client(initial_q={"arm": [0] * 7})
