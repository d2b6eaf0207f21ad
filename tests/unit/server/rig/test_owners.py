"""Robots that ROS, teleoperation or the mirror move from inside the tick."""

import numpy as np
import pytest
from support.calls import ask, send, status
from support.rigs import client, errors, idle

from franka_sim.api import requests
from franka_sim.api.errors import Refused
from franka_sim.robot.description.robots import START_POSE
from franka_sim.robot.fci.enums import Command, Generator, MoveStatus, RobotMode, Status
from franka_sim.server.ipc.messages.drive import Aim, AimTeleop, StartTeleop, Targets
from franka_sim.server.realtime.handlers.drive import DriveHandlers
from franka_sim.server.rig import faults
from franka_sim.server.rig.drivers.owners import STALE, TELEOP
from franka_sim.server.rig.mirror import Mirror
from franka_sim.world.scene.config import DUO, MOBILE_DUO


def test_a_robot_has_one_owner_and_the_others_are_told_which(caplog):
    arm = client(DUO, "left")
    owners = arm.rig.owners
    arm.start(Generator.JointVelocity)
    with pytest.raises(Refused, match="left is owned by an FCI motion"):
        owners.claim(TELEOP, ["right", "left"])
    assert arm.rig.robots["right"].owner == ""
    arm.call(Command.StopMove)
    owners.claim(TELEOP, ["left"])
    owners.aim("left", np.add(START_POSE, 0.1))
    with pytest.raises(Refused, match="owned by teleop"):
        owners.claim("ROS", ["left"])
    assert arm.start(Generator.JointVelocity) is MoveStatus.CommandNotPossibleRejected
    assert arm.call(Command.StopMove) == Status.CommandNotPossibleRejected and "left is owned by teleop" in caplog.text
    arm.robot.disconnect()
    idle(arm.rig, 450)
    assert arm.state["q_d"] == pytest.approx(np.add(START_POSE, 0.1))
    assert arm.state["q"] == pytest.approx(arm.state["q_d"], abs=0.015)  # a follower is soft, so friction shows
    owners.release(TELEOP)
    idle(arm.rig, 300)
    assert arm.start(Generator.JointVelocity) is MoveStatus.MotionStarted


@pytest.mark.parametrize("robot", ["fr3", "panda"])
def test_jumping_targets_never_break_a_limit(robot):
    arm, dice = client(robot=robot), np.random.default_rng(1)
    for joint in range(7):
        # One joint at a time is sent beyond its range, from a pose in which it meets nothing.
        free = np.array([0, 0, 0, -1.2, 0, 2.0, 0.0])
        for _ in range(14):
            target = free + dice.normal(0, 0.03, 7)
            target[joint] = (
                dice.choice([-9, 9])
                if joint not in (1, 3, 5)
                else free[joint] + dice.choice([-0.6, 0.6 if joint == 1 else 9])
            )
            arm.rig.owners.claim("ROS", ["arm"])
            arm.rig.owners.aim("arm", target)
            idle(arm.rig, int(dice.choice([3, 40, 1200])))
            assert not errors(arm), arm.robot.explanation


def test_homing_is_a_smooth_move_that_frees_the_arm():
    arm = client(initial_q={"arm": [1, 0, 0, -1.5, 0, 1.5, 0]})
    arm.rig.keyframes["home"] |= {f"fr3_joint{n + 1}": q for n, q in enumerate(START_POSE)}
    faults.home(arm.rig, arm.robot, requests.Home())
    speeds = []
    while arm.robot.owner:
        arm.rig.tick()
        speeds.append(arm.state["dq"][0])
    assert arm.state["q"] == pytest.approx(START_POSE, abs=1e-3) and arm.robot.mode is RobotMode.Idle
    assert max(map(abs, speeds)) < 1.05 and np.abs(np.diff(speeds)).max() < 0.007


