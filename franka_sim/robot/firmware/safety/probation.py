"""Jumps that have been let through, until the commands around them show whether the client's own ramp explains them."""

from typing import NamedTuple

from franka_sim.robot.fci.enums import Generator
from franka_sim.robot.firmware.cadence import FILTER_MEMORY
from franka_sim.robot.firmware.motion import COMMANDED, Motion
from franka_sim.robot.firmware.safety.breaches import Breaches
from franka_sim.robot.firmware.safety.jumps import POSITIONS, trace_of
from franka_sim.robot.firmware.safety.rules import Rule, rules_in
from franka_sim.robot.firmware.timing import CommandTiming

# The size of a jump that needs no ramp to explain it: about what an arm's limits allow from rest in one cycle.
_FREE = {"q_c": 2e-5, "O_T_EE_c": 2e-5, "elbow_c": 2e-5, "dq_c": 0.01, "O_dP_EE_c": 0.009, "tau_J_d": 1.0}
_RELAXATION = 100  # cycles in which a feedback torque relaxes again, after it has jumped with its set-point
_STALE_ECHO = 0.01  # rad or m by which libfranka's filter swings towards the old echo after a late first position


class _Jump(NamedTuple):
    """A command that broke a rule, which also stands for the next ones, over which a filter may spread its jump."""

    number: int  # the command's, in its motion
    time: int  # robot time in ms
    breaches: dict[Rule, tuple[int, float, float]]  # as `Breaches.worst` gives them


class Terms(NamedTuple):
    """How strictly a kind of robot judges a jump."""

    patience: int  # commands after the jump, by which a ramp must have shown
    free: float | None = None  # the size of a jump that needs no ramp to explain it; None for an arm's sizes


class Probation:
    """One robot's jumps that are not yet explained. It is true while there are any."""

    def __init__(self, timing: CommandTiming, breaches: Breaches, terms: Terms) -> None:
        self._timing = timing
        self._breaches = breaches
        self._terms = terms
        self._jumps: list[_Jump] = []

    def __bool__(self) -> bool:
        return bool(self._jumps)

    def clear(self) -> None:
        self._jumps.clear()

    def admit(self, rules: int) -> None:
        """Puts the last command on probation, for the rules of this mask that it has broken."""
        taken = self._timing.counts.taken
        if not self._jumps or taken >= self._jumps[-1].number + FILTER_MEMORY:
            breaches = {rule: self._breaches.worst(rule) for rule in rules_in(rules)}
            self._jumps.append(_Jump(taken, self._timing.cycle.time, breaches))

    def review(self, motion: Motion, is_final: bool) -> str:
        """After a command, notes the breaches of a jump that has proved to be a step. Returns the cause, if any."""
        for jump in list(self._jumps):
            age = self._timing.counts.taken - jump.number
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
            trace = trace_of(self._timing, field)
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
