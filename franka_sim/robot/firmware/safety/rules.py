"""The rules that a motion can break, in one table: their error bits, their wording, and which are reported together.

Sets of rules are integer masks, with bit n for the rule whose value is n, because kernels note breaches in one.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Flag, IntEnum, auto

from franka_sim.robot.fci.enums import Error


class Trait(Flag):
    """A kind of rule. All logic on groups of rules asks for these."""

    NONE = 0
    START = auto()
    FINISH = auto()
    LIMIT = auto()  # on a command; all that one command breaks are reported together
    MEASURED = auto()
    COLLISION = auto()  # all that one collision breaks are reported together
    CARTESIAN = auto()
    ELBOW = auto()
    AFTER_IK = auto()
    RANGE = auto()  # of a joint
    ENVELOPE = auto()  # a joint's speed limit, which falls towards the ends of its range
    VELOCITY = auto()
    ACCELERATION = auto()
    JERK = auto()
    TORQUE_RATE = auto()


@dataclass(frozen=True)
class Signal:
    """Where the state shows a rule's quantity, for plots."""

    field: str
    elements: tuple[int, ...] | None = None  # None for the joint or axis of the breach
    differentiated: bool = False


@dataclass(frozen=True)
class Spec:
    """One rule's row in the table."""

    traits: Trait
    errors: tuple[Error, ...]
    quantity: str  # in words, which may hold {joint}, {axis} or {links}
    unit: str
    advice: str  # the likely cause, or what to do
    signal: Signal | None = None


_T = Trait
_JOINT_STEP = (Error.joint_motion_generator_velocity_discontinuity,)
_JOINT_KINK = (Error.joint_motion_generator_acceleration_discontinuity,)
_POSE_STEP = (Error.cartesian_motion_generator_velocity_discontinuity,)
_POSE_KINK = (Error.cartesian_motion_generator_acceleration_discontinuity,)
_POSE_SPEED = (Error.cartesian_motion_generator_velocity_limits_violation,)
_POSE_START = (Error.cartesian_position_motion_generator_start_pose_invalid,)
_ELBOW = (Error.cartesian_motion_generator_elbow_limit_violation,)
_RANGE = (Error.joint_position_limits_violation,)
_SPEED = (Error.joint_velocity_violation,)
_JOINT_SPEED = (*_SPEED, Error.joint_motion_generator_velocity_limits_violation)
_IK_STEP = (Error.cartesian_motion_generator_joint_velocity_discontinuity,)
_IK_KINK = (Error.cartesian_motion_generator_joint_acceleration_discontinuity,)
_IK_SPEED = (Error.cartesian_motion_generator_joint_velocity_limits_violation,)
_PATH = (Error.max_path_pose_deviation_violation,)
_GOAL = (Error.max_goal_pose_deviation_violation,)
_START = "start from the state's own value"
_FINISH = "the motion was finished while moving; slow down to rest before setting motion_finished"
_SMOOTH = "the commands are not smooth enough; ramp them, or turn on libfranka's rate limiter"
_SLOWER = "the trajectory is too fast; stretch it in time"
_NEAR_END = "the joint is too fast for where it is; the limit falls to zero towards the end of its range"
_AFTER_IK = "the Cartesian command is within its own limits, but asks too much of this joint in this pose"
_TOUCH = "the arm touched something, carries a load that setLoad has not declared, or has too low a threshold"
_HELD_BACK = "the arm is blocked, or too soft to follow"
_LINEAR = (0, 1, 2)


def _limit(traits: Trait, errors: tuple[Error, ...], quantity: str, unit: str, field: str) -> Spec:
    """A limit on a rate of the command. Its traits give its advice, and say how to find the rate in that field."""
    if _T.ELBOW in traits:
        traits |= _T.CARTESIAN
    elements = (0,) if _T.ELBOW in traits else _LINEAR if _T.CARTESIAN in traits else None
    too_fast = _SLOWER if elements == _LINEAR else _NEAR_END
    advice = _AFTER_IK if _T.AFTER_IK in traits else too_fast if _T.VELOCITY in traits else _SMOOTH
    return Spec(traits | _T.LIMIT, errors, quantity, unit, advice, Signal(field, elements, _T.JERK in traits))


