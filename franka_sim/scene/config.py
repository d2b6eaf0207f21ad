"""What to build: the rigs, and the choices that a user makes about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import pi
from pathlib import Path

from franka_sim.scene.schema import VERSION, Scene

ROBOTS = ("fr3", "fr3v2", "fr3v2_1", "panda")
MOUNT = "mount"
DEFAULT_RIG = "single"
ENGINES = ("mujoco", "genesis")
START_POSE = (0.0, -pi / 4, 0.0, -3 * pi / 4, 0.0, pi / 2, pi / 4)


@dataclass(frozen=True)
class Preset:
    name: str
    hosts: Mapping[str, str]
    """The roles, with their usual addresses."""
    hands: bool = False
    floor: float = 0.0
    """The floor's height in the description's root link."""
    base: str | None = None
    """The role of its mobile base, if it has one."""

    camera: str = "head"
    """The camera that VR shows at first."""

    @property
    def arms(self) -> list[str]:
        """The roles of its arms."""
        return [role for role in self.hosts if role != self.base]

    @property
    def bodies(self) -> frozenset[str]:
        """The names that stand for the robot in contacts."""
        return frozenset((*self.hosts, MOUNT))

    def side(self, role: str) -> str:
        """The hand of an operator that leads that arm."""
        return role if len(self.arms) > 1 else "right"

    def wrist_camera(self, role: str) -> str:
        return f"{role}_wrist" if len(self.arms) > 1 else "wrist"


SINGLE = Preset("single", {"arm": "127.0.0.1"}, hands=True, camera="wrist")
DUO = Preset("duo", {"left": "127.0.0.11", "right": "127.0.0.12"}, floor=-0.5)
MOBILE_DUO = Preset("mobile-duo", {"base": "127.0.0.10", **DUO.hosts}, base="base")
PRESETS = {preset.name: preset for preset in (SINGLE, DUO, MOBILE_DUO)}


@dataclass(frozen=True)
class RigConfig:
    preset: Preset = SINGLE
    scene_urdf: Path | None = None
    mesh_root: Path | None = None
    initial_q: Mapping[str, Sequence[float]] = field(default_factory=dict)
    hands: bool = False
    """Adds hands to a rig that has none by default."""
    gripper_object_width: float | None = None
    joint_damping: Sequence[float] | None = None
    enforce_motion_limits: bool = True
    enforce_comm_constraints: bool | None = None
    """True holds clients to the hardware's deadline, False never aborts for lost packets, and None gives slack."""
    joint_discontinuity_scale: float = 1.0
    robot: str | None = None
    """One of ROBOTS, in place of the rig's usual arms."""
    robot_model_urdf: Path | None = None
    vacuum: bool = False
    desk: bool = False
    cold_start: bool = False
    scene: Scene = field(default_factory=lambda: Scene(VERSION, "single"))
    """What stands around the robots. `preset`, `hands` and `vacuum` have the last word on the rig itself."""
    scene_name: str = ""
    seed: int = 0
    physics: str = "mujoco"
