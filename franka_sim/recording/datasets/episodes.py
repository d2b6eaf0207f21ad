"""The worker behind /record: turns an episode's rows into frames of a dataset."""

import contextlib
import functools
import importlib.metadata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

from franka_sim._util.extras import require
from franka_sim._util.schema import Invalid, one_of
from franka_sim.api.errors import Refused
from franka_sim.api.requests import RecordStart
from franka_sim.ipc.dispatcher import Handler
from franka_sim.ipc.messages.datasets import (
    AddRows,
    BeginEpisode,
    DiscardEpisode,
    EpisodePlan,
    FinishEpisode,
    PlanEpisode,
    SavedEpisode,
    SaveEpisode,
)
from franka_sim.ipc.messages.view import EpisodeRow
from franka_sim.recording.datasets.info import SET_POINTS, Info, feature, new_info
from franka_sim.scene.export import import_rig
from franka_sim.sensors.cameras import CameraRenderer
from franka_sim.sensors.gl import require_gl
from franka_sim.sensors.mounts import BASE_CAMERAS
from franka_sim.sensors.scenery import Scenery

if TYPE_CHECKING:
    from franka_sim.recording.datasets.lerobot import Dataset
    from franka_sim.recording.datasets.video import Video

_KEPT_DATASETS = 16  # whose files need not be read again
_VECTORS = {"observation.state": "state", "observation.effort": "effort", "action": "action"}


class EpisodeWriter:
    """Gathers one episode at a time: it keeps the rows' numbers, and draws and encodes each camera's frames.

    Nothing reaches the dataset before `save`.
    """

    def __init__(self, rig: dict[str, object], folder: str) -> None:
        require("datasets", "recording a dataset")
        self._scenery, self._folder = Scenery(import_rig(rig), textured=True), Path(folder)
        self._cameras = CameraRenderer(self._scenery)
        self._open = contextlib.ExitStack()
        self._dataset = functools.lru_cache(_KEPT_DATASETS)(self._new_dataset)
        self._videos: dict[str, Video] = {}
        self._columns: dict[str, list[list[float] | float]] = defaultdict(list)
        self._last: EpisodeRow | None = None

    def handlers(self) -> list[Handler]:
        return [
            PlanEpisode.handled_by(self.plan),
            BeginEpisode.handled_by(self.begin),
            AddRows.handled_by(self.add),
            FinishEpisode.handled_by(lambda _: self.finish()),
            SaveEpisode.handled_by(lambda _: self.save()),
            DiscardEpisode.handled_by(lambda _: self.discard()),
        ]

    def plan(self, message: PlanEpisode) -> EpisodePlan:
        """Checks the request and its dataset, and leaves an earlier episode as it is."""
        from franka_sim.recording.datasets.video import video_feature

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
            index = dataset.next_index(info)
        return EpisodePlan(request.repo_id, task, str(dataset.root), index, sizes, fps, videos, vectors, dict(info))

    def begin(self, message: BeginEpisode) -> None:
        """Drops the frames so far."""
        from franka_sim.recording.datasets.video import Video

        self.discard()
        self._plan = plan = message.plan
        self._about = message.about
        with self._guarded():
            for key, (name, depth) in plan.videos.items():
                file = self._dataset(plan.repo_id).scratch_file()
                self._videos[key] = video = Video(file, *plan.sizes[name], plan.fps, depth)
                self._open.callback(video.close)

    def add(self, message: AddRows) -> int:
        """A frame is one row's observation, with the next row's set-points as its action. Returns the frames so far."""
        with self._guarded():
            for row in message.rows:
                seen, self._last = self._last, row
                if seen is None:
                    continue
                frame: dict[str, list[float] | float] = {
                    key: getattr(seen if key.startswith("observation.") else row, field)
                    for key, field in self._plan.vectors.items()
                }
                frame |= {"next.reward": float(bool(row.success)), "next.done": False, "sim_time": seen.instant.time}
                for name, value in frame.items():
                    self._columns[name].append(value)
                self._scenery.show(seen.instant.positions, seen.instant.appearance)
                for key, (name, depth) in self._plan.videos.items():
                    draw = self._cameras.depth if depth else self._cameras.colour
                    self._videos[key].add(draw(name, *self._plan.sizes[name]))
        return len(self._columns["action"])

    def finish(self) -> None:
        """Completes the videos, after the last row."""
        with self._guarded():
            self._films = {key: video.finish() for key, video in self._videos.items()}

    def save(self) -> SavedEpisode:
        """Adds the episode to its dataset. After a refusal, it may be called again."""
        assert self._last
        plan, scene, success = self._plan, self._about["scene"], self._last.success
        self._columns["next.done"][-1] = True
        remarks = {"seed": scene["seed"], "success": success, "resets": 0, **self._about}
        remarks["versions"] = _versions(scene["physics"])
        with self._guarded():
            dataset = self._dataset(plan.repo_id)
            index = dataset.save(cast(Info, plan.info), plan.task, self._columns, self._films, remarks)
        self.discard()
        return SavedEpisode(index, success)

    def discard(self) -> None:
        self._open.close()
        self._videos, self._columns, self._last = {}, defaultdict(list), None

    def close(self) -> None:
        self.discard()
        self._cameras.close()

    def _new_dataset(self, repo_id: str) -> "Dataset":
        from franka_sim.recording.datasets.lerobot import Dataset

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


@functools.cache
def _versions(physics: str) -> dict[str, str]:
    engine = ["genesis-world"] if physics == "genesis" else []
    return {name: importlib.metadata.version(name) for name in ("franka-rig-sim", "mujoco", *engine)}
