"""Grippers, the lift and Desk run Python only when something begins or ends."""

import sys

import numpy as np
import pytest
from support.rigs import client, idle

from franka_sim._util.compiled.program import Program
from franka_sim.api.devices import SpineCommand
from franka_sim.robot.fci.gripper import GRIPPER, GripperCommand
from franka_sim.world.scene.config import MOBILE_DUO

GRASP = {"width": 0.04, "epsilon": {"inner": 0.005, "outer": 0.005}, "speed": 0.1, "force": 40}


def events(rig, ticks):
    """The count of ticks in which any Python of the firmware or the physics ran."""
    found = 0
    for _ in range(ticks):
        files = []
        sys.setprofile(lambda frame, event, _, files=files: event == "call" and files.append(frame.f_code.co_filename))
        rig.tick()
        sys.setprofile(None)
        found += any("franka_sim/robot/" in file or "franka_sim/world/" in file for file in files)
    return found


@pytest.mark.parametrize(
    ("command", "fields", "count", "is_busy"),
    [
        (GripperCommand.Move, {"width": 0.05, "speed": 0.1}, 5, False),  # begins, starts, arrives, rests, answers
        (GripperCommand.Move, {"width": 0.01, "speed": 0.1}, 3, True),  # begins, starts, stalls
        (GripperCommand.Grasp, GRASP, 3, False),
        (GripperCommand.Grasp, GRASP | {"width": 0.02}, 4, False),  # it also lets go
        (GripperCommand.Homing, {}, 5, False),
    ],
)
def test_the_hand_waits_moves_stalls_and_holds_without_python(command, fields, count, is_busy):
    rig = client(gripper_object_width=0.04, desk=True).rig
    hand, layout, answers = rig.tools["arm"], GRIPPER.requests[command], []
    hand.request(command, layout.parse(layout.build(fields)), answers.append)
    assert events(rig, 3000) == count
    assert (hand.busy, not answers) == (is_busy, is_busy)


@pytest.mark.parametrize(("object_width", "width"), [(None, 0), (0.04, 0.04)])
def test_the_robotiq_runs_python_only_as_its_move_ends(object_width, width):
    rig = client(tool="robotiq-2f85", gripper_object_width=object_width).rig
    (tool := rig.tools["arm"]).heard()
    tool.aim(0)
    assert events(rig, 1500) == 1
    assert (tool.width, tool.is_grasped, tool.is_settled) == (pytest.approx(width, abs=1e-3), bool(width), True)


def test_the_vacuum_pumps_without_python():
    rig = client(tool="vacuum").rig
    rig.tools["arm"].aim(600)
    assert (events(rig, 300), rig.tools["arm"].telemetry()[0]) == (1, 20)


def test_the_lift_and_desks_run_python_only_as_a_move_ends():
    rig = client(MOBILE_DUO, desk=True).rig
    rig.lift.head_for(0.02)
    assert (events(rig, 700), rig.lift.height) == (0, pytest.approx(0.02, abs=1e-4))
    rig.lift.command(SpineCommand.SWITCH_ON)
    rig.lift.start({"position": 0, "velocity": 100, "acceleration": 500, "deceleration": 500}, lambda _: None)
    assert (events(rig, 500), rig.lift.busy) == (1, False)
    assert rig.desks["base"].battery.level < 100


@pytest.mark.parametrize("tool", ["hand", "robotiq-2f85"])
def test_a_tracking_step_follows_its_line(tool):
    rig = client(tool=tool).rig
    gripper, line = rig.tools["arm"], np.array([0.08, 0.0])
    gripper.track(line[0])
    follow = Program(gripper.tracking(line))
    for line[0] in np.linspace(0.08, 0.05, 200):
        follow()
        rig.tick()
    idle(rig, 50)
    assert (gripper.width, gripper.telemetry()[2]) == (pytest.approx(0.05, abs=5e-4), 0.05)
