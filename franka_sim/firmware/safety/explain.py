"""Says why a reflex happened, which the robot never does."""

from collections.abc import Iterable

import numpy as np

from franka_sim._util.jit import Record
from franka_sim.api.answers import Breach
from franka_sim.fci.enums import Generator
from franka_sim.fci.robot import COMMAND
from franka_sim.fci.versions import STARTS_ANYWHERE
from franka_sim.firmware.motion import Motion
from franka_sim.firmware.safety.limit_sets import PANDA_RANGES
from franka_sim.firmware.safety.rules import SMOOTHNESS, WORDING, Rule, errors_of

_COMMANDED = {
    Generator.JointPosition: "q_c",
    Generator.JointVelocity: "dq_c",
    Generator.CartesianPosition: "O_T_EE_c",
    Generator.CartesianVelocity: "O_dP_EE_c",
    Generator.NoGenerator: "tau_J_d",
}
_WRENCH = [(f"{kind} {axis}", unit) for kind, unit in (("force along", "N"), ("moment about", "Nm")) for axis in "xyz"]
_WIDER = 0.01  # rad
_STARTS = (Rule.START_JOINTS, Rule.START_POSITION, Rule.START_ORIENTATION, Rule.START_ELBOW)
# Where the state shows a rule's quantity: the field, its elements (None for the breach's index), and whether its rate.
_LINEAR, _ANGULAR = [0, 1, 2], [3, 4, 5]
_SIGNALS: dict[Rule, tuple[str, list[int] | None, bool]] = {
    rule: (field, elements, rate)
    for field, elements, rate, names in (
        ("lost_in_a_row", [0], False, "LOST_PACKETS"),
        ("q_d", None, False, "JOINT_RANGE GOAL_RANGE"),
        ("dq_d", None, False, "FINISH_JOINTS JOINT_VELOCITY IK_VELOCITY IK_ENVELOPE"),
        ("ddq_d", None, False, "JOINT_ACCELERATION IK_ACCELERATION"),
        ("ddq_d", None, True, "JOINT_JERK IK_JERK"),
        ("O_dP_EE_c", _LINEAR, False, "FINISH_TRANSLATION TRANSLATION_VELOCITY"),
        ("O_dP_EE_c", _ANGULAR, False, "FINISH_ROTATION ROTATION_VELOCITY"),
        ("O_ddP_EE_c", _LINEAR, False, "TRANSLATION_ACCELERATION"),
        ("O_ddP_EE_c", _ANGULAR, False, "ROTATION_ACCELERATION"),
        ("O_ddP_EE_c", _LINEAR, True, "TRANSLATION_JERK"),
        ("O_ddP_EE_c", _ANGULAR, True, "ROTATION_JERK"),
        ("elbow_c", [0], False, "ELBOW_REACH"),
        ("delbow_c", [0], False, "ELBOW_VELOCITY"),
        ("ddelbow_c", [0], False, "ELBOW_ACCELERATION"),
        ("ddelbow_c", [0], True, "ELBOW_JERK"),
        ("tau_J_d", None, True, "TORQUE_RATE"),
        ("O_F_ext_hat_K", None, False, "MEASURED_WRENCH"),
        ("tau_ext_hat_filtered", None, False, "MEASURED_TORQUE"),
        ("tau_J", None, False, "TORQUE_RANGE"),
        ("O_T_EE", [12, 13, 14], True, "MEASURED_SPEED"),
        ("dq", None, False, "MEASURED_VELOCITY"),
        ("q", None, False, "MEASURED_RANGE"),
    )
    for rule in (Rule[name] for name in names.split())
}


def explain(rules: list[Rule], breaches: Record, motion: Motion, cause: str = "") -> str:
    """The errors' names, what broke which limit, the likely cause, and the last commands.

    `cause` is the robot's own account, where it knows more than the rule does.
    """
    names = ", ".join(error.name for error in errors_of(rules, motion))
    lines = [names, *(_breach(rule, breaches) for rule in rules)]
    lines.append(f"likely cause: {cause or _cause(rules[0], abs(breaches['value'][rules[0]]), motion)}")
    field = "tau_J_d" if rules[0] is Rule.TORQUE_RATE else _COMMANDED[motion.generator]
    for datagram in motion.commands:
        command = np.frombuffer(datagram, COMMAND)[0]
        values = command[field]
        shown = _numbers(values)
        if field == "O_T_EE_c":
            shown = f"position {_numbers(values[12:15])} x axis {_numbers(values[:3])} z axis {_numbers(values[8:11])}"
        if command["valid_elbow"]:
            shown += f" elbow_c {_numbers(command['elbow_c'])}"
        lines.append(f"command at {command['message_id']} ms: {field} {shown}")
    return "\n    ".join(lines)


def breach_of(rule: Rule, breaches: Record) -> Breach:
    index, value, limit = int(breaches["index"][rule]), breaches["value"][rule], breaches["limit"][rule]
    axis, unit = _WRENCH[index] if rule is Rule.MEASURED_WRENCH else ("xyz"[index % 3], WORDING[rule].unit)
    links = f"link {index // 10} and link {index % 10}"
    quantity = WORDING[rule].quantity.format(joint=f"joint {index + 1}", axis=axis, links=links)
    field, elements, rate = _SIGNALS.get(rule, (None, [], False))
    return Breach(
        quantity=quantity,
        unit=unit,
        value=float(value),
        limit=float(limit),
        joint=index + 1 if "{joint}" in WORDING[rule].quantity else 3 if "ELBOW" in rule.name else None,
        field=field,
        elements=[index] if elements is None else elements,
        differentiated=rate,
    )


def _breach(rule: Rule, breaches: Record) -> str:
    breach = breach_of(rule, breaches)
    relation = "the arm's is" if rule is Rule.ELBOW_SIGN else "the limit is"
    unit = breach["unit"] and f" {breach['unit']}"
    return f"{breach['quantity']} is {breach['value']:.5g}{unit}; {relation} {breach['limit'] + 0.0:.5g}{unit}"


def _cause(rule: Rule, size: float, motion: Motion) -> str:
    wording = WORDING[rule]
    if rule in _STARTS:
        return f"the first command is {size:.3g} {wording.unit} from the arm; {wording.advice}"
    if rule in SMOOTHNESS and motion.commands_positions and motion.protocol < STARTS_ANYWHERE and motion.cycles == 1:
        return "before libfranka 0.15 the first command must continue q_d, O_T_EE_c and elbow_c, not the measured pose"
    late = (motion.recent_losses & 0x3FF).bit_count()
    if late and rule in SMOOTHNESS:
        packets = "1 packet was" if late == 1 else f"{late} packets were"
        return f"{packets} late just before, and this command does not continue what the robot did meanwhile"
    return wording.advice


def beyond_range(joint: int, q: float, lower: float, upper: float, is_panda: bool) -> str:
    """The cause of a breach at an end of a joint's range. `joint` counts from 0."""
    text = f"joint {joint + 1} is at {q:.4f} rad, and its range is {lower:g} to {upper:g} rad; " + (
        "the path leaves it" if is_panda else "its speed limit falls to zero towards either end"
    )
    low, high = PANDA_RANGES[joint]
    if not is_panda and (low < lower - _WIDER if q < (lower + upper) / 2 else high > upper + _WIDER):
        text += f". A Panda reaches {low:g} to {high:g} rad, so a pose that was made for one may lie outside"
    return text


def _numbers(values: Iterable[float]) -> str:
    return "[" + " ".join(f"{value:.6f}" for value in values) + "]"
