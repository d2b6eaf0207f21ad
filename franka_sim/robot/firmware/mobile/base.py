"""The firmware of the TMR base."""

import logging
import math
from collections.abc import Callable

import numpy as np

from franka_sim._util.compiled.program import Step, call
from franka_sim._util.compiled.structs import Array
from franka_sim._util.jit import bind
from franka_sim.robot.fci.enums import Command, Controller, Generator, MoveStatus, Status
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.versions import LATEST
from franka_sim.robot.firmware.journal import Journal
from franka_sim.robot.firmware.mobile import swerve, trend
from franka_sim.robot.firmware.mobile.limits import BaseLimits, BaseResponse
from franka_sim.robot.firmware.mobile.response import echo, hold_back, response_of
from franka_sim.robot.firmware.motion import Fields, Motion, Rejected
from franka_sim.robot.firmware.policy import Policy
from franka_sim.robot.firmware.robot import Robot
from franka_sim.robot.firmware.safety.probation import Terms
from franka_sim.robot.firmware.safety.rules import Rule
from franka_sim.robot.firmware.timing import MOST_LOST
from franka_sim.robot.joints import Joints

log = logging.getLogger(__name__)

FINISH_SPEED = 0.02  # m/s and rad/s; our guess
_BRAKING = 1.0  # m/s^2 and rad/s^2; our guess
_DRIFTED = 0.02  # m by which odometry's error must have grown for the log to tell of it
# Helpers written for arms send these to every robot that they connect to.
_TOLERATED = (Command.SetCollisionBehavior, Command.SetJointImpedance, Command.SetCartesianImpedance)
_KEYS = {
    Rule.TRANSLATION_VELOCITY: "speed",
    Rule.TRANSLATION_ACCELERATION: "acceleration",
    Rule.ROTATION_VELOCITY: "angular_speed",
    Rule.ROTATION_ACCELERATION: "angular_acceleration",
}
_INFERRED = (
    "the base's default limits are inferred: Franka publishes none, and they lie just above what franka_ros2 3.5 keeps "
    "to. franka_ros2 3.4's MoveIt configuration exceeds them. If your base allows more, widen them in a scene file: "
    "limits.base = { speed = 3, acceleration = 4, angular_speed = 5.2, angular_acceleration = 8 } passes that one"
)


