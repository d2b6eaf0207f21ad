"""This tick's checks: each broken rule's worst case, and how close each rule came. Kernels and Python note them.

A value breaks its rule if |value| > limit + tolerance. Its share of the limit is |value| / limit.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from franka_sim._util.compiled.structs import Array, Ints, Struct, struct
from franka_sim._util.jit import bind, helper, kernel
from franka_sim._util.spatial import load, norm
from franka_sim.robot.firmware.cadence import FILTER_MEMORY
from franka_sim.robot.firmware.safety.rules import Rule, mask, rules_in

_LEAST_LIMIT = 1e-9  # keeps a share finite


@struct
class Breaches(Struct):
    """The results of this tick's checks. Arrays have an entry for each rule."""

    broken: int  # the mask of broken rules, whose worst cases follow
    index: Annotated[Ints, len(Rule)]  # the joint or axis
    value: Annotated[Array, len(Rule)]
    limit: Annotated[Array, len(Rule)]
    checked: int  # the mask of checked rules, whose closest cases follow
    closest: Annotated[Array, (len(Rule), 4)]  # the greatest share of a limit, with its index, value and limit
    excused_for: int  # cycles in which our clock, not the client, has shaped the commands

    def __init__(self) -> None:
        self._bound = bind(bound, self)

    def worst(self, rule: Rule) -> tuple[int, float, float]:
        """The joint or axis, the value and the limit of a rule's worst case. They outlast the clearing of the rule."""
        return int(self.index[rule]), float(self.value[rule]), float(self.limit[rule])

    def bound(self, rule: Rule, values: Array | Sequence[float], limit: float, tolerance: float = 0.0) -> None:
        """Checks the largest of the values against the limit."""
        index = int(np.argmax(np.abs(values)))
        self._bound(rule.value, index, float(values[index]), limit, tolerance)

    def count(self, rule: Rule, index: int, value: float, limit: float) -> None:
        """Notes a rule as broken, and its share of the limit for the margins."""
        self._bound(rule.value, index, value, abs(limit), -np.inf)

    def waive(self, rules: int, factor: float = np.inf) -> None:
        """Forgets the breaches of the rules in this mask that are within `factor` times their limit."""
        if factor < np.inf:
            rules = mask(*(rule for rule in rules_in(self.broken & rules) if self.is_within(rule, factor)))
        self.broken &= ~rules
        self.checked &= ~rules

    def excuse(self, rules: int, factor: float = np.inf) -> None:
        """Waives breaches that our clock has caused, and keeps the next cycles' commands out of the margins."""
        self.waive(rules, factor)
        self.excused_for = FILTER_MEMORY

    def forget(self) -> None:
        self.broken = self.checked = self.excused_for = 0

    def is_within(self, rule: Rule, factor: float) -> bool:
        _, value, limit = self.worst(rule)
        return abs(value) / factor <= abs(limit)


@helper
def note_share(breaches: Breaches, rule: int, index: int, share: float, value: float, limit: float) -> None:
    """Keeps this case of a rule if it is the closest so far."""
    closest = breaches.closest[rule]
    if not breaches.checked >> rule & 1 or share > closest[0]:
        breaches.checked |= 1 << rule
        closest[0], closest[1], closest[2], closest[3] = share, index, value, limit


@helper
def note(breaches: Breaches, rule: int, index: int, value: float, limit: float) -> None:
    """Notes a rule as broken, and keeps this case if it is the worst so far."""
    if not breaches.broken >> rule & 1 or abs(value - limit) > abs(breaches.value[rule] - breaches.limit[rule]):
        breaches.broken |= 1 << rule
        breaches.index[rule], breaches.value[rule], breaches.limit[rule] = index, value, limit


@kernel
def bound(breaches: Breaches, rule: int, index: int, value: float, limit: float, tolerance: float) -> None:
    signed = limit if value > 0.0 else -limit
    note_share(breaches, rule, index, abs(value) / (limit if limit > _LEAST_LIMIT else _LEAST_LIMIT), value, signed)
    if abs(value) > limit + tolerance:
        note(breaches, rule, index, value, signed)


@helper
def bound_norm(breaches: Breaches, rule: int, values: Array, at: int, limit: float, tolerance: float) -> None:
    """Bounds the length of three values, and names the largest."""
    largest = 0
    for axis in range(1, 3):
        if abs(values[at + axis]) > abs(values[at + largest]):
            largest = axis
    bound(breaches, rule, largest, norm(load(values, at)), limit, tolerance)
