"""What a scene and the command line can set on grippers."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from franka_sim._util.schema import Strict

REPORTED_DELAY = 0.58
"""A Franka Hand's delay in s: the 1.39 s reported for its full stroke, less 0.81 s of travel."""


@dataclass(frozen=True)
class HandSettings(Strict):
    """A scene's `hand` table. Hands differ, so each default is the reported behaviour under which a pass is safe."""

    delay: Annotated[float, Interval(ge=0, le=10)] = REPORTED_DELAY
    """s from a command to the fingers' start."""
    stall: Annotated[float, Interval(ge=0, le=1000)] = 100.0
    """s for which a blocked move keeps pushing before it answers."""
    holds_after_stall: bool = False
    """Whether a blocked move goes on pushing after its answer."""
    interruptible: bool = False
    """Whether a stop or a newer command ends the running one at once."""
    repeated_grasp: Literal["opens", "holds"] = "opens"
    """What a grasp does while the hand holds something."""
    homed: bool = True
    """False is a new hand, whose `max_width` is 0 until its homing."""


@dataclass(frozen=True)
class ToolOptions:
    """The settings that each kind's firmware gets. `object_width` is that of an imaginary object to grip, in m."""

    object_width: float | None
    hand: HandSettings
