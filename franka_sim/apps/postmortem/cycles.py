"""Runs a capture's cycles through the firmware's checks. Each starts from the state that the robot itself has sent."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from franka_sim._util.compiled.structs import Array, Struct
from franka_sim.apps.recording.run import Call, Robot
from franka_sim.robot.fci.enums import Command, Controller, Generator, RobotMode
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.fci.versions import STARTS_ANYWHERE
from franka_sim.robot.firmware.arm import checks, generators
from franka_sim.robot.firmware.arm.causes import pose_cause
from franka_sim.robot.firmware.arm.filters import FILTERS, low_pass
from franka_sim.robot.firmware.arm.model import inverse_kinematics
from franka_sim.robot.firmware.arm.nominal import ArmModel
from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.arm.self_collision import check_clearance
from franka_sim.robot.firmware.arm.sensing import refresh_poses
from franka_sim.robot.firmware.arm.settings import columns, matrix
from franka_sim.robot.firmware.cadence import Pulse
from franka_sim.robot.firmware.cycle import Cycle
from franka_sim.robot.firmware.mobile import trend
from franka_sim.robot.firmware.mobile.base import FINISH_SPEED
from franka_sim.robot.firmware.mobile.limits import BaseLimits
from franka_sim.robot.firmware.motion import Motion, Rejected
from franka_sim.robot.firmware.records import RobotCommand, RobotState
from franka_sim.robot.firmware.safety.breaches import Breaches
from franka_sim.robot.firmware.safety.limit_sets import limit_set
from franka_sim.robot.firmware.safety.rules import SMOOTHNESS, Rule, mask

_ECHOES = dict(zip(FILTERS, ("q_d", "dq_d", "O_T_EE_c", "O_dP_EE_c", "tau_J_d"), strict=True))
_COMMANDS = ("q_c", "dq_c", "O_T_EE_c", "O_dP_EE_c", "tau_J_d")


class Turn(NamedTuple):
    """One cycle: a state, the command that the robot took in answer, and the next state. None is what is missing."""

    tick: int  # of the next state
    before: np.void | None
    command: np.void | None
    after: np.void | None
    is_first: bool  # whether the command is known to be the motion's first


class ArmChecks:
    """An arm's checks, with the settings that its client has made. `breaches` has those of the last `check`."""

    def __init__(self, model: ArmModel, robot: Robot, motion: Motion | None, calls: Sequence[Call], start: np.void):
        self.breaches = Breaches()
        self._model = model
        self._motion = motion
        self._data = data = ArmData()
        self._state = state = RobotState()
        self._command = RobotCommand()
        settings = model.power_on(data, state)
        self.thresholds = np.full((2, 13), np.nan)  # the upper ones: while accelerating, and otherwise
        latest = {call.command: call for call in calls if call.status == "Success"}
        for command in (Command.SetCollisionBehavior, Command.SetFilters):
            if command in latest and latest[command].fields is not None:
                with contextlib.suppress(Rejected):  # a robot may take what we refuse
                    settings.apply(command, latest[command].fields)
                    if command is Command.SetCollisionBehavior:
                        self.thresholds = data.thresholds[:, 1].copy()
        _load(state, start)
        settings.set_end_effector(model.end_effector, matrix(start["F_T_NE"]))
        data.thresholds[:] = np.inf
        data.filter_gains[:] = settings.filter_gains
        for name, values in limit_set(model.limits, model.is_panda, robot.protocol or 0).items():
            data[name] = values
        data.joint_discontinuity_scale = 1
        data.maximum_deviation[:] = motion.maximum_path_deviation if motion and motion.has_path else np.inf
        refresh_poses(data, state)
        checks.start_from_here(data, state, self.breaches)
        data.least_singular_value = 0  # it stops no motion

    def check(self, turn: Turn) -> None:
        self.breaches.forget()
        if turn.after is not None:
            self._measured(turn.after)
        if self._motion and turn.before is not None:
            _load(self._state, turn.before)
            if turn.command is not None:
                _load(self._command, turn.command)
                self._commanded(self._motion, turn)
            elif turn.before["lost_in_a_row"] or turn.before["dq_d"].any():
                self._coast(self._motion)

    def cause(self, rule: Rule) -> str:
        return pose_cause(rule, self.breaches, self._data, self._state, self._model.is_panda)

    def _measured(self, after: np.void) -> None:
        data, state = self._data, self._state
        _load(state, after)
        refresh_poses(data, state)
        _load(state, after)
        data.link_dq = state.dq
        checks.check_measured(data, state, self.breaches)
        check_clearance(data, self.breaches)
        # The robot's own flags say where. Which of the two thresholds held is not on the wire: the highest one passed.
        for rule, values, flags, thresholds in (
            (Rule.MEASURED_TORQUE, "tau_ext_hat_filtered", "joint_collision", self.thresholds[:, :7]),
            (Rule.MEASURED_WRENCH, "O_F_ext_hat_K", "cartesian_collision", self.thresholds[:, 7:]),
        ):
            self.breaches.waive(mask(rule))
            for index, (value, flag) in enumerate(zip(after[values].tolist(), after[flags], strict=True)):
                low, high = np.sort(thresholds[:, index]).tolist()
                limit = float(np.copysign(high if abs(value) > high else low, value))
                if flag:
                    self.breaches.count(rule, index, value, 0.0 if np.isnan(limit) else limit)
                elif not np.isnan(limit):
                    self.breaches.bound(rule, np.eye(7)[index] * value, abs(limit), np.inf)
            if np.isnan(thresholds).any():
                self.breaches.limit[rule] = np.nan

    def _commanded(self, motion: Motion, turn: Turn) -> None:
        data, state, command, breaches = self._data, self._state, self._command, self.breaches
        finishes = command.motion_generation_finished or command.torque_command_finished
        if motion.is_async:
            return None if finishes else checks.take_goal(data, command, breaches)
        if finishes:
            if motion.generator is Generator.NoGenerator:
                return None
            checks.check_finish(state, breaches, motion.is_cartesian)
            if motion.has_path:
                distance, angle = checks.gap(state.O_T_EE, state.O_T_EE_d)
                breaches.bound(Rule.GOAL_POSITION, [distance], motion.maximum_goal_deviation[0])
                breaches.bound(Rule.GOAL_ORIENTATION, [angle], motion.maximum_goal_deviation[1])
            if not any(command[name].any() for name in _COMMANDS[:4]):
                return None
        if turn.is_first:
            checks.check_start(state, command, breaches, motion.generator)
            if motion.protocol >= STARTS_ANYWHERE:
                if motion.generator is Generator.JointPosition:
                    state.q_d = command.q_c
                elif motion.generator is Generator.CartesianPosition:
                    state.O_T_EE_c = command.O_T_EE_c
                state.elbow_c = command.elbow_c if command.valid_elbow else state.elbow_c
        for which, (name, echo) in enumerate(zip(_COMMANDS, _ECHOES.values(), strict=True)):
            low_pass(data, which, command[name], state[echo])
        if motion.controller is Controller.ExternalController:
            checks.follow_torque(data, state, command, breaches)
        if motion.is_cartesian:
            self._follow_cartesian(motion.commands_positions, turn.after)
        elif motion.generator is not Generator.NoGenerator:
            if motion.commands_positions:
                generators.follow_positions(data, state, command.q_c)
            else:
                generators.follow_velocities(data, state, command.dq_c)
            checks.check_joints(data, state, breaches, motion.commands_positions)
        if finishes:
            breaches.waive(SMOOTHNESS)
            checks.check_finish(state, breaches, motion.is_cartesian)
        return None

    def _follow_cartesian(self, is_pose: bool, after: np.void | None) -> None:
        """The joints are the robot's own while the motion goes on, and else from our inverse kinematics.

        That takes the commanded step from our pose at q_d, because a calibrated arm's is elsewhere.
        """
        data, state = self._data, self._state
        before = state.O_T_EE_c.copy()
        refresh_poses(data, state)
        ours, state.O_T_EE_c = matrix(state.O_T_EE_d).copy(), before
        generators.follow_cartesian(data, state, self._command, is_pose)
        if after is not None and after["robot_mode"] == RobotMode.Move:
            generators.follow_velocities(data, state, after["dq_d"].copy())
        elif np.isfinite(before).all():
            state.O_T_EE_c = columns(ours @ np.linalg.pinv(matrix(before)) @ matrix(state.O_T_EE_c))
            data.ik_reach = generators.IK_REACH
            inverse_kinematics(data, state)
            generators.follow_positions(data, state, data.q_ik)
        checks.check_cartesian(data, state, self._command, self.breaches, is_pose)

    def _coast(self, motion: Motion) -> None:
        """Without a command the robot keeps its acceleration, which can take it beyond a speed or a range."""
        state = self._state
        if not (motion.is_async or motion.is_cartesian):
            generators.follow_velocities(self._data, state, state.dq_d + state.ddq_d * DT)
            checks.check_joints(self._data, state, self.breaches, True)
            self.breaches.waive(SMOOTHNESS)


