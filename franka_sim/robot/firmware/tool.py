"""The firmware of a gripper, as the rig sees it. Each kind in franka_sim.robot.tools has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from franka_sim._util.compiled.program import Step
from franka_sim._util.compiled.structs import Array, Switch, field

DEADBAND = 0.002
"""A streamed set-point below this counts as 0, and one that differs by under half of it as a repeat."""


class Tool(ABC):
    """A gripper's controller, without sockets or a clock.

    It has one *value*, which it is told to reach and which it measures: a hand's width in m, a pump's vacuum in mbar.
    Controls, ROS, teleoperation, the mirror, datasets and Desk use only this interface.
    """

    REMEMBERED: tuple[str, ...]
    """The attributes that a reset and a snapshot bring back."""
    can_home = False

    def __init__(self, role: str) -> None:
        """`role` is its name in the log and in the start-up table, such as "left hand"."""
        self.role = role
        self.powered = True
        self.working = field(Switch(), "on")
        """A field that is 0 whenever it is not `busy`. While it is set, lockstep ticks without asking Python."""

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether it is carrying a command out. Lockstep keeps ticking meanwhile."""

    @property
    @abstractmethod
    def is_grasped(self) -> bool: ...

    @abstractmethod
    def telemetry(self) -> tuple[float, float, float]:
        """The value that it measures, the force with which it grips in N, and the value that it is told to reach."""

    @abstractmethod
    def go_to(self, value: float) -> None:
        """Takes a set-point from one of our own drivers."""

    @abstractmethod
    def before_step(self) -> Step:
        """The step that runs in each tick, and writes its joints' forces. A Python function will do."""

    @abstractmethod
    def interrupt(self) -> None:
        """Ends its command and stops gripping, because its power is cut or the rig jumps to another instant."""

    @property
    def is_settled(self) -> bool:
        """Whether passing time would change nothing."""
        return not self.busy

    @property
    def width(self) -> float | None:
        """The distance between its fingers in m, if it has any."""
        return None

    def aim(self, value: float) -> None:
        """Takes the next set-point of a stream. Unlike `go_to` it skips repeats, which would let go for a moment."""
        value *= value > DEADBAND
        if abs(value - self.telemetry()[2]) > DEADBAND / 2:
            self.go_to(value)

    def track(self, value: float) -> None:
        """Begins to follow a mirrored value, with no speed limit. The step of `tracking` must run from then on."""
        self.aim(value)

    def tracking(self, line: Array) -> Step:
        """The step that follows the mirrored value `line[0]` in each tick."""
        return lambda: self.track(line.item(0))

    def home(self, done: Callable[[bool], None]) -> None:
        """Runs Desk's homing if it `can_home`, and reports at the end whether that succeeded."""
        done(False)

    def adopt(self) -> None:
        """Holds still where it is, as at power-on."""
        self.interrupt()

    def resume(self) -> None:  # noqa: B027
        """Goes on after a snapshot is restored, without the command that was running then."""

    def set_power(self, on: bool) -> None:
        self.powered = on
        if not on:
            self.interrupt()
