"""meta/info.json of a LeRobot v3 dataset: its frame rate, its totals, and the type and shape of each feature."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, NotRequired, TypedDict, cast

from annotated_types import Gt

from franka_sim._util.schema import Seed, parse
from franka_sim.apps.recording.datasets.folder import CHUNK, DATA, INFO, VIDEO, Folder

SET_POINTS = "set_points"
"""The column of the set-points, in a dataset whose `action` is the caller's own."""
COUNTERS = ("frame_index", "episode_index", "index", "task_index")
"""The columns that LeRobot has in every dataset, beside `timestamp`."""
LAYOUT = {"codebase_version": "v3.0", "chunks_size": CHUNK, "data_path": DATA, "video_path": VIDEO}


class Feature(TypedDict):
    """A column or a video. `names` has one for each number of a vector, or for each axis of an image."""

    dtype: str
    shape: list[int]
    names: list[str] | None
    info: NotRequired[dict[str, object]]


class Info(TypedDict):
    """The keys of the file that are read here. A user's own may stand beside them, and are kept."""

    fps: int
    total_episodes: int
    total_frames: int
    splits: dict[str, str]
    features: dict[str, Feature]


@dataclass(frozen=True)
class _Feature:
    dtype: str
    shape: list[int]


@dataclass(frozen=True)
class _Essentials:
    """What any info.json must have, whichever program wrote it."""

    total_episodes: Seed
    fps: Annotated[float, Gt(0)]
    features: dict[str, _Feature]


def read_info(folder: Folder) -> Info:
    with folder.reading(INFO) as path:
        info: Info = json.loads(path.read_bytes())
        parse(_Essentials, info)
    return info


def feature(dtype: str, names: list[str] | None = None) -> Feature:
    """A vector with those names, or else one number."""
    return {"dtype": dtype, "shape": [len(names) if names else 1], "names": names}


def new_info(robot_type: str, fps: int, features: Mapping[str, Feature]) -> Info:
    """The file's content for a dataset without episodes."""
    counters = {"timestamp": feature("float32"), **{name: feature("int64") for name in COUNTERS}}
    info = {**LAYOUT, "robot_type": robot_type, "total_episodes": 0, "total_frames": 0, "total_tasks": 0, "fps": fps}
    info |= {"splits": {}, "data_files_size_in_mb": 100, "video_files_size_in_mb": 200}
    return cast(Info, info | {"features": {**features, **counters}})
