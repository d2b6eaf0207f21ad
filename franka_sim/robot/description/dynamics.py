"""The figures of an arm's joints, as a dynamics file holds them.

docs/dynamics.md gives the model, and docs/calibration.md the format.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeAlias, TypeVar

from annotated_types import Interval, MaxLen

from franka_sim._util.schema import Strict

VERSION = 1
MOST_DELAY = 0.006  # s
MOST_RIPPLE = 5e-4  # rad

_T = TypeVar("_T")
PerJoint: TypeAlias = tuple[_T, _T, _T, _T, _T, _T, _T]
Family: TypeAlias = Literal["panda", "fr3", "fr3v2"]
"""Arms that share their joints. `fr3v2` stands for the v2.1 too."""

_Friction = Annotated[float, Interval(ge=0, le=20)]
_Ripple = Annotated[float, Interval(ge=-MOST_RIPPLE, le=MOST_RIPPLE)]
_SensorError = Annotated[float, Interval(ge=0, le=5)]


@dataclass(frozen=True)
class ArmDynamics(Strict):
    """Seven flexible joints with their torque loops and sensors. All is at the gear's output, in SI units."""

    version: int
    robot: Family
    gear_ratio: PerJoint[Annotated[float, Interval(ge=1, le=160)]]
    stiffness: PerJoint[Annotated[float, Interval(ge=2000, le=40000)]]
    """The gear's. The shipped figures are those with which the firmware works out q; the metal's may differ."""
    gear_damping: PerJoint[Annotated[float, Interval(ge=0, le=200)]]
    motor_inertia: PerJoint[Annotated[float, Interval(ge=0.02, le=5)]]
    """The motor's inertia as it feels through the joint's torque loop, which makes it several times lighter."""
    motor_friction: PerJoint[_Friction]
    motor_damping: PerJoint[Annotated[float, Interval(ge=0, le=1000)]]
    link_friction: PerJoint[_Friction]
    presliding: PerJoint[Annotated[float, Interval(ge=2e-4, le=0.05)]]
    """The angle over which the link's friction builds up."""
    ripple_sin: PerJoint[_Ripple]
    ripple_cos: PerJoint[_Ripple]
    """The gear's output leads by ripple_sin * sin(a) + ripple_cos * cos(a), where a is twice the motor's own angle."""
    overtone_sin: PerJoint[_Ripple]
    overtone_cos: PerJoint[_Ripple]
    """The amplitudes of a second ripple, at twice the frequency of `ripple_sin` and `ripple_cos`."""
    torque_delay: Annotated[float, Interval(ge=0, le=MOST_DELAY)]
    torque_frequency: PerJoint[Annotated[float, Interval(ge=10, le=300)]]
    torque_damping: Annotated[float, Interval(ge=0.15, le=3)]
    """A client's torque meets `torque_delay`, then a second-order loop of `torque_frequency` in Hz and this ratio."""
    tracking_lag: Annotated[float, Interval(ge=0, le=0.02)]
    """The time in s by which the internal controllers trail q_d."""
    damping_ratio: Annotated[float, Interval(ge=0.2, le=2)]
    """The damping ratio of the internal joint impedance, for a typical inertia."""
    theta_step: PerJoint[Annotated[float, Interval(ge=0, le=0.001)]]
    torque_step: PerJoint[_SensorError]
    torque_noise: PerJoint[_SensorError]
    """The standard deviation of tau_J at rest, its steps included."""
    offset_spread: PerJoint[_SensorError]
    """The standard deviation of the torque sensors' offsets over many arms."""
    torque_offset: PerJoint[Annotated[float, Interval(ge=-10, le=10)]] | None = None
    """The torque sensors' offsets of one arm, in Nm. Without them, the seed draws some."""
    sources: dict[str, Annotated[str, MaxLen(2000)]] = field(default_factory=dict)
    """For each figure, where it comes from."""
