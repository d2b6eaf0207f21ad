"""Safety rules, the emergency stop and the safe inputs, as an FCI client and Desk see them."""

from dataclasses import replace

import numpy as np
import pytest
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import errors, idle, move_by, scene_file

from franka_sim.api.errors import WrongState
from franka_sim.robot.fci.enums import Command, Error, Generator, MoveStatus, RecoveryStatus, RobotMode
from franka_sim.robot.fci.robot import PROTOCOLS
from franka_sim.server.rig.drivers.owners import HOMING, TELEOP
from franka_sim.server.rig.mirror import Mirror
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.scene.safety.boxes import virtual_wall

WALL = 'safety.rules.wall = { robot = "arm", keep_inside = { size = [2, 2, 0.7], position = [0, 0, 0.35] } }'
PREEMPTED = MoveStatus.PreemptedDueToActivatedSafetyFunctions
REJECTED = MoveStatus.CommandRejectedDueToActivatedSafetyFunctions
UP = (0, 0, 0.1)


def connect(folder, text="", protocol=10, **config):
    scene = load_scene(scene_file(folder, text))
    rig = SimulatedRig(replace(scene, physics=PHYSICS, sensors="ideal", desk=True, **config))
    return LocalClient(rig, "arm", protocol), rig.desks["arm"], rig.safety["arm"]


def stops(arm):
    return [each["message"] for each in arm.rig.journal.since(0)["events"] if each["errors"] == ["safety_stop"]]


def rest(arm):
    while arm.rig.busy:
        arm.rig.tick()


def test_leaving_the_box_preempts_without_an_error_bit_and_needs_unlocking_guiding_and_confirming(tmp_path):
    arm, desk, safety = connect(tmp_path, WALL)
    move_by(arm, UP)
    assert (arm.move_responses[-1], arm.robot.mode, errors(arm)) == (PREEMPTED, RobotMode.Other, set())
    assert not arm.state.reflex_reason.any() and not desk.status().locked  # first the controlled stop
    (told,) = stops(arm)
    assert "rule wall (keep_inside): the wrist is 0.0" in told and "mm outside the box" in told
    rest(arm)
    assert desk.status().locked and arm.start(Generator.JointVelocity) == REJECTED
    assert arm.call(Command.AutomaticErrorRecovery) == RecoveryStatus.ManualErrorRecoveryRequiredRejected
    assert "safety stop" in arm.robot.guiding_obstacle(has_desk=True)
    for too_early in (desk.confirm_safety_error, safety.guide_back):
        with pytest.raises(WrongState, match="start the recovery"):
            too_early()
    desk.start_recovery()
    assert not desk.status().locked and not arm.robot.guiding_obstacle(has_desk=True)
    desk.simulate({"guide_back": True})
    rest(arm)
    desk.confirm_safety_error()
    move_by(arm, (0, 0, -0.1))
    assert arm.move_responses[-1] == MoveStatus.Success and len(stops(arm)) == 1


def test_a_hand_can_guide_the_arm_back(tmp_path):
    arm, desk, safety = connect(tmp_path, WALL)
    move_by(arm, UP)
    rest(arm)
    desk.set_brakes(False)
    arm.robot.guide(True)
    arm.rig.pushes.start(arm.robot, (0, 0, -15), (0, 0, 0), 300)
    idle(arm.rig, 300)
    assert arm.robot.mode is RobotMode.Guiding and not safety.needs_guiding
    arm.robot.guide(False)
    desk.confirm_safety_error()
    assert arm.robot.mode is RobotMode.Idle


@pytest.mark.parametrize(
    ("point", "box", "spheres"),
    [
        ("the flange", "size = [0.1, 0.1, 0.02], position = [0.307, 0, 0.55]", ""),
        ("the wrist", "size = [0.04, 0.1, 0.02], position = [0.219, 0, 0.66], rpy = [0, 0, 0.1]", ""),
        ("tool sphere 1", "size = [1, 1, 0.4], position = [0.3, 0, 0.2]", "{ position = [0, 0, 0.1], radius = 0.05 }"),
    ],
)
def test_each_point_is_kept_outside(tmp_path, point, box, spheres):
    rule = f'safety.rules.r = {{ robot = "arm", keep_outside = {{ {box} }} }}\nsafety.tool_spheres.arm = [{spheres}]'
    arm, _, _ = connect(tmp_path, rule)
    move_by(arm, (0, 0, -0.1))
    assert f"(keep_outside): {point} is 0." in stops(arm)[0]


