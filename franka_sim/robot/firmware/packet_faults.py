"""A bad network between a robot and its 1 kHz client, on robot time, so that a seed repeats it exactly."""

import math
import random
from dataclasses import dataclass

SLACK = 700.0
"""µs by which an answer may be delayed: the cycle, less the 300 µs that Franka allows a client. Our choice."""
BURST_PERIOD = 1000  # cycles
_LATEST_BURST = 900  # the cycle of a period before which its burst starts, so that the longest one ends within it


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


class Network:
    """The network that a reset's variations give a robot. It counts the cycles of its client's motions.

    So a seed loses the same commands whenever the motions start. Each fault has its own generator, and more of a fault
    loses the same commands and others.
    """

    def __init__(self, loss: float, burst: int, jitter: float, seed: str) -> None:
        self._loss = loss  # the share of commands that are lost one by one
        self._burst = burst  # commands that are lost in a row, once in each BURST_PERIOD
        self._jitter = jitter  # µs: the mean and the standard deviation of an answer's delay, which is exponential
        self._dice = {name: random.Random(f"{seed} {name}") for name in ("loss", "burst", "jitter")}
        self._cycle = self._burst_start = 0
        self._delay = 0.0  # µs, of the last answer
        self.lost_in_a_row = 0

    def __str__(self) -> str:
        parts = {
            f"{100 * self._loss:.3g}% of commands lost": self._loss,
            f"bursts of {self._burst} lost commands": self._burst,
            f"{self._jitter:.0f} µs of jitter": self._jitter,
        }
        return ", ".join(words for words, size in parts.items() if size)

    def loses_command(self) -> bool:
        """Whether the next cycle's command is lost. No answer overtakes the one before it."""
        place = self._cycle % BURST_PERIOD
        self._cycle += 1
        if not place:
            self._burst_start = self._dice["burst"].randrange(_LATEST_BURST)
        self._delay = max(self._delay - 1000, self._jitter * self._dice["jitter"].expovariate(1))
        dropped = self._dice["loss"].random() < self._loss
        lost = dropped or self._delay > SLACK or 0 <= place - self._burst_start < self._burst
        self.lost_in_a_row = (self.lost_in_a_row + 1) * lost
        return lost
