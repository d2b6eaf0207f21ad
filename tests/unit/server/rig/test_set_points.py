"""The set-point driver, with each of its ramps."""

import numpy as np
import pytest
from support.process import PHYSICS
from support.rigs import idle

from franka_sim.robot.description.robots import START_POSE
from franka_sim.robot.fci.enums import Error, RobotMode
from franka_sim.server.rig.drivers.ramps import SPEEDS, Tuning
from franka_sim.server.rig.drivers.set_points import Kind
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import MOBILE_DUO, SINGLE, RigConfig

GOAL = np.add(START_POSE, 0.05)
SMOOTH = Tuning(SPEEDS, acceleration=5.0, smoothing=0.015, base_acceleration=0.5)


def driven(preset=SINGLE, role="arm"):
    rig = SimulatedRig(RigConfig(preset, physics=PHYSICS, sensors="ideal"))
    return rig, rig.set_points[role]


@pytest.mark.parametrize("tuning", [Tuning(), SMOOTH], ids=["plain", "smooth"])
@pytest.mark.parametrize(
    ("preset", "role", "kind", "target", "echo", "reached"),
    [
        (SINGLE, "arm", Kind.POSITION, GOAL, "q_d", GOAL),
        (SINGLE, "arm", Kind.VELOCITY, [0.1] * 7, "dq_d", [0.1] * 7),
        (SINGLE, "arm", Kind.TORQUE, [1.5, 0, 0, 0, 0, 0, 0], "tau_J_d", [1.5, 0, 0, 0, 0, 0, 0]),
        (MOBILE_DUO, "base", Kind.TWIST, [0.05, 0, 0.1], "O_dP_EE_c", [0.05, 0, 0, 0, 0, 0.1]),
    ],
)
def test_every_ramp_reaches_a_set_point_that_jumps(preset, role, kind, target, echo, reached, tuning):
    rig, driver = driven(preset, role)
    driver.begin(kind, tuning)
    driver.aim(target)
    idle(rig, 500)
    assert driver.robot.mode is RobotMode.Move and driver.robot.state[echo] == pytest.approx(reached, abs=1e-4)


def test_a_reflex_lasts_until_the_next_kind_of_control():
    rig, driver = driven()
    robot = driver.robot
    driver.begin(Kind.VELOCITY, Tuning())
    idle(rig, 5)
    robot.trip([Error.joint_reflex], "a test")
    idle(rig, 200)
    assert robot.mode is RobotMode.Reflex
    driver.begin(Kind.POSITION, Tuning())
    driver.aim(GOAL)
    idle(rig, 500)
    assert robot.state["q_d"] == pytest.approx(GOAL, abs=1e-4)


def test_the_position_law_keeps_to_its_speed_acceleration_and_jerk_and_never_overshoots():
    rig, driver = driven()
    driver.begin(Kind.POSITION, SMOOTH)
    rows = []
    for goal, ticks in ((1.0, 150), (-0.5, 1200)):  # it turns round while it still accelerates
        driver.aim([goal, *START_POSE[1:]])
        for _ in range(ticks):
            rig.tick()
            rows.append([driver.robot.state[name][0] for name in ("q_d", "dq_d", "ddq_d")])
    q, dq, ddq = np.transpose(rows)
    assert (q.min(), q[-1], np.abs(dq).max(), np.abs(ddq).max()) == pytest.approx((-0.5, -0.5, 1, 5))
    assert np.abs(np.diff(ddq)).max() / 0.001 < 2 * 5 / 0.015


def test_a_stop_brakes_and_does_not_turn_back():
    rig, driver = driven()
    driver.begin(Kind.POSITION, SMOOTH)
    driver.aim([2.0, *START_POSE[1:]])
    idle(rig, 500)
    at, speeds = driver.robot.state.q_d[0], []
    driver.stop()
    for _ in range(600):
        rig.tick()
        speeds.append(driver.robot.state.dq_d[0])
    assert min(speeds) > -1e-9 and speeds[-1] < 1e-9
    assert driver.robot.state.q_d[0] - at == pytest.approx(1 / (2 * 5) + 0.015, abs=0.001)  # v^2 / 2a + v T
