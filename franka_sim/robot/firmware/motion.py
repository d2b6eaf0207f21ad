"""One Move command, from its request to its final response."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any, TypeAlias

from franka_sim._util.compiled.structs import Array
from franka_sim.robot.fci.enums import Controller, Generator, MoveStatus

Reply: TypeAlias = Callable[[int], None]
"""Sends a status in response to one request."""

Fields: TypeAlias = Any
"""A request's arguments, as the untyped library `construct` parses them: read by attribute or by key."""

START_DELAY = 20  # ms from MotionStarted to the first state that shows the motion; robots are reported to take tens
COMMANDED = {
    Generator.JointPosition: "q_c",
    Generator.JointVelocity: "dq_c",
    Generator.CartesianPosition: "O_T_EE_c",
    Generator.CartesianVelocity: "O_dP_EE_c",
    Generator.NoGenerator: "tau_J_d",
}
"""The field of RobotCommand that each generator reads."""


class Rejected(Exception):
    """The refusal of a request: the client gets the status, and the log gets the reason."""

    def __init__(self, status: IntEnum, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Phase(Enum):
    """How far a motion has got. It passes through these in order, and ends as CLOSED."""

    CLOSED = 0
    QUEUED = auto()  # the robot is still braking from the last motion
    GRANTED = auto()  # libfranka must have noted MotionStarted before any of its threads reads the new modes
    OPEN = auto()  # no command yet; nothing counts as lost
    RUNNING = auto()
    ENDING = auto()  # braking, before the final response


@dataclass
class Motion:
    """What a Move asked for, and how far it has got. Deviations are in m and rad, and speed caps in rad/s."""

    generator: Generator
    controller: Controller
    reply: Reply
    protocol: int
    is_async: bool = False
    speed_caps: tuple[float, ...] = ()
    maximum_path_deviation: tuple[float, float] = (10.0, 3.12)
    maximum_goal_deviation: tuple[float, float] = (10.0, 3.12)

    acceleration: float = 2.5  # rad/s^2 in an async motion; reversing this in a tick just meets an FR3's jerk limit
    smoothing: float = 0.0  # s: the time constant of a low-pass filter on an async motion's joint velocities
    owner: str = ""  # who commands the motion from inside the tick, if not an FCI client
    goal: Array | None = None  # rad: the live joint targets of a torque controller that runs inside the tick

    phase: Phase = Phase.QUEUED
    opens_in: float = START_DELAY  # ms for which it still stays GRANTED
    skips: int = 0  # commands that broke a rate limit, and passed as a skipped stretch of the client's own ramp
    warned: int = 0  # the mask of the rules already reported, while limits are not enforced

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
        """Whether it is more than torque control, which before protocol 10 has a velocity generator at rest."""
        standing = Generator.NoGenerator if self.protocol >= 10 else Generator.JointVelocity
        external = self.controller is Controller.ExternalController
        return not external or self.generator not in (standing, Generator.NoGenerator)

    def __str__(self) -> str:
        if self.owner:
            return f"motion of {self.owner}"
        if self.generator is Generator.NoGenerator:
            return "torque motion"
        return f"{'async ' if self.is_async else ''}{self.generator.name} motion with {self.controller.name}"


def parse_move(fields: Fields, reply: Reply, protocol: int) -> Motion:
    """The motion that a Move request asks for. Raises Rejected for invalid arguments."""
    invalid = MoveStatus.InvalidArgumentRejected
    last = Generator.NoGenerator if protocol >= 7 else Generator.CartesianVelocity
    generator, controller = fields.motion_generator_mode, fields.controller_mode
    if generator >= last or controller >= Controller.Other:
        raise Rejected(invalid, f"unknown generator {generator} or controller {controller}")
    path, goal = fields.maximum_path_deviation, fields.maximum_goal_pose_deviation
    motion = Motion(
        Generator(generator + 1),
        Controller(controller),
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
    bounds = (*motion.speed_caps, *motion.maximum_path_deviation, *motion.maximum_goal_deviation)
    if not all(0 <= value < math.inf for value in bounds):
        raise Rejected(invalid, "maximum velocities and deviations must be finite and not negative")
    return motion
