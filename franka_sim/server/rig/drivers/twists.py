"""The base's ramps: how a twist that may jump becomes one command a tick, within the base's limits."""

import math
from collections.abc import Sequence

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.mobile.base import Base
from franka_sim.robot.firmware.mobile.limits import BaseLimits
from franka_sim.robot.firmware.robot import Robot
from franka_sim.server.rig.drivers.ramps import MARGIN, ClippedRamp, Ramp

BASE_SPEED = 1.0
"""In m/s, which is the wheels' rating, and in rad/s."""
GENTLE_ACCELERATION = 0.25
"""Of the base and the lift under `Controls`, in m/s^2 and rad/s^2. The arms feel it as a force."""
_TWIST_ACCELERATION = 0.5  # m/s^2 and rad/s^2; more would trip the arms' usual collision thresholds


def _within_speed(twist: Array, limits: BaseLimits) -> Array:
    """Scales a twist that is too fast as a whole, so that the path keeps its curvature."""
    speed, angular_speed = min(BASE_SPEED, limits.speed), min(BASE_SPEED, limits.angular_speed)
    return twist / max(1.0, math.hypot(twist[0], twist[1]) / speed, abs(twist[5]) / angular_speed)


def _towards(target: Array, last: Array, acceleration: float, limits: BaseLimits) -> Array:
    """The next twist on the straight line to the target. That line stays within any norm that both ends are within."""
    gap = target - last
    ticks = max(
        math.hypot(gap[0], gap[1]) / (min(acceleration, MARGIN * limits.acceleration) * DT),
        abs(gap[5]) / (min(acceleration, MARGIN * limits.angular_acceleration) * DT),
    )
    return target if ticks <= 1 else last + gap / ticks


class ClippedTwist(ClippedRamp):
    """A base's twist as all six elements of O_dP_EE_c, in m/s and rad/s."""

    generator, field, echo = Generator.CartesianVelocity, "O_dP_EE_c", "O_dP_EE_c"
    runs_away = True

    def __init__(self, robot: Robot) -> None:
        assert isinstance(robot, Base)
        super().__init__(robot)
        self._limits = robot.limits

    def next(self, first: bool) -> Array:
        target = _within_speed(self.target, self._limits)
        return _towards(target, self._state[self.echo], GENTLE_ACCELERATION, self._limits)


class ScaledTwist(Ramp):
    """A base's vx and vy in m/s, and wz in rad/s. Its motion ends at rest."""

    generator, field = Generator.CartesianVelocity, "O_dP_EE_c"
    runs_away = True

    def __init__(self, base: Base) -> None:
        self._state, self._limits = base.state, base.limits
        self._target: Array = np.zeros(6)

    def aim(self, target: Sequence[float] | None) -> None:
        vx, vy, wz = target or (0.0, 0.0, 0.0)
        twist = np.array([vx, vy, 0, 0, 0, wz], float)
        self._target = _within_speed(twist / max(1.0, np.abs(twist).max()), self._limits)  # no norm can overflow
        self.moving |= bool(self._target.any())

    def next(self, first: bool) -> Array:
        last: Array = self._state.O_dP_EE_c
        self.moving = bool(last.any() or self._target.any())
        return _towards(self._target, last, _TWIST_ACCELERATION, self._limits)
