"""How close each motion comes to each limit."""

import numpy as np
import pytest
from support.rigs import client, errors, move_joints, run, set_thresholds, unit

import franka_sim
from franka_sim._util.paths import SCENES
from franka_sim.robot.fci.enums import Command, Generator
from franka_sim.robot.firmware.safety.rules import Rule
from franka_sim.world.scene.config import MOBILE_DUO


def margins(arm):
    return {margin["rule"]: margin for margin in arm.robot.margins.since_reset()}


def last_line(arm):
    return [event for event in arm.rig.journal.since(0)["events"] if event["kind"] == "motion_ended"][-1]["message"]


def swing(arm, acceleration, generator=Generator.JointVelocity, along=None):
    """The acceleration is a whole sine of 0.4 s."""
    along = unit(2) if along is None else along
    return run(arm, generator, lambda t: along * acceleration * 0.4 / np.pi * np.sin(np.pi * t / 0.4) ** 2, 0.4)


def test_a_share_is_the_value_over_the_limit_with_its_joint_and_time():
    arm = client()
    began = swing(arm, 8)["message_id"][0] / 1000
    closest, *others = arm.robot.margins.since_reset()
    assert (closest["rule"], closest["joint"], closest["unit"]) == ("joint_acceleration", 3, "rad/s^2")
    assert (closest["share"], abs(closest["value"]), abs(closest["limit"])) == pytest.approx((0.8, 8, 10), rel=1e-3)
    assert min(abs(closest["time"] - began - peak) for peak in (0.1, 0.3)) < 0.002
    assert [each["share"] for each in others] == sorted((each["share"] for each in others), reverse=True)
    assert margins(arm)["joint_velocity"]["share"] == pytest.approx(8 * 0.4 / np.pi / 2.62, rel=1e-3)
    assert margins(arm)["joint_jerk"]["share"] == pytest.approx(8 * 2 * np.pi / 0.4 / 5000, rel=1e-2)
    assert f"closest to a limit: joint_acceleration reached 80% at {closest['time']:.3f} s" in last_line(arm)


def test_the_line_is_of_its_own_motion_and_the_list_lasts_until_a_reset_or_a_snapshot():
    arm = client()
    swing(arm, 7)
    restore = arm.rig.snapshot()
    swing(arm, -9)
    swing(arm, 1)
    assert "joint_acceleration" not in last_line(arm)
    assert margins(arm)["joint_acceleration"]["share"] == pytest.approx(0.9, rel=1e-3)
    restore()
    assert margins(arm)["joint_acceleration"]["share"] == pytest.approx(0.7, rel=1e-3)
    arm.rig.reset()
    assert margins(arm) == {}


def test_a_reflex_has_a_share_above_one_at_its_own_time():
    arm = client()
    run(arm, Generator.NoGenerator, lambda t: unit(3) * 2 * (t > 0.05), 0.1)
    margin = arm.robot.margins.since_reset()[0]
    assert (margin["rule"], margin["share"], margin["time"]) == ("torque_rate", 2, arm.robot.last_reflex["time"])
    assert f"command at {margin['time']:.3f} s" in arm.robot.explanation.splitlines()[-1]


@pytest.mark.parametrize(
    ("goal", "rule"),
    [
        ((2.8, -0.785, 0, -2.356, 0, 1.571, 0.785), "joint_range"),
        ((0, -0.55, 0, -2.75, 0, 1.35, 0.785), "self_collision"),
        ((0, 0, 0, -0.6, 0, 1.571, 0.785), "singularity"),
    ],
)
def test_a_pose_shows_the_range_the_capsules_and_a_singularity(goal, rule):
    arm = client()
    move_joints(arm, np.array(goal), 3)
    margin, jacobian = margins(arm)[rule], arm.robot.data["measured"]["J"]
    assert not errors(arm) and margin["share"] > 0.6
    if rule == "joint_range":
        assert (margin["joint"], margin["share"]) == (1, pytest.approx(2.8 / 2.9007, abs=1e-3))
        assert margins(arm)["joint_velocity"]["share"] < 1
    if rule == "singularity":
        assert margin["value"] == pytest.approx(np.linalg.svd(jacobian, compute_uv=False)[-1], rel=0.01)
    if rule == "self_collision":
        assert 0 < margin["value"] < 0.1


def test_thresholds_are_those_that_the_client_has_set():
    arm = client()
    set_thresholds(arm, 40, 40)
    arm.rig.pushes.start(arm.robot, (0, 0, 20), (0, 0, 0), 1000)
    run(arm, Generator.JointVelocity, lambda t: np.zeros(7), 0.5)
    margin = margins(arm)["measured_wrench"]
    assert (margin["share"], margin["unit"]) == (pytest.approx(0.5, abs=0.02), "N")
    assert 0.1 < margins(arm)["torque_range"]["share"] < 0.5


def test_lost_cycles_count_and_the_robots_own_guesses_do_not():
    arm = client()
    arm.start(Generator.JointVelocity)
    for tick in range(100):
        arm.rig.tick() if 50 <= tick < 55 else arm.step(dq_c=np.zeros(7))
    assert (margins(arm)["lost_packets"]["value"], margins(arm)["lost_packets"]["share"]) == (5, 5 / 19)
    arm.robot.note_wait(0.0123)
    arm.step(dq_c=np.zeros(7))
    assert margins(arm)["lost_packets"]["value"] == 13 and not errors(arm)


def test_a_waived_jerk_is_no_margin():
    arm = client()
    start = arm.state["q_d"].copy()
    run(arm, Generator.JointPosition, lambda t: start + unit(0) * 2.75 * t * (t + 0.001), 0.05, finish=False)
    assert not errors(arm) and max(margin["share"] for margin in margins(arm).values()) < 1


def test_the_base_has_its_own_and_its_braking_is_not_among_them():
    base = client(MOBILE_DUO, "base")
    run(base, Generator.CartesianVelocity, lambda t: unit(0, 6) * 0.4 * t, 0.3, finish=False)
    base.call(Command.StopMove)
    assert margins(base)["translation_acceleration"]["value"] == pytest.approx(0.4)
    assert base.rig.robots["left"].margins.since_reset() == []


def test_rig_has_them_and_the_manual_names_every_rule():
    rig = franka_sim.Rig()
    rig.tick({"fr3_joint1.velocity": 1.0}, ticks=600)
    assert {each["rule"]: each["share"] for each in rig.margins()["arm"]}["joint_acceleration"] == pytest.approx(
        0.25, abs=0.01
    )
    manual = (SCENES.parent / "docs/margins.md").read_text()
    never = (Rule.ELBOW_SIGN, Rule.ELBOW_REACH, Rule.GOAL_RANGE)
    assert [rule for rule in Rule if f"`{rule.name.lower()}`" not in manual and rule not in never] == []
