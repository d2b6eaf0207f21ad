"""All that passes between a controller and the plant."""

from dataclasses import dataclass
from typing import Protocol

from franka_sim._util.rigid import Matrix


@dataclass(frozen=True)
class Joints:
    """Live views of neighbouring joints. A device writes `tau`; a step refreshes the others."""

    q: Matrix
    dq: Matrix
    tau_J: Matrix
    """The torque that reaches the link, after the drive's own inertia and friction."""
    tau: Matrix


class Suction(Protocol):
    def sealed(self) -> bool:
        """Whether a surface lies flat against the cup."""

    def pull(self, force: float) -> None:
        """Draws whatever touches the cup towards it, with this many newtons in all."""
