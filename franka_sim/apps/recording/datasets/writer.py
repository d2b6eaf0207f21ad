"""The worker behind /record: turns an episode's rows into frames of a dataset."""

import contextlib
import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from franka_sim._util.errors import SetupError
from franka_sim._util.files.volumes import check_lasting
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.errors import Refused
from franka_sim.api.requests import RecordStart
from franka_sim.apps.recording.datasets.episode import Episode
from franka_sim.apps.recording.datasets.info import SET_POINTS, Info, feature, new_info
from franka_sim.apps.recording.datasets.lerobot import Dataset
from franka_sim.apps.recording.datasets.video import video_feature
from franka_sim.server.ipc.dispatcher import Handler
from franka_sim.server.ipc.messages import datasets as messages
from franka_sim.server.ipc.messages.datasets import BeginEpisode, CutShort, EpisodePlan, Progress, Resumed, SavedEpisode
from franka_sim.server.ipc.messages.view import EpisodeAbout
from franka_sim.server.ipc.pending import PendingFile
from franka_sim.world.scene.export import import_rig
from franka_sim.world.sensors.cameras import CameraRenderer
from franka_sim.world.sensors.gl import require_gl
from franka_sim.world.sensors.mounts import BASE_CAMERAS
from franka_sim.world.sensors.scenery import Scenery

_KEPT_DATASETS = 16  # whose files need not be read again
_SLICE = 0.2  # s of drawing in one call, so that the next rows need not wait long
_VECTORS = {"observation.state": "state", "observation.effort": "effort", "action": "action"}


class EpisodeWriter:
    """Gathers one episode at a time. Nothing reaches the dataset before `save`."""

    def __init__(self, rig: dict[str, object], folder: str, option: str = "--dataset-dir") -> None:
        """`option` is what sets the folder, for messages."""
        self._rig = rig
        self._folder = Path(folder)
        self._option = option
        self._cameras = _cameras_of(rig)
        self._dataset = functools.lru_cache(_KEPT_DATASETS)(functools.partial(Dataset, self._folder))
        self._episode: Episode | None = None
        self._resuming: tuple[str, Iterator[Resumed]] | None = None

    def handlers(self) -> list[Handler]:
        return [
            messages.ResumeEpisode.handled_by(lambda message: self.resume(message.repo_id)),
            messages.PlanEpisode.handled_by(self.plan),
            messages.BeginEpisode.handled_by(self.begin),
            messages.AddRows.handled_by(self.add),
            messages.DrawFrames.handled_by(lambda _: self.draw(_SLICE)),
            messages.SaveEpisode.handled_by(lambda message: self.save(message.cut_short)),
            messages.DiscardEpisode.handled_by(lambda _: self.discard()),
        ]

    def resume(self, repo_id: str) -> Resumed | None:
        """Does a slice of the work on the dataset's pending episodes. Returns None once there are none."""
        if not (self._resuming and self._resuming[0] == repo_id):
            self._resuming = repo_id, self._save_pending(self._dataset(repo_id))
        _, slices = self._resuming
        self._resuming = None  # so that a failure starts it anew
        if resumed := next(slices, None):
            self._resuming = repo_id, slices
        return resumed

    def plan(self, message: messages.PlanEpisode) -> EpisodePlan:
        """Checks the request and its dataset, and leaves an earlier episode as it is."""
        request = message.request
        config = self._cameras.scenery.config
        task = request.task or (str(config.scene.task.get("description", "")) if config.scene.task else "")
        if not task:
            raise Invalid("task", "it is missing, and the scene describes none")
        sizes = self._chosen(request)
        videos = {f"observation.images.{name}": (name, False) for name in sizes}
        for name in sizes if request.depth else ():
            if videos.setdefault(f"observation.images.{name}_depth", (name, True)) != (name, True):
                raise Invalid("depth", f"that of {name} would have the name of the camera {name}_depth; rename one")
        vectors = _VECTORS | ({"observation.end_effector": "end_effectors"} if request.end_effector else {})
        vectors |= {f"observation.{name}": name for name in message.sensed}
        if own := request.action_names:
            if len(set(own)) < len(own):
                raise Invalid("action_names", "each must be different")
            vectors |= {"action": "callers_action", SET_POINTS: "action"}
        names = message.columns | {"callers_action": request.action_names or []}
        features = {key: feature("float32", names[column]) for key, column in vectors.items()}
        features |= {"next.reward": feature("float32"), "next.done": feature("bool"), "sim_time": feature("float64")}
        features |= {key: video_feature(*sizes[name], request.fps, depth) for key, (name, depth) in videos.items()}
        info = new_info(f"franka-{config.preset.name}", request.fps, features)
        with self._guarded():
            dataset = self._dataset(request.repo_id)
            check_lasting(dataset.root, self._option)
            index = dataset.next_index(info)
        return EpisodePlan(
            request.repo_id, task, str(dataset.root), index, sizes, request.fps, videos, vectors, dict(info), self._rig
        )

    def begin(self, message: BeginEpisode) -> None:
        """Starts a new episode, and drops the frames of any open one."""
        self.discard()
        self._episode = Episode(self._dataset(message.plan.repo_id), self._cameras, message)

    @property
    def progress(self) -> Progress:
        episode = self._episode
        return Progress(episode.drawn, episode.frames - episode.drawn) if episode else Progress(0, 0)

    def add(self, message: messages.AddRows) -> None:
        assert self._episode
        self._episode.rows += message.rows

    def draw(self, seconds: float = math.inf) -> Progress:
        """Draws frames for about that long. After a refusal, it may be called again."""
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

    def _save_pending(self, dataset: Dataset) -> Iterator[Resumed]:
        """Saves the pending episodes slice by slice, each drawn with the rig that it was recorded on."""
        while file := PendingFile.oldest(dataset.pending_folder()):
            try:
                with self._guarded(), contextlib.ExitStack() as opened:
                    opened.callback(file.close)
                    header = file.header()
                    dataset.next_index(cast(Info, header.plan.info))
                    opened.callback((cameras := _cameras_of(header.plan.rig)).close)
                    begin = BeginEpisode(header.plan, cast(EpisodeAbout, header.about), header.uuid)
                    opened.callback((episode := Episode(dataset, cameras, begin, file.rows(header), file)).close)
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

    def _chosen(self, request: RecordStart) -> dict[str, tuple[int, int]]:
        """The cameras to record, with their videos' sizes."""
        scenery = self._cameras.scenery
        known = scenery.camera_links
        usual = [name for name in known if name in scenery.config.scene.cameras or name not in BASE_CAMERAS]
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