def _for_rotation(translation: Spec) -> Spec:
    """The twin, for the end effector's rotation, of a limit on its translation."""
    quantity, unit = translation.quantity.replace("along", "about"), translation.unit.replace("m", "rad")
    signal = translation.signal and replace(translation.signal, elements=(3, 4, 5))
    return replace(translation, quantity=quantity, unit=unit, signal=signal)


class Rule(IntEnum):
    """Every rule that a motion can break. A row outranks those below it, unless they are reported together.

    The names are public, in lower case, as those of margins.
    """

    _value_: int
    spec: Spec

    def __new__(cls, spec: Spec) -> "Rule":
        rule = int.__new__(cls, len(cls.__members__))
        rule._value_ = int(rule)
        rule.spec = spec
        return rule

    def has(self, traits: Trait) -> bool:
        """Whether the rule has any of these traits."""
        return bool(self.spec.traits & traits)

    LOST_PACKETS = Spec(
        _T.NONE,
        (Error.communication_constraints_violation,),
        "the number of commands lost in a row",
        "",
        "the control loop takes longer than 1 ms, or it has stopped writing without ending the motion",
        Signal("lost_in_a_row", (0,)),
    )
    INVALID_FRAME = Spec(
        _T.NONE,
        (Error.cartesian_position_motion_generator_invalid_frame,),
        "the commanded pose's distance from a rigid transform",
        "",
        "O_T_EE_c must be a rotation and a translation, column-major",
    )
    START_JOINTS = Spec(
        _T.START,
        (Error.joint_position_motion_generator_start_pose_invalid,),
        "the first command's offset on {joint}",
        "rad",
        _START,
    )
    START_POSITION = Spec(_T.START, _POSE_START, "the first command's offset", "m", _START)
    START_ORIENTATION = Spec(_T.START, _POSE_START, "the first command's rotation offset", "rad", _START)
    START_ELBOW = Spec(
        _T.START | _T.ELBOW,
        (Error.cartesian_motion_generator_start_elbow_invalid,),
        "the first elbow's offset",
        "rad",
        _START,
    )
    ELBOW_SIGN = Spec(
        _T.ELBOW,
        (Error.cartesian_motion_generator_elbow_sign_inconsistent,),
        "the commanded elbow sign",
        "",
        "elbow_c[1] must keep the sign that state.elbow[1] has",
    )
    FINISH_JOINTS = Spec(_T.FINISH, _JOINT_STEP, "the final velocity of {joint}", "rad/s", _FINISH, Signal("dq_d"))
    FINISH_TRANSLATION = Spec(_T.FINISH, _POSE_STEP, "the final speed", "m/s", _FINISH, Signal("O_dP_EE_c", _LINEAR))
    FINISH_ROTATION = Spec(
        _T.FINISH, _POSE_STEP, "the final angular speed", "rad/s", _FINISH, Signal("O_dP_EE_c", (3, 4, 5))
    )
    JOINT_ACCELERATION = _limit(
        _T.ACCELERATION, _JOINT_STEP, "the commanded acceleration of {joint}", "rad/s^2", "ddq_d"
    )
    JOINT_JERK = _limit(_T.JERK, _JOINT_KINK, "the commanded jerk of {joint}", "rad/s^3", "ddq_d")
    TRANSLATION_ACCELERATION = _limit(
        _T.CARTESIAN | _T.ACCELERATION,
        _POSE_STEP,
        "the commanded acceleration, mostly along {axis},",
        "m/s^2",
        "O_ddP_EE_c",
    )
    ROTATION_ACCELERATION = _for_rotation(TRANSLATION_ACCELERATION)
    TRANSLATION_JERK = _limit(
        _T.CARTESIAN | _T.JERK, _POSE_KINK, "the commanded jerk, mostly along {axis},", "m/s^3", "O_ddP_EE_c"
    )
    ROTATION_JERK = _for_rotation(TRANSLATION_JERK)
    TRANSLATION_VELOCITY = _limit(
        _T.CARTESIAN | _T.VELOCITY, _POSE_SPEED, "the commanded speed, mostly along {axis},", "m/s", "O_dP_EE_c"
    )
    ROTATION_VELOCITY = _for_rotation(TRANSLATION_VELOCITY)
    ELBOW_ACCELERATION = _limit(
        _T.ELBOW | _T.ACCELERATION, _ELBOW, "the commanded elbow acceleration", "rad/s^2", "ddelbow_c"
    )
    ELBOW_JERK = _limit(_T.ELBOW | _T.JERK, _ELBOW, "the commanded elbow jerk", "rad/s^3", "ddelbow_c")
    ELBOW_VELOCITY = _limit(_T.ELBOW | _T.VELOCITY, _ELBOW, "the commanded elbow velocity", "rad/s", "delbow_c")
    ELBOW_REACH = Spec(
        _T.LIMIT | _T.CARTESIAN | _T.ELBOW,
        _ELBOW,
        "the commanded elbow",
        "rad",
        "the elbow can turn no further in this pose",
        Signal("elbow_c", (0,)),
    )
    IK_ACCELERATION = _limit(
        _T.AFTER_IK | _T.ACCELERATION,
        _IK_STEP,
        "the acceleration of {joint} after inverse kinematics",
        "rad/s^2",
        "ddq_d",
    )
    IK_JERK = _limit(
        _T.AFTER_IK | _T.JERK, _IK_KINK, "the jerk of {joint} after inverse kinematics", "rad/s^3", "ddq_d"
    )
    IK_VELOCITY = _limit(
        _T.AFTER_IK | _T.VELOCITY, _IK_SPEED, "the velocity of {joint} after inverse kinematics", "rad/s", "dq_d"
    )
    IK_ENVELOPE = replace(IK_VELOCITY, traits=IK_VELOCITY.traits | _T.ENVELOPE, errors=_SPEED, advice=_NEAR_END)
    JOINT_VELOCITY = _limit(
        _T.VELOCITY | _T.ENVELOPE, _JOINT_SPEED, "the commanded velocity of {joint}", "rad/s", "dq_d"
    )
    JOINT_RANGE = Spec(
        _T.LIMIT | _T.RANGE,
        _RANGE,
        "the desired position of {joint}",
        "rad",
        "the path leaves the joint's range",
        Signal("q_d"),
    )
    GOAL_RANGE = Spec(
        _T.LIMIT | _T.RANGE,
        _RANGE,
        "the goal of {joint}",
        "rad",
        "the goal lies beyond the point where the joint's speed limit reaches zero",
        Signal("q_d"),
    )
    TORQUE_RATE = Spec(
        _T.LIMIT | _T.TORQUE_RATE,
        (Error.controller_torque_discontinuity,),
        "the commanded torque rate of {joint}",
        "Nm/s",
        "a torque may differ from state.tau_J_d by 1 Nm at most, and the first one from zero",
        Signal("tau_J_d", None, True),
    )
    MEASURED_WRENCH = Spec(
        _T.MEASURED | _T.COLLISION,
        (Error.cartesian_reflex,),
        "the external {axis} of the base frame",
        "",
        _TOUCH,
        Signal("O_F_ext_hat_K"),
    )
    MEASURED_TORQUE = Spec(
        _T.MEASURED | _T.COLLISION,
        (Error.joint_reflex,),
        "the external torque on {joint}",
        "Nm",
        _TOUCH,
        Signal("tau_ext_hat_filtered"),
    )
    TORQUE_RANGE = Spec(
        _T.MEASURED,
        (Error.tau_j_range_violation,),
        "the measured torque of {joint}",
        "Nm",
        "the arm hit something hard",
        Signal("tau_J"),
    )
    SELF_COLLISION = Spec(
        _T.MEASURED,
        (Error.self_collision_avoidance_violation,),
        "the clearance between the safety capsules of {links}",
        "m",
        "the arm is folding onto itself",
    )
    MEASURED_SPEED = Spec(
        _T.MEASURED,
        (Error.cartesian_velocity_violation,),
        "the end effector's speed, mostly along {axis},",
        "m/s",
        _SLOWER,
        Signal("O_T_EE", (12, 13, 14), True),
    )
    MEASURED_VELOCITY = Spec(
        _T.MEASURED | _T.ENVELOPE, _SPEED, "the measured velocity of {joint}", "rad/s", _NEAR_END, Signal("dq")
    )
    MEASURED_RANGE = Spec(
        _T.MEASURED | _T.RANGE,
        _RANGE,
        "the measured position of {joint}",
        "rad",
        "the joint has drifted out of its range",
        Signal("q"),
    )
    POWER = Spec(_T.MEASURED, (Error.power_limit_violation,), "the joints' mechanical power", "W", _SLOWER)
    PATH_POSITION = Spec(_T.MEASURED, _PATH, "the distance from the path", "m", _HELD_BACK)
    PATH_ORIENTATION = Spec(_T.MEASURED, _PATH, "the angle from the path", "rad", _HELD_BACK)
    GOAL_POSITION = Spec(_T.MEASURED, _GOAL, "the distance from the goal", "m", _HELD_BACK)
    GOAL_ORIENTATION = Spec(_T.MEASURED, _GOAL, "the angle from the goal", "rad", _HELD_BACK)
    # Only a margin: a singular pose stops no motion, and keeps a Cartesian one from starting.
    SINGULARITY = Spec(_T.MEASURED, (), "the Jacobian's least singular value", "", "")


