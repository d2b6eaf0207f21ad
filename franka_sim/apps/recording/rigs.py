"""The rig that a capture suggests. FCI shows the robots and their gravity, but not where they stand."""

import math
from typing import cast

from franka_sim.apps.recording.run import Run
from franka_sim.robot.description.end_effectors.tool import NO_TOOL
from franka_sim.world.scene.cell import CELL, MOST_ARMS, preset_of
from franka_sim.world.scene.config import DUO, MOBILE_DUO, SINGLE, RigConfig
from franka_sim.world.scene.schema import VERSION, CellArm, RobotType, Scene

HAND_MASS = 0.73  # kg, as Desk configures a Franka Hand
SAME_MASS = 0.02  # kg
_APART = 2.0  # m between the arms of a row, which keeps them out of each other's reach
_TILTED = 2.0  # m/s^2 of gravity across an arm's base, from which it is not upright


def captured_roles(run: Run) -> list[str]:
    """The roles in a capture, which may have a gripper without its arm."""
    assert run.capture
    return list(dict.fromkeys(name.split()[0] for name in run.capture.addresses))


def likely_rig(run: Run, robot: str | None = None) -> RigConfig:
    """The mobile Duo if there is a base, the Duo for a tilted left or right arm, or else upright arms in a row.

    An arm has the gripper whose traffic was captured, or a Franka Hand if it is configured for that mass. `robot` is
    the type of any arm but a Panda, because an FR3's URDF may not show its version.
    """
    assert run.capture
    roles = captured_roles(run)
    arms = [role for role in roles if role not in run.robots or not run.robots[role].is_base]
    models = {role: run.robots[role].model for role in arms if role in run.robots}
    if robot and robot != "panda":
        models = {role: model if model == "panda" else robot for role, model in models.items()}
    tools = {}
    is_tilted = False
    for role in models:
        if (state := next((each[0] for each in run.states(role) if len(each)), None)) is None:
            continue
        if "m_ee" in run.robots[role].state_fields:
            tools[role] = "hand" if abs(state["m_ee"] - HAND_MASS) < SAME_MASS else NO_TOOL
        if "O_ddP_O" in run.robots[role].state_fields:
            is_tilted |= math.hypot(*state["O_ddP_O"][:2]) > _TILTED
    tools |= dict(name.split() for name in run.capture.addresses if " " in name)
    is_duo = is_tilted and {*arms} <= {*DUO.arms} and len({*models.values()}) < 2
    if len(arms) < len(roles) or is_duo or arms == [*SINGLE.arms]:
        preset = MOBILE_DUO if len(arms) < len(roles) else DUO if is_duo else SINGLE
        mounted = {role: tool for role, tool in tools.items() if role in preset.arms}
        return RigConfig(preset, robot=next(filter(None, models.values()), robot), arm_tools=mounted)
    row = {
        role: CellArm(cast(RobotType, models.get(role)), (0.0, -_APART * index, 0.0))
        for index, role in enumerate(arms[:MOST_ARMS])
    }
    scene = Scene(VERSION, CELL, arms=row)
    return RigConfig(preset_of(CELL, scene), scene=scene, arm_tools={role: tools[role] for role in row.keys() & tools})
