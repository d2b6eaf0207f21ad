"""The limits of the base and the lift, which a scene may set. Franka publishes none for the base."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from franka_sim._util.schema import Strict

Rate = Annotated[float, Interval(ge=0.01, le=100)]
Height = Annotated[float, Interval(ge=0, le=100)]


@dataclass(frozen=True)
class BaseLimits(Strict):
    """On the norms of a commanded twist, in SI units.

    The defaults pass all that franka_ros2's configurations send with both axes saturated. The accelerations are
    doubled, because its asynchronous hardware now and then sends two of the controller's steps in one cycle.
    """

    speed: Rate = 3.0
    acceleration: Rate = 8.0
    angular_speed: Rate = 5.0
    angular_acceleration: Rate = 16.0


@dataclass(frozen=True)
class LiftLimits(Strict):
    """In SI units. The range and the speed are the description's unless they are given."""

    lower: Height | None = None
    upper: Height | None = None
    speed: Rate | None = None
    acceleration: Rate = 1.0
    """Also that of a stop. The default keeps the arms' force estimates below their thresholds."""
