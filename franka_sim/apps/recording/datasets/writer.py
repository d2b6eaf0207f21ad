"""The worker behind /record: turns an episode's rows into frames of a dataset."""

import contextlib
import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

from franka_sim._util.errors import SetupError
from franka_sim._util.extras import require
from franka_sim._util.files.volumes import check_lasting
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.errors import Refused
from franka_sim.api.requests import RecordStart
from franka_sim.apps.recording.datasets.info import SET_POINTS, Info, feature, new_info
from franka_sim.server.ipc.dispatcher import Handler
from franka_sim.server.ipc.messages.datasets import (
    AddRows,
    BeginEpisode,
    CutShort,
    DiscardEpisode,
    DrawFrames,
    EpisodePlan,
    PlanEpisode,
    Progress,
    Resumed,
    ResumeEpisode,
    SavedEpisode,
    SaveEpisode,
)
from franka_sim.server.ipc.pending import PendingFile
from franka_sim.world.scene.export import import_rig
from franka_sim.world.sensors.cameras import CameraRenderer
from franka_sim.world.sensors.gl import require_gl
from franka_sim.world.sensors.mounts import BASE_CAMERAS
from franka_sim.world.sensors.scenery import Scenery

if TYPE_CHECKING:
    from franka_sim.apps.recording.datasets.episode import Episode
    from franka_sim.apps.recording.datasets.lerobot import Dataset

_KEPT_DATASETS = 16  # whose files need not be read again
_SLICE = 0.2  # s of drawing in one call, so that the next rows need not wait long
_VECTORS = {"observation.state": "state", "observation.effort": "effort", "action": "action"}