def mask(*rules: Rule) -> int:
    return sum(1 << rule for rule in rules)


def having(traits: Trait) -> int:
    """The mask of the rules that have any of these traits."""
    return mask(*(rule for rule in Rule if rule.has(traits)))


def rules_in(rules: int) -> list[Rule]:
    """The rules of a mask, in the table's order."""
    return [rule for rule in Rule if rules >> rule & 1]


SMOOTHNESS = having(Trait.ACCELERATION | Trait.JERK | Trait.TORQUE_RATE)
SKIPPING = having(Trait.FINISH | Trait.LIMIT) & ~having(Trait.RANGE)
"""The mask of all rules that a sound trajectory can break by skipping ahead in time."""
# The Cartesian rules for kernels: of translation, then of rotation.
VELOCITY_RULES = (Rule.TRANSLATION_VELOCITY.value, Rule.ROTATION_VELOCITY.value)
ACCELERATION_RULES = (Rule.TRANSLATION_ACCELERATION.value, Rule.ROTATION_ACCELERATION.value)
JERK_RULES = (Rule.TRANSLATION_JERK.value, Rule.ROTATION_JERK.value)


def reported(broken: int) -> list[Rule]:
    """Which of the broken rules the robot reports: every limit of a command, and else the first rule.

    Robots are reported to name only the jerk after inverse kinematics beside a Cartesian limit, and none of those
    rules beside the elbow's reach. libfranka's issues 169 and 225 show several bits from one command.

    That only the first rule on measured values is named, or both of a collision's, is our guess.
    """
    first = rules_in(broken)[0]
    shown = mask(first) | having(first.spec.traits & (Trait.LIMIT | Trait.COLLISION))
    if broken & mask(Rule.ELBOW_REACH):
        shown &= ~having(Trait.AFTER_IK)
    elif broken & having(Trait.CARTESIAN):
        shown &= ~having(Trait.AFTER_IK) | mask(Rule.IK_JERK)
    return rules_in(broken & shown)


def errors_of(rules: Iterable[Rule], protocol: int, is_cartesian: bool) -> list[Error]:
    """The bits that the rules raise. Before protocol 9, each kind of generator had its own for the joint range."""
    old_range = (
        Error.cartesian_motion_generator_joint_position_limits_violation
        if is_cartesian
        else Error.joint_motion_generator_position_limits_violation
    )
    errors = dict.fromkeys(
        old_range if rule is Rule.JOINT_RANGE and protocol < 9 else error
        for rule in rules
        for error in rule.spec.errors
    )
    if Error.joint_motion_generator_velocity_discontinuity in errors:  # the arm never reaches the speed of a step
        errors.pop(Error.joint_velocity_violation, None)
    return list(errors)
