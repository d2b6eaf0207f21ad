"""The trajectories, gains and thresholds of Franka's own examples raise no reflex."""

import numpy as np
import pytest
from support.libfranka import CppRobot
from support.rigs import shifted

from franka_sim.robot.fci.enums import Controller, Generator

pytestmark = pytest.mark.slow


def swell(t, period):
    return (1 - np.cos(2 * np.pi * t / period)) / 2


def arc(start, t):
    angle = np.pi / 2 * swell(t, 10)
    return [*shifted(start["O_T_EE"], 0.3 * np.array([np.sin(angle), 0, np.cos(angle) - 1])), 0, 0]


def bursts(t, period):
    return (-1) ** int(t / period) * swell(t, period)


EXAMPLES = {  # generator, controller, seconds, command
    "joint position": (
        1,
        1,
        5,
        lambda start, t: start["q"] + np.pi / 4 * swell(t, 5) * np.array([0, 0, 0, 1, 1, 0, 1]),
    ),
    "joint velocity": (2, 1, 2, lambda _, t: bursts(t, 1) * np.array([0, 0, 0, 1, 1, 1, 1])),
    "pose": (3, 0, 10, arc),
    "twist": (4, 0, 8, lambda _, t: 0.1 * bursts(t, 4) * np.sqrt(0.5) * np.array([1, 0, -1, 0, 0, 0, 0, 0])),
    "elbow": (3, 0, 10, lambda start, t: [*start["O_T_EE"], start["elbow"][0] + np.pi / 5 * swell(t, 10), -1]),
}


@pytest.mark.parametrize("callbacks", [True, False], ids=["callback", "read-write"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_motion_generator_examples(single, name, callbacks):
    generator, controller, seconds, command = EXAMPLES[name]
    with CppRobot(single.hosts["arm"]) as robot:
        start = robot.read()
        robot.control(generator, controller, lambda t, _: (command(start, t), []), seconds, callbacks)
        assert robot.read()["q"] == pytest.approx(start["q"], abs=0.002)


def test_the_joint_impedance_example_s_gains_are_stable(single):
    goal = np.array([0.5, -0.3, 0, -1.8, 0, 1.5, 0])

    def step(t, state):
        u = min(t / 3, 1)
        wanted = start + (10 * u**3 - 15 * u**4 + 6 * u**5) * (goal - start)
        return [], 50 * (wanted - state["q"]) - 2 * np.sqrt(50) * state["dq"]

    with CppRobot(single.hosts["arm"]) as robot:
        start = robot.read()["q"]
        states = robot.control(Generator.NoGenerator, Controller.ExternalController, step, 4.5, callbacks=False)
    assert states["q"][-1] == pytest.approx(goal, abs=0.03)
    assert np.abs(np.diff(states["tau_J_d"], axis=0)).max() < 0.2