class BaseChecks:
    """The base's checks of its twists, which must come in their order."""

    def __init__(self, limits: BaseLimits, start: np.void, tick: int) -> None:
        self.breaches = Breaches()
        self._trend = trend.Trend()
        self._trend.speed_limit[:] = limits.speed, limits.angular_speed
        self._trend.acceleration_limit[:] = limits.acceleration, limits.angular_acceleration
        self._replayed_cycle = Cycle(time=tick)
        self._pulse = Pulse()
        trend.start_at_rest(self._trend, self._replayed_cycle, self._pulse)
        self._trend.last = start["O_dP_EE_c"]

    def check(self, turn: Turn) -> None:
        self.breaches.forget()
        if turn.command is None:
            return
        twist: Array = turn.command["O_dP_EE_c"].copy()
        self._replayed_cycle.time = turn.tick - 1
        if not turn.command["motion_generation_finished"]:
            return trend.check_twist(self._trend, twist, self._replayed_cycle, self._pulse, self.breaches)
        for each in (self._trend.last, twist):
            self.breaches.bound(Rule.FINISH_TRANSLATION, [float(np.linalg.norm(each[:3]))], FINISH_SPEED)
            self.breaches.bound(Rule.FINISH_ROTATION, [float(np.linalg.norm(each[3:]))], FINISH_SPEED)

    def cause(self, rule: Rule) -> str:
        return trend.cause(self._trend, rule, self.breaches)


def _load(target: Struct, row: np.void) -> None:
    for name in target.DTYPE.names or ():
        target.array[name] = row[name]
