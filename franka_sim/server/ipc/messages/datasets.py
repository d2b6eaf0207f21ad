"""What the HTTP service asks of the worker that writes datasets."""

from dataclasses import dataclass
from typing import Literal

from franka_sim.api.requests import RecordStart
from franka_sim.server.ipc.dispatcher import Message
from franka_sim.server.ipc.messages.view import EpisodeAbout

CutShort = Literal["shutdown", "reset", "close"]
"""What saved an episode that nobody had ended: the server's stop, or an environment's `reset` or `close`."""


class OpenDatasets(Message[None]):
    """A new worker's first call: the exported rig, and the folder under which datasets are written."""

    rig: dict[str, object]
    folder: str


@dataclass(frozen=True)
class EpisodePlan:
    """Where an episode goes, and what it holds, as the worker has checked it against its dataset."""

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
    """By feature, the field of a row, or the key in its `sensed`."""
    info: dict[str, object]
    """The dataset's meta/info.json."""
    rig: dict[str, object]


@dataclass(frozen=True)
class Resumed:
    """How far the saving of a pending episode has come. `left` counts its frames that are still to draw."""

    file: str
    left: int
    episode_index: int | None
    """None until the episode is saved."""


class ResumeEpisode(Message[Resumed | None]):
    """Does a slice of the work on the dataset's pending episodes. The reply is None once there are none."""

    repo_id: str


class PlanEpisode(Message[EpisodePlan]):
    """Checks the request and its dataset, and leaves an earlier episode as it is."""

    request: RecordStart
    columns: dict[str, list[str]]
    sensed: tuple[str, ...] = ()
    """Those of the columns that are in a row's `sensed`."""


class BeginEpisode(Message[None]):
    """Starts an episode in the worker, and drops any frames that it holds."""

    plan: EpisodePlan
    about: EpisodeAbout
    uuid: str


@dataclass(frozen=True)
class Progress:
    """How many of an episode's frames are drawn, and how many are left."""

    drawn: int
    left: int


class AddRows(Message[None]):
    """Hands the worker further rows of the episode, each as `pending.row_line` writes it."""

    rows: list[bytes]


class DrawFrames(Message[Progress]):
    """Draws as many frames as take a fraction of a second. After a refusal, it may be sent again."""


@dataclass(frozen=True)
class SavedEpisode:
    """A saved episode's index in its dataset, and whether its task has succeeded."""

    episode_index: int
    success: bool | None


class SaveEpisode(Message[SavedEpisode]):
    """Adds the drawn episode to its dataset. After a refusal, it may be sent again."""

    cut_short: CutShort | None = None


class DiscardEpisode(Message[None]):
    """Drops the episode that the worker holds."""
