"""What the HTTP service asks of the worker that writes datasets."""

from dataclasses import dataclass
from typing import Literal

from franka_sim.api.requests import RecordStart
from franka_sim.server.ipc.dispatcher import Message
from franka_sim.server.ipc.messages.view import EpisodeAbout

CutShort = Literal["shutdown", "reset", "close"]
"""What saved an episode that nobody had ended: the server's stop, or an environment's `reset` or `close`."""


@dataclass(frozen=True)
class OpenDatasets(Message[None]):
    """A new worker's first call."""

    rig: dict[str, object]
    folder: str


@dataclass(frozen=True)
class EpisodePlan:
    repo_id: str
    task: str
    root: str
    """The dataset's folder."""
    episode_index: int
    sizes: dict[str, tuple[int, int]]
    """The width and height of each camera's video."""
    fps: int
    videos: dict[str, tuple[str, bool]]
    """By feature: its camera, and whether it is of depth."""
    vectors: dict[str, str]
    """By feature, the field of a row."""
    info: dict[str, object]
    """The dataset's meta/info.json."""
    rig: dict[str, object]


@dataclass(frozen=True)
class Resumed:
    file: str
    left: int
    """Its frames that are still to draw."""
    episode_index: int | None
    """Set once it is saved."""


@dataclass(frozen=True)
class ResumeEpisode(Message[Resumed | None]):
    """Does a slice of the work on the dataset's pending episodes. The reply is None once there are none."""

    repo_id: str


@dataclass(frozen=True)
class PlanEpisode(Message[EpisodePlan]):
    """Checks the request and its dataset, and leaves an earlier episode as it is."""

    request: RecordStart
    columns: dict[str, list[str]]


@dataclass(frozen=True)
class BeginEpisode(Message[None]):
    """Drops the frames so far."""

    plan: EpisodePlan
    about: EpisodeAbout
    uuid: str


@dataclass(frozen=True)
class Progress:
    drawn: int
    left: int
    """Both count frames."""


@dataclass(frozen=True)
class AddRows(Message[None]):
    rows: list[bytes]
    """Each is a `row_line`."""


@dataclass(frozen=True)
class DrawFrames(Message[Progress]):
    """As many as take a fraction of a second. After a refusal, it may be sent again."""


@dataclass(frozen=True)
class SavedEpisode:
    episode_index: int
    success: bool | None


@dataclass(frozen=True)
class SaveEpisode(Message[SavedEpisode]):
    """After a refusal, it may be sent again."""

    cut_short: CutShort | None = None


@dataclass(frozen=True)
class DiscardEpisode(Message[None]):
    pass
