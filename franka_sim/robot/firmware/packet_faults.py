"""A bad network between a robot and its 1 kHz client, on robot time, so that a seed repeats it exactly."""

import math
import random
from dataclasses import dataclass


@dataclass
class PacketFaults:
    drop: float
    drop_states: float
    delay: int
    """In ticks."""
    delay_share: float
    dice: random.Random
    until: float = math.inf
    _held_until: int = 0

    def is_active(self, time: int) -> bool:
        return time < self.until and bool(self.drop or self.drop_states or (self.delay and self.delay_share))

    def __str__(self) -> str:
        parts = {"commands lost": self.drop, "states lost": self.drop_states}
        parts[f"commands {self.delay} ms late"] = self.delay_share * bool(self.delay)
        return ", ".join(f"{share:.0%} of {what}" for what, share in parts.items() if share)

    def loses_command(self, time: int) -> bool:
        """A late command is a lost one to the robot, and it holds up those behind it."""
        if time >= self.until:
            return False
        dropped, delayed = self.dice.random() < self.drop, self.dice.random() < self.delay_share
        if delayed and time >= self._held_until:
            self._held_until = time + self.delay
        return dropped or time < self._held_until

    def loses_state(self, time: int) -> bool:
        return time < self.until and self.dice.random() < self.drop_states
