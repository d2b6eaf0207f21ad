"""What a physics engine offers to the rig."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from franka_sim._joints import Joints, Suction
from franka_sim._rigid import Matrix

GRAVITY = 9.81
TIMESTEP = 0.001


class Diverged(Exception):
    """The simulation has produced a value that is not finite."""


@dataclass(frozen=True)
class Drive:
    """A motor and gear as the joint feels them."""

    armature: float
    coulomb: float = 0.0
    viscous: float = 0.0


class Plant(Protocol):
    def joints(self, names: Sequence[str]) -> Joints: ...

    def accelerometers(self, role: str) -> Matrix:
        """A live view: x, y, z of an arm's six top sensors, then of its six bottom ones."""

    def suction(self, role: str) -> Suction: ...

    def step(self) -> None:
        """Advances by TIMESTEP."""

    def pose(self, link: str) -> Matrix:
        """The true pose of a link in the world."""

    def push(self, link: str, force: Sequence[float], torque: Sequence[float] = (0, 0, 0)) -> None:
        """Applies a wrench, in world axes, at the link's origin until it is replaced."""
