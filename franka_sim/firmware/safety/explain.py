"""Says why a reflex happened, which the robot never does."""

from collections.abc import Iterable

import numpy as np

from franka_sim.api.answers import Breach
from franka_sim.fci.enums import Error, Generator
from franka_sim.fci.robot import COMMAND
from franka_sim.fci.versions import STARTS_ANYWHERE
from franka_sim.firmware.motion import Motion
from franka_sim.firmware.safety.breaches import Breaches
from franka_sim.firmware.safety.limit_sets import PANDA_RANGES
from franka_sim.firmware.safety.rules import SMOOTHNESS, Rule, Trait, mask
from franka_sim.firmware.timing import CommandTiming

_COMMANDED = {
    Generator.JointPosition: "q_c",
    Generator.JointVelocity: "dq_c",
    Generator.CartesianPosition: "O_T_EE_c",
    Generator.CartesianVelocity: "O_dP_EE_c",
    Generator.NoGenerator: "tau_J_d",
}
_WRENCH = [(f"{kind} {axis}", unit) for kind, unit in (("force along", "N"), ("moment about", "Nm")) for axis in "xyz"]
_WIDER = 0.01  # rad


def explain(
    errors: list[Error], rules: list[Rule], breaches: Breaches, motion: Motion, timing: CommandTiming, cause: str
) -> str:
    """The errors' names, what broke which limit, the likely cause, and the last commands.

    `cause` is the robot's own account, where it knows more than the rule does.
    """
    lines = [", ".join(error.name for error in errors), *(_breach(rule, breaches) for rule in rules)]
    lines.append(f"likely cause: {cause or _cause(rules[0], abs(breaches.worst(rules[0])[1]), motion, timing)}")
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


def breach_of(rule: Rule, breaches: Breaches) -> Breach:
    (index, value, limit), spec, signal = breaches.worst(rule), rule.spec, rule.spec.signal
    axis, unit = _WRENCH[index] if rule is Rule.MEASURED_WRENCH else ("xyz"[index % 3], spec.unit)
    links = f"link {index // 10} and link {index % 10}"
    return Breach(
        quantity=spec.quantity.format(joint=f"joint {index + 1}", axis=axis, links=links),
        unit=unit,
        value=value,
        limit=limit,
        joint=index + 1 if "{joint}" in spec.quantity else 3 if rule.has(Trait.ELBOW) else None,
        field=signal.field if signal else None,
        elements=list(signal.elements or [index]) if signal else [],
        differentiated=signal is not None and signal.differentiated,
    )


def _breach(rule: Rule, breaches: Breaches) -> str:
    breach = breach_of(rule, breaches)
    relation = "the arm's is" if rule is Rule.ELBOW_SIGN else "the limit is"
    unit = breach["unit"] and f" {breach['unit']}"
    return f"{breach['quantity']} is {breach['value']:.5g}{unit}; {relation} {breach['limit'] + 0.0:.5g}{unit}"


def _cause(rule: Rule, size: float, motion: Motion, timing: CommandTiming) -> str:
    if rule.has(Trait.START):
        return f"the first command is {size:.3g} {rule.spec.unit} from the arm; {rule.spec.advice}"
    if mask(rule) & SMOOTHNESS:
        if motion.commands_positions and motion.protocol < STARTS_ANYWHERE and timing.cycle.cycles == 1:
            return (
                "before libfranka 0.15 the first command must continue q_d, O_T_EE_c and elbow_c, not the measured pose"
            )
        if late := timing.recent_losses(10):
            packets = "1 packet was" if late == 1 else f"{late} packets were"
            return f"{packets} late just before, and this command does not continue what the robot did meanwhile"
    return rule.spec.advice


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
