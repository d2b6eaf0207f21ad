"""The rules that are broken in the current tick, each with its worst case. Kernels and Python both note them."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from franka_sim._util.jit import Array, Record, helper, new_record
from franka_sim.firmware.safety.rules import Rule, mask, rules_in

BREACHES = np.dtype(
    [("broken", "i8"), ("index", "i8", len(Rule)), ("value", "f8", len(Rule)), ("limit", "f8", len(Rule))]
)
"""A mask of rules, and for each rule the joint or axis, the value and the limit."""
BreachData = Annotated[Record, BREACHES]


@helper
def note(breaches: BreachData, rule: int, index: int, value: float, limit: float) -> None:
    if not breaches.broken >> rule & 1 or abs(value - limit) > abs(breaches.value[rule] - breaches.limit[rule]):
        breaches.broken |= 1 << rule
        breaches.index[rule], breaches.value[rule], breaches.limit[rule] = index, value, limit


@helper
def bound(breaches: BreachData, rule: int, index: int, value: float, limit: float, tolerance: float) -> None:
    if abs(value) > limit + tolerance:
        note(breaches, rule, index, value, limit if value > 0.0 else -limit)


class Breaches:
    """Python's side of the record. It is true while any rule is broken."""

    def __init__(self) -> None:
        self.record = new_record(BREACHES)
        self._broken = self.record.data[:8].cast("q")

    def __bool__(self) -> bool:
        return bool(self._broken[0])

    @property
    def broken(self) -> int:
        return int(self._broken[0])

    def worst(self, rule: Rule) -> tuple[int, float, float]:
        """The joint or axis, the value and the limit. They stay readable after `take`."""
        record = self.record
        return int(record["index"][rule]), float(record["value"][rule]), float(record["limit"][rule])

    def note(self, rule: Rule, index: int, value: float, limit: float) -> None:
        self._broken[0] |= mask(rule)
        for field, entry in (("index", index), ("value", value), ("limit", limit)):
            self.record[field][rule] = entry

    def bound(self, rule: Rule, values: Array | Sequence[float], limit: float) -> None:
        """Notes the largest of the values, if it is beyond the limit."""
        index = int(np.argmax(np.abs(values)))
        if abs(values[index]) > limit:
            self.note(rule, index, values[index], np.copysign(limit, values[index]))

    def waive(self, rules: int, factor: float = np.inf) -> None:
        """Forgets the breaches of the rules in this mask that are within `factor` times their limit."""
        if self:
            self._broken[0] &= ~mask(*(rule for rule in rules_in(self.broken & rules) if self.is_within(rule, factor)))

    def is_within(self, rule: Rule, factor: float) -> bool:
        _, value, limit = self.worst(rule)
        return abs(value) / factor <= abs(limit)

    def take(self) -> int:
        """Returns the mask of broken rules, and clears it."""
        broken, self._broken[0] = self.broken, 0
        return broken
