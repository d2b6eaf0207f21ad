"""Runs a log's cycles through the firmware's checks, at both ends of what its rounding allows."""

from dataclasses import dataclass

import numpy as np

from franka_sim._util.compiled.structs import Array
from franka_sim.apps.postmortem.bounded import UNKNOWN, Bounded
from franka_sim.apps.postmortem.log import ExceptionLog
from franka_sim.apps.postmortem.quantities import Kinematics, first_command, quantities
from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.fci.robot import DT
from franka_sim.robot.firmware.arm import checks
from franka_sim.robot.firmware.arm.causes import pose_cause
from franka_sim.robot.firmware.arm.checks import START_ANGLE, START_DISTANCE
from franka_sim.robot.firmware.arm.self_collision import CAPSULES, check_clearance
from franka_sim.robot.firmware.records import RobotCommand
from franka_sim.robot.firmware.robot import IDENTITY
from franka_sim.robot.firmware.safety.breaches import Breaches
from franka_sim.robot.firmware.safety.limit_sets import limit_set
from franka_sim.robot.firmware.safety.rules import Rule, Trait, rules_in

LEAST, WRITTEN, MOST = -1, 0, 1
"""Which of a quantity's possible sizes is judged. What breaks a rule at its least is certain."""
_LOWEST_THRESHOLDS = 0.25  # of the usual ones; a program that sets lower ones would trip on the sensors' offsets


@dataclass(frozen=True)
class Finding:
    """A rule's worst case in one row. `index` is its joint or axis, and `error` bounds that of `value`."""

    rule: Rule
    row: int
    index: int
    value: float
    error: float
    limit: float
    share: float
    cause: str = ""  # set where the arm's pose says more than the rule's usual advice


