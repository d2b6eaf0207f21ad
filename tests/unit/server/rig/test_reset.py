"""Resets and snapshots leave no trace of what came between."""

from dataclasses import replace

import numpy as np
import pytest
from support.local_client import LocalClient
from support.process import PHYSICS
from support.rigs import errors, idle, move_by, run, set_thresholds, smooth, unit

from franka_sim._util.schema import Invalid
from franka_sim.api import requests
from franka_sim.api.devices import SpineCommand
from franka_sim.robot.fci.enums import Command, Generator, MoveStatus, RobotMode
from franka_sim.robot.fci.gripper import GripperCommand, GripperStatus
from franka_sim.server.rig import faults, report
from franka_sim.server.rig.controls import Controls
from franka_sim.server.rig.rig import SimulatedRig
from franka_sim.world.scene.loader import load_scene
from franka_sim.world.scene.schema import Sensors

pytestmark = pytest.mark.conformance


def load(name, **config):
    return replace(load_scene(name), physics=PHYSICS, **config)


def noisy(name, **config):
    loaded = load(name)
    return SimulatedRig(replace(loaded, scene=replace(loaded.scene, sensors=Sensors({"q": 1e-4}, 0.003)), **config))


def program(rig):
    """Moves everything. Returns every bit that a client or the API could see."""
    controls, seen = Controls(rig), []
    targets = {
        "joint1.torque": 1.5,
        "finger_joint1.position": 0.02,
        "vx": 0.1,
        "wz": 0.1,
        "vertical_joint.position": 0.01,
    }
    controls.set(
        {
            name: value
            for name in controls.names
            for end, value in targets.items()
            if name.endswith(end) and "finger_joint1.t" not in name
        }
    )
    for _ in range(300):
        controls.tick()
        seen += [bytes(rig.shown(role).data) for role in rig.robots]
    return seen, report.state(rig), report.scene(rig)


def make_a_mess(rig):
    rig.reset(seed=9)
    program(rig)
    role = list(rig.robots)[-1]
    arm = LocalClient(rig, role, protocol=7)
    arm.call(Command.StopMove)
    arm.call(Command.SetJointImpedance, K_theta=[500] * 7)
    faults.payload(rig, arm.robot, requests.Payload(1.5, inertia=(0.01, 0.01, 0.01)))
    faults.push(rig, arm.robot, requests.Push(100, (5, 5, 5)))
    faults.packets(rig, arm.robot, requests.BadNetwork(drop=0.5))
    faults.reflex(rig, arm.robot, requests.Reflex("joint_reflex"))
    arm.robot.press_stop(True)
    rig.tools[role].request(GripperCommand.Homing, None, lambda _: None)
    if rig.lift:
        rig.lift.fault("a test")
    idle(rig, 50)
    for robot in rig.robots.values():
        robot.disconnect()


@pytest.mark.parametrize("scene", ["pick-place", "handover", "fetch"])
def test_a_reset_equals_a_fresh_start_bit_for_bit(scene):
    used = noisy(scene, desk=True)
    make_a_mess(used)
    used.reset(seed=4)
    assert program(used) == program(noisy(scene, desk=True, seed=4))


def test_a_snapshot_comes_back_bit_for_bit():
    rig = noisy("fetch")
    faults.payload(rig, rig.robots["left"], requests.Payload(0.3))
    program(rig)
    for robot in rig.robots.values():
        robot.disconnect()
    idle(rig, 1500)
    restore = rig.snapshot()
    first = program(rig)
    make_a_mess(rig)
    restore()
    assert program(rig) == first


def test_a_snapshot_from_inside_a_motion_comes_back_braking():
    arm = LocalClient(SimulatedRig(load("single")), "arm")
    run(arm, Generator.JointVelocity, lambda t: smooth(t, 0.3) * unit(0), 0.4, finish=False)
    restore, q = arm.rig.snapshot(), arm.state["q"][0]
    arm.rig.reset()
    restore()
    assert (arm.robot.mode, arm.state["q"][0]) == (RobotMode.Idle, q)
    idle(arm.rig, 600)
    assert abs(arm.state["dq"][0]) < 0.002 and q < arm.state["q"][0] < q + 0.3


def test_a_reset_answers_all_that_is_open_and_keeps_the_present_clients_settings():
    rig = SimulatedRig(load("fetch", sensors="ideal"))
    arm, answers = LocalClient(rig, "left"), []
    set_thresholds(arm, 1, 2)
    arm.start(Generator.JointVelocity)
    rig.tools["left"].request(GripperCommand.Homing, None, answers.append)
    rig.lift.command(SpineCommand.SWITCH_ON)
    move = {"position": 100, "velocity": 100, "acceleration": 100, "deceleration": 100}
    rig.lift.start(move, answers.append)
    rig.reset()
    assert (arm.move_responses[-1], answers) == (MoveStatus.Preempted, [GripperStatus.Aborted, "SwitchedOff"])
    faults.push(rig, arm.robot, requests.Push(1, (5, 0, 0)))
    run(arm, Generator.JointVelocity, lambda t: np.zeros(7), 0.2)
    assert errors(arm)


def test_seeds_decide_poses_colours_and_lights():
    rig = SimulatedRig(load("pick-place"))

    def draw(**request):
        rig.reset(**request)
        scene = report.scene(rig)
        return scene["objects"]["cube"]["position"], scene["objects"]["cube"]["colour"], scene["lights"]["key"]

    first, other = draw(seed=7), draw(seed=8)
    assert all(a != b for a, b in zip(first, other, strict=True))
    assert draw(seed=7) == draw() == first
    assert draw(randomize=True) == other
    position, colour, light = draw(seed=7, randomize=False)
    assert position == pytest.approx([0.48, -0.15, 0.07], abs=1e-4)
    assert (colour, light["position"], light["intensity"]) == ([0.85, 0.2, 0.15], [1, 0.6, 2], 0.7)


def test_arms_stay_unless_homed_and_a_bad_keyframe_changes_nothing():
    arm = LocalClient(SimulatedRig(load("handover", sensors="ideal")), "right")
    rig, ready = arm.rig, arm.state["q"].copy()
    move_by(arm, [0.05, 0, 0])
    moved, time = arm.state["q"].copy(), rig.time
    with pytest.raises(Invalid, match=r"keyframe: .*valid: home, ready"):
        rig.reset(keyframe="nap")
    assert rig.time == time
    rig.reset(seed=1, home_arms=False)
    assert arm.state["q"] == pytest.approx(moved, abs=1e-4) and abs(moved - ready).max() > 0.05
    rig.reset(keyframe="home")
    assert arm.state["q"][1] == pytest.approx(-np.pi / 4, abs=1e-4)


def test_desk_outlasts_a_reset():
    rig = SimulatedRig(replace(load("single"), desk=True))
    rig.desks["arm"].set_brakes(True)
    rig.reset()
    assert rig.robots["arm"].mode is RobotMode.Other
