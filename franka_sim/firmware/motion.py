"""One Move command, from its request to its final response."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any, TypeAlias

from franka_sim.fci.enums import Controller, Generator, MoveStatus
from franka_sim.fci.robot import DT

Reply: TypeAlias = Callable[[int], None]
"""Sends a status in response to one request."""

MOST_LOST = 20
"""Commands lost in a row at which the robot aborts."""
FILTER_MEMORY = 12
"""Cycles in which libfranka's low-pass filter forgets a jump."""
START_DELAY = 20
"""Milliseconds from MotionStarted to the first state that shows the motion. Robots are reported to take tens."""
_WINDOW = (1 << 100) - 1


class Rejected(Exception):
    def __init__(self, status: IntEnum, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Phase(Enum):
    QUEUED = auto()  # the robot is still braking from the last motion
    GRANTED = auto()  # libfranka must have noted MotionStarted before any of its threads reads the new modes
    OPEN = auto()  # no command yet; nothing counts as lost
    RUNNING = auto()
    ENDING = auto()  # braking, before the final response


@dataclass
class Motion:
    generator: Generator
    controller: Controller
    reply: Reply
    protocol: int
    is_async: bool = False
    speed_caps: tuple[float, ...] = ()
    maximum_path_deviation: tuple[float, float] = (10.0, 3.12)
    maximum_goal_deviation: tuple[float, float] = (10.0, 3.12)

    owner: str = ""
    """Who commands it from inside the tick, if not an FCI client."""

    phase: Phase = Phase.QUEUED
    opens_in: float = START_DELAY
    """Milliseconds that it still has to stay GRANTED."""
    first_id: int = 0
    cycles: int = 0
    late: int = 0
    """Answers that missed the hardware's deadline, whether or not the clock waited for them."""
    lag: int = 0
    """By how many states the last command was behind."""
    lagged_in_a_row: int = 0
    lost: int = 0
    lost_in_a_row: int = 0
    charged_in_a_row: int = 0
    """Of those, the ones that count towards an abort."""
    recent_losses: int = 0
    """One bit for each of the last 100 cycles; bit 0 is the latest."""
    commands: deque[bytes] = field(default_factory=lambda: deque(maxlen=4))
    leniency: float = 1.0
    lenient_until: int = 0
    """Up to this cycle, the smoothness limits are widened by `leniency`, because robot time ran without the client."""
    skips: int = 0
    """Commands that broke a rate limit only because they follow the wall clock, and our clock did not."""
    warned: int = 0
    """The mask of rules already reported, while limits are not enforced."""

    @property
    def is_cartesian(self) -> bool:
        return self.generator in (Generator.CartesianPosition, Generator.CartesianVelocity)

    @property
    def commands_positions(self) -> bool:
        return self.generator in (Generator.JointPosition, Generator.CartesianPosition)

    @property
    def is_cyclic(self) -> bool:
        """Whether a client answers every state."""
        return not (self.is_async or self.owner)

    @property
    def has_path(self) -> bool:
        """Not under torque control alone, which before protocol 10 is a velocity generator that stands still."""
        standing = Generator.NoGenerator if self.protocol >= 10 else Generator.JointVelocity
        external = self.controller is Controller.ExternalController
        return not external or self.generator not in (standing, Generator.NoGenerator)

    @property
    def success_rate(self) -> float:
        return 1.0 - self.recent_losses.bit_count() / 100

    def takes(self, answers: int, now: int) -> bool:
        """Whether a command counts that answers the state of that time."""
        if self.phase not in (Phase.OPEN, Phase.RUNNING) or not self.first_id <= answers <= now:
            return False  # a straggler from the last motion
        # A thread that serves several robots can lag a state behind on one and still never miss a cycle.
        # After a miss, though, an old id means a late answer, which the robot drops.
        return answers == now or not self.charged_in_a_row

    def note_lag(self, lag: int, forgiving: bool) -> None:
        self.lagged_in_a_row = self.lagged_in_a_row + 1 if lag else 0
        if lag < self.lag and forgiving:
            self.forgive(math.inf)  # the client has caught up, so its trajectory skips ahead
        self.lag = lag

    def count(self, received: bool, excused: bool) -> None:
        self.cycles += 1
        self.recent_losses = (self.recent_losses << 1 | (not received)) & _WINDOW
        if received:
            self.lost_in_a_row = self.charged_in_a_row = 0
        else:
            self.lost += 1
            self.lost_in_a_row += 1
            self.charged_in_a_row += not excused
            if excused:
                self.forgive(math.inf)

    def forgive(self, leniency: float) -> None:
        if self.cycles <= self.lenient_until:
            leniency = max(leniency, self.leniency)
        self.leniency, self.lenient_until = leniency, self.cycles + FILTER_MEMORY

    def summary(self, outcome: str) -> str:
        timing = f"; {self.late} of {self.cycles} answers would have been late on a robot, {self.lost} lost here"
        if self.skips:
            timing += f"; {self.skips} jumps in its commands were put down to our clock's waiting or catching up"
        return f"{self} {outcome} after {self.cycles * DT:.3f} s{timing if self.is_cyclic else ''}"

    def __str__(self) -> str:
        if self.owner:
            return f"motion of {self.owner}"
        if self.generator is Generator.NoGenerator:
            return "torque motion"
        return f"{'async ' if self.is_async else ''}{self.generator.name} motion with {self.controller.name}"


def parse_move(fields: Any, reply: Reply, protocol: int) -> Motion:
    invalid = MoveStatus.InvalidArgumentRejected
    last = Generator.NoGenerator if protocol >= 7 else Generator.CartesianVelocity
    if fields.motion_generator_mode >= last or fields.controller_mode >= Controller.Other:
        raise Rejected(
            invalid, f"unknown generator {fields.motion_generator_mode} or controller {fields.controller_mode}"
        )
    path, goal = fields.maximum_path_deviation, fields.maximum_goal_pose_deviation
    motion = Motion(
        Generator(fields.motion_generator_mode + 1),
        Controller(fields.controller_mode),
        reply,
        protocol,
        fields.get("use_async_motion_generator", False),
        tuple(fields.get("maximum_velocity", ())),
        (path.translation, path.rotation),
        (goal.translation, goal.rotation),
    )
    external = motion.controller is Controller.ExternalController
    if motion.generator is Generator.NoGenerator and not external:
        raise Rejected(invalid, "a motion needs a generator or the external controller")
    if motion.is_async and (motion.generator is not Generator.JointPosition or external):
        raise Rejected(invalid, "only joint positions under an internal controller can be async")
    if not all(
        0 <= value < math.inf
        for value in (*motion.speed_caps, *motion.maximum_path_deviation, *motion.maximum_goal_deviation)
    ):
        raise Rejected(invalid, "maximum velocities and deviations must be finite and not negative")
    return motion
