"""The set-point driver, with each of its ramps."""

import numpy as np
import pytest
from support.process import PHYSICS

from franka_sim.robot.fci.enums import Error, RobotMode
from franka_sim.server.rig.drivers import ramps, twists
from franka_sim.server.rig.drivers.set_points import SetPointDriver
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import MOBILE_DUO, SINGLE, START_POSE, RigConfig

GOAL = np.add(START_POSE, 0.05)


def driven(preset=SINGLE, role="arm"):
    rig = SimulatedRig(RigConfig(preset, physics=PHYSICS, sensors="ideal"))
    driver = SetPointDriver(rig.robots[role])

    def run(ticks):
        for _ in range(ticks):
            driver.command()
            rig.tick()

    return driver, run


@pytest.mark.parametrize(
    ("preset", "role", "ramp", "target", "echo", "reached"),
    [
        (SINGLE, "arm", ramps.AsyncPositions, GOAL, "q_d", GOAL),
        (SINGLE, "arm", ramps.JerkLimitedPositions, GOAL, "q_d", GOAL),
        (SINGLE, "arm", ramps.ClippedVelocities, [0.1] * 7, "dq_d", [0.1] * 7),
        (SINGLE, "arm", ramps.ClippedTorques, [1.5, 0, 0, 0, 0, 0, 0], "tau_J_d", [1.5, 0, 0, 0, 0, 0, 0]),
        (MOBILE_DUO, "base", twists.ClippedTwist, [0.05, 0, 0, 0, 0, 0.1], "O_dP_EE_c", [0.05, 0, 0, 0, 0, 0.1]),
        (MOBILE_DUO, "base", twists.ScaledTwist, [0.05, 0, 0.1], "O_dP_EE_c", [0.05, 0, 0, 0, 0, 0.1]),
    ],
)
def test_every_ramp_reaches_a_set_point_that_jumps(preset, role, ramp, target, echo, reached):
    driver, run = driven(preset, role)
    driver.switch(ramp(driver.robot))
    driver.ramp.aim(target)
    run(500)
    assert driver.robot.mode is RobotMode.Move and driver.robot.state[echo] == pytest.approx(reached, abs=1e-4)


def test_a_reflex_lasts_until_the_next_switch():
    driver, run = driven()
    robot = driver.robot
    driver.switch(ramps.ClippedVelocities(robot))
    run(5)
    robot.trip([Error.joint_reflex], "a test")
    run(200)
    assert robot.mode is RobotMode.Reflex
    driver.switch(ramps.AsyncPositions(robot))
    driver.ramp.aim(GOAL)
    run(500)
    assert robot.state["q_d"] == pytest.approx(GOAL, abs=1e-4)
