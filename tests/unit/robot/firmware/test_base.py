from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import client, errors, idle, matrix, run, smooth

from franka_sim._util.errors import SetupError
from franka_sim.api.devices import SpineCommand
from franka_sim.api.errors import BadValue
from franka_sim.robot.fci.enums import Command, Generator, MoveStatus, Status
from franka_sim.robot.firmware.mobile.swerve import STEERING_RATE
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.config import MOBILE_DUO
from franka_sim.world.scene.loader import load_scene

pytestmark = pytest.mark.conformance

TWIST = Generator.CartesianVelocity


def base(**config):
    return client(MOBILE_DUO, "base", **config)


def twist(vx, vy, turn):
    return np.array([vx, vy, 0, 0, 0, turn])


@pytest.mark.parametrize(
    ("command", "modules"),
    [
        ((0.1, 0, 0), [0, 2, 0, 2]),
        ((-0.1, 0, 0), [0, -2, 0, -2]),
        ((0, 0.1, 0), [np.pi / 2, 2, np.pi / 2, 2]),
        ((0, -0.1, 0), [-np.pi / 2, 2, -np.pi / 2, 2]),
        ((0, 0, 0.5), [0.98279, 3.60555, 0.98279, -3.60555]),
    ],
)
def test_modules_reach_the_published_angles_and_hold_them_at_rest(command, modules):
    robot = base()
    states = run(robot, TWIST, lambda t: twist(*command) * min(t / 1.7, 1), 1.9, finish=False)
    q, dq = robot.state["q_d"], robot.state["dq_d"]
    assert [q[0], dq[1], q[2], dq[3]] == pytest.approx(modules, abs=1e-4)
    assert robot.state["q"] == pytest.approx(q, abs=0.003)  # the servos lag under the tyres' drag
    assert np.abs(states["dq"][:, [0, 2]]).max() < STEERING_RATE * 1.02
    robot.call(Command.StopMove)
    idle(robot.rig, 1000)
    q, dq = robot.state["q"], robot.state["dq"]
    assert [q[0], dq[1], q[2], dq[3]] == pytest.approx([modules[0], 0, modules[2], 0], abs=1e-4)
    assert not q[4:].any()


def test_steering_is_continuous_through_a_whole_turn():
    command = lambda t: 0.2 * min(t, 1) * twist(np.cos(2 * t), np.sin(2 * t), 0)  # noqa: E731
    states = run(base(), TWIST, command, 4, finish=False)
    assert states["q"][200:, 0] == pytest.approx(2 * np.arange(200, 4001) / 1000, abs=0.01)
    assert states["dq"][200:, 1].min() > 0


@settings(max_examples=8, phases=[Phase.generate])
@given(st.floats(-np.pi, np.pi), st.floats(-0.4, 0.4))
def test_odometry_and_the_true_pose_follow_the_command_for_a_metre(heading, turn):
    robot = base()
    ramp = lambda t: min(t / 1.3, 1, (3.8 - t) / 1.3)  # noqa: E731
    states = run(robot, TWIST, lambda t: twist(0.4 * np.cos(heading), 0.4 * np.sin(heading), turn) * ramp(t), 3.8)
    given, asked = states["O_dP_EE_d"], states["O_dP_EE_c"]
    assert given[1600:] == pytest.approx(asked[1600:], abs=1e-9)  # it has steered, and caught up
    path = np.cumsum((given[:, 0] + 1j * given[:, 1]) * np.exp(1j * np.cumsum(given[:, 5]) / 1000)) / 1000
    odometry = states["O_T_EE"][:, 12] + 1j * states["O_T_EE"][:, 13]
    assert np.abs(odometry - path).max() < 0.003
    assert np.abs(np.diff(odometry, 2)).max() / 1e-6 < 3
    idle(robot.rig, 200)
    assert robot.rig.plant.pose("base_link") == pytest.approx(matrix(robot.state["O_T_EE"]), abs=0.01)  # tyres slip


def test_the_base_does_not_wobble_while_it_steers():
    states = run(base(enforce_motion_limits=False), TWIST, lambda t: twist(0, 0.1, 0), 1, finish=False)
    assert np.abs(states["O_T_EE"][:490, [1, 12, 13]]).max() < 1e-4  # a right angle takes 0.5 s
    assert np.diff(states["O_T_EE"][520:, 13]).min() > 0
    assert states["O_T_EE"][-1, [1, 12, 13]] == pytest.approx([0, 0, 0.1 * (0.5 - 0.1 / 0.4 / 2)], abs=0.001)


def test_the_base_carries_the_arms_and_stops_when_its_client_leaves():
    robot = base()
    flange = robot.rig.plant.pose("left_fr3v2_link8")
    run(robot, TWIST, lambda t: twist(0.3 * smooth(t, 1.2), 0, 0), 1.2, finish=False)
    robot.robot.disconnect()
    idle(robot.rig, 1500)
    assert robot.state["dq"] == pytest.approx(0, abs=1e-4)
    assert robot.state["O_T_EE"][12] == pytest.approx(0.18 + 0.075, abs=0.002)
    flange[0, 3] += robot.state["O_T_EE"][12]
    assert robot.rig.plant.pose("left_fr3v2_link8") == pytest.approx(flange, abs=1e-3)


def test_the_base_refuses_what_only_an_arm_can_do():
    robot = base()
    assert robot.start(Generator.JointVelocity) is MoveStatus.CommandNotPossibleRejected
    assert robot.call(Command.SetLoad, m_load=1, F_x_Cload=[0] * 3, I_load=[0] * 9) == Status.CommandNotPossibleRejected
    assert robot.start(TWIST) is MoveStatus.MotionStarted


