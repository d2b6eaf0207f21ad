"""The values that the HTTP APIs of Desk and the spine exchange with their firmware."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NotRequired, TypedDict

from franka_sim.api.answers import Safety


class SpineCommand(Enum):
    """A command that changes the state of the lift's drive."""

    SWITCH_ON = auto()
    SWITCH_OFF = auto()
    FAULT_RESET = auto()
    QUICK_STOP = auto()


class EndEffector(TypedDict):
    """An end effector as Desk's API shows it. The base has no `params`."""

    name: str
    params: NotRequired[dict[str, object]]


@dataclass(frozen=True)
class DeskStatus:
    """What a robot's Desk knows of it."""

    locked: bool
    mode: str
    fci: bool
    self_test: Literal["Running", "OK", "Warning", "Elapsed"]
    self_test_remaining: int
    """Seconds until the self-test is due."""
    safety_error: bool
    safety: Safety
    not_ready: str
    """Why Desk keeps the robot from moving, or nothing."""
    end_effector: EndEffector
    simulated_tool: EndEffector
    """The end effector that was configured at the start, which is the one in the simulated world."""
    mounting: dict[str, float]
    """The roll, pitch and yaw at which the arm is mounted."""
    tool_powered: bool
    spine_powered: bool
    q: list[float]

    @property
    def brakes(self) -> list[str]:
        return ["Locked" if self.locked else "Unlocked"] * 7
