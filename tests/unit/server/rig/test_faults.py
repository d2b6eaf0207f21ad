import contextlib

import numpy as np
import pytest
from support.rigs import client, errors, idle, matrix, run

from franka_sim.api import requests
from franka_sim.api.errors import Refused
from franka_sim.robot.fci.enums import Command, Error, Generator, MoveStatus, RobotMode, Status
from franka_sim.server.rig import faults, report
from franka_sim.world.scene.config import DUO, MOBILE_DUO

pytestmark = pytest.mark.conformance


def test_a_push_acts_at_the_end_effector_in_a_tilted_arms_frame_for_its_duration():
    arm = client(DUO, "left", tool="hand")
    force, torque = np.array([3, -4, 5]), np.array([0.2, 0, -0.3])
    faults.push(arm.rig, arm.robot, requests.Push(0.5, force, torque))
    idle(arm.rig, 499)
    moment = torque + np.cross(matrix(arm.state["O_T_EE"])[:3, 3], force)
    assert -arm.state["O_F_ext_hat_K"] == pytest.approx([*force, *moment], abs=0.02)
    idle(arm.rig, 300)
    assert arm.state["O_F_ext_hat_K"] == pytest.approx(np.zeros(6), abs=0.02)


def test_a_hard_push_makes_the_base_slip():
    base = client(MOBILE_DUO, "base")
    faults.push(base.rig, base.robot, requests.Push(0.5, (0, 1000, 0)))  # its driven wheels grip with about 770 N
    idle(base.rig, 1000)
    assert report.state(base.rig)["robots"]["base"]["base"]["position"][1] > 0.1


def test_a_payload_shows_as_a_force_until_set_load_declares_it():
    arm = client()
    faults.payload(arm.rig, arm.robot, requests.Payload(1.0, (0.02, 0, 0.1)))
    idle(arm.rig, 1000)
    assert arm.state["O_F_ext_hat_K"][:3] == pytest.approx([0, 0, 9.81], abs=0.02)
    arm.call(Command.SetLoad, m_load=1.0, F_x_Cload=[0.02, 0, 0.1], I_load=[1e-4, 0, 0, 0, 1e-4, 0, 0, 0, 1e-4])
    idle(arm.rig, 500)
    assert arm.state["tau_ext_hat_filtered"] == pytest.approx(np.zeros(7), abs=0.005)


def test_the_user_stop_aborts_and_refuses_until_released_whatever_desk_says():
    arm = client(desk=True)
    arm.start(Generator.JointVelocity)
    arm.robot.press_stop(True)
    arm.rig.desks["arm"].set_mode("Execution")
    assert (arm.move_responses[-1], arm.robot.mode) == (MoveStatus.EmergencyAborted, RobotMode.UserStopped)
    assert arm.start(Generator.JointVelocity) is MoveStatus.CommandNotPossibleRejected
    assert arm.call(Command.AutomaticErrorRecovery) == Status.CommandNotPossibleRejected
    arm.robot.press_stop(False)
    assert arm.start(Generator.JointVelocity) is MoveStatus.MotionStarted


def test_a_guided_arm_follows_a_push_and_stays_there():
    arm = client()
    x = arm.state["O_T_EE"][12]
    faults.guide(arm.rig, arm.robot, requests.Button(True))
    faults.push(arm.rig, arm.robot, requests.Push(0.4, (5, 0, 0)))
    idle(arm.rig, 600)
    faults.guide(arm.rig, arm.robot, requests.Button(False))
    assert arm.start(Generator.JointVelocity) is MoveStatus.MotionStarted
    assert arm.state["O_T_EE"][12] > x + 0.03
    with pytest.raises(Refused, match="an FCI motion moves it"):
        faults.guide(arm.rig, arm.robot, requests.Button(True))


@pytest.mark.parametrize(
    ("robot", "desk", "stop", "refusal"),
    [
        ("panda", None, True, ""),
        ("panda", None, False, "with the user stop down"),
        ("panda", "locked", True, "the brakes are locked"),
        ("fr3", "Programming", False, ""),
        ("fr3", "Programming", True, "the user stop is pressed"),
        ("fr3", "Execution", False, "in Programming mode"),
        ("fr3", None, True, "the user stop is pressed"),
    ],
)
def test_a_panda_is_guided_with_the_stop_down_and_an_fr3_in_programming_mode(robot, desk, stop, refusal):
    arm = client(robot=robot, desk=bool(desk), cold_start=desk == "locked", sensors="real")
    if desk == "Programming":
        arm.rig.desks["arm"].set_mode(desk)
    arm.robot.press_stop(stop)
    y = arm.state["O_T_EE"][13]
    with pytest.raises(Refused, match=refusal) if refusal else contextlib.nullcontext():
        faults.guide(arm.rig, arm.robot, requests.Button(True))
    faults.push(arm.rig, arm.robot, requests.Push(0.3, (0, 10, 0)))
    idle(arm.rig, 600)
    assert (arm.robot.mode is RobotMode.Guiding, arm.state["O_T_EE"][13] > y + 0.02) == (not refusal,) * 2
    if not refusal:
        arm.rig.desks["arm"].set_mode("Execution") if desk else arm.robot.press_stop(False)
        assert arm.robot.mode is RobotMode.Idle


def test_every_error_can_be_raised_and_recovered_from():
    arm = client()
    for error in Error:
        if error % 2:
            arm.start(Generator.JointVelocity)
        faults.reflex(arm.rig, arm.robot, requests.Reflex(error.name))
        assert (errors(arm), arm.robot.mode) == ({error}, RobotMode.Reflex)
        assert arm.call(Command.AutomaticErrorRecovery) == Status.Success and not errors(arm)


def success_rates(**network):
    arm = client()
    faults.packets(arm.rig, arm.robot, requests.BadNetwork(**network))
    states = run(arm, Generator.JointVelocity, lambda t: np.zeros(7), 1, finish=False)
    return states["control_command_success_rate"].tolist(), errors(arm)


def test_lost_packets_follow_their_seed_and_their_duration():
    rates, broken = success_rates(drop=0.2, seed=1)
    assert np.mean(rates[100:]) == pytest.approx(0.8, abs=0.04) and not broken
    assert success_rates(drop=0.2, seed=1)[0] == rates != success_rates(drop=0.2, seed=2)[0]
    brief, _ = success_rates(drop=0.2, duration=0.3)
    assert min(brief) < 0.9 and brief[-1] == 1


def test_a_delay_loses_that_many_cycles():
    assert success_rates(delay=0.019, duration=0.021)[1] == success_rates(delay=0.005, delay_share=0.01)[1] == set()
    assert success_rates(delay=0.025, delay_share=0.01)[1] == {Error.communication_constraints_violation}
