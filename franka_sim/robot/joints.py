"""The joints and suction cups through which a device's firmware acts on the plant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from franka_sim._util.compiled.program import Step
from franka_sim._util.compiled.structs import Struct, Switch, Table, struct
from franka_sim._util.rigid import Matrix


@struct
class ArmJoint(Struct):
    """One flexible joint, in rad, rad/s and Nm."""

    # What the controller writes.
    tau: float  # the torque that the joint's loop is to hold at the sensor
    damping: float  # Nm by which tau falls for each rad/s that the motor gains in a step; it keeps stiff dampers stable
    # The sensors: the motor's encoder, and the torque in the gear.
    theta: float
    dtheta: float
    tau_J: float
    # The truth.
    link_q: float
    link_dq: float
    link_torque: float  # the torque that has moved the link
    friction: float  # all friction between tau and link_torque
    ripple_dq: float  # the speed that the gear's ripple adds to the motor's
    ripple_ddq: float  # its derivative


ArmJoints = Table[ArmJoint]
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
    """A suction cup in the plant."""

    seal: Switch
    """On while a surface lies flat against the cup."""
    pull: Matrix
    """A live view of one number, which the pump writes: the N with which the cup draws all that touches it."""

    def sensing(self) -> Step:
        """The step that brings `seal` up to date."""


class ToolMechanics(Protocol):
    """The part of the plant that a gripper's firmware acts on."""

    def joints(self, names: Sequence[str]) -> Joints: ...

    def suction(self, role: str) -> Suction: ...
