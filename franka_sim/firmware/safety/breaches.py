"""The rules broken in the current tick, as Python notes and reads them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from franka_sim._util.jit import new_record
from franka_sim.firmware.safety.rules import BREACHES, Rule, mask


class Ledger:
    def __init__(self) -> None:
        self.record = new_record(BREACHES)
        """What kernels write to."""
        self._broken = self.record.array["broken"]

    def __bool__(self) -> bool:
        return bool(self._broken.item())

    @property
    def broken(self) -> int:
        """A mask of rules."""
        return int(self._broken.item())

    def note(self, rule: Rule, index: int, value: float, limit: float) -> None:
        self._broken |= 1 << rule
        for field, entry in (("index", index), ("value", value), ("limit", limit)):
            self.record[field][rule] = entry

    def bound(self, rule: Rule, values: Any, limit: float) -> None:
        """Notes the largest of the values, if it is beyond the limit."""
        index = int(np.argmax(np.abs(values)))
        if abs(values[index]) > limit:
            self.note(rule, index, values[index], np.copysign(limit, values[index]))

    def waive(self, rules: Iterable[Rule], factor: float = np.inf) -> None:
        """Forgets the breaches of these rules that are within `factor` times their limit."""
        if self:
            self._broken &= ~mask(rule for rule in rules if self.is_within(rule, factor))

    def is_within(self, rule: Rule, factor: float) -> bool:
        return bool(abs(self.record["value"][rule]) / factor <= abs(self.record["limit"][rule]))

    def take(self) -> int:
        """Returns the mask of broken rules, and clears it."""
        broken, self._broken[0] = self.broken, 0
        return broken
