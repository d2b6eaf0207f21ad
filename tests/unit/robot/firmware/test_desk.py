"""What Desk does to a robot, and the control token, in memory."""

import numpy as np
import pytest
from support.calls import send
from support.calls import status as http_status
from support.rigs import client, idle, run, unit

from franka_sim.robot.fci.enums import Command, Generator, MoveStatus, RobotMode
from franka_sim.server.ipc.messages import desk as messages
from franka_sim.server.realtime.handlers.desk import DeskHandlers
from franka_sim.server.services.desk.access import FORCE_TIMEOUT, ControlToken
from franka_sim.world.scene.config import DUO, MOBILE_DUO


def desk(arm, kind, *fields):
    answers = send(DeskHandlers(arm.rig.desks).handlers(), kind(arm.robot.role, *fields))
    while not answers:
        arm.rig.tick()
    return answers[0]


def test_a_cold_robot_is_locked_and_refuses_a_move_until_unlocked():
    arm = client(desk=True, cold_start=True)
    assert (arm.state["robot_mode"], desk(arm, messages.GetDeskStatus).fci) == (RobotMode.Other, False)
    assert arm.start(Generator.JointPosition) is MoveStatus.CommandNotPossibleRejected
    desk(arm, messages.SetBrakes, False)
    assert arm.start(Generator.JointPosition) is MoveStatus.MotionStarted


@pytest.mark.parametrize(
    ("kind", "body", "status", "mode"),
    [
        (messages.SetBrakes, True, MoveStatus.Aborted, RobotMode.Other),
        (messages.SetMode, "Programming", MoveStatus.EmergencyAborted, RobotMode.UserStopped),
    ],
)
@pytest.mark.parametrize("stopping", [False, True])
def test_locking_or_leaving_execution_aborts_a_motion(kind, body, status, mode, stopping):
    arm = client(desk=True)
    run(arm, Generator.JointVelocity, lambda t: unit(0) * 3 * t, 0.3, finish=False)
    assert http_status(desk(arm, messages.RunSelfTest, True)) == 424
    stopped = arm.send(Command.StopMove) if stopping else [0]
    desk(arm, kind, body)
    idle(arm.rig, 400)
    assert (arm.move_responses[1:], stopped, arm.state["robot_mode"]) == ([status], [0], mode)
    assert np.abs(arm.state["dq"]).max() < 0.01


def test_locked_brakes_hold_an_arm_that_was_set_limp():
    arm = client(desk=True)
    start = arm.state["q"].copy()
    arm.call(Command.SetJointImpedance, K_theta=[0] * 7)
    desk(arm, messages.SetBrakes, True)
    arm.rig.plant.push("fr3_link8", [20, 20, 0])
    idle(arm.rig, 500)
    assert arm.state["q"] == pytest.approx(start, abs=1e-3)


@pytest.mark.parametrize(
    ("event", "cure"),
    [
        ({"self_test_remaining": 0.2}, (messages.RunSelfTest, True)),
        ({"safety_error": True}, (messages.ConfirmSafetyError,)),
    ],
)
def test_an_overdue_self_test_or_a_safety_error_locks_the_arm_until_cured(event, cure):
    arm = client(desk=True)
    desk(arm, messages.Simulate, event)
    idle(arm.rig, 400)
    assert (arm.state["robot_mode"], http_status(desk(arm, messages.SetBrakes, False))) == (RobotMode.Other, 424)
    assert http_status(desk(arm, *cure)) == http_status(desk(arm, messages.SetBrakes, False)) == 200
    assert arm.start(Generator.JointPosition) is MoveStatus.MotionStarted


def test_the_configured_end_effector_changes_the_model_and_not_the_world():
    arm = client(desk=True)
    assert http_status(desk(arm, messages.SetEndEffector, {"params": {"mass": 3.5}})) == 400
    desk(arm, messages.SetEndEffector, {"params": {"mass": 1.73, "transformation": {"translation": {"z": 0.2}}}})
    idle(arm.rig, 500)
    assert (arm.state["m_ee"], arm.state["F_T_EE"][14]) == (1.73, 0.2)
    assert arm.state["O_F_ext_hat_K"][2] == pytest.approx(-9.81, abs=0.05)


def test_the_mounting_sets_the_controller_s_gravity():
    arm = client(DUO, "left", desk=True)
    tilted, orientation = arm.state["O_ddP_O"].copy(), desk(arm, messages.GetDeskStatus).mounting
    assert list(orientation.values()) == pytest.approx([-0.89334809, -0.17456074, -0.46334506])
    desk(arm, messages.SetMounting, {"orientation": dict.fromkeys(orientation, 0)})
    assert arm.state["O_ddP_O"] == pytest.approx([0, 0, -9.81])
    desk(arm, messages.SetMounting, {"orientation": orientation})
    assert arm.state["O_ddP_O"] == pytest.approx(tilted)


def test_the_battery_drains_charges_and_stops_the_base_when_empty():
    base = client(MOBILE_DUO, "base", desk=True)
    level = lambda: round(desk(base, messages.GetBattery).level)  # noqa: E731
    desk(base, messages.Simulate, {"battery_level": 41.502})
    assert level() == 42
    idle(base.rig, 1000)
    assert level() == 41
    desk(base, messages.Simulate, {"battery_level": 0})
    assert base.start(Generator.CartesianVelocity) is MoveStatus.CommandNotPossibleRejected
    desk(base, messages.SetCharging, True)
    idle(base.rig, 200)
    assert desk(base, messages.GetBattery).charging is True
    run(base, Generator.CartesianVelocity, lambda t: unit(0, 6) * t / 2, 0.2, finish=False)
    assert desk(base, messages.GetBattery).charging is False


def test_a_waiting_request_gets_the_token_and_a_forced_one_expires():
    token = ControlToken()
    first, second = token.request("a", False, 0), token.request("b", True, 0)
    assert (token.active, token.is_forced(FORCE_TIMEOUT), token.is_forced(FORCE_TIMEOUT + 1)) == (first, True, False)
    token.pass_on()
    assert (token.active, token.waiting) == (second, None)
