"""A kind of safety rule: one key of a rule's table in a scene, with the kernel that watches it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from franka_sim._util.rigid import Matrix
from franka_sim.robot.firmware.arm.points import Points
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.safety.functions import SafetyFunction
from franka_sim.world.physics.plant import Plant

_Setting = TypeVar("_Setting")


@dataclass(frozen=True)
class Site:
    """What a rule is built on. Only an arm has `points`. `lidars` has each one's pose on the base."""

    robot: Robot
    points: Points | None
    plant: Plant
    lidars: Mapping[str, Matrix]


class Shape(NamedTuple):
    """A box for the viewer, in its robot's base frame. `keeps` says where the robot, or all else, must stay."""

    pose: Matrix
    size: tuple[float, float, float]
    keeps: str


class Rule(SafetyFunction, Generic[_Setting]):
    """The base of the kinds in `table.KINDS`. `SETTING` is the type of the value under `KEY`."""

    SETTING: ClassVar[Any]
    ON_BASE: ClassVar[bool] = False
    """Whether it is for the mobile base, and not for an arm."""
    INPUTS: ClassVar[tuple[str, ...]] = ()
    """The default of `while_open`."""

    def __init__(self, name: str, while_open: tuple[str, ...], setting: _Setting, site: Site) -> None:
        super().__init__(name, while_open)
        self.setting = setting
        self.site = site
        self.prepare()

    def prepare(self) -> None:
        """Makes its structs. Those that change go in REMEMBERED."""

    @property
    def points(self) -> Points:
        assert self.site.points
        return self.site.points

    @staticmethod
    def shape(setting: Any) -> Shape | None:
        return None
