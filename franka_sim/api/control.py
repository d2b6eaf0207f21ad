"""The kinds of action that a policy can give, and the gains of DROID's controller."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from annotated_types import Interval, Len

from franka_sim._util.schema import Invalid, Strict

SoftControl = Literal["joint_impedance", "cartesian_impedance", "droid"]
"""The kinds of action that DROID's controller follows."""
Control = Literal["joint_position", "joint_delta", "ee_pose", "ee_delta", "torque", SoftControl]
DROID_HZ = 15
"""The nominal rate of DROID's actions."""
_Stiffness = Annotated[float, Interval(ge=0, le=5000)]
_Damping = Annotated[float, Interval(ge=0, le=200)]


@dataclass(frozen=True)
class Gains(Strict):
    """The gains of DROID's controller, by Polymetis's names. The defaults are those of DROID's configuration."""

    Kq: Annotated[tuple[_Stiffness, ...], Len(7, 7)] = (40, 30, 50, 25, 35, 25, 10)
    """The joints' stiffness in Nm/rad."""
    Kqd: Annotated[tuple[_Damping, ...], Len(7, 7)] = (4, 6, 5, 5, 3, 2, 1)
    """The joints' damping in Nm s/rad."""
    Kx: Annotated[tuple[_Stiffness, ...], Len(6, 6)] = (400, 400, 400, 15, 15, 15)
    """The flange's stiffness in N/m, then in Nm/rad."""
    Kxd: Annotated[tuple[_Damping, ...], Len(6, 6)] = (37, 37, 37, 2, 2, 2)
    """The flange's damping in N s/m, then in Nm s/rad."""


def check_gains(gains: Gains | None, control: str) -> None:
    """Raises Invalid if gains are given for a kind of control that would not use them."""
    if gains and control not in (soft := get_args(SoftControl)):
        raise Invalid("gains", f"they act only if control is {' or '.join(soft)}, and it is {control}")
