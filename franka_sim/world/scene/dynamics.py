"""Finds and reads dynamics files: the shipped one of each family of arms, and users' own."""

import functools
import tomllib
from dataclasses import fields, replace
from pathlib import Path
from typing import get_args

from franka_sim._util.errors import SetupError
from franka_sim._util.paths import SCENES
from franka_sim._util.schema import Invalid, one_of, parse
from franka_sim.robot.description.dynamics import VERSION, ArmDynamics, Family
from franka_sim.robot.description.robots import Description
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.loader import blaming, read_toml


@functools.cache
def shipped_dynamics(family: Family) -> ArmDynamics:
    """A family's shipped dynamics. The torque offsets in its file are those of one arm, so they are left out."""
    # A test validates these files. Doing so here would import pydantic at every start.
    table = tomllib.loads((SCENES / "dynamics" / f"{family}.toml").read_text("utf-8"))
    for name, value in table.items():
        table[name] = tuple(value) if isinstance(value, list) else value
    return replace(ArmDynamics(**table), torque_offset=None)


def read_dynamics(path: Path) -> ArmDynamics:
    """Reads a user's dynamics file. What it leaves out is as shipped for its `robot`."""
    with blaming(str(path)):
        table = read_toml(path, VERSION, ". Give a file that franka-sim calibrate has written")
        if "robot" not in table:
            raise Invalid("robot", f"it is missing; give one of {', '.join(get_args(Family))}")
        if table["robot"] == "fr3v2_1":
            table["robot"] = "fr3v2"
        one_of("robot", table["robot"], get_args(Family))
        shipped = shipped_dynamics(table["robot"])
        kept = {name: source for name, source in shipped.sources.items() if name not in (*table, "torque_offset")}
        dynamics = parse(ArmDynamics, vars(shipped) | {"sources": {}} | table)
        for name in dynamics.sources:
            one_of("sources", name, (field.name for field in fields(ArmDynamics)))
    return replace(dynamics, sources=kept | dynamics.sources)


def arm_dynamics(config: RigConfig, description: Description) -> dict[str, ArmDynamics]:
    """The dynamics of each arm, by role."""
    chosen = {}
    for role, arm in description.arms.items():
        path = config.dynamics.get(role)
        dynamics = read_dynamics(path) if path else None
        if dynamics and dynamics.robot != arm.family:
            raise SetupError(
                f"{path}: it is for robot {dynamics.robot}, and {role} is {arm.family}; add --robot {dynamics.robot}"
            )
        chosen[role] = dynamics or shipped_dynamics(arm.family)
        if config.joint_damping is not None:
            chosen[role] = replace(chosen[role], motor_damping=tuple(config.joint_damping))  # type: ignore[arg-type]
    return chosen
