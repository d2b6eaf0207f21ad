"""--tool, --sensors and --dynamics, which the server and `franka-sim plant` both take."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import get_args

from franka_sim._util.schema import Invalid
from franka_sim.cli import values
from franka_sim.robot.description.end_effectors.tool import NO_TOOL
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.world.scene.config import RigConfig
from franka_sim.world.scene.loader import with_arms
from franka_sim.world.scene.schema import SensorKind
from franka_sim.world.scene.tool_choice import checked_choice


def add_arguments(add: Callable[..., object]) -> None:
    tools = f"{', '.join(KINDS)}, {NO_TOOL}, a mesh, URDF or MJCF file, or Desk's endeffector-config.json"
    tools += " (the scene's, or a hand, but none on a duo)"
    add("--tool", action="append", default=[], metavar="[ROLE=]TOOL", help=tools)
    add("--sensors", choices=get_args(SensorKind), help="ideal removes the noise, offsets and camera delay (real)")
    add("--dynamics", action="append", default=[], metavar="[ROLE=]FILE", help="a file from franka-sim calibrate")


def apply(args: argparse.Namespace, config: RigConfig) -> RigConfig:
    """The config with these flags applied, which override the scene. Raises ArgumentTypeError."""
    arms = config.preset.arms
    try:
        given = values.by_optional_role("--tool", args.tool, arms)
        tools = {role: checked_choice("--tool", tool, config.scene.tools, Path()) for role, tool in given.items()}
    except Invalid as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if "" in tools:
        config = replace(config, tool=tools.pop(""), arm_tools={})
    files = values.by_optional_role("--dynamics", args.dynamics, arms)
    paths = {role: values.path(file) for role in arms if (file := files.get(role, files.get(""))) is not None}
    return with_arms(replace(config, arm_tools={**config.arm_tools, **tools}), args.sensors, paths)
