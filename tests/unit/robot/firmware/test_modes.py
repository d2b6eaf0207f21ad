"""The tables of modes, and that only the firmware writes a robot's state."""

import ast
import itertools

import pytest
from support.process import ROOT

from franka_sim.robot.fci.enums import Command, RobotMode
from franka_sim.robot.firmware.modes import ACCEPTED, TRANSITIONS, Modes, Trigger
from franka_sim.robot.firmware.records import RobotState


def after(*triggers, ready=RobotMode.Idle):
    modes = Modes(state := RobotState())
    modes.desk_readiness = (ready, "")
    for trigger in triggers:
        modes.fire(trigger)
    assert state["robot_mode"] == modes.mode
    return modes


def test_both_tables_have_every_mode():
    assert set(TRANSITIONS) == set(ACCEPTED) == set(RobotMode)


def test_a_reflex_ends_only_through_a_recovery():
    others = set(Trigger) - {Trigger.RECOVERY_ENDS}
    for triggers in itertools.product(others, repeat=3):
        assert after(Trigger.REFLEX, *triggers).mode in (RobotMode.Reflex, RobotMode.AutomaticErrorRecovery)


@pytest.mark.parametrize("ready", [RobotMode.Idle, RobotMode.Other, RobotMode.UserStopped])
def test_a_recovery_ends_in_the_mode_that_desk_has_set_meanwhile(ready):
    modes = after(
        Trigger.REFLEX, Trigger.RECOVERY_BEGINS, Trigger.READINESS_CHANGES, Trigger.RECOVERY_ENDS, ready=ready
    )
    assert (modes.mode, not modes.obstacle(Command.Move)) == (ready, ready is RobotMode.Idle)


def test_nothing_outside_the_firmware_assigns_to_a_robot():
    found = []
    for path in (ROOT / "franka_sim").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())) if "firmware" not in path.relative_to(ROOT).parts else ():
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                holders = {part.lstrip("_") for part in ast.unparse(node.value).split(".")}
                if holders & {"robot", "motion", "timing", "cycle"}:
                    found.append(f"{path.name}: {ast.unparse(node)}")
    assert not found
