"""What the browser viewer takes from its `Source`, and exchanges with the console page as JSON, to be shown as text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, Protocol, TypedDict

from annotated_types import Interval, Len

from franka_sim._util.rigid import Matrix
from franka_sim._util.schema import Strict
from franka_sim.api.answers import Event
from franka_sim.apps.recording.trace import ReflexTrace, Trace

Row = tuple[str, str]
"""A line of the console's table: its name, and its text."""
Limits = Mapping[str, list[float]]
"""One robot's joint limits, by their names in a feed's layout. A mobile base is the robot without joint ranges."""
MOST_INCIDENTS = 3
"""How many of the latest incidents are shown."""
_Name = Annotated[str, Len(0, 200)]


@dataclass(frozen=True)
class Request(Strict):
    """A request from the page. `do` names the action, and each action reads only the fields that it needs."""

    do: Literal[
        "reset", "stop", "release", "recover", "pause", "resume", "lead", "end_lead", "record", "save", "discard",
        "reset_objects", "keys", "plot", "clearances", "support", "seek", "speed", "next_reflex", "next_view",
    ]  # fmt: skip
    number: int = 0
    """Its serial number among that page's requests."""
    role: _Name = ""
    joint: Annotated[int, Interval(ge=0, le=7)] = 0
    """The joint to plot, or 0 for all."""
    value: Annotated[float, Interval(ge=0, le=1e12)] = 0.0
    name: _Name = ""
    task: Annotated[str, Len(0, 1000)] = ""
    held: Annotated[list[_Name], Len(0, 16)] = field(default_factory=list)


class Button(TypedDict):
    """A button of the console. `do` is the request that it sends."""

    do: str
    label: str
    why_not: str
    """Why it is disabled, or nothing."""


class Gauge(TypedDict):
    """A margin as a bar: the share of a rule's limit that was reached."""

    rule: str
    share: float
    text: str


class Mark(TypedDict):
    """An event on a replay's timeline, at a tick of the recording."""

    at: int
    kind: Literal["reflex", "incident", "reset"]
    text: str


class Playback(TypedDict):
    """A replay's timeline. Positions are the recording's ticks, of 1 ms each."""

    first: int
    last: int
    at: int
    speed: float
    marks: list[Mark]


class Key(TypedDict):
    """A key of the keyboard that drives the base, the lift or a gripper."""

    code: str
    """The browser's name for the key's place, which is the same on every layout."""
    meaning: str
    drives: str
    """The direction in which it drives while held. Without one, a press works the gripper of `role`."""
    role: str


class Progress(TypedDict):
    """How teleoperation or the episode stands. While it is `busy` there is a bar, filled to `share` if known."""

    text: str
    busy: bool
    share: float | None


class DeskLink(TypedDict):
    """Something that a robot waits for, and that is done on Desk's page at `address`, a host:port."""

    text: str
    address: str


class Operation(TypedDict):
    """The controls that only a running server offers. `leaders` maps a leader's name to its label."""

    leaders: dict[str, str]
    keys: list[Key]
    cameras: list[str]
    task: str
    teleop: Progress
    episode: Progress
    desks: list[DeskLink]


@dataclass
class Status:
    """A source's part of the view. `facts` and `margins` are by role."""

    clock: str
    rows: list[Row]
    buttons: list[Button]
    facts: dict[str, list[str]] = field(default_factory=dict)
    margins: dict[str, list[Gauge]] = field(default_factory=dict)
    incidents: list[Event] = field(default_factory=list)
    """The latest since the last reset, the oldest first."""
    safety_stops: dict[str, str] = field(default_factory=dict)
    """The cause of each present safety stop, by role. A state shows only the mode Other."""
    playback: Playback | None = None
    operation: Operation | None = None


class Line(TypedDict):
    """A curve of a chart. `colour` is an index into the palette, and curves of one colour share a legend entry."""

    label: str
    colour: int
    dashed: bool
    y: list[float]


class Chart(TypedDict):
    """A plot against `x`, robot time in s. `limits` are drawn as level lines."""

    title: str
    x: list[float]
    lines: list[Line]
    limits: list[float]
    dashed: str
    """What the dashed lines are, if there are any."""


class RobotCard(TypedDict):
    """One robot's mode, facts and closest margins."""

    role: str
    mode: str
    facts: list[str]
    margins: list[Gauge]
    joints: int
    """The number of joints that can be plotted singly."""


class ReflexCard(TypedDict):
    """A robot's last reflex or safety stop, with its explanation. `present` says whether it awaits recovery."""

    role: str
    joint: int
    present: bool
    is_safety_stop: bool
    title: str
    lines: list[str]
    commands: list[str]
    chart: Chart | None


class IncidentCard(TypedDict):
    """An incident of a mobile rig, with its explanation."""

    title: str
    lines: list[str]


class View(TypedDict):
    """The console as every visitor sees it. Each also gets their own charts, and the number of their last request."""

    scene: str
    clock: str
    rows: list[Row]
    buttons: list[Button]
    robots: list[RobotCard]
    reflexes: list[ReflexCard]
    incidents: list[IncidentCard]
    clearances: bool
    support: bool | None
    """Whether the support polygon is drawn, or None on a rig without a base."""
    playback: Playback | None
    operation: Operation | None


@dataclass(frozen=True)
class Moment:
    """What to draw: the model's joint positions, furniture, colours and lights, as `Scenery.show` takes them."""

    positions: Matrix
    appearance: Matrix


class Source(Protocol):
    """A server or a recording to show. `act` and `frame` are called from other threads than the viewer's loop."""

    @property
    def limits(self) -> Mapping[str, Limits]: ...

    def moment(self) -> Moment | None:
        """What to draw now, or None once there is no more to show."""

    def history(self, role: str, ticks: int, stride: int) -> Trace:
        """Every `stride`th state of a robot, over the `ticks` up to that moment."""

    def reflex(self, role: str) -> ReflexTrace | None:
        """That robot's last reflex since the last reset."""

    def status(self) -> Status: ...

    def act(self, request: Request) -> None:
        """Does what the page asks, or raises Refused with the reason."""

    def frame(self, camera: str) -> bytes:
        """That camera's image as a JPEG file. Raises Refused if there is none."""
