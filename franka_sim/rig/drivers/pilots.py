"""Drives one robot from inside the tick, for an owner other than FCI. Its commands meet every limit and reflex."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from franka_sim.fci.enums import Controller, Generator, RobotMode
from franka_sim.fci.robot import COMMAND, DT
from franka_sim.fci.versions import LATEST
from franka_sim.firmware.arm.arm import Arm
from franka_sim.firmware.mobile.base import Base
from franka_sim.firmware.motion import Motion, Phase
from franka_sim.firmware.robot import Robot
from franka_sim.firmware.safety.limit_sets import limit_set

SPEEDS = (1.0, 1.0, 1.0, 1.2, 1.8, 1.8, 1.8)  # rad/s
_ACCELERATION, _JERK = 5.0, 200.0
_BRAKING, _SHARE, _LOOKAHEAD = 3.0, 0.8, 0.01  # how the velocity envelope is kept at a distance
_REPLAN = 4  # ticks
BASE_SPEED = 1.0  # m/s, the wheels' rating, and rad/s
_BASE_RAMP = 0.5  # m/s^2 and rad/s^2; more would trip the arms' usual collision thresholds


class Pilot(ABC):
    def __init__(self, robot: Robot, generator: Generator, field: str) -> None:
        self.robot, self._generator = robot, generator
        self._command = np.zeros(1, COMMAND)
        self._values = self._command[field][0]
        self._motion: Motion | None = None
        self.moving = False

    @abstractmethod
    def aim(self, target: Sequence[float] | None) -> None:
        """None stops it."""

    @abstractmethod
    def _next(self, first: bool) -> Any: ...

    def before_step(self) -> None:
        robot = self.robot
        if self._motion and robot.motion is not self._motion:  # a reflex, a reset or the user stop has ended it
            self._motion, self.moving = None, False
            self.aim(None)
        if self.moving and robot.motion is None and robot.mode is RobotMode.Idle:
            self._motion = Motion(self._generator, Controller.JointImpedance, lambda _: None, LATEST, owner=robot.owner)
            robot.move(self._motion)
        if (motion := self._motion) and motion.phase in (Phase.OPEN, Phase.RUNNING):
            self._values[:] = self._next(motion.phase is Phase.OPEN)
            self._command["message_id"] = robot.time
            robot.receive(self._command.tobytes(), robot.time)
        elif not self._motion:
            self.moving = False


class ArmPilot(Pilot):
    """Follows joint targets, however they jump, within limits of speed, acceleration and jerk."""

    def __init__(self, arm: Arm) -> None:
        import ruckig

        super().__init__(arm, Generator.JointPosition, "q_c")
        self._ruckig = ruckig
        self._limits = limits = limit_set(arm.model.limits, arm.model.is_panda, LATEST)
        self._braking = np.minimum(limits["deceleration_limit"], _BRAKING)
        margin = np.square(limits["velocity_offset"]) / (2 * self._braking) + 2 * _LOOKAHEAD
        self._range = (
            np.maximum(limits["lower"], limits["envelope_lower"]) + margin,
            np.minimum(limits["upper"], limits["envelope_upper"]) - margin,
        )
        self._planner, self._in, self._out = ruckig.Ruckig(7, DT), ruckig.InputParameter(7), ruckig.OutputParameter(7)
        self._in.max_acceleration, self._in.max_jerk = [_ACCELERATION] * 7, [_JERK] * 7
        self._in.synchronization = ruckig.Synchronization.No
        self._target: Any = None

    def aim(self, target: Sequence[float] | None) -> None:
        self._target = None if target is None else np.clip(target, *self._range).tolist()
        self.moving |= target is not None

    def _next(self, first: bool) -> Any:
        state, ruckig = self._in, self._ruckig
        if first:
            state.current_position = self.robot.state["q_d"].tolist()
            state.current_velocity = state.current_acceleration = [0.0] * 7
            self._planner.reset()
        if first or self.robot.time % _REPLAN == 0:
            self._plan(self._target)
        try:
            result = self._planner.update(state, self._out)
        except ruckig.RuckigError:  # a rare numerical failure; a stop always has a solution
            self._plan(None)
            result = self._planner.update(state, self._out)
        self._out.pass_to_input(state)
        self.moving = result != ruckig.Result.Finished or self._planned != self._target
        return self._out.new_position

    def _plan(self, target: Any) -> None:
        state, limits, self._planned = self._in, self._limits, target
        state.control_interface = (
            self._ruckig.ControlInterface.Position if target else self._ruckig.ControlInterface.Velocity
        )
        if target:
            q = np.array(state.current_position)
            room = np.maximum(0, np.array([limits["envelope_upper"] - q, q - limits["envelope_lower"]]) - _LOOKAHEAD)
            up, down = np.clip(_SHARE * (np.sqrt(2 * self._braking * room) - limits["velocity_offset"]), 0.01, SPEEDS)
            state.target_position, state.max_velocity, state.min_velocity = target, up.tolist(), (-down).tolist()


class BasePilot(Pilot):
    """Ramps to a twist: vx, vy and wz."""

    def __init__(self, base: Base) -> None:
        super().__init__(base, Generator.CartesianVelocity, "O_dP_EE_c")
        limits = base.limits
        self._speed, self._angular_speed = min(BASE_SPEED, limits.speed), min(BASE_SPEED, limits.angular_speed)
        self._step = min(_BASE_RAMP, limits.acceleration, limits.angular_acceleration) * DT
        self._target = np.zeros(6)

    def aim(self, target: Sequence[float] | None) -> None:
        vx, vy, wz = target or (0.0, 0.0, 0.0)
        share = max(math.hypot(vx, vy) / self._speed, abs(wz) / self._angular_speed, 1e-9)
        scale = min(1.0, 0.999 / share)  # the path keeps its curve
        self._target = scale * np.array([vx, vy, 0, 0, 0, wz])
        self.moving |= bool(self._target.any())

    def _next(self, first: bool) -> Any:
        last = self.robot.state["O_dP_EE_c"]
        gap = self._target - last
        size = max(math.hypot(gap[0], gap[1]), abs(gap[5]))
        self.moving = bool(last.any() or self._target.any())
        return self._target if size <= self._step else last + gap * (self._step / size)
