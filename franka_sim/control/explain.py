"""Says why a reflex happened, which the robot never does."""

from collections.abc import Iterable

import numpy as np

from franka_sim._jit import Record
from franka_sim.control.motion import Motion
from franka_sim.control.rules import SMOOTHNESS, WORDING, Rule, errors_of
from franka_sim.wire.enums import Generator
from franka_sim.wire.robot import COMMAND

_COMMANDED = {
    Generator.JointPosition: "q_c",
    Generator.JointVelocity: "dq_c",
    Generator.CartesianPosition: "O_T_EE_c",
    Generator.CartesianVelocity: "O_dP_EE_c",
    Generator.NoGenerator: "tau_J_d",
}
_WRENCH = [(f"{kind} {axis}", unit) for kind, unit in (("force along", "N"), ("moment about", "Nm")) for axis in "xyz"]
_STARTS = (Rule.START_JOINTS, Rule.START_POSITION, Rule.START_ORIENTATION, Rule.START_ELBOW)


def explain(rules: list[Rule], breaches: Record, motion: Motion) -> str:
    """The errors' names, what broke which limit, the likely cause, and the last commands."""
    names = ", ".join(error.name for error in errors_of(rules, motion))
    lines = [names, *(_breach(rule, breaches) for rule in rules)]
    lines.append(f"likely cause: {_cause(rules[0], abs(breaches['value'][rules[0]]), motion)}")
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


def _breach(rule: Rule, breaches: Record) -> str:
    index, value, limit = int(breaches["index"][rule]), breaches["value"][rule], breaches["limit"][rule]
    axis, unit = _WRENCH[index] if rule is Rule.MEASURED_WRENCH else ("xyz"[index % 3], WORDING[rule].unit)
    links = f"link {index // 10} and link {index % 10}"
    quantity = WORDING[rule].quantity.format(joint=f"joint {index + 1}", axis=axis, links=links)
    relation = "the arm's is" if rule is Rule.ELBOW_SIGN else "the limit is"
    unit = unit and f" {unit}"
    return f"{quantity} is {value:.5g}{unit}; {relation} {limit + 0.0:.5g}{unit}"


def _cause(rule: Rule, size: float, motion: Motion) -> str:
    wording = WORDING[rule]
    if rule in _STARTS:
        return f"the first command is {size:.3g} {wording.unit} from the arm; {wording.advice}"
    late = (motion.recent_losses & 0x3FF).bit_count()
    if late and rule in SMOOTHNESS:
        packets = "1 packet was" if late == 1 else f"{late} packets were"
        return f"{packets} late just before, and this command does not continue what the robot did meanwhile"
    return wording.advice


def _numbers(values: Iterable[float]) -> str:
    return "[" + " ".join(f"{value:.6f}" for value in values) + "]"
