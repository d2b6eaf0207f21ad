"""What every safety rule has: its reading in this tick, its margin, and its words. The kinds are in `world/scene/`."""

from abc import ABC, abstractmethod
from typing import Annotated, ClassVar, Protocol

from franka_sim._util.compiled.program import Handler, Step, call, when
from franka_sim._util.compiled.structs import Array, Struct, field, struct
from franka_sim._util.jit import helper, kernel
from franka_sim.api.answers import Breach, Margin
from franka_sim.robot.firmware.cycle import Cycle

REACH = 0.2  # m of clearance at which a margin's share is a half; our choice
_MOTION, _RESET = 0, 1


@struct
class Reading(Struct):
    """A rule's worst case in this tick, and in each of a margin's two periods."""

    is_on: bool
    is_latched: bool  # whether it has fired, and must not again before the recovery
    allowed: float  # the share above which it fires
    share: float  # of its limit
    index: int  # of the point, or whatever else the rule watches
    value: float
    peaks: Annotated[Array, (2, 4)]  # the share, index, value and robot time in ms


@helper
def note(reading: Reading, share: float, index: int, value: float) -> None:
    """Keeps this case if it is the tick's worst so far."""
    if share > reading.share:
        reading.share, reading.index, reading.value = share, index, value


@helper
def share_of_gap(gap: float) -> float:
    """A clearance in m as a share: near 0 far away, 1 at the boundary, and more beyond it."""
    return REACH / (REACH + gap) if gap > 0.0 else 1.0 - gap / REACH


@kernel
def _begin(reading: Reading) -> None:
    reading.share = 0.0


@kernel
def _judge(reading: Reading, cycle: Cycle) -> bool:
    for period in range(2):
        peak = reading.peaks[period]
        if reading.share > peak[0]:
            peak[0], peak[1], peak[2], peak[3] = reading.share, reading.index, reading.value, cycle.time
    return reading.share > reading.allowed and not reading.is_latched


class Stopper(Protocol):
    """The safety controller, as a rule sees it."""

    def violate(self, rule: "SafetyFunction") -> None: ...


class SafetyFunction(ABC):
    """One rule on one robot. It is on always or, with `while_open`, while one of those safe inputs is open."""

    REMEMBERED: tuple[str, ...] = ("reading",)
    KEY: ClassVar[str]
    UNIT: ClassVar[str] = "m"
    ADVICE: ClassVar[str]
    LOCKS: ClassVar[bool] = False
    """Whether its violation locks the brakes."""
    IS_PLACE: ClassVar[bool] = False
    """Whether the arm must be guided out of its violation."""
    HALTS: ClassVar[bool] = False
    """Whether the robot must stand while it is on."""
    BARS_OLD_SYSTEMS: ClassVar[bool] = False
    """Whether FCI cannot move an arm that has it, before system 5.10."""
    limit = 0.0

    def __init__(self, name: str, while_open: tuple[str, ...]) -> None:
        self.name = name
        self.while_open = while_open
        self.reading = Reading(allowed=1.0)

    @abstractmethod
    def measuring(self) -> Step:
        """Kernels that `note` this tick's cases in `reading`."""

    @abstractmethod
    def quantity(self, index: int) -> str:
        """What a case's value is, in words."""

    @abstractmethod
    def finding(self) -> str:
        """The present case in words: which point, and how far."""

    def fire(self, controller: Stopper) -> None:
        """Acts on a violation."""
        controller.violate(self)

    def rearm(self) -> None:
        """Lets it fire again, once a stop is confirmed and the robot rests."""
        self.reading.is_latched = False

    def switch(self, on: bool) -> None:
        self.reading.is_on = on
        self.reading.share = 0.0

    def watching(self, cycle: Cycle, fired: Handler) -> Step:
        steps = call(_begin, self.reading), self.measuring(), call(_judge, self.reading, cycle, then=fired)
        return when(field(self.reading, "is_on"), *steps)

    def __str__(self) -> str:
        return f"rule {self.name} ({self.KEY})"

    def breach(self) -> Breach:
        return Breach(
            quantity=self.quantity(self.reading.index),
            unit=self.UNIT,
            value=self.reading.value,
            limit=self.limit,
            joint=None,
            field=None,
            elements=[],
            differentiated=False,
        )

    def periods(self) -> tuple["_Peak", "_Peak"]:
        """Its margin in the present or last motion, and since the reset."""
        return _Peak(self, _MOTION), _Peak(self, _RESET)


class _Peak:
    def __init__(self, rule: SafetyFunction, period: int) -> None:
        self._rule = rule
        self._peak = rule.reading.peaks[period]

    def begin(self) -> None:
        self._peak[:] = 0

    def margins(self) -> list[Margin]:
        rule = self._rule
        share, index, value, time = self._peak.tolist()
        if not share:
            return []
        margin = Margin(
            rule=f"safety.{rule.name}",
            share=share,
            quantity=rule.quantity(int(index)),
            joint=None,
            value=value,
            limit=rule.limit,
            unit=rule.UNIT,
            time=time / 1000,
        )
        return [margin]
