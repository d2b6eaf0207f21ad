"""The values that the HTTP APIs of Desk and the spine exchange with their firmware."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NotRequired, TypedDict


class SpineCommand(Enum):
    SWITCH_ON = auto()
    SWITCH_OFF = auto()
    FAULT_RESET = auto()
    QUICK_STOP = auto()


class EndEffector(TypedDict):
    """As Desk's API shows it. The base has no `params`."""

    name: str
    params: NotRequired[dict[str, object]]


@dataclass(frozen=True)
class DeskStatus:
    locked: bool
    mode: str
    fci: bool
    self_test: Literal["Running", "OK", "Warning", "Elapsed"]
    self_test_remaining: int
    """Seconds until it is due."""
    safety_error: bool
    end_effector: EndEffector
    mounting: dict[str, float]
    """Roll, pitch and yaw."""
    tool_powered: bool
    q: list[float]

    @property
    def brakes(self) -> list[str]:
        return ["Locked" if self.locked else "Unlocked"] * 7