def test_a_stale_twist_stops_the_base():
    base = client(MOBILE_DUO, "base")
    ask(DriveHandlers(base.rig).handlers(), Aim("ROS", Targets({"base": [5, 0, 0]}, lift=0.05)))
    idle(base.rig, STALE)
    assert base.state["O_dP_EE_c"][0] == pytest.approx(0.25, abs=0.01)
    idle(base.rig, 1000)
    assert (base.robot.owner, base.robot.mode, base.state["O_dP_EE_d"].any()) == ("", RobotMode.Idle, False)
    assert base.rig.lift.height == pytest.approx(0.05, abs=1e-4) and not base.rig.lift.busy


@pytest.mark.parametrize("kinematic", [True, False])
def test_a_mirror_interpolates_a_slow_source_and_then_holds_still(kinematic):
    arm = client()
    mirror, speeds = Mirror(arm.rig, kinematic), []
    arm.rig.add_driver(mirror)
    for sample in range(21):
        mirror.follow({"fr3_joint1": 0.5 * sample * 0.05, "fr3_finger_joint1": 0.01}, 62)
        for _ in range(50):
            arm.rig.tick()
            speeds.append(arm.state["dq"][0])
    assert speeds[400:] == pytest.approx([0.5] * 650, abs=0.03)
    idle(arm.rig, 500)
    assert (arm.state["q"][0], arm.rig.tools["arm"].width) == pytest.approx((0.5, 0.02), abs=1e-3)
    assert arm.robot.owner == "the mirror" and not mirror.busy


@pytest.mark.parametrize("kinematic", [True, False])
def test_only_a_servoed_mirror_is_stopped_by_the_floor(kinematic):
    arm = client()
    arm.rig.add_driver(mirror := Mirror(arm.rig, kinematic))
    mirror.follow({"fr3_joint2": 0.9}, 50)
    idle(arm.rig, 1500)
    assert (arm.state["q"][1] == pytest.approx(0.9, abs=0.01)) == kinematic


@pytest.mark.parametrize("kinematic", [True, False])
def test_a_mirrored_robotiq_takes_the_sources_angle(kinematic):
    rig = client(tool="robotiq-2f85").rig
    rig.add_driver(mirror := Mirror(rig, kinematic))
    knuckle = rig.description.tools["arm"].joints[0].name
    for angle in (0.5, 0.2):
        mirror.follow({knuckle: angle}, 100)
        idle(rig, 500)
        assert rig.readout.joints()[knuckle][0] == pytest.approx(angle, abs=0.005)


def test_a_mirrored_robotiq_is_activated_again_when_its_power_returns():
    rig = client(tool="robotiq-2f85").rig
    rig.add_driver(mirror := Mirror(rig, False))
    tool, sample, actions = rig.tools["arm"], {rig.description.tools["arm"].joints[0].name: 0.3}, []
    for on in (True, False, True):
        tool.set_power(on)
        mirror.follow(sample, 20)
        idle(rig, 20)
        actions.append(int(tool.command[0]))
    assert actions == [0b1001, 0, 0b1001]  # rACT and rGTO


def test_ros_targets_for_an_arm_in_a_reflex_do_not_bar_its_recovery():
    arm = client()
    faults.reflex(arm.rig, arm.robot, requests.Reflex("joint_reflex"))
    assert status(*send(DriveHandlers(arm.rig).handlers(), Aim("ROS", Targets({"arm": START_POSE})))) == 409
    assert arm.call(Command.AutomaticErrorRecovery) == Status.Success


def test_ros_leaves_teleoperation_the_time_that_it_has_leased():
    rig = client(DUO, tool="hand").rig
    handlers = DriveHandlers(rig).handlers()
    ask(handlers, StartTeleop(["left"], leader=None, gizmo=False))
    ask(handlers, AimTeleop(Targets({"left": START_POSE}), lease=17))
    ask(handlers, Aim("ROS", Targets(tools={"right": 0.08})))
    assert rig.owners.busy
