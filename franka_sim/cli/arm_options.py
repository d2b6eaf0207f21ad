"""--sensors and --dynamics, which the server and `franka-sim plant` both take."""

import argparse
import re
from collections.abc import Callable
from typing import get_args

from franka_sim.cli import values
from franka_sim.scene.config import RigConfig
from franka_sim.scene.loader import with_arms
from franka_sim.scene.schema import SensorKind


def add_arguments(add: Callable[..., object]) -> None:
    add("--sensors", choices=get_args(SensorKind), help="real adds the measured noise, steps and offsets (ideal)")
    add("--dynamics", action="append", default=[], metavar="[ROLE=]FILE", help="a file from franka-sim calibrate")


def apply(args: argparse.Namespace, config: RigConfig) -> RigConfig:
    """The flags have the last word over the scene. Raises ArgumentTypeError."""
    arms, named = config.preset.arms, [entry for entry in args.dynamics if re.match(r"\s*\w+\s*=", entry)]
    common = [entry for entry in args.dynamics if entry not in named]
    if len(common) > 1:
        raise argparse.ArgumentTypeError("--dynamics is given twice without a role")
    files = {role: file for file in common for role in arms} | values.by_role("--dynamics", named, arms)
    return with_arms(config, args.sensors, {role: values.path(file) for role, file in files.items()})
