"""One episode on its way into a dataset. Its rows are kept as they come, and its images drawn when there is time."""

import functools
import importlib.metadata
import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import cast

from pydantic import TypeAdapter

from franka_sim.apps.recording.datasets.info import Info
from franka_sim.apps.recording.datasets.lerobot import Dataset
from franka_sim.apps.recording.datasets.video import Film, Video
from franka_sim.server.ipc.messages.datasets import BeginEpisode, CutShort, SavedEpisode
from franka_sim.server.ipc.messages.view import EpisodeAbout, EpisodeRow
from franka_sim.server.ipc.pending import Header, PendingFile
from franka_sim.world.sensors.cameras import CameraRenderer

_read_row = TypeAdapter(EpisodeRow).validate_json


class Episode:
    """A frame is one row's observation, with the next row's set-points as its action.

    The rows are all that it needs: after an error or an interrupt in a video, it draws them again.
    """

    def __init__(self, dataset: Dataset, cameras: CameraRenderer, begin: BeginEpisode) -> None:
        self._dataset, self._cameras, self._plan, self._about = dataset, cameras, begin.plan, begin.about
        self._uuid, self._rows = begin.uuid, list[bytes]()
        self._file: PendingFile | None = None
        self._videos: dict[str, Video] = {}
        self._films: dict[str, Film] | None = None
        self.drawn, self._is_torn = 0, False

    @classmethod
    def resumed(cls, dataset: Dataset, cameras: CameraRenderer, header: Header, file: PendingFile) -> "Episode":
        episode = cls(dataset, cameras, BeginEpisode(header.plan, cast(EpisodeAbout, header.about), header.uuid))
        episode._rows, episode._file = file.rows(header), file
        return episode

    @property
    def frames(self) -> int:
        return max(0, len(self._rows) - 1)

    def add(self, rows: Iterable[bytes]) -> None:
        self._rows += rows

    def draw(self, seconds: float = math.inf) -> None:
        """Draws and encodes frames for about that long, and at least one if any is left."""
        plan, cameras, deadline = self._plan, self._cameras, time.monotonic() + seconds
        if self._is_torn:
            self._drop_videos()
        self._is_torn = True
        try:
            for key, (name, depth) in () if self._videos else plan.videos.items():
                self._videos[key] = Video(self._dataset.scratch_file(), *plan.sizes[name], plan.fps, depth)
            while self._videos and self.drawn < self.frames:
                seen = _read_row(self._rows[self.drawn]).instant
                cameras.scenery.show(seen.positions, seen.appearance)
                for key, (name, depth) in plan.videos.items():
                    self._videos[key].add((cameras.depth if depth else cameras.colour)(name, *plan.sizes[name]))
                self.drawn += 1
                if time.monotonic() > deadline:
                    break
        except OSError:
            self._drop_videos()  # which frees a full disk
            raise
        self.drawn, self._is_torn = self.drawn if self._videos else self.frames, False

    def keep(self, cut_short: CutShort | None) -> str:
        """Writes its rows beside the dataset, where they wait if this process does not save them. Returns the file."""
        if not self._file:
            header = Header(self._uuid, len(self._rows), self._plan, dict(self._about), cut_short)
            self._file = PendingFile.write(self._dataset.pending_folder(), header, self._rows)
        return str(self._file.path)

    def save(self, cut_short: CutShort | None) -> SavedEpisode:
        """Adds it to its dataset. After an error, it may be called again."""
        if self._films is None:
            self.draw()
            self._is_torn = True
            self._films = {key: video.finish() for key, video in self._videos.items()}
        scene, success = self._about["scene"], _read_row(self._rows[-1]).success
        remarks = {"seed": scene["seed"], "success": success, "resets": 0, **self._about}
        remarks |= {"cut_short": cut_short, "uuid": self._uuid, "versions": _versions(scene["physics"])}
        plan = self._plan
        index = self._dataset.save(cast(Info, plan.info), plan.task, self._columns(), self._films, remarks)
        self.discard()
        return SavedEpisode(index, success)

    def discard(self) -> None:
        if self._file:
            self._file.remove()
        self.close()

    def close(self) -> None:
        """What `keep` has written stays."""
        self._drop_videos()
        if self._file:
            self._file.close()
        self._file = None

    def _columns(self) -> dict[str, list[Sequence[float] | float]]:
        columns: dict[str, list[Sequence[float] | float]] = defaultdict(list)
        for seen, row in itertools.pairwise(map(_read_row, self._rows)):
            for key, field in self._plan.vectors.items():
                columns[key].append(getattr(seen if key.startswith("observation.") else row, field))
            columns["next.reward"].append(float(bool(row.success)))
            columns["next.done"].append(False)
            columns["sim_time"].append(seen.instant.time)
        columns["next.done"][-1] = True
        return columns

    def _drop_videos(self) -> None:
        videos, self._videos, self._films, self.drawn = self._videos, {}, None, 0
        for video in videos.values():
            video.close()


@functools.cache
def _versions(physics: str) -> dict[str, str]:
    engine = ["genesis-world"] if physics == "genesis" else []
    return {name: importlib.metadata.version(name) for name in ("franka-rig-sim", "mujoco", *engine)}