def test_the_base_keeps_up_with_a_hard_ramp_and_says_when_its_wheels_cannot(tmp_path, caplog):
    robot = LocalClient(limited(tmp_path, "limits.base = { speed = 3, acceleration = 3 }"), "base")
    states = run(robot, TWIST, lambda t: twist(2 * t, 0, 0), 1.2, finish=False)
    assert states["O_dP_EE_d"][[300, 1200], 0] == pytest.approx([0.6, 2])
    assert states["dq"][[300, 1200], 1] == pytest.approx([12, 40], abs=0.3)
    robot.call(Command.StopMove)
    assert "its wheels roll at 2 m/s at most" in caplog.text


def limited(folder, table, rig="mobile-duo"):
    (path := folder / "limits.toml").write_text(f'version = 1\nrig = "{rig}"\n{table}')
    return SimulatedRig(replace(load_scene(path), physics=PHYSICS))


@pytest.mark.parametrize(
    ("key", "command", "bit"),
    [
        ("speed", lambda t: twist(0.3, 0.4, 0) * min(t, 1), 18),
        ("acceleration", lambda t: twist(0.3, 0.4, 0) * min(t, 0.5), 19),
        ("angular_speed", lambda t: twist(0, 0, min(0.3 * t, 0.5)), 18),
        ("angular_acceleration", lambda t: twist(0, 0, min(0.5 * t, 0.3)), 19),
    ],
)
@pytest.mark.parametrize("limit", [0.45, 0.55])
def test_a_scene_sets_the_base_s_limits(tmp_path, key, command, bit, limit):
    robot = LocalClient(limited(tmp_path, f"limits.base.{key} = {limit}"), "base")
    run(robot, TWIST, command, 1.7, finish=False)
    assert errors(robot) == ({bit} if limit < 0.5 else set())


def test_our_own_drivers_keep_to_a_scene_s_limits(tmp_path):
    rig = limited(tmp_path, "limits.base = { speed = 0.05, acceleration = 0.1 }")
    controls = Controls(rig)
    controls.set({"base.vx": 0.03, "base.vy": 0.03})
    for _ in range(600):
        controls.tick()
    assert rig.robots["base"].state["O_dP_EE_c"][:2] == pytest.approx([0.03, 0.03])
    rig.reset()
    rig.owners.claim("ROS", ["base"])
    for _ in range(700):
        rig.owners.aim("base", [1, 0, 0])
        rig.tick()
    assert rig.robots["base"].state["O_dP_EE_c"][0] == pytest.approx(0.05, abs=1e-4)


def test_a_scene_sets_the_lift_s_limits(tmp_path):
    rig, answers = limited(tmp_path, "limits.lift = { lower = 0.1, upper = 0.77, speed = 0.2, acceleration = 0.4 }"), []
    move = {"velocity": 1000, "acceleration": 9000, "deceleration": 9000}
    rig.lift.command(SpineCommand.SWITCH_ON)
    assert rig.lift.limits == (100, 770)
    with pytest.raises(BadValue):
        rig.lift.start(move | {"position": 780}, answers.append)
    assert rig.lift.height == pytest.approx(0.1, abs=1e-4)
    began = rig.time
    rig.lift.start(move | {"position": 300}, answers.append)
    while rig.lift.busy:
        rig.tick()
    assert rig.time - began == pytest.approx(1500, abs=2)


@pytest.mark.parametrize(
    ("table", "rig", "message"),
    [
        ("limits.base.speed = 0.4", "duo", "need rig"),
        ("limits.base.speed = 0", "mobile-duo", r"limits\.base\.speed"),
        ("limits.base.sped = 1", "mobile-duo", "did you mean speed"),
        ("limits.lift.upper = 770", "mobile-duo", r"limits\.lift"),
        ("limits.lift.upper = 0.9", "mobile-duo", "within the travel of 0 to 0.85 m"),
        ("limits.lift.upper = 0.3\nkeyframes.up.lift = 0.4", "mobile-duo", "outside its range of 0 to 0.3 m"),
    ],
)
def test_limits_that_cannot_act_are_refused(tmp_path, table, rig, message):
    with pytest.raises(SetupError, match=message):
        limited(tmp_path, table, rig)


def test_finishing_at_speed_is_a_reflex_and_the_base_brakes():
    robot = base()
    run(robot, TWIST, lambda t: twist(0.5 * t, 0, 0), 0.5)
    assert errors(robot) == {19}
    robot.call(Command.AutomaticErrorRecovery)
    assert not robot.state["dq_d"].any()
    idle(robot.rig, 300)  # it rocks back on its tyres
    assert robot.state["dq"] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("twists", [[(0, 0.5, 0)], [(0.4, 0, 0), (-0.4, 0.05, 0)], [(0, 0, 0.5), (0.3, 0.3, 0)]])
def test_making_up_for_the_steering_does_not_trip_an_arm_that_is_in_a_motion(twists):
    controls = Controls(rig := base(sensors="real").rig)
    controls.set({"left_fr3v2_joint1.velocity": 0, "right_fr3v2_joint1.velocity": 0})
    for vx, vy, wz in twists:
        controls.set({"base.vx": vx, "base.vy": vy, "base.wz": wz})
        controls.tick(4000)
    assert rig.robots["base"].state.O_dP_EE_d[[0, 1, 5]] == pytest.approx(twists[-1], abs=0.01)
    assert not any(robot.last_reflex for robot in rig.robots.values())
