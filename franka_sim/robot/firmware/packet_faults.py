"""A bad network between a robot and its 1 kHz client, on robot time, so that a seed repeats it exactly."""

import math
import random
from dataclasses import dataclass


@dataclass
class PacketFaults:
    """The faults that are injected into one robot's packets."""

    drop: float  # the share of commands that are lost
    drop_states: float  # the share of states that are lost
    delay: int  # ticks by which a late command is late
    delay_share: float  # the share of commands that are late
    dice: random.Random
    until: float = math.inf  # robot time in ms
    _held_until: int = 0

    def is_active(self, time: int) -> bool:
        return time < self.until and bool(self.drop or self.drop_states or (self.delay and self.delay_share))

    def __str__(self) -> str:
        parts = {"commands lost": self.drop, "states lost": self.drop_states}
        parts[f"commands {self.delay} ms late"] = self.delay_share * bool(self.delay)
        return ", ".join(f"{share:.0%} of {what}" for what, share in parts.items() if share)

    def loses_command(self, time: int) -> bool:
        """Whether this tick's command is lost. A late one is lost to the robot too, and holds up those behind it."""
        if time >= self.until:
            return False
        dropped = self.dice.random() < self.drop
        if self.dice.random() < self.delay_share and time >= self._held_until:
            self._held_until = time + self.delay
        return dropped or time < self._held_until

    def loses_state(self, time: int) -> bool:
        return time < self.until and self.dice.random() < self.drop_states