class Trial:
    """Judges each row of a log by the firmware's rules.

    `thresholds` are the upper collision thresholds of seven joints (Nm) and six axes (N, Nm), and NaN where unknown.
    """

    def __init__(self, log: ExceptionLog, arm: Kinematics, protocol: int, thresholds: Array) -> None:
        self.log = log
        self.protocol = protocol
        self.thresholds = thresholds
        self.first = first_command(log)
        self.is_cartesian = log.generator in (Generator.CartesianPosition, Generator.CartesianVelocity)
        self._arm = arm
        self._quantities = quantities(log, arm, protocol)
        self._breaches = Breaches()
        self._command = RobotCommand()
        data = arm.data
        for name, values in limit_set(arm.model.limits, arm.model.is_panda, protocol).items():
            data[name] = values
        data.joint_discontinuity_scale = 1
        data.maximum_deviation[:] = np.inf
        usual = data.thresholds[0, 1].copy()
        unknown = {LEAST: np.inf, WRITTEN: usual, MOST: usual * _LOWEST_THRESHOLDS}
        self._thresholds = {side: np.where(np.isnan(thresholds), own, thresholds) for side, own in unknown.items()}
        self._middle = (data.lower + data.upper) / 2
        arm.at(log.signals["state.q"].value[0])
        arm.state.q_d = log.signals["state.q_d"].value[0]
        checks.start_from_here(data, arm.state, self._breaches)
        data.least_singular_value = 0  # it stops no motion

    def broken(self, row: int, side: int) -> list[Finding]:
        self._check(row, side)
        arm = self._arm
        broken = rules_in(self._breaches.broken)
        causes = ((rule, pose_cause(rule, self._breaches, arm.data, arm.state, arm.model.is_panda)) for rule in broken)
        return [self._finding(rule, row, *self._breaches.worst(rule), cause) for rule, cause in causes]

    def closest(self, row: int, side: int = WRITTEN) -> list[Finding]:
        """For each rule that applies to this row, the joint or axis that is nearest to its limit."""
        self._check(row, side)
        closest = self._breaches.closest
        return [
            self._finding(rule, row, int(closest[rule, 1]), *closest[rule, 2:].tolist())
            for rule in rules_in(int(self._breaches.checked))
        ]

    def if_finished(self) -> list[Finding]:
        """What the last command breaks, if the program has ended the motion with it."""
        row = len(self.log.times) - 1
        if self.log.generator is Generator.NoGenerator:
            return []
        self._check(row - 1, LEAST)
        breaches = self._breaches
        breaches.forget()
        checks.check_finish(self._arm.state, breaches, self.is_cartesian)
        return [self._finding(rule, row - 1, *breaches.worst(rule)) for rule in rules_in(breaches.broken)]

    def history(self, rule: Rule, index: int) -> Bounded | None:
        """The rule's quantity in every row, if the state has a field for it."""
        signal = rule.spec.signal
        if signal is None or (rows := self._quantities.get((signal.field, signal.differentiated))) is None:
            return None
        if not signal.elements:
            return rows[:, index]
        return Bounded(*(np.linalg.norm(part[:, signal.elements], axis=1) for part in (rows.value, rows.error)))

    def _finding(self, rule: Rule, row: int, index: int, value: float, limit: float, cause: str = "") -> Finding:
        error = 0.0
        if history := self.history(rule, index):
            value, error = history.value.item(row), history.error.item(row)
        share = abs(value / limit) if limit else self._breaches.closest[rule, 0]
        if rule.has(Trait.RANGE):
            share = (value - self._middle[index]) / (limit - self._middle[index])
        return Finding(rule, row, index, value, error, limit, float(share), cause)

    def _check(self, row: int, side: int) -> None:
        data, state = self._arm.data, self._arm.state
        breaches = self._breaches

        def at(field: str, differentiated: bool = False) -> Array:
            value = self._quantities[field, differentiated][row]
            value = Bounded(value.value, np.where(value.error < UNKNOWN, value.error, 0.0)) if side == MOST else value
            return value.extreme(side, self._middle if field in ("q", "q_d") else 0.0)

        def is_known(field: str) -> bool:
            return (field, False) in self._quantities and self._quantities[field, False].error[row].max() < UNKNOWN

        breaches.forget()
        data.thresholds = self._thresholds[side]
        data.capsule_count = len(CAPSULES) - (2 if side == LEAST else 0)  # the last two are a hand's
        self._arm.at(at("q"))
        for field in ("dq", "tau_J", "tau_ext_hat_filtered", "O_F_ext_hat_K"):
            state[field] = at(field)
        data.link_dq = state.dq
        checks.check_measured(data, state, breaches)
        check_clearance(data, breaches)
        if is_known("tau_J_d") and self.log.signals["cmd.tau_J_d"].value.any():
            state.tau_J_d = at("tau_J_d")
            self._command.tau_J_d = state.tau_J_d + at("tau_J_d", True) * DT
            checks.follow_torque(data, state, self._command, breaches)
        if row == self.first:
            self._check_start(row, side)
        if is_known("O_dP_EE_c" if self.is_cartesian else "dq_d"):
            for field in ("q_d", "dq_d", "ddq_d", *(("O_dP_EE_c", "O_ddP_EE_c") if self.is_cartesian else ())):
                state[field] = at(field)
            data.dddq_d = at("ddq_d", True)
            if self.is_cartesian:
                data.dddP_c = at("O_ddP_EE_c", True)
                self._command.O_T_EE_c = IDENTITY  # libfranka refuses an invalid frame before it is sent
                is_pose = self.log.generator is Generator.CartesianPosition
                checks.check_cartesian(data, state, self._command, breaches, is_pose)
            else:
                checks.check_joints(data, state, breaches, self.log.generator is Generator.JointPosition)

    def _check_start(self, row: int, side: int) -> None:
        signals = self.log.signals
        breaches = self._breaches
        starts = [signals[name][row - 1] for name in ("state.q", "state.q_d")]
        if self.log.generator is Generator.JointPosition:
            offsets = ((signals["cmd.q_d"][row] - start).extreme(side) for start in starts)
            breaches.bound(Rule.START_JOINTS, min(offsets, key=lambda each: np.abs(each).max()), START_ANGLE)
        elif self.log.generator is Generator.CartesianPosition and side != LEAST and row == len(self.log.times) - 1:
            # Never certain: with no command that the robot took, the log does not show the end effector's frame.
            command = signals["cmd.O_T_EE_d"].value[row]
            gaps = [checks.gap(command, self._arm.at(start.value)[0].T.ravel()) for start in starts]
            breaches.bound(Rule.START_POSITION, [min(gap[0] for gap in gaps)], START_DISTANCE)
            breaches.bound(Rule.START_ORIENTATION, [min(gap[1] for gap in gaps)], START_ANGLE)
