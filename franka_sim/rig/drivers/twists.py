"""The base's ramps: how a twist that may jump becomes one command a tick, within the base's limits."""

import math
from collections.abc import Sequence

import numpy as np

from franka_sim._util.jit import Array
from franka_sim.fci.enums import Generator
from franka_sim.fci.robot import DT
from franka_sim.firmware.mobile.base import Base
from franka_sim.firmware.robot import Robot
from franka_sim.rig.drivers.ramps import MARGIN, ClippedRamp, Ramp

BASE_SPEED = 1.0
"""In m/s, which is the wheels' rating, and in rad/s."""
GENTLE_ACCELERATION = 0.25
"""Of the base and the lift under `Controls`, in m/s^2 and rad/s^2. The arms feel it as a force."""
_TWIST_ACCELERATION = 0.5  # m/s^2 and rad/s^2; more would trip the arms' usual collision thresholds


class ClippedTwist(ClippedRamp):
    """A base's twist as all six elements of O_dP_EE_c, in m/s and rad/s."""

    generator, field, echo = Generator.CartesianVelocity, "O_dP_EE_c", "O_dP_EE_c"
    runs_away = True

    def __init__(self, robot: Robot) -> None:
        assert isinstance(robot, Base)
        super().__init__(robot)
        allowed = min(robot.limits.acceleration / math.sqrt(2), robot.limits.angular_acceleration)
        self.step = min(GENTLE_ACCELERATION * DT, MARGIN * allowed * DT)


class ScaledTwist(Ramp):
    """A base's vx and vy in m/s, and wz in rad/s. Limits scale all three alike, so the path keeps its curvature."""

    generator, field = Generator.CartesianVelocity, "O_dP_EE_c"
    runs_away = True

    def __init__(self, base: Base) -> None:
        self._state, limits = base.state, base.limits
        self._speed, self._angular_speed = min(BASE_SPEED, limits.speed), min(BASE_SPEED, limits.angular_speed)
        self._step = min(_TWIST_ACCELERATION, limits.acceleration, limits.angular_acceleration) * DT
        self._target: Array = np.zeros(6)

    def aim(self, target: Sequence[float] | None) -> None:
        vx, vy, wz = target or (0.0, 0.0, 0.0)
        share = max(math.hypot(vx, vy) / self._speed, abs(wz) / self._angular_speed, 1e-9)
        self._target = min(1.0, 0.999 / share) * np.array([vx, vy, 0, 0, 0, wz])
        self.moving |= bool(self._target.any())

    def next(self, first: bool) -> Array:
        last: Array = self._state["O_dP_EE_c"]
        gap = self._target - last
        size = max(math.hypot(gap[0], gap[1]), abs(gap[5]))
        self.moving = bool(last.any() or self._target.any())
        return self._target if size <= self._step else last + gap * (self._step / size)
