"""All that passes between a controller and the plant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol

import numpy as np

from franka_sim._util.jit import Record
from franka_sim._util.rigid import Matrix

ARM_JOINT = np.dtype(
    [
        (name, "f8")
        for name in (
            # What the controller writes: the torque that the joint's loop is to hold at the sensor, and by how many Nm
            # it falls for each rad/s that the motor gains within the step. The second keeps a stiff damper stable.
            *("tau", "damping"),
            # The sensors: the motor's encoder, and the torque in the gear.
            *("theta", "dtheta", "tau_J"),
            # The truth: the link's motion, the torque that has moved it, and all friction between that and tau.
            *("link_q", "link_dq", "link_torque", "friction"),
            # Likewise, the speed and the acceleration that the gear's ripple adds to the motor's.
            *("ripple_dq", "ripple_ddq"),
        )
    ]
)
ArmJoints = Annotated[Record, ARM_JOINT, "array"]
"""A live view of an arm's seven flexible joints."""


@dataclass(frozen=True)
class Joints:
    """Live views of neighbouring rigid joints. A device writes `tau`; a step refreshes the others."""

    q: Matrix
    dq: Matrix
    tau_J: Matrix
    """The torque that reaches the link, after the drive's own inertia."""
    tau: Matrix


class Suction(Protocol):
    def sealed(self) -> bool:
        """Whether a surface lies flat against the cup."""

    def pull(self, force: float) -> None:
        """Draws whatever touches the cup towards it, with this many newtons in all."""


class ToolMechanics(Protocol):
    """The part of the plant that a gripper's firmware acts on."""

    def joints(self, names: Sequence[str]) -> Joints: ...

    def suction(self, role: str) -> Suction: ...
