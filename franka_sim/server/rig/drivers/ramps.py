"""Ramps: how a set-point that may jump becomes one command a tick, within the robot's limits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim.robot.fci.enums import Controller, Generator
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.arm.arm import Arm
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.safety.limit_sets import limit_set

SPEEDS = (1.0, 1.0, 1.0, 1.2, 1.8, 1.8, 1.8)
"""The top speeds of JerkLimitedPositions, in rad/s."""

MARGIN = 0.99  # the share of a rate limit that a clipped step uses
_TORQUE_RATE = 1000  # Nm/s
_ACCELERATION, _JERK = 5.0, 200.0  # rad/s^2 and rad/s^3
# Near a joint's end, JerkLimitedPositions keeps to a share of the speed from which it can brake, a little early.
_BRAKING, _SHARE, _LOOKAHEAD = 3.0, 0.8, 0.01  # rad/s^2, 1 and rad
_SLOWEST, _SPEED_GAIN = 0.01, 0.2  # rad/s; the second is what a joint may gain, times the tool's headroom
_REPLAN = 4  # ticks


class Ramp(ABC):
    """One kind of set-point: the motion that it needs, and the values that it commands."""

    generator: Generator
    field: str
    """The field of RobotCommand that it fills."""
    controller = Controller.JointImpedance
    is_async = False
    runs_away = False
    """Whether the robot would go on for ever if the set-point were never renewed."""
    moving = False
    """Whether it has somewhere to go. Only then does the driver start a motion."""

    @abstractmethod
    def aim(self, target: Sequence[float] | None) -> None:
        """Replaces the set-point. None asks for a stop."""

    @abstractmethod
    def next(self, first: bool) -> Array | Sequence[float]:
        """The values for this tick. `first` marks the first command of a motion."""


class ClippedRamp(Ramp):
    """Steps each element from the last command towards its set-point, by `step` a tick at most. It never ends."""

    echo: str
    """The field of the state that has the last command."""
    step: float
    moving = True

    def __init__(self, robot: Robot) -> None:
        self._state = robot.state
        self.target = self._at_rest()
        """The set-point, whose elements may be written one by one."""

    def aim(self, target: Sequence[float] | None) -> None:
        self.target[:] = self._at_rest() if target is None else target

    def next(self, first: bool) -> Array:
        last = self._state[self.echo]
        clipped: Array = np.clip(self.target, last - self.step, last + self.step)
        return clipped

    def _at_rest(self) -> Array:
        return np.zeros(len(self._state[self.echo]))


class _GovernedRamp(ClippedRamp):
    """Its steps come from the arm's speed governor."""

    def __init__(self, robot: Robot) -> None:
        assert isinstance(robot, Arm)
        super().__init__(robot)
        self._arm = robot


class AsyncPositions(_GovernedRamp):
    """Seven joint positions in rad, clipped to what the joints can reach. The robot's async generator plans the way."""

    generator, field, echo = Generator.JointPosition, "q_c", "q_d"
    is_async = True

    def next(self, first: bool) -> Array:
        return self._arm.within_reach(self.target)

    def _at_rest(self) -> Array:
        return np.array(self._state.q)


class ClippedVelocities(_GovernedRamp):
    """Seven joint velocities in rad/s. A joint brakes before its end, and waits there."""

    generator, field, echo = Generator.JointVelocity, "dq_c", "dq_d"
    runs_away = True

    def next(self, first: bool) -> Array:
        return self._arm.towards(self.target)


class ClippedTorques(ClippedRamp):
    """Seven joint torques in Nm, on top of gravity compensation."""

    generator, field, echo, step = Generator.NoGenerator, "tau_J_d", "tau_J_d", MARGIN * _TORQUE_RATE * DT
    controller = Controller.ExternalController
    runs_away = True


class JerkLimitedPositions(Ramp):
    """Seven joint positions in rad, followed within limits of speed, acceleration and jerk. Ruckig plans the way.

    A target is clipped to the range in which the joint's velocity envelope lets it arrive.
    """

    generator, field = Generator.JointPosition, "q_c"

    def __init__(self, arm: Arm) -> None:
        import ruckig

        self._arm, self._ruckig = arm, ruckig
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
        self._target: list[float] | None = None

    def aim(self, target: Sequence[float] | None) -> None:
        self._target = None if target is None else np.clip(target, *self._range).tolist()
        self.moving |= target is not None

    def next(self, first: bool) -> list[float]:
        state, ruckig = self._in, self._ruckig
        if first:
            state.current_position = self._arm.state.q_d.tolist()
            state.current_velocity = state.current_acceleration = [0.0] * 7
            self._planner.reset()
        if first or self._arm.time % _REPLAN == 0:
            self._plan(self._target)
        try:
            result = self._planner.update(state, self._out)
        except ruckig.RuckigError:  # a rare numerical failure; a stop always has a solution
            self._plan(None)
            result = self._planner.update(state, self._out)
        self._out.pass_to_input(state)
        self.moving = result != ruckig.Result.Finished or self._planned != self._target
        positions: list[float] = self._out.new_position
        return positions

    def _plan(self, target: list[float] | None) -> None:
        state, limits, self._planned = self._in, self._limits, target
        state.control_interface = (
            self._ruckig.ControlInterface.Position if target else self._ruckig.ControlInterface.Velocity
        )
        if target:
            q = np.array(state.current_position)
            room = np.maximum(0, np.array([limits["envelope_upper"] - q, q - limits["envelope_lower"]]) - _LOOKAHEAD)
            fastest = np.array(SPEEDS)
            if (headroom := self._arm.tool_headroom()) < 1:
                fastest = np.clip(np.abs(state.current_velocity) + headroom * _SPEED_GAIN, _SLOWEST, fastest)
            stoppable = _SHARE * (np.sqrt(2 * self._braking * room) - limits["velocity_offset"])
            up, down = np.clip(stoppable, _SLOWEST, fastest)
            state.target_position, state.max_velocity, state.min_velocity = target, up.tolist(), (-down).tolist()
