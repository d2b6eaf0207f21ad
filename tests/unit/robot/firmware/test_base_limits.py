"""The base's limits: what franka_ros2 3.5 sends passes however it is sampled, and little more does."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import client, errors, idle, run, scene_file

from franka_sim.robot.fci.enums import Command, Generator
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import MOBILE_DUO
from franka_sim.world.scene.loader import load_scene

pytestmark = pytest.mark.conformance

TWIST, TOO_FAST, TOO_STEEP = Generator.CartesianVelocity, {18}, {19}


def twist(vx, vy=0.0, turn=0.0):
    return np.array([vx, vy, 0, 0, 0, turn])


def limiter(t, share=1.0):
    """franka_ros2 3.5's, with every axis saturated: from rest at 0.2 s to its top speeds, and back by 3.6 s."""
    t = max(0.0, min(t - 0.2, 3.6 - t))
    return share * twist(*[min(0.4 * t, 0.35)] * 2, min(0.3 * t, 0.5))


def driven(command, seconds, finish=False):
    robot = client(MOBILE_DUO, "base")
    run(robot, TWIST, command, seconds, finish=finish)
    return robot


def limited(folder, limits):
    path = scene_file(folder, f"limits.base = {limits}", "mobile-duo")
    return SimulatedRig(replace(load_scene(path), physics=PHYSICS, sensors="ideal"))


def margins(robot):
    return {each["rule"]: each for each in robot.margins.since_reset()}


def sampled(seed, longest):
    """The time at which each cycle's command was computed, by a thread that is now and then held up."""
    random, times = np.random.default_rng(seed), []
    while len(times) < 4000:
        held = random.integers(1, longest + 1) if random.random() < 0.03 else random.choice([1, 1, 1, 2, 3])
        times += [(len(times) - random.random()) / 1000] * held
    return lambda t: times[round(t * 1000)]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (limiter, set()),
        (lambda t: twist(0.65 * t), TOO_STEEP),
        (lambda t: twist(0.45 * t, 0.45 * t), TOO_STEEP),
        (lambda t: twist(0, 0, 0.35 * t), TOO_STEEP),
        (lambda t: twist(min(max(0, 2 * (t - 0.3)), 0.15)), TOO_STEEP),  # for 75 ms only
        (lambda t: twist(0.02 * math.sin(math.tau * 10 * t)), TOO_STEEP),  # it is back where it was after each window
        (lambda t: twist(0.45 * min(t, 1) * math.cos(2 * t), 0.45 * min(t, 1) * math.sin(2 * t)), TOO_STEEP),
        (lambda t: twist(*[min(0.4 * t, 0.37)] * 2), TOO_FAST),
        (lambda t: twist(0, 0, 0.3 * t), TOO_FAST),
        (lambda t: twist(4), TOO_FAST | TOO_STEEP),
    ],
)
def test_the_default_limits_are_on_the_norms_and_just_above_franka_ros2_s(command, expected):
    assert errors(driven(command, 2)) == expected


@pytest.mark.parametrize("longest", [4, 90])
@settings(max_examples=3)
@given(st.integers(0, 10**6), st.sampled_from([1.0, 0.25]))
@example(0, 1.0)
def test_an_asynchronous_sampler_passes_and_its_margins_show_its_ramp(longest, seed, share):
    when = sampled(seed, longest)
    robot = driven(lambda t: limiter(when(t), share), 3.9, finish=True)
    assert not errors(robot), robot.robot.explanation
    found = margins(robot.robot)
    assert found["translation_acceleration"]["value"] == pytest.approx(share * 0.566, rel=0.03)
    assert found["rotation_acceleration"]["value"] == pytest.approx(share * 0.3, rel=0.03)


def test_it_passes_a_base_whose_limits_are_its_very_own(tmp_path):
    limits = "{ speed = 0.495, acceleration = 0.566, angular_speed = 0.5, angular_acceleration = 0.3 }"
    robot, when = LocalClient(limited(tmp_path, limits), "base"), sampled(1, 30)
    run(robot, TWIST, lambda t: limiter(when(t)), 3.9)
    assert not errors(robot), robot.robot.explanation


