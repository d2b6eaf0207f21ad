"""The limits of the base and the lift, which a scene may set. Franka publishes none for the base."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from franka_sim._util.schema import Strict

Rate = Annotated[float, Interval(ge=0.01, le=100)]
Height = Annotated[float, Interval(ge=0, le=100)]


@dataclass(frozen=True)
class BaseLimits(Strict):
    """The base's limits on the norms of a commanded twist, in m, rad and s.

    The defaults are inferred. They lie just above what franka_ros2 3.5 keeps to with both axes saturated, so as to stay
    within the firmware's bounds: 0.495 m/s, 0.566 m/s^2, 0.5 rad/s and 0.3 rad/s^2.
    Jerk has no limit, although franka_ros2 3.4 credits limiting it, without a figure, with preventing a reflex.
    """

    speed: Rate = 0.5
    acceleration: Rate = 0.6
    angular_speed: Rate = 0.52
    angular_acceleration: Rate = 0.32

    def shown(self) -> dict[str, list[float]]:
        """For vx, vy and wz, as recordings and plots have them."""
        return {
            "velocity": [self.speed, self.speed, self.angular_speed],
            "acceleration": [self.acceleration, self.acceleration, self.angular_acceleration],
        }


@dataclass(frozen=True)
class LiftLimits(Strict):
    """The lift's limits, in m and s. The lowest height and the speed are the description's by default.

    `upper` defaults to 0.77 m, or to the scene's highest keyframe if that is higher. With a `lower` of 0.77 m or more,
    it defaults to the description's end.
    """

    lower: Height | None = None
    upper: Height | None = None
    speed: Rate | None = None
    acceleration: Rate = 1.0
    """The acceleration of moves and of stops. The default keeps the arms' force estimates below their thresholds."""


SLOWEST = 0.3  # s, of the base's delay and of its lag


@dataclass(frozen=True)
class BaseResponse(Strict):
    """A scene's `base` table. Franka publishes no delay or lag, so by default there is none."""

    delay: Annotated[float, Interval(ge=0, le=SLOWEST)] = 0.0
    """s from a command to the wheels' answer."""
    lag: Annotated[float, Interval(ge=0, le=SLOWEST)] = 0.0
    """The time constant in s with which they then follow it."""
