"""What the console page and the viewer's process tell each other, as JSON. All text in it is shown as text."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

from annotated_types import Interval, Len

from franka_sim._util.schema import Strict

Row = tuple[str, str]
"""A name, and a text."""
_Name = Annotated[str, Len(0, 200)]


@dataclass(frozen=True)
class Request(Strict):
    """From the page. Each `do` reads only its own fields."""

    do: Literal[
        "reset", "stop", "release", "recover", "pause", "resume", "lead", "end_lead", "record", "save", "discard",
        "reset_objects", "keys", "plot", "clearances", "seek", "speed", "next_reflex",
    ]  # fmt: skip
    number: int = 0
    """Counts one page's requests."""
    role: _Name = ""
    joint: Annotated[int, Interval(ge=0, le=7)] = 0
    """0 is all of them."""
    value: Annotated[float, Interval(ge=0, le=1e12)] = 0.0
    name: _Name = ""
    task: Annotated[str, Len(0, 1000)] = ""
    held: Annotated[list[_Name], Len(0, 16)] = field(default_factory=list)


class Button(TypedDict):
    do: str
    label: str
    why_not: str
    """Empty if it can act."""


class Gauge(TypedDict):
    """A margin."""

    rule: str
    share: float
    text: str


class Mark(TypedDict):
    at: int
    kind: Literal["reflex", "reset"]
    text: str


class Playback(TypedDict):
    """Positions are the recording's ticks, which the page never shows."""

    first: int
    last: int
    at: int
    speed: float
    marks: list[Mark]


class Key(TypedDict):
    code: str
    """The browser's name for the key's place, which is the same on every layout."""
    meaning: str
    drives: str
    """The name under which it is held, or else it is pressed for the gripper of `role`."""
    role: str


class Operation(TypedDict):
    """What only a running server offers. `leaders` are labels, by the name to ask for."""

    leaders: dict[str, str]
    keys: list[Key]
    cameras: list[str]
    task: str


@dataclass
class Status:
    """A source's part of the view. `facts` and `margins` are by role."""

    clock: str
    rows: list[Row]
    buttons: list[Button]
    facts: dict[str, list[str]] = field(default_factory=dict)
    margins: dict[str, list[Gauge]] = field(default_factory=dict)
    playback: Playback | None = None
    operation: Operation | None = None


class Line(TypedDict):
    """Lines of one `colour`, which is an index, share a legend entry."""

    label: str
    colour: int
    dashed: bool
    y: list[float]


class Chart(TypedDict):
    """`x` is robot time in s."""

    title: str
    x: list[float]
    lines: list[Line]
    limits: list[float]
    dashed: str
    """What the dashed lines are, if there are any."""


class RobotCard(TypedDict):
    role: str
    mode: str
    facts: list[str]
    margins: list[Gauge]
    joints: int
    """That its plots can be narrowed to."""


class ReflexCard(TypedDict):
    role: str
    joint: int
    present: bool
    title: str
    lines: list[str]
    commands: list[str]
    chart: Chart | None


class View(TypedDict):
    """All that every visitor sees. Each also gets their own charts, and the number of their last request."""

    scene: str
    clock: str
    rows: list[Row]
    buttons: list[Button]
    robots: list[RobotCard]
    reflexes: list[ReflexCard]
    clearances: bool
    playback: Playback | None
    operation: Operation | None
