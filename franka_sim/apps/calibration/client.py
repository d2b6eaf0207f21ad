"""What a log does not say about the program that made it, and so the user does."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Client:
    """A client's filter, stiffness or controller. What is given here counts before what a run has."""

    low_pass: float = 100.0  # the cut-off in Hz of libfranka's filter, for commands that were logged before it
    joint_impedance: Sequence[float] | None = None  # Nm/rad
    kp: Sequence[float] | None = None  # for a log without torques: the client sent kp (q_d - q) - kd dq
    kd: Sequence[float] | None = None
    coriolis: bool = False
    cartesian_impedance: Sequence[float] | None = None  # N/m and Nm/rad; a CSV log then ran under that controller