class Base(Robot):
    """A swerve base with two driven modules. It takes twists (vx, vy, 0, 0, 0, wz) in its own frame.

    O_T_EE_c and O_T_EE_d are the commanded twist, integrated. Its forces, elbow and accelerometers read zero.
    libfranka 0.21 sees a mobile robot, whose loadModel() throws, and 0.20 loads the model of a stand-in arm.
    """

    REMEMBERED = (*Robot.REMEMBERED, "_data", "_response", "_told_error")
    PROBATION = Terms(patience=96, free=0.001)

    def __init__(
        self,
        role: str,
        urdf: str,
        policy: Policy,
        journal: Journal,
        data: swerve.BaseData,
        gravity: Array,
        joints: Joints,
        true_pose: Callable[[], Array],
        limits: BaseLimits,
        response: BaseResponse,
    ) -> None:
        """`data` has its wheels' figures. `true_pose` is for the log and for resets: the base itself cannot know it."""
        super().__init__(role, {LATEST: urdf}, policy, journal)
        self.limits = limits
        self._data = self.wheels = data
        self._response = response_of(response)
        self._is_prompt = response == BaseResponse()
        data.acceleration_limit[:] = limits.acceleration, limits.angular_acceleration
        self._trend = trend.Trend()
        self._trend.speed_limit[:] = limits.speed, limits.angular_speed
        self._trend.acceleration_limit = data.acceleration_limit
        self._braking = np.minimum(_BRAKING, data.acceleration_limit)
        self.state.O_ddP_O = gravity
        self._joints = joints
        self._true_pose = true_pose
        self._told_error = 0.0
        self._twist_c = self._command.O_dP_EE_c
        self._checking = (self._trend, self._twist_c, self._cycle, policy.cadence.pulse, self._breaches)
        self._check = bind(trend.check_twist, *self._checking)
        self._measuring = (data, self.state, joints.q, joints.dq, joints.tau_J)

    def adopt(self) -> None:
        pose = self._true_pose()
        self._told_error = 0.0
        self._data.odometry[:] = self._data.desired_odometry[:] = (*pose[:2, 3], math.atan2(pose[1, 0], pose[0, 0]))
        self.state.q_d[:4] = self._joints.q
        swerve.measure_wheels(*self._measuring)

    def uncapping(self) -> Step:
        """The step that lifts the protective fields' cap on its speed, before they set it anew."""
        return call(swerve.uncap, self._data)

    def brake_at_once(self) -> None:
        """Tells the wheels to stand, with no ramp."""
        state = self.state
        state.O_dP_EE_c[:] = state.O_ddP_EE_c[:] = state.O_dP_EE_d[:] = state.dq_d[:] = self._data.twist[:] = 0
        self._response.history[:] = self._response.wanted[:] = 0

    def _refresh(self) -> None:
        """Does nothing, because no setting moves the base's frame."""

    def _configure(self, command: Command, fields: Fields) -> None:
        if command not in _TOLERATED:
            raise Rejected(Status.CommandNotPossibleRejected, "the base has no end effector, load or guiding mode")
        log.warning("%s: %s has no effect: the base has no force sensing and no impedance", self.role, command.name)

    def _admit(self, motion: Motion) -> None:
        if motion.generator is not Generator.CartesianVelocity or motion.controller is Controller.ExternalController:
            reason = "the base takes Cartesian velocities only: (vx, vy, 0, 0, 0, wz) in its own frame"
            raise Rejected(MoveStatus.CommandNotPossibleRejected, reason)
        trend.start_at_rest(self._trend, self._cycle, self.policy.cadence.pulse)

    def _follow(self, motion: Motion, first: bool) -> None:
        self._check()
        swerve.follow_twist(self.state, self._twist_c)

    def _following(self) -> Step:
        return [call(trend.check_twist, *self._checking), call(swerve.follow_twist, self.state, self._twist_c)]

    def _finish(self, motion: Motion, first: bool) -> None:
        for twist in (self.state.O_dP_EE_c, self._twist_c):
            self._breaches.bound(Rule.FINISH_TRANSLATION, [math.hypot(*twist[:3])], FINISH_SPEED)
            self._breaches.bound(Rule.FINISH_ROTATION, [math.hypot(*twist[3:])], FINISH_SPEED)

    def _coast(self, motion: Motion) -> None:
        """Keeps the last acceleration, up to the limit: one command may have held several cycles of it."""
        if self.timing.lost_in_a_row >= MOST_LOST:
            self._slow_down()
            self._trend.last[:] = self.state.O_dP_EE_c.tolist()  # the client must go on from here
        else:
            rates = self.state.O_ddP_EE_c.reshape(2, 3)
            shares = np.maximum(1.0, np.linalg.norm(rates, axis=1) / self._data.acceleration_limit)
            swerve.follow_twist(self.state, self.state.O_dP_EE_c + (rates / shares[:, None]).ravel() * DT)

    def _excuse_jump(self, motion: Motion, first: bool) -> None:
        if self._trend.steps:
            self._judge.excuse_steps(motion, self._trend.steps)

    def _cause(self, rule: Rule) -> str:
        return trend.cause(self._trend, rule, self._breaches)

    def _remark(self, rule: Rule) -> str:
        if not (key := _KEYS.get(rule)):
            return ""
        is_default = getattr(self.limits, key) == getattr(BaseLimits(), key)
        return f"note: {_INFERRED}" if is_default else f"note: this limit is the scene's limits.base.{key}"

    def _is_moving(self) -> bool:
        return bool(np.abs(self.state.O_dP_EE_d).max() > FINISH_SPEED)

    def _halt(self, abruptly: bool) -> bool:
        self.state.O_dP_EE_c = self._braking_from()
        pose = self._true_pose()
        odometry = self._data.odometry
        if (error := math.dist(pose[:2, 3], odometry[:2])) > self._told_error + _DRIFTED:
            self._told_error = error
            log.warning(
                "%s: it has drifted or slipped: odometry says x %.3f y %.3f, but it is at x %.3f y %.3f, heading %.3f",
                *(self.role, *odometry[:2], *pose[:2, 3], math.atan2(pose[1, 0], pose[0, 0])),
            )
        if self._data.outrun:
            self._data.outrun = False
            rim = swerve.WHEEL_RATE * self._data.radius
            log.warning("%s: it fell behind its commands, because its wheels roll at %g m/s at most", self.role, rim)
        if self._ticks_to_rest(self.state.O_dP_EE_c) > 1 or self._has_commands_pending():
            return True
        self.state.O_dP_EE_c[:] = self.state.O_ddP_EE_c[:] = 0  # so that the client's other robots need not wait
        return False

    def _has_commands_pending(self) -> bool:
        return not self._is_prompt and bool(self._response.history.any() or self._response.wanted.any())

    def _braking_from(self) -> Array:
        """The wheels' twist. If that answers late, the command, or else each step of braking would wait for it."""
        return self.state.O_dP_EE_d if self._is_prompt else self.state.O_dP_EE_c

    def _ticks_to_rest(self, twist: Array) -> float:
        return float(max(math.hypot(twist[0], twist[1]) / self._braking[0], abs(twist[5]) / self._braking[1]) / DT)

    def _slow_down(self) -> None:
        """Shrinks the twist as a whole, so that the modules keep their angles."""
        twist = self._braking_from()
        swerve.follow_twist(self.state, twist * (1 - 1 / max(1.0, self._ticks_to_rest(twist))))

    def _brake(self) -> None:
        self._slow_down()
        self.braking = bool(self.state.O_dP_EE_c.any() or self.state.O_ddP_EE_c.any() or self._has_commands_pending())

    def _actuating(self) -> Step:
        driving = call(swerve.drive, self._data, self.state, self._joints.tau)
        if self._is_prompt:
            return driving
        return [call(hold_back, self._response, self.state), driving, call(echo, self._response, self.state)]

    def _observing(self) -> Step:
        return call(swerve.measure_wheels, *self._measuring)