@pytest.mark.parametrize("hold", [2, 5, 8, 20, 50])
def test_bunched_steps_do_not_hide_a_ramp_that_is_too_steep(hold):
    assert errors(driven(lambda t: twist(0.8 * (round(t * 1000) // hold * hold) / 1000), 0.5)) == TOO_STEEP


@pytest.mark.parametrize(
    ("command", "within"),
    [
        (lambda t: twist(0.1 * (t >= 0.3)), 0),
        (lambda t: twist(0, 0, 0.05 * (t >= 0.3)), 0),
        (lambda t: twist(0.3 * t + 0.01 * (t >= 0.3)), 0),
        (lambda t: twist(0.01 * (t >= 0.3)), 96),  # a ramp might have begun while its thread was held up
        (lambda t: twist(0.1 * min(t, 0.2) + 0.04 * (t >= 0.3)), 96),
        (lambda t: twist(0.01 * max(0, round(t * 1000) // 25 - 11)), 96),  # stairs at 40 Hz, with a legal mean slope
    ],
)
def test_an_abrupt_step_trips_as_a_step(command, within):
    robot = driven(command, 0.6)
    assert errors(robot) == TOO_STEEP and "likely cause: a step" in robot.robot.explanation
    assert robot.robot.timing.counts.cycles == 301 + within
    assert margins(robot.robot)["rotation_acceleration" if command(1)[5] else "translation_acceleration"]["share"] > 10


def test_finishing_at_once_does_not_hide_a_step_to_rest():
    assert errors(driven(lambda t: twist(min(0.3 * t, 0.015) * (t < 0.4)), 0.405, finish=True)) == TOO_STEEP


def test_a_lost_packet_does_not_continue_a_burst():
    robot = driven(lambda t: twist(0.5 * (round(t * 1000) // 8 * 8) / 1000), 0.2)
    idle(robot.rig, 10)
    assert robot.state["O_dP_EE_c"][0] == pytest.approx(0.1 + 10 * 0.0006)


def test_the_reflex_says_that_the_limits_are_inferred_and_its_scene_passes_moveit_s(tmp_path):
    def moveit(t):
        return twist(*[min(2.5 * t, 2)] * 2, min(7.5 * t, 5))

    text = driven(moveit, 1).robot.explanation
    assert "limits are inferred" in text and "franka_ros2 3.4's MoveIt configuration exceeds them" in text
    robot = LocalClient(limited(tmp_path, re.search(r"limits\.base = (\{.*\})", text)[1]), "base")
    run(robot, TWIST, moveit, 1, finish=False)
    assert robot.moving
    robot.step(O_dP_EE_c=twist(0))
    assert (
        "the scene's limits.base.acceleration" in robot.robot.explanation and "inferred" not in robot.robot.explanation
    )


def test_it_brakes_within_each_of_its_limits():
    robot = driven(lambda t: twist(0.3 * t), 1)
    began = robot.rig.time
    robot.call(Command.StopMove)
    assert robot.rig.time - began == pytest.approx(500, abs=3)


shares = st.one_of(st.sampled_from([-1.0, 0.0, 1.0]), st.floats(-1, 1))
goals = st.lists(
    st.tuples(st.tuples(shares, shares, shares), st.sampled_from([1, 7, 300, 900])), min_size=1, max_size=4
)


@pytest.mark.parametrize("owner", ["", "ROS"], ids=["Rig, plant and environments", "ROS and teleoperation"])
@pytest.mark.parametrize(
    "limits",
    ["{}", "{ speed = 0.05, acceleration = 0.1, angular_speed = 0.02, angular_acceleration = 0.05 }"],
    ids=["default", "tight"],
)
def test_our_own_drivers_keep_to_the_norms_for_any_legal_goal(tmp_path, owner, limits):
    rig = limited(tmp_path, limits)
    base, names = rig.robots["base"], ["base.vx", "base.vy", "base.wz"]
    controls = None if owner else Controls(rig)

    @settings(max_examples=4)
    @given(goals)
    @example([((1, 1, 0), 2100), ((0, 1, 1), 300), ((-1, 1, -1), 300)])
    @example([((1, 0, 1), 2100), ((0.7, 0.7, 1), 300)])
    def check(goals):
        rig.reset()
        if controls:
            controls.clear()
        else:
            rig.owners.claim(owner, ["base"])
        for goal, ticks in goals:
            if controls:
                controls.set(
                    {name: share * controls.range_of(name)[1] for name, share in zip(names, goal, strict=True)}
                )
            for _ in range(ticks):
                if not controls:
                    rig.owners.aim("base", [3.0 * share for share in goal])
                (controls or rig).tick()
        assert not base.state["errors"].any(), base.explanation
        assert all(each["share"] <= 1 + 1e-9 for each in margins(base).values())
        if goals[0][1] > 2000:
            assert max(margins(base)[f"{part}_velocity"]["share"] for part in ("translation", "rotation")) > 0.95

    check()
