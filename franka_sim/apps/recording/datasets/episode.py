"""One episode on its way into a dataset. Its rows are kept as they come, and its images drawn when there is time."""

import functools
import importlib.metadata
import itertools
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from pydantic import TypeAdapter

from franka_sim.apps.recording.datasets.info import Info
from franka_sim.apps.recording.datasets.lerobot import Dataset
from franka_sim.apps.recording.datasets.video import Video
from franka_sim.server.ipc.messages.datasets import BeginEpisode, CutShort, SavedEpisode
from franka_sim.server.ipc.messages.view import EpisodeRow
from franka_sim.server.ipc.pending import Header, PendingFile
from franka_sim.world.sensors.cameras import CameraRenderer
from franka_sim.world.sensors.scenery import Shot

_read_row = TypeAdapter(EpisodeRow).validate_json


@dataclass
class Episode:
    """An episode being recorded. A frame is one row's observation, with the next row's set-points as its action.

    The rows are all that it needs: after an error or an interrupt in a video, it draws them again.
    """

    dataset: Dataset
    cameras: CameraRenderer
    begin: BeginEpisode
    rows: list[bytes] = field(default_factory=list)
    file: PendingFile | None = None  # where the rows wait, once `keep` has written them
    drawn: int = 0  # frames
    _videos: dict[str, Video] = field(default_factory=dict)
    _is_finished: bool = False  # whether the videos are complete
    _is_torn: bool = False  # whether the videos may lack a part of what `drawn` counts

    @property
    def frames(self) -> int:
        return max(0, len(self.rows) - 1)

    def draw(self, seconds: float = math.inf) -> None:
        """Draws and encodes frames for about that long, and at least one if any is left."""
        plan = self.begin.plan
        deadline = time.monotonic() + seconds
        if self._is_torn:
            self._drop_videos()
        self._is_torn = True
        try:
            for key, (name, depth) in () if self._videos else plan.videos.items():
                self._videos[key] = Video(self.dataset.scratch_file(), *plan.sizes[name], plan.fps, depth)
            while self._videos and self.drawn < self.frames:
                row = _read_row(self.rows[self.drawn])
                seen = row.pictured or row.instant
                self.cameras.scenery.show(seen.positions, seen.appearance, Shot(seen.time, row.seed))
                for key, (name, depth) in plan.videos.items():
                    take = self.cameras.depth if depth else self.cameras.colour
                    self._videos[key].add(take(name, *plan.sizes[name]))
                self.drawn += 1
                if time.monotonic() > deadline:
                    break
        except OSError:
            self._drop_videos()  # which frees a full disk
            raise
        self.drawn = self.frames if not self._videos else self.drawn
        self._is_torn = False

    def keep(self, cut_short: CutShort | None) -> str:
        """Writes its rows beside the dataset, where they wait if this process does not save them. Returns the file."""
        if not self.file:
            header = Header(self.begin.uuid, len(self.rows), self.begin.plan, dict(self.begin.about), cut_short)
            self.file = PendingFile.write(self.dataset.pending_folder(), header, self.rows)
        return str(self.file.path)

    def save(self, cut_short: CutShort | None) -> SavedEpisode:
        """Adds it to its dataset. After an error, it may be called again."""
        if not self._is_finished:
            self.draw()
            self._is_torn = True
            self._videos = {key: video.finish() for key, video in self._videos.items()}
            self._is_finished = True
        scene = self.begin.about["scene"]
        success = _read_row(self.rows[-1]).success
        remarks = {"seed": scene["seed"], "success": success, "resets": 0, **self.begin.about}
        remarks |= {"cut_short": cut_short, "uuid": self.begin.uuid, "versions": _versions(scene["physics"])}
        plan = self.begin.plan
        index = self.dataset.save(cast(Info, plan.info), plan.task, self._columns(), self._videos, remarks)
        self.discard()
        return SavedEpisode(index, success)

    def discard(self) -> None:
        if self.file:
            self.file.remove()
        self.close()

    def close(self) -> None:
        """Frees its videos and its lock. The file that `keep` has written stays."""
        self._drop_videos()
        if self.file:
            self.file.close()
        self.file = None

    def _columns(self) -> dict[str, list[Sequence[float] | float]]:
        columns: dict[str, list[Sequence[float] | float]] = defaultdict(list)
        for seen, row in itertools.pairwise(map(_read_row, self.rows)):
            for key, name in self.begin.plan.vectors.items():
                source = seen if key.startswith("observation.") else row
                columns[key].append(source.sensed.get(name) or getattr(source, name))
            columns["next.reward"].append(float(bool(row.success)))
            columns["next.done"].append(False)
            columns["sim_time"].append(seen.instant.time)
        columns["next.done"][-1] = True
        return columns

    def _drop_videos(self) -> None:
        self._is_finished = False
        self.drawn = 0
        while self._videos:
            self._videos.popitem()[1].close()


@functools.cache
def _versions(physics: str) -> dict[str, str]:
    engine = ["genesis-world"] if physics == "genesis" else []
    return {name: importlib.metadata.version(name) for name in ("franka-rig-sim", "mujoco", *engine)}
