"""What to build: a rig, and the choices that a user makes about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from franka_sim.world.scene.presets import DEFAULT, PRESETS, Preset
from franka_sim.world.scene.schema import VERSION, RobotType, Scene, SensorKind

ROBOTS = get_args(RobotType)
DEFAULT_RIG = DEFAULT.name
ENGINES = ("mujoco", "genesis")
SINGLE, DUO, MOBILE_DUO = (PRESETS[name] for name in ("single", "duo", "mobile-duo"))
"""The built-in rigs, for code that is about one of them."""


@dataclass(frozen=True)
class RigConfig:
    """All that decides how a rig is built. The same configuration gives the same states, bit for bit."""

    preset: Preset = DEFAULT
    scene_urdf: Path | None = None
    mesh_roots: Sequence[Path] = ()
    initial_q: Mapping[str, Sequence[float]] = field(default_factory=dict)
    tool: str | None = None
    """The tool of every arm, named as in tool_choice.py. With None, a built-in description gets the preset's."""
    arm_tools: Mapping[str, str] = field(default_factory=dict)
    """A tool for each of these roles, in place of `tool`."""
    gripper_object_width: float | None = None
    joint_damping: Sequence[float] | None = None
    enforce_motion_limits: bool = True
    enforce_comm_constraints: bool | None = None
    """True holds clients to the hardware's deadline, False never aborts for lost packets, and None gives slack."""
    joint_discontinuity_scale: float = 1.0
    robot: str | None = None
    """One of ROBOTS, in place of the rig's usual arms."""
    robot_model_urdf: Path | None = None
    desk: bool = False
    cold_start: bool = False
    scene: Scene = field(default_factory=lambda: Scene(VERSION, DEFAULT_RIG))
    """What stands around the robots. The other fields have the last word on the rig itself."""
    scene_name: str = ""
    seed: int = 0
    physics: str = "mujoco"
    sensors: SensorKind = "real"
    dynamics: Mapping[str, Path] = field(default_factory=dict)
    """A dynamics file for each of these roles, in place of its family's shipped one."""

    @property
    def tools(self) -> dict[str, str]:
        """The tool that is asked for on each arm, by role."""
        return {role: tool for role in self.preset.arms if (tool := self.arm_tools.get(role, self.tool))}