def test_a_speed_limit_has_a_margin_and_needs_only_confirming(tmp_path):
    arm, desk, _ = connect(tmp_path, 'safety.rules.slow = { robot = "arm", max_speed = 0.25 }')
    move_by(arm, (0, 0, -0.1))  # at 0.2 m/s at most
    (margin,) = (each for each in arm.robot.margins.since_reset() if each["rule"] == "safety.slow")
    assert margin["share"] == pytest.approx(0.8, abs=0.02) and not stops(arm)
    for count in (1, 2):
        move_by(arm, UP, seconds=0.6)
        assert arm.move_responses[-1] == PREEMPTED and "m/s, above 0.25" in stops(arm)[-1]
        desk.confirm_safety_error()  # while it is still too fast
        rest(arm)
        assert arm.robot.mode is RobotMode.Idle and len(stops(arm)) == count


def test_an_open_input_keeps_a_standstill_in_which_fci_cannot_be_activated_and_a_shove_locks_the_brakes(tmp_path):
    arm, desk, safety = connect(tmp_path)
    arm.robot.settings.set_joint_impedance(np.full(7, 300.0))
    arm.start(Generator.JointVelocity)
    safety.set_input("x33", True)
    assert (arm.move_responses[-1], arm.robot.mode, errors(arm)) == (PREEMPTED, RobotMode.Other, set())
    for refused in (lambda: desk.set_fci(True), desk.confirm_safety_error):
        with pytest.raises(WrongState, match="x33 is open"):
            refused()
    idle(arm.rig, 200)
    assert len(stops(arm)) == 1 and not desk.status().locked
    arm.rig.pushes.start(arm.robot, (0, 60, 0), (0, 0, 0), 300)
    idle(arm.rig, 400)
    assert "mm in the standstill, where 10 are allowed" in stops(arm)[1] and desk.status().locked
    safety.set_input("x33", False)
    assert arm.robot.mode is RobotMode.Other
    desk.confirm_safety_error()
    desk.set_brakes(False)
    assert arm.robot.mode is RobotMode.Idle


def test_an_input_can_switch_a_rule_in_place_of_the_standstill(tmp_path):
    rules = """safety.rules.door = { robot = "arm", standstill = {}, while_open = ["x32"] }
        safety.rules.near = { robot = "arm", max_speed = 0.1, while_open = ["x33"] }"""
    arm, _, safety = connect(tmp_path, rules)
    move_by(arm, UP)
    safety.set_input("x33", True)
    assert not stops(arm)
    move_by(arm, (0, 0, -0.1))
    assert "rule near" in stops(arm)[0]


def test_the_emergency_stop_brakes_locks_and_cuts_the_power_of_a_hand_which_then_homes(tmp_path):
    arm, desk, safety = connect(tmp_path, 'tool = "hand"')
    hand = arm.rig.tools["arm"]
    move_by(arm, UP, finish=False)
    safety.press(True)
    rest(arm)
    assert arm.move_responses[-1] == PREEMPTED and desk.status().locked and not hand.powered
    assert arm.start(Generator.JointVelocity) == MoveStatus.CommandNotPossibleRejected
    for refused in (lambda: desk.set_brakes(False), lambda: desk.set_tool_power(True)):
        with pytest.raises(WrongState) as refusal:
            refused()
        assert refusal.value.code == "EmergencyStopPressed"
    safety.press(False)
    assert arm.robot.mode is RobotMode.Other
    desk.set_brakes(False)
    desk.set_tool_power(True)
    widths = []
    while hand.busy:
        idle(arm.rig, 20)
        widths.append(hand.width)
    assert arm.robot.mode is RobotMode.Idle and min(widths) < 0.002 and widths[-1] > 0.079


@pytest.mark.parametrize(("text", "protocol"), [('safety.system = "5.8.1"', 10), ("", 9), ("", 5)])
def test_before_system_5_10_a_rule_bars_every_move(tmp_path, caplog, text, protocol):
    arm, _, safety = connect(tmp_path, f"{WALL}\n{text}", protocol)
    assert arm.robot.mode is RobotMode.UserStopped and not safety.model_obstacle
    assert arm.start(Generator.JointVelocity) == MoveStatus.CommandNotPossibleRejected
    assert "older than 5.10" in caplog.text
    arm.robot.disconnect()
    assert (arm.robot.mode is RobotMode.Idle) == (not text)


def test_a_panda_s_protocol_gets_statuses_that_it_knows():
    assert PROTOCOLS[5].statuses[Command.Move][PREEMPTED] == 9 and PROTOCOLS[5].statuses[Command.Move][REJECTED] == 3