class EpisodeWriter:
    """Gathers one episode at a time. Nothing reaches the dataset before `save`."""

    def __init__(self, rig: dict[str, object], folder: str, option: str = "--dataset-dir") -> None:
        """`option` is what sets the folder, for messages."""
        require("datasets", "recording a dataset")
        self._rig, self._folder, self._option = rig, Path(folder), option
        self._cameras = _cameras_of(rig)
        self._scenery = self._cameras.scenery
        self._dataset = functools.lru_cache(_KEPT_DATASETS)(self._new_dataset)
        self._episode: Episode | None = None
        self._resuming: tuple[str, Iterator[Resumed]] | None = None

    def handlers(self) -> list[Handler]:
        return [
            ResumeEpisode.handled_by(lambda message: self.resume(message.repo_id)),
            PlanEpisode.handled_by(self.plan),
            BeginEpisode.handled_by(self.begin),
            AddRows.handled_by(self.add),
            DrawFrames.handled_by(lambda _: self.draw(_SLICE)),
            SaveEpisode.handled_by(lambda message: self.save(message.cut_short)),
            DiscardEpisode.handled_by(lambda _: self.discard()),
        ]

    def resume(self, repo_id: str) -> Resumed | None:
        """Does a slice of the work on the dataset's pending episodes. Returns None once there are none."""
        if not (self._resuming and self._resuming[0] == repo_id):
            self._resuming = repo_id, self._save_pending(self._dataset(repo_id))
        (_, slices), self._resuming = self._resuming, None
        if resumed := next(slices, None):
            self._resuming = repo_id, slices
        return resumed

    def plan(self, message: PlanEpisode) -> EpisodePlan:
        """Checks the request and its dataset, and leaves an earlier episode as it is."""
        from franka_sim.apps.recording.datasets.video import video_feature

        request, names = message.request, message.columns
        config, fps = self._scenery.config, request.fps
        task = request.task or (config.scene.task.description if config.scene.task else "")
        if not task:
            raise Invalid("task", "it is missing, and the scene describes none")
        sizes = self._chosen(request)
        videos = {f"observation.images.{name}": (name, False) for name in sizes}
        for name in sizes if request.depth else ():
            if videos.setdefault(f"observation.images.{name}_depth", (name, True)) != (name, True):
                raise Invalid("depth", f"that of {name} would have the name of the camera {name}_depth; rename one")
        vectors = _VECTORS | ({"observation.end_effector": "end_effectors"} if request.end_effector else {})
        if own := request.action_names:
            if len(set(own)) < len(own):
                raise Invalid("action_names", "each must be different")
            vectors, names = (
                vectors | {"action": "callers_action", SET_POINTS: "action"},
                names | {"callers_action": own},
            )
        features = {key: feature("float32", names[column]) for key, column in vectors.items()}
        features |= {"next.reward": feature("float32"), "next.done": feature("bool"), "sim_time": feature("float64")}
        features |= {key: video_feature(*sizes[name], fps, depth) for key, (name, depth) in videos.items()}
        info = new_info(f"franka-{config.preset.name}", fps, features)
        with self._guarded():
            dataset = self._dataset(request.repo_id)
            check_lasting(dataset.root, self._option)
            index = dataset.next_index(info)
        return EpisodePlan(
            request.repo_id, task, str(dataset.root), index, sizes, fps, videos, vectors, dict(info), self._rig
        )

    def begin(self, message: BeginEpisode) -> None:
        """Drops the frames so far."""
        from franka_sim.apps.recording.datasets.episode import Episode

        self.discard()
        self._episode = Episode(self._dataset(message.plan.repo_id), self._cameras, message)

    @property
    def progress(self) -> Progress:
        episode = self._episode
        return Progress(episode.drawn, episode.frames - episode.drawn) if episode else Progress(0, 0)

    def add(self, message: AddRows) -> None:
        assert self._episode
        self._episode.add(message.rows)

    def draw(self, seconds: float = math.inf) -> Progress:
        """After a refusal, it may be called again."""
        assert self._episode
        with self._guarded():
            self._episode.draw(seconds)
        return self.progress

    def keep(self, cut_short: CutShort | None) -> str | None:
        """Makes the episode a pending one, unless it is saved or discarded after all. Returns the file."""
        with self._guarded():
            return self._episode.keep(cut_short) if self._episode else None

    def save(self, cut_short: CutShort | None = None) -> SavedEpisode:
        """Adds the episode to its dataset. After a refusal, it may be called again."""
        assert self._episode
        with self._guarded():
            saved = self._episode.save(cut_short)
        self._episode = None
        return saved

    def discard(self) -> None:
        if self._episode:
            self._episode.discard()
        self._episode = None

    def leave(self) -> None:
        """Forgets the episode. If it is a pending one, it stays so."""
        if self._episode:
            self._episode.close()
        self._episode = None

    def close(self) -> None:
        self.leave()
        self._cameras.close()

    def _save_pending(self, dataset: "Dataset") -> Iterator[Resumed]:
        """Each is drawn with the rig that it was recorded on."""
        from franka_sim.apps.recording.datasets.episode import Episode

        while file := PendingFile.oldest(dataset.pending_folder()):
            try:
                with self._guarded(), contextlib.ExitStack() as opened:
                    opened.callback(file.close)
                    header = file.header()
                    dataset.next_index(cast(Info, header.plan.info))
                    opened.callback((cameras := _cameras_of(header.plan.rig)).close)
                    opened.callback((episode := Episode.resumed(dataset, cameras, header, file)).close)
                    while episode.drawn < episode.frames:
                        yield Resumed(str(file.path), episode.frames - episode.drawn, None)
                        episode.draw(_SLICE)
                    saved = episode.save(header.cut_short)
            except (ValueError, LookupError, SetupError, Refused) as error:
                cause = str(error).removeprefix("repo_id: ").partition("\n")[0]
                problem = f"the episode that waits in {file.path} cannot be saved: {cause}"
                raise Invalid("repo_id", f"{problem}. To go on without it, move that file away") from None
            yield Resumed(str(file.path), 0, saved.episode_index)
            if file.path.exists():  # it cannot be removed, and would be found again
                return

    def _new_dataset(self, repo_id: str) -> "Dataset":
        from franka_sim.apps.recording.datasets.lerobot import Dataset

        return Dataset(self._folder, repo_id)

    def _chosen(self, request: RecordStart) -> dict[str, tuple[int, int]]:
        """The cameras to record, with their videos' sizes."""
        known = self._scenery.camera_links
        usual = [name for name in known if name in self._scenery.config.scene.cameras or name not in BASE_CAMERAS]
        names = usual if request.cameras is None else request.cameras
        chosen = {name: self._cameras.size(name, *request.asked) for name in names}
        for name, size in chosen.items():
            one_of("cameras", name, known)
            require_gl()
            if odd := [side for side, pixels in zip(("width", "height"), size, strict=True) if pixels % 2]:
                raise Invalid(odd[0], "H.264 needs an even number")
        return chosen

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Refused(507, "CannotWrite", f"cannot write under {self._folder}: {error.strerror or error}") from None


def _cameras_of(rig: dict[str, object]) -> CameraRenderer:
    return CameraRenderer(Scenery(import_rig(rig), textured=True))
