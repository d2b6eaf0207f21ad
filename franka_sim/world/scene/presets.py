"""The built-in rigs, read from scenes/rigs/*.toml. A rig is named after its file, whose keys are the fields below.

They are read without pydantic, which takes too long to load for every command.
"""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from franka_sim._util.errors import SetupError
from franka_sim._util.files.text import MB, read_text
from franka_sim._util.paths import SCENES
from franka_sim.robot.tools.kinds import KINDS
from franka_sim.world.physics.props import MOUNT

VERSION = 1


@dataclass(frozen=True)
class PresetRobot:
    """One robot of a built-in rig: a `[robots.ROLE]` table."""

    kind: Literal["arm", "base"]
    host: str
    """Its default address, which starts with 127.0.0."""
    prefix: str = ""
    """What an arm's names start with in a description. With none, it is the description's only arm."""
    usual_prefix: str = ""
    """All that precedes `joint1` in the built-in description. An error about a missing arm names its joints so."""
    side: Literal["left", "right", ""] = ""
    """The VR controller that leads it."""
    camera: str = ""
    """The name of its wrist camera, in place of ROLE_wrist."""


@dataclass(frozen=True)
class Preset:
    """A rig: which robots it has, and where they are described."""

    name: str
    title: str
    """Its name in the flags' help."""
    description: Path
    """A URDF or xacro file. In the rig's file, its path is relative to that file."""
    robots: Mapping[str, PresetRobot]
    """The robots by role: any number of arms, and at most one base."""
    camera: str
    """The camera that VR shows at first."""
    franka_description: str | None = None
    """Its folder under robots/ in Franka's franka_description package, which --mesh-root loads."""
    tool: str | None = None
    """The kind of tool on each arm, unless a scene or a flag asks for another."""
    floor: float = 0.0
    """The floor's height in the description's root link, in m."""
    default: bool = False
    """Whether it runs when no rig is asked for. Each of the others has a flag."""
    station_topics: Mapping[str, str] = field(default_factory=dict)
    """By camera, the topic of its image in Franka's own station."""

    @property
    def flag(self) -> str:
        return f"--{self.name}"

    @property
    def hosts(self) -> dict[str, str]:
        """The roles, with their usual addresses."""
        return {role: robot.host for role, robot in self.robots.items()}

    @property
    def arms(self) -> list[str]:
        """The roles of its arms."""
        return [role for role, robot in self.robots.items() if robot.kind == "arm"]

    @property
    def base(self) -> str | None:
        """The role of its mobile base, if it has one."""
        return next((role for role, robot in self.robots.items() if robot.kind == "base"), None)

    @property
    def bodies(self) -> frozenset[str]:
        """The names that stand for the robot in contacts."""
        return frozenset((*self.robots, MOUNT))

    def side(self, role: str) -> str:
        return self.robots[role].side

    def wrist_camera(self, role: str) -> str:
        return self.robots[role].camera or f"{role}_wrist"


def read_preset(path: Path) -> Preset:
    try:
        table = tomllib.loads(read_text(path, MB))
        if table.pop("version", None) != VERSION:
            raise ValueError(f"the file must start with `version = {VERSION}`")
        table["robots"] = {role: PresetRobot(**robot) for role, robot in table["robots"].items()}
        table["description"] = Path(os.path.normpath(path.parent / table["description"]))
        preset = Preset(path.stem, **table)
        if not preset.arms or len(preset.arms) + bool(preset.base) != len(preset.robots):
            raise ValueError('its robots must be one or more of kind "arm", and at most one of kind "base"')
        if preset.tool not in (None, *KINDS):
            raise ValueError(f"its tool must be one of {', '.join(KINDS)}")
    except KeyError as key:
        raise SetupError(f"{path}: the key {key} is missing") from None
    except (TypeError, ValueError) as error:
        raise SetupError(f"{path}: {error}") from None
    return preset


def mobile_presets() -> list[Preset]:
    return [preset for preset in PRESETS.values() if preset.base]


def needs_base() -> str:
    """What a scene file must say to have a base."""
    return "rig = " + " or ".join(f'"{preset.name}"' for preset in mobile_presets())


_ALL = sorted(map(read_preset, (SCENES / "rigs").glob("*.toml")), key=lambda preset: (len(preset.robots), preset.name))
PRESETS = {preset.name: preset for preset in _ALL}
"""The built-in rigs by name, the smallest first."""
(DEFAULT,) = (preset for preset in _ALL if preset.default)
