"""What the HTTP service asks of the worker that writes datasets."""

from dataclasses import dataclass

from franka_sim.api.requests import RecordStart
from franka_sim.ipc.dispatcher import Message
from franka_sim.ipc.messages.view import EpisodeAbout, EpisodeRow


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


@dataclass(frozen=True)
class AddRows(Message[int]):
    """The reply counts the frames so far."""

    rows: list[EpisodeRow]


@dataclass(frozen=True)
class FinishEpisode(Message[None]):
    """Completes the videos, after the last row."""


@dataclass(frozen=True)
class SavedEpisode:
    episode_index: int
    success: bool | None


@dataclass(frozen=True)
class SaveEpisode(Message[SavedEpisode]):
    """After a refusal, it may be sent again."""


@dataclass(frozen=True)
class DiscardEpisode(Message[None]):
    pass
