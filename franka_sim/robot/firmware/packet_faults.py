"""A bad network between a robot and its 1 kHz client, on robot time, so that a seed repeats it exactly."""

import math
import random
from dataclasses import dataclass
from typing import Annotated

from franka_sim._util.compiled.structs import Ints, Struct, struct
from franka_sim._util.jit import helper, kernel
from franka_sim.robot.firmware.cycle import RUNNING, Cycle

SLACK = 700.0
"""µs by which an answer may be delayed: the cycle, less the 300 µs that Franka allows a client. Our choice."""
BURST_PERIOD = 1000  # cycles
_LATEST_BURST = 900  # the cycle of a period before which its burst starts, so that the longest one ends within it
_MODULUS, _MULTIPLIER = 2**31 - 1, 48271  # of Park and Miller's generator, whose products fit an int64
_LOSS, _BURST, _JITTER = range(3)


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


@struct
class Network(Struct):
    """The network that a reset's variations give a robot. It counts the cycles of its client's motions.

    So a seed loses the same commands whenever the motions start. Each fault has its own generator, and more of a fault
    loses the same commands and others.
    """

    loss: float  # the share of commands that are lost one by one
    burst: int  # commands that are lost in a row, once in each BURST_PERIOD
    jitter: float  # µs: the mean and the standard deviation of an answer's delay, which is exponential
    is_varied: bool
    dice: Annotated[Ints, 3]  # the generators' states
    cycles: int
    burst_start: int
    delay: float  # µs, of the last answer
    lost_in_a_row: int

    def restart(self, loss: float, burst: int, jitter: float, seed: str) -> None:
        self.array[:] = Network(loss=loss, burst=burst, jitter=jitter, is_varied=bool(loss or burst or jitter)).array
        self.dice[:] = random.Random(seed).sample(range(1, _MODULUS), len(self.dice))

    def __str__(self) -> str:
        parts = {
            f"{100 * self.loss:.3g}% of commands lost": self.loss,
            f"bursts of {self.burst} lost commands": self.burst,
            f"{self.jitter:.0f} µs of jitter": self.jitter,
        }
        return ", ".join(words for words, size in parts.items() if size)


@helper
def _draw(network: Network, fault: int) -> float:
    """A uniform number between 0 and 1, and neither of them."""
    network.dice[fault] = network.dice[fault] * _MULTIPLIER % _MODULUS
    return float(network.dice[fault] / _MODULUS)


@kernel
def carry_command(network: Network, cycle: Cycle) -> None:
    """Takes the cycle's command away if the network loses it. No answer overtakes the one before it."""
    if cycle.phase != RUNNING or cycle.owned or not cycle.is_cyclic:
        return
    place = network.cycles % BURST_PERIOD
    network.cycles += 1
    if place == 0:
        network.burst_start = int(_LATEST_BURST * _draw(network, _BURST))
    network.delay = max(network.delay - 1000.0, -network.jitter * math.log(_draw(network, _JITTER)))
    dropped = _draw(network, _LOSS) < network.loss
    if dropped or network.delay > SLACK or 0 <= place - network.burst_start < network.burst:
        cycle.answered = False
        network.lost_in_a_row += 1
    else:
        network.lost_in_a_row = 0
