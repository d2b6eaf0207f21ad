"""The rules that a motion can break: their error bits, their wording and their precedence."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Annotated

import numpy as np

from franka_sim._util.jit import Record, helper
from franka_sim.fci.enums import Error
from franka_sim.firmware.motion import Motion


class Rule(IntEnum):
    """In order of precedence. `reported` says which of those that break in one tick the robot reports."""

    LOST_PACKETS = 0
    INVALID_FRAME = auto()
    START_JOINTS = auto()
    START_POSITION = auto()
    START_ORIENTATION = auto()
    START_ELBOW = auto()
    ELBOW_SIGN = auto()
    FINISH_JOINTS = auto()
    FINISH_TRANSLATION = auto()
    FINISH_ROTATION = auto()
    JOINT_ACCELERATION = auto()
    JOINT_JERK = auto()
    TRANSLATION_ACCELERATION = auto()
    ROTATION_ACCELERATION = auto()
    TRANSLATION_JERK = auto()
    ROTATION_JERK = auto()
    TRANSLATION_VELOCITY = auto()
    ROTATION_VELOCITY = auto()
    ELBOW_ACCELERATION = auto()
    ELBOW_JERK = auto()
    ELBOW_VELOCITY = auto()
    ELBOW_REACH = auto()
    IK_ACCELERATION = auto()
    IK_JERK = auto()
    IK_VELOCITY = auto()
    IK_ENVELOPE = auto()
    JOINT_VELOCITY = auto()
    JOINT_RANGE = auto()
    GOAL_RANGE = auto()
    TORQUE_RATE = auto()
    MEASURED_WRENCH = auto()
    MEASURED_TORQUE = auto()
    TORQUE_RANGE = auto()
    SELF_COLLISION = auto()
    MEASURED_SPEED = auto()
    MEASURED_VELOCITY = auto()
    MEASURED_RANGE = auto()
    POWER = auto()
    PATH_POSITION = auto()
    PATH_ORIENTATION = auto()
    GOAL_POSITION = auto()
    GOAL_ORIENTATION = auto()


@dataclass(frozen=True)
class Wording:
    errors: tuple[Error, ...]
    quantity: str
    """May hold {joint} or {axis}."""
    unit: str
    advice: str = ""


def _rule(errors: Error | tuple[Error, ...], quantity: str, unit: str, advice: str = "") -> Wording:
    return Wording(errors if isinstance(errors, tuple) else (errors,), quantity, unit, advice)


_E = Error
_JOINT_STEP = _E.joint_motion_generator_velocity_discontinuity
_JOINT_KINK = _E.joint_motion_generator_acceleration_discontinuity
_POSE_STEP = _E.cartesian_motion_generator_velocity_discontinuity
_POSE_KINK = _E.cartesian_motion_generator_acceleration_discontinuity
_POSE_SPEED = _E.cartesian_motion_generator_velocity_limits_violation
_POSE_START = _E.cartesian_position_motion_generator_start_pose_invalid
_ELBOW = _E.cartesian_motion_generator_elbow_limit_violation
_RANGE = _E.joint_position_limits_violation
_START = "start from the state's own value"
_FINISH = "the motion was finished while moving; slow down to rest before setting motion_finished"
_SMOOTH = "the commands are not smooth enough; ramp them, or turn on libfranka's rate limiter"
_SLOWER = "the trajectory is too fast; stretch it in time"
_NEAR_END = "the joint is too fast for where it is; the limit falls to zero towards the end of its range"
_AFTER_IK = "the Cartesian command is within its own limits, but asks too much of this joint in this pose"
_TOUCH = "the arm touched something, carries a load that setLoad has not declared, or has too low a threshold"
_HELD_BACK = "the arm is blocked, or too soft to follow"

WORDING = {
    Rule.LOST_PACKETS: _rule(
        _E.communication_constraints_violation,
        "the number of commands lost in a row",
        "",
        "the control loop takes longer than 1 ms, or it has stopped writing without ending the motion",
    ),
    Rule.INVALID_FRAME: _rule(
        _E.cartesian_position_motion_generator_invalid_frame,
        "the commanded pose's distance from a rigid transform",
        "",
        "O_T_EE_c must be a rotation and a translation, column-major",
    ),
    Rule.START_JOINTS: _rule(
        _E.joint_position_motion_generator_start_pose_invalid, "the first command's offset on {joint}", "rad", _START
    ),
    Rule.START_POSITION: _rule(_POSE_START, "the first command's offset", "m", _START),
    Rule.START_ORIENTATION: _rule(_POSE_START, "the first command's rotation offset", "rad", _START),
    Rule.START_ELBOW: _rule(
        _E.cartesian_motion_generator_start_elbow_invalid, "the first elbow's offset", "rad", _START
    ),
    Rule.ELBOW_SIGN: _rule(
        _E.cartesian_motion_generator_elbow_sign_inconsistent,
        "the commanded elbow sign",
        "",
        "elbow_c[1] must keep the sign that state.elbow[1] has",
    ),
    Rule.FINISH_JOINTS: _rule(_JOINT_STEP, "the final velocity of {joint}", "rad/s", _FINISH),
    Rule.FINISH_TRANSLATION: _rule(_POSE_STEP, "the final speed", "m/s", _FINISH),
    Rule.FINISH_ROTATION: _rule(_POSE_STEP, "the final angular speed", "rad/s", _FINISH),
    Rule.JOINT_ACCELERATION: _rule(_JOINT_STEP, "the commanded acceleration of {joint}", "rad/s^2", _SMOOTH),
    Rule.JOINT_JERK: _rule(_JOINT_KINK, "the commanded jerk of {joint}", "rad/s^3", _SMOOTH),
    Rule.TRANSLATION_ACCELERATION: _rule(
        _POSE_STEP, "the commanded acceleration, mostly along {axis},", "m/s^2", _SMOOTH
    ),
    Rule.ROTATION_ACCELERATION: _rule(
        _POSE_STEP, "the commanded acceleration, mostly about {axis},", "rad/s^2", _SMOOTH
    ),
    Rule.TRANSLATION_JERK: _rule(_POSE_KINK, "the commanded jerk, mostly along {axis},", "m/s^3", _SMOOTH),
    Rule.ROTATION_JERK: _rule(_POSE_KINK, "the commanded jerk, mostly about {axis},", "rad/s^3", _SMOOTH),
    Rule.TRANSLATION_VELOCITY: _rule(_POSE_SPEED, "the commanded speed, mostly along {axis},", "m/s", _SLOWER),
    Rule.ROTATION_VELOCITY: _rule(_POSE_SPEED, "the commanded speed, mostly about {axis},", "rad/s", _SLOWER),
    Rule.ELBOW_ACCELERATION: _rule(_ELBOW, "the commanded elbow acceleration", "rad/s^2", _SMOOTH),
    Rule.ELBOW_JERK: _rule(_ELBOW, "the commanded elbow jerk", "rad/s^3", _SMOOTH),
    Rule.ELBOW_VELOCITY: _rule(_ELBOW, "the commanded elbow velocity", "rad/s", _NEAR_END),
    Rule.ELBOW_REACH: _rule(_ELBOW, "the commanded elbow", "rad", "the elbow can turn no further in this pose"),
    Rule.IK_ACCELERATION: _rule(
        _E.cartesian_motion_generator_joint_velocity_discontinuity,
        "the acceleration of {joint} after inverse kinematics",
        "rad/s^2",
        _AFTER_IK,
    ),
    Rule.IK_JERK: _rule(
        _E.cartesian_motion_generator_joint_acceleration_discontinuity,
        "the jerk of {joint} after inverse kinematics",
        "rad/s^3",
        _AFTER_IK,
    ),
    Rule.IK_VELOCITY: _rule(
        _E.cartesian_motion_generator_joint_velocity_limits_violation,
        "the velocity of {joint} after inverse kinematics",
        "rad/s",
        _AFTER_IK,
    ),
    Rule.IK_ENVELOPE: _rule(
        _E.joint_velocity_violation, "the velocity of {joint} after inverse kinematics", "rad/s", _NEAR_END
    ),
    Rule.JOINT_VELOCITY: _rule(
        (_E.joint_velocity_violation, _E.joint_motion_generator_velocity_limits_violation),
        "the commanded velocity of {joint}",
        "rad/s",
        _NEAR_END,
    ),
    Rule.JOINT_RANGE: _rule(_RANGE, "the desired position of {joint}", "rad", "the path leaves the joint's range"),
    Rule.GOAL_RANGE: _rule(
        _RANGE,
        "the goal of {joint}",
        "rad",
        "the goal lies beyond the point where the joint's speed limit reaches zero",
    ),
    Rule.TORQUE_RATE: _rule(
        _E.controller_torque_discontinuity,
        "the commanded torque rate of {joint}",
        "Nm/s",
        "a torque may differ from state.tau_J_d by 1 Nm at most, and the first one from zero",
    ),
    Rule.MEASURED_WRENCH: _rule(_E.cartesian_reflex, "the external {axis} of the base frame", "", _TOUCH),
    Rule.MEASURED_TORQUE: _rule(_E.joint_reflex, "the external torque on {joint}", "Nm", _TOUCH),
    Rule.TORQUE_RANGE: _rule(
        _E.tau_j_range_violation, "the measured torque of {joint}", "Nm", "the arm hit something hard"
    ),
    Rule.SELF_COLLISION: _rule(
        _E.self_collision_avoidance_violation,
        "the clearance between the safety capsules of {links}",
        "m",
        "the arm is folding onto itself",
    ),
    Rule.MEASURED_SPEED: _rule(
        _E.cartesian_velocity_violation, "the end effector's speed, mostly along {axis},", "m/s", _SLOWER
    ),
    Rule.MEASURED_VELOCITY: _rule(_E.joint_velocity_violation, "the measured velocity of {joint}", "rad/s", _NEAR_END),
    Rule.MEASURED_RANGE: _rule(
        _RANGE, "the measured position of {joint}", "rad", "the joint has drifted out of its range"
    ),
    Rule.POWER: _rule(_E.power_limit_violation, "the joints' mechanical power", "W", _SLOWER),
    Rule.PATH_POSITION: _rule(_E.max_path_pose_deviation_violation, "the distance from the path", "m", _HELD_BACK),
    Rule.PATH_ORIENTATION: _rule(_E.max_path_pose_deviation_violation, "the angle from the path", "rad", _HELD_BACK),
    Rule.GOAL_POSITION: _rule(_E.max_goal_pose_deviation_violation, "the distance from the goal", "m", _HELD_BACK),
    Rule.GOAL_ORIENTATION: _rule(_E.max_goal_pose_deviation_violation, "the angle from the goal", "rad", _HELD_BACK),
}

SMOOTHNESS = [rule for rule in Rule if rule.name.endswith(("_ACCELERATION", "_JERK", "_RATE"))]
SKIPPING = [rule for rule in Rule if Rule.FINISH_JOINTS <= rule <= Rule.JOINT_VELOCITY or rule is Rule.TORQUE_RATE]
"""All that a sound trajectory can break by skipping ahead in time."""


_BEFORE_5_7_2 = {
    True: _E.cartesian_motion_generator_joint_position_limits_violation,
    False: _E.joint_motion_generator_position_limits_violation,
}


def errors_of(rules: Iterable[Rule], motion: Motion) -> list[Error]:
    """The bits that the rules raise. Before protocol 9, each kind of generator had its own for the joint range."""
    errors = [
        _BEFORE_5_7_2[motion.is_cartesian] if rule is Rule.JOINT_RANGE and motion.protocol < 9 else error
        for rule in rules
        for error in WORDING[rule].errors
    ]
    if _JOINT_STEP in errors:  # the arm never reaches the speed of a step
        errors = [error for error in errors if error is not _E.joint_velocity_violation]
    return list(dict.fromkeys(errors))


def mask(rules: Iterable[Rule]) -> int:
    return sum(1 << rule for rule in rules)


def rules_in(broken: int) -> list[Rule]:
    return [rule for rule in Rule if broken >> rule & 1]


def _between(first: Rule, last: Rule) -> set[Rule]:
    return {rule for rule in Rule if first <= rule <= last}


_TOGETHER = (_between(Rule.JOINT_ACCELERATION, Rule.TORQUE_RATE), {Rule.MEASURED_WRENCH, Rule.MEASURED_TORQUE})
_CARTESIAN = _between(Rule.TRANSLATION_ACCELERATION, Rule.ELBOW_VELOCITY)
_AFTER_IK_RULES = _between(Rule.IK_ACCELERATION, Rule.IK_ENVELOPE)


def reported(broken: int) -> list[Rule]:
    """Which of the rules in the mask `broken` the robot reports: every limit of a command, and else the first rule.

    Robots are reported to name only the jerk after inverse kinematics beside a Cartesian limit, and none of those
    rules beside the elbow's reach.
    """
    rules = rules_in(broken)
    shown = next((group for group in _TOGETHER if rules[0] in group), {rules[0]})
    if Rule.ELBOW_REACH in rules:
        shown = shown - _AFTER_IK_RULES
    elif _CARTESIAN.intersection(rules):
        shown = shown - (_AFTER_IK_RULES - {Rule.IK_JERK})
    return [rule for rule in rules if rule in shown]


BREACHES = np.dtype(
    [("broken", "i8"), ("index", "i8", len(Rule)), ("value", "f8", len(Rule)), ("limit", "f8", len(Rule))]
)
"""The rules broken in this tick, as a mask, and for each one its worst case."""
Breaches = Annotated[Record, BREACHES]


@helper
def note(breaches: Breaches, rule: int, index: int, value: float, limit: float) -> None:
    if not breaches.broken >> rule & 1 or abs(value - limit) > abs(breaches.value[rule] - breaches.limit[rule]):
        breaches.broken |= 1 << rule
        breaches.index[rule], breaches.value[rule], breaches.limit[rule] = index, value, limit


@helper
def bound(breaches: Breaches, rule: int, index: int, value: float, limit: float, tolerance: float) -> None:
    if abs(value) > limit + tolerance:
        note(breaches, rule, index, value, limit if value > 0.0 else -limit)
