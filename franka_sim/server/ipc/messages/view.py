"""What viewers, cameras and recorders ask of the real-time process."""

from dataclasses import dataclass
from typing import TypedDict

from franka_sim.api.answers import EpisodeEnd, Margin, Recording, Scene, SpineState, Thresholds
from franka_sim.server.ipc.dispatcher import Message


@dataclass(frozen=True)
class Instant:
    """All that is needed to draw the rig at one tick."""

    time: float
    """Robot time in s."""
    positions: list[float]
    """As `Plant.positions`."""
    appearance: list[float]
    """Furniture, colours and lights, as a recording's `looks`."""
    base_motion: list[float] | None
    """The rates of the base's x, y and yaw, then their accelerations."""


@dataclass(frozen=True)
class GetInstant(Message[Instant]):
    pass


@dataclass(frozen=True)
class Film:
    """The rig since it was last laid out. Each frame is an instant's positions, as doubles."""

    frames: list[bytes]
    period: int
    """Ticks from one frame to the next."""
    appearance: list[float]


@dataclass(frozen=True)
class GetFilm(Message[Film]):
    pass


@dataclass(frozen=True)
class Pull(Message[None]):
    """Draws a point of a body, given in its frame, towards a point of the world. No target lets go."""

    body: str
    point: list[float]
    target: list[float] | None


@dataclass(frozen=True)
class RecoverAll(Message[None]):
    """automaticErrorRecovery, for every robot in a reflex."""


@dataclass(frozen=True)
class RobotOverview:
    mode: str
    owner: str
    motion: str | None
    stop_pressed: bool
    brakes_locked: bool
    width: float | None
    is_grasped: bool | None
    """None without a gripper."""
    faults: list[str]
    """In words, all that is acting on it now."""
    margins: list[Margin]
    """The closest few."""


@dataclass(frozen=True)
class Overview:
    """What the viewer's console shows beyond the robots' states."""

    seed: int
    robots: dict[str, RobotOverview]
    lift: SpineState | None


@dataclass(frozen=True)
class GetOverview(Message[Overview]):
    pass


@dataclass(frozen=True)
class Warn(Message[None]):
    """A warning for the server's log."""

    text: str


@dataclass(frozen=True)
class Say(Message[None]):
    """A line for the server's log."""

    text: str


@dataclass(frozen=True)
class ReportRecording(Message[None]):
    """The flight recorder's status, for /sim/health."""

    status: Recording
    read: int
    """The count of the ring's samples that it is done with."""


@dataclass(frozen=True)
class GetColumns(Message[dict[str, list[str]]]):
    """The names of the elements of a row's `state`, `effort`, `action` and `end_effectors`."""


@dataclass(frozen=True)
class EpisodeRow:
    """What a dataset keeps of one frame's tick."""

    instant: Instant
    state: list[float]
    effort: list[float]
    action: list[float]
    success: bool | None
    end_effectors: list[float]
    callers_action: list[float]


class EpisodeAbout(TypedDict):
    """For an episode's notes, which store it as it is."""

    scene: Scene
    thresholds: Thresholds | None


@dataclass(frozen=True)
class StartEpisode(Message[None]):
    fps: int
    action_size: int = 0
    """Of the caller's own action."""


@dataclass(frozen=True)
class EpisodeProgress:
    ended_by: EpisodeEnd | None
    jumped: bool
    """Whether a reset or a restored snapshot has come since the start."""


@dataclass(frozen=True)
class GetEpisodeProgress(Message[EpisodeProgress]):
    pass


@dataclass(frozen=True)
class StopEpisode(Message[None]):
    keep: bool
    """False drops the rows that have not been taken."""


@dataclass(frozen=True)
class RowBatch:
    about: EpisodeAbout | None
    """Set when the episode begins, or begins anew, with these rows."""
    rows: list[EpisodeRow]
    left: int
    ended: bool
    ended_by: EpisodeEnd | None


@dataclass(frozen=True)
class TakeRows(Message[RowBatch]):
    """The oldest few rows of the episode."""