def test_a_reset_clears_a_stop_a_snapshot_keeps_it_and_the_rule_outlasts_both(tmp_path):
    arm, desk, safety = connect(tmp_path, f'tool = "hand"\n{WALL}')
    rig = arm.rig
    first = move_by(arm, UP)
    safety.press(True)
    rest(arm)
    restore, stopped = rig.snapshot(), desk.status()
    rig.reset()
    assert arm.robot.mode is RobotMode.Idle and desk.status().tool_powered and not desk.status().locked
    assert np.array_equal(move_by(arm, UP)["q"], first["q"])
    rig.reset()
    restore()
    assert arm.robot.mode is RobotMode.Other and desk.status() == replace(
        stopped, self_test_remaining=desk.status().self_test_remaining
    )
    assert rig.journal.since(0)["events"][-1]["errors"] == ["safety_stop"]


def test_an_arm_that_starts_outside_stops_at_once_and_has_no_way_back(tmp_path):
    arm, _, safety = connect(tmp_path, WALL.replace("0.7]", "0.5]"))
    arm.rig.tick()
    assert [each["kind"] for each in arm.rig.journal.since(0)["events"]] == ["reset", "reflex"]
    with pytest.raises(WrongState, match="no pose has satisfied"):
        safety.recover(print)


def test_a_virtual_wall_is_a_reflex_which_the_client_can_read_and_back_out_of(tmp_path):
    wall = "id = 3, size = [0.1, 1, 1], position = [0.4, 0, 0.5]"
    arm, _, safety = connect(
        tmp_path, f'safety.rules.w = {{ robot = "arm", virtual_wall = {{ {wall} }} }}', 5, robot="panda"
    )
    shown = virtual_wall(safety.rules, 3)
    assert shown["object_activation"] and shown["object_frame"][12:15] == pytest.approx([0.35, -0.5, 0])
    assert not virtual_wall(safety.rules, 0)["object_activation"]
    for offset, expected in ((0.1, {Error.cartesian_position_limits_violation}),) * 2 + ((-0.1, set()),):
        move_by(arm, (offset, 0, 0))
        assert errors(arm) == expected
        assert arm.call(Command.AutomaticErrorRecovery) == 0


@pytest.mark.parametrize("owner", [HOMING, TELEOP, "ROS"])
def test_a_stop_ends_an_owner_s_motion_which_does_not_resume_after_the_recovery(tmp_path, owner):
    arm, _, safety = connect(tmp_path, WALL)
    rig, outcomes = arm.rig, []
    rig.owners.claim(owner, ["arm"])
    rig.owners.aim("arm", arm.robot.state.q + np.eye(7)[3])
    idle(rig, 300)
    assert safety.is_locked and arm.robot.mode is RobotMode.Other
    safety.recover(outcomes.append)
    idle(rig, 1500)
    assert outcomes == [True] and arm.robot.mode is RobotMode.Idle and len(stops(arm)) == 1
    rig.owners.claim(owner, ["arm"])
    rig.owners.aim("arm", arm.robot.state.q - np.eye(7)[3])
    idle(rig, 400)
    assert arm.robot.state.q[3] < -2.5 and len(stops(arm)) == 1


@pytest.mark.parametrize("kinematic", [True, False])
def test_a_rule_only_warns_of_a_mirrored_robot_and_stops_it_once_it_is_free(tmp_path, kinematic):
    arm, _, _ = connect(tmp_path, WALL)
    rig = arm.rig
    rig.add_driver(mirror := Mirror(rig, kinematic))
    mirror.follow({"fr3_joint4": -2.0}, 300)
    idle(rig, 400)
    (told,) = (each for each in rig.journal.since(0)["events"] if "rule wall" in each["message"])
    assert told["kind"] == "limit_warning" and arm.robot.mode is RobotMode.Idle
    rig.snapshot()()
    idle(rig, 5)
    assert len(stops(arm)) == 1


def test_a_box_that_an_input_turns_on_leads_back_to_no_pose_from_before(tmp_path):
    rules = """safety.rules.door = { robot = "arm", standstill = {}, while_open = ["x32"] }
        [safety.rules.low]
        robot = "arm"
        keep_inside = { size = [2, 2, 1], position = [0, 0, 0] }
        while_open = ["x33"]"""
    arm, _, safety = connect(tmp_path, f"{WALL}\n{rules}")
    idle(arm.rig, 5)
    safety.set_input("x33", True)
    idle(arm.rig, 5)
    with pytest.raises(WrongState, match="close the input"):
        safety.recover(print)
    safety.set_input("x33", False)
    safety.recover(print)
    assert arm.robot.mode is RobotMode.Idle
