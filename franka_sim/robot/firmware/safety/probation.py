"""Jumps that have been let through, until the commands around them show whether the client's own ramp explains them."""

from dataclasses import dataclass
from typing import NamedTuple

from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.firmware.cadence import FILTER_MEMORY
from franka_sim.robot.firmware.motion import COMMANDED, Motion
from franka_sim.robot.firmware.safety.breaches import Breaches
from franka_sim.robot.firmware.safety.jumps import POSITIONS
from franka_sim.robot.firmware.safety.rules import Rule, rules_in
from franka_sim.robot.firmware.timing import CommandTiming

# What needs no ramp to explain it: about what an arm's limits allow from rest in one cycle.
_FREE = {"q_c": 2e-5, "O_T_EE_c": 2e-5, "elbow_c": 2e-5, "dq_c": 0.01, "O_dP_EE_c": 0.009, "tau_J_d": 1.0}
# Cycles. A feedback torque jumps with its set-point, by as much as it then relaxes in about this time.
_RELAXATION = 100
# rad or m. After a late first position, libfranka's filter swings towards the old echo and back.
_STALE_ECHO = 0.01


@dataclass(frozen=True)
class _Jump:
    """It covers a command that broke a rule, and those in which a filter may spread it."""

    number: int
    """Of that command in its motion."""
    time: int
    breaches: dict[Rule, tuple[int, float, float]]


class Terms(NamedTuple):
    patience: int
    """Commands after a jump, by which a ramp must have shown."""
    free: float | None = None
    """What needs no ramp to explain it, if not as for an arm."""


class Probation:
    """One robot's open jumps. It is true while there are any."""

    def __init__(self, timing: CommandTiming, breaches: Breaches, terms: Terms) -> None:
        self._timing, self._breaches, self._terms = timing, breaches, terms
        self._jumps: list[_Jump] = []

    def __bool__(self) -> bool:
        return bool(self._jumps)

    def clear(self) -> None:
        self._jumps.clear()

    def admit(self, rules: int) -> None:
        """For the last command, which has broken the rules of this mask."""
        cycle = self._timing.cycle
        if not self._jumps or cycle.taken >= self._jumps[-1].number + FILTER_MEMORY:
            self._jumps.append(
                _Jump(cycle.taken, cycle.time, {each: self._breaches.worst(each) for each in rules_in(rules)})
            )

    def review(self, motion: Motion, is_final: bool) -> str:
        """Call it after each command. If a jump has proved to be a step, it notes that one's breaches, and says why."""
        for jump in list(self._jumps):
            age = self._timing.cycle.taken - jump.number
            if not is_final and (age == 0 or age % FILTER_MEMORY):
                continue
            if not (cause := self._unexplained(jump, motion, age)):
                self._jumps.remove(jump)
            elif is_final or age >= self._terms.patience:
                self.clear()
                for rule, (index, value, limit) in jump.breaches.items():
                    self._breaches.count(rule, index, value, limit)
                return cause
        return ""

    def _unexplained(self, jump: _Jump, motion: Motion, age: int) -> str:
        fields = ["tau_J_d"] if Rule.TORQUE_RATE in jump.breaches else []
        if motion.generator is not Generator.NoGenerator and set(jump.breaches) != {Rule.TORQUE_RATE}:
            fields += [COMMANDED[motion.generator], *["elbow_c"] * motion.is_cartesian]
        for field in fields:
            trace = self._timing.trace(field)
            at = len(trace.times) - 1 - age
            first, last = at - 1, at + min(age, FILTER_MEMORY - 1)
            excess = trace.unexplained(first, last, _RELAXATION if field == "tau_J_d" else 0)
            is_starting = field in POSITIONS and jump.number <= FILTER_MEMORY
            if excess.max() > (_STALE_ECHO if is_starting else self._terms.free or _FREE[field]):
                element = int(excess.argmax())
                way = trace.travel(first, last)[element]
                return (
                    f"a step. At {jump.time / 1000:.3f} s, {field}[{element}] jumped by {way:.3g}, and the client's "
                    f"own ramp before and after that explains {way - excess[element]:.3g}"
                )
        return ""
