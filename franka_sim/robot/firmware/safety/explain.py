"""Says why a reflex happened, which the robot never does."""

from franka_sim._util.compiled.structs import Array
from franka_sim.api.answers import Breach
from franka_sim.robot.fci.enums import Error
from franka_sim.robot.fci.versions import STARTS_ANYWHERE
from franka_sim.robot.firmware.motion import COMMANDED, Motion
from franka_sim.robot.firmware.safety.breaches import Breaches
from franka_sim.robot.firmware.safety.rules import SMOOTHNESS, Rule, Trait, mask
from franka_sim.robot.firmware.timing import MOST_LOST, CommandTiming

_WRENCH = [(f"{kind} {axis}", unit) for kind, unit in (("force along", "N"), ("moment about", "Nm")) for axis in "xyz"]
_SHOWN = 4  # commands in an explanation
OLD_START = "before libfranka 0.15 the first command must continue q_d, O_T_EE_c and elbow_c, not the measured pose"
_OWN_PAUSE = (
    "That is its own doing, not the host's, and a robot does not wait. Keep sleeps, I/O, inference and garbage "
    "collection out of the control loop, or run the server with --lockstep"
)
RECENT = 10  # cycles for which a lost one may be the cause of a breach


def explain(
    errors: list[Error], rules: list[Rule], breaches: Breaches, motion: Motion, timing: CommandTiming, cause: str
) -> str:
    """The errors' names, what broke which limit, the likely cause, and the last commands.

    `cause` is the robot's own account, where it knows more than the rule does.
    """
    said = dict.fromkeys(sentence(rule, *breaches.worst(rule)) for rule in rules)  # two rules may share a limit
    lines = [", ".join(error.name for error in errors), *said]
    lines.append(f"likely cause: {cause or _cause(rules[0], abs(breaches.worst(rules[0])[1]), motion, timing)}")
    field = "tau_J_d" if rules[0] is Rule.TORQUE_RATE else COMMANDED[motion.generator]
    for slot in timing.latest_slots(_SHOWN):
        command = timing.kept[slot]
        shown = in_a_line(command[field])
        if command["valid_elbow"]:
            shown += f" elbow_c {in_a_line(command['elbow_c'])}"
        lines.append(f"command at {timing.history.times[slot] / 1000:.3f} s: {field} {shown}")
    return "\n    ".join(lines)


def describe(rule: Rule, index: int, value: float, limit: float) -> Breach:
    """A case of a rule, as the control API gives it. `index` is its joint or axis, from 0."""
    spec = rule.spec
    signal = spec.signal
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


def sentence(rule: Rule, index: int, value: float, limit: float, error: float = 0.0) -> str:
    """Says in words what breaks which limit. `error` is the most by which the value may be off."""
    breach = describe(rule, index, value, limit)
    spread = f" ± {float(f'{error:.2g}'):g}" if error else ""
    relation = "the arm's is" if rule is Rule.ELBOW_SIGN else "the limit is"
    unit = breach["unit"] and f" {breach['unit']}"
    return f"{breach['quantity']} is {value:.5g}{spread}{unit}; {relation} {limit + 0.0:.5g}{unit}"


def _cause(rule: Rule, size: float, motion: Motion, timing: CommandTiming) -> str:
    if rule.has(Trait.START):
        return f"the first command is {size:.3g} {rule.spec.unit} from the arm; {rule.spec.advice}"
    if rule is Rule.LOST_PACKETS and (pause := timing.own_pause(0)):
        return f"{pause}. {_OWN_PAUSE}"
    if rule is Rule.LOST_PACKETS and 2 * timing.network.lost_in_a_row > MOST_LOST:
        return f"the network that the reset has varied, with {timing.network}"
    if mask(rule) & SMOOTHNESS:
        if motion.commands_positions and motion.protocol < STARTS_ANYWHERE and timing.counts.cycles == 1:
            return OLD_START
        if late := timing.recent_losses(RECENT):
            return "; ".join(filter(None, [after_losses(late), timing.own_pause(RECENT)]))
    return rule.spec.advice


def after_losses(count: int) -> str:
    packets = "1 packet was" if count == 1 else f"{count} packets were"
    return f"{packets} late just before, and this command does not continue what the robot did meanwhile"


def in_a_line(values: Array) -> str:
    """A command's numbers as text. Sixteen numbers are a pose."""
    if len(values) == 16:
        return f"position {in_a_line(values[12:15])} x axis {in_a_line(values[:3])} z axis {in_a_line(values[8:11])}"
    return "[" + " ".join(f"{value:.6f}" for value in values) + "]"
