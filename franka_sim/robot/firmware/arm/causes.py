"""The likely cause of a breach that depends on where an arm's joint is in its range."""

from franka_sim.robot.firmware.arm.records import ArmData
from franka_sim.robot.firmware.records import RobotState
from franka_sim.robot.firmware.safety.breaches import Breaches
from franka_sim.robot.firmware.safety.limit_sets import PANDA_RANGES
from franka_sim.robot.firmware.safety.rules import Rule, Trait

_NEAR = 0.5  # rad within which a joint counts as being at an end of its range
_WIDER = 0.01  # rad by which a Panda must reach further to be worth a mention


def pose_cause(rule: Rule, breaches: Breaches, arm: ArmData, state: RobotState, is_panda: bool) -> str:
    """The cause of a breach of a joint's range or velocity envelope. For any other rule it is empty."""
    joint, value, limit = breaches.worst(rule)
    if not rule.has(Trait.ENVELOPE | Trait.RANGE):
        return ""
    if rule.has(Trait.ENVELOPE) and abs(limit) == arm.velocity[joint]:
        return "the joint is beyond its top speed; slow the motion down, or damp the controller more"
    q = value if rule.has(Trait.RANGE) else state["q" if rule.has(Trait.MEASURED) else "q_d"][joint]
    lower, upper = arm.lower[joint], arm.upper[joint]
    why = "the path leaves it" if is_panda else "its speed limit falls to zero towards either end"
    text = f"joint {joint + 1} is at {q:.4f} rad, and its range is {lower:g} to {upper:g} rad; {why}"
    low, high = PANDA_RANGES[joint]
    wider = (q < lower + _NEAR and low < lower - _WIDER) or (q > upper - _NEAR and high > upper + _WIDER)
    if wider and not is_panda:
        text += f". A Panda reaches {low:g} to {high:g} rad, so a pose that was made for one may lie outside"
    return text
