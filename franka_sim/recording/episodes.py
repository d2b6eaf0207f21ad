"""The worker behind /record: turns an episode's rows into frames of a dataset."""

import contextlib
import importlib.metadata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from franka_sim._extras import require
from franka_sim._schema import Invalid, one_of
from franka_sim.rig.portable import import_rig
from franka_sim.viewing.cameras import Cameras
from franka_sim.viewing.gl import require_gl
from franka_sim.viewing.scenery import Scenery
from franka_sim.wire.channel import Refused

_VECTORS = {"observation.state": "state", "observation.effort": "effort", "action": "action"}


class EpisodeWriter:
    def __init__(self, rig: Any, folder: str) -> None:
        require("datasets", "recording a dataset")
        self._scenery, self._folder = Scenery(import_rig(rig)), Path(folder)
        self._cameras = Cameras(self._scenery)
        self._open = contextlib.ExitStack()

    def begin(self, request: Any, names: dict[str, list[str]]) -> dict[str, Any]:
        from franka_sim.recording.lerobot import Dataset, feature
        from franka_sim.recording.video import Video, video_feature

        self._open.close()
        config, self._size, fps = self._scenery.config, (request["width"], request["height"]), request["fps"]
        self._task: str = request["task"] or (config.scene.task.description if config.scene.task else "")
        if not self._task:
            raise Invalid("task", "it is missing, and the scene describes none")
        keys = {name: f"observation.images.{name}" for name in self._chosen(request)}
        features = {key: feature("float32", names[column]) for key, column in _VECTORS.items()}
        features |= {"next.reward": feature("float32"), "next.done": feature("bool"), "sim_time": feature("float64")}
        features |= {key: video_feature(*self._size, fps) for key in keys.values()}
        with self._guarded():
            self._dataset = dataset = Dataset(
                self._folder, request["repo_id"], f"franka-{config.preset.name}", fps, features
            )
            self._open.callback(dataset.close)
            self._videos = {name: (key, Video(dataset.draft(key), *self._size, fps)) for name, key in keys.items()}
            for _, video in self._videos.values():
                self._open.callback(video.close)
        self._columns: dict[str, list[Any]] = defaultdict(list)
        self._last: Any = None
        self._jumps = 0
        return {
            "repo_id": request["repo_id"],
            "task": self._task,
            "root": str(dataset.root),
            "episode_index": dataset.index,
        }

    def describe(self, about: Any) -> None:
        self._about = about

    def add(self, rows: list[Any]) -> int:
        """A frame is one row's observation, with the next row's set-points as its action. Returns the frames so far."""
        with self._guarded():
            for row in rows:
                seen, self._last = self._last, row
                if seen is None:
                    continue
                self._jumps += row["resets"] - seen["resets"]
                frame = {
                    "observation.state": seen["state"],
                    "observation.effort": seen["effort"],
                    "action": row["action"],
                }
                frame |= {"next.reward": float(bool(row["success"])), "next.done": False, "sim_time": seen["time"]}
                for name, value in frame.items():
                    self._columns[name].append(value)
                self._scenery.show(seen["positions"], seen["looks"])
                for name, (_, video) in self._videos.items():
                    video.add(self._cameras.colour(name, *self._size))
        return len(self._columns["action"])

    def finish(self, save: bool) -> bool | None:
        """Returns whether the task was solved at the end."""
        success: bool | None = self._last["success"] if save else None
        with self._guarded():
            if save:
                self._columns["next.done"][-1] = True
                engine = ["genesis-world"] if self._about["scene"]["physics"] == "genesis" else []
                versions = {name: importlib.metadata.version(name) for name in ("franka-rig-sim", "mujoco", *engine)}
                notes = {
                    "seed": self._about["scene"]["seed"],
                    "success": success,
                    "resets": self._jumps,
                    **self._about,
                    "versions": versions,
                }
                self._dataset.save(
                    self._task, self._columns, {key: video.finish() for key, video in self._videos.values()}, notes
                )
            self._open.close()
        return success

    def _chosen(self, request: Any) -> list[str]:
        known = self._scenery.camera_links
        usual = [name for name in known if name in self._scenery.config.scene.cameras or not name.startswith("base_")]
        chosen: list[str] = usual if request["cameras"] is None else request["cameras"]
        for name in chosen:
            one_of("cameras", name, known)
            require_gl()
            if odd := [side for side in ("width", "height") if request[side] % 2]:
                raise Invalid(odd[0], "H.264 needs an even number")
        return chosen

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with contextlib.suppress(OSError):
                self._open.close()
            raise Refused(507, "CannotWrite", f"cannot write under {self._folder}: {error.strerror or error}") from None
