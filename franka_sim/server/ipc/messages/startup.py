"""How a service starts: it gets its setup, answers Ready or Failed, and gets Started once the rig is built."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self, TypedDict

from franka_sim.api.answers import Event


@dataclass(frozen=True)
class Setup:
    """The first frame that a service gets. File descriptors in it are inherited."""

    rig: dict[str, object]
    """The rig, as `export_rig` gives it."""
    key: ClassVar[str]
    """The service's name in /sim/health, and on its command line."""
    follows_events: ClassVar[bool] = False
    comes_back: ClassVar[bool] = False
    """Whether a process that has died is replaced."""
    grace: ClassVar[float] = 0.3
    """Seconds that the process gets to finish its work when the server ends."""

    def again(self) -> Self:
        """The setup for the process that replaces one that has died."""
        return self


@dataclass(frozen=True)
class SiteSetup:
    """One listening port of the HTTP service, and what is served on it."""

    listener: int
    host: str
    control_api: bool = False
    vr: bool = False
    spine: bool = False
    desks: tuple[str, ...] = ()
    """The roles of the robots whose Desks are served here."""


@dataclass(frozen=True)
class HttpSetup(Setup):
    """The setup of the HTTP service, which serves the control API, the spine, Desk and the VR page."""

    key = "http"
    comes_back = True
    sites: list[SiteSetup]
    cert: Path | None
    cert_key: Path | None
    desk_login: Sequence[str]
    """The user and the password."""
    token: str | None
    desks: dict[str, str]
    """Each Desk's host:port, by role."""
    viewer: str | None
    """The browser viewer's host:port."""
    datasets: str
    """The folder under which datasets are written."""
    worker_module: str
    """The module that its workers run."""


@dataclass(frozen=True)
class ViewerSetup(Setup):
    """The setup of the browser viewer. `api` is the control API's host:port."""

    key = "web"
    follows_events = comes_back = True
    ring: int
    listener: int
    token: str | None
    mirrors: bool
    has_vr: bool
    api: str | None
    desks: dict[str, str]
    """Each Desk's host:port, by role. It is empty without --desk."""


@dataclass(frozen=True)
class RecorderSetup(Setup):
    """The setup of the flight recorder, which writes the ring's samples to the file at `path`."""

    key = "recorder"
    follows_events = comes_back = True
    grace = 10.0
    ring: int
    path: str
    resumes: bool = False
    """Whether an earlier process has written that file, so that this one takes the next free name."""

    def again(self) -> Self:
        return replace(self, resumes=True)


@dataclass(frozen=True)
class WindowSetup(Setup):
    """The setup of MuJoCo's window."""

    key = "window"


@dataclass(frozen=True)
class RosSetup(Setup):
    """The setup of the ROS bridge. `rates` are in Hz of robot time, by topic."""

    key = "ros"
    namespace: str
    rates: dict[str, float]
    station: bool
    """Whether it also has a real rig's topics for the cameras, the base and the spine."""
    network: bool
    """Whether ROS may reach other machines."""


@dataclass(frozen=True)
class MirrorSetup(Setup):
    """The setup of the mirror. `table` is the path of its joint table."""

    key = "mirror"
    source: str
    mode: str
    table: str | None
    own: list[str]
    """This server's addresses and topics, which it must not follow."""
    network: bool
    """Whether ROS may reach other machines."""


@dataclass(frozen=True)
class Ready:
    """From a service: it has started, and has these rows for the server's banner."""

    rows: dict[str, str]


@dataclass(frozen=True)
class Failed:
    """From a service: it cannot start, for this reason."""

    reason: str


class FeedShape(TypedDict):
    """The arguments of `ring.slot_dtype`."""

    roles: list[str]
    positions: int
    looks: int


class FeedLayout(TypedDict):
    """What a reader needs in order to make sense of the ring's samples. Flight recordings store it as it is."""

    shape: FeedShape
    joints: dict[str, int]
    """The names in `positions`, each with its count of numbers."""
    limits: dict[str, dict[str, list[float]]]
    task: str | None


@dataclass(frozen=True)
class Started:
    """To a service: the rig is built, and the server takes calls."""

    feed: FeedLayout | None
    """None if no service reads the ring."""
    pandas: list[str]
    """The roles of the arms that have a Panda's Desk."""
    base: str | None
    """The role of the mobile base."""
    vr_camera: str
    """The camera that a headset shows."""


@dataclass(frozen=True)
class TimedEvent:
    """An entry of the journal, sent as it happens."""

    elapsed: int
    """Ticks since the server started."""
    event: Event


@dataclass(frozen=True)
class StillStarting:
    """From a server to the launcher that started it: it is making progress, as this line of its log says."""

    doing: str


@dataclass(frozen=True)
class Listening:
    """From a server to its launcher: it is ready. The dicts are by role, and HTTP addresses are host:port."""

    hosts: dict[str, str]
    port: int
    api: str | None
    token: str | None
    spine: str | None
    desks: dict[str, str]
    serial_ports: dict[str, str]
