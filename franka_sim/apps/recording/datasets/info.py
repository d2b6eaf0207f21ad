"""meta/info.json of a LeRobot v3 dataset: its frame rate, its totals, and the type and shape of each feature."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

from franka_sim.apps.recording.datasets.folder import CHUNK, DATA, VIDEO

SET_POINTS = "set_points"
"""The column that has them where `action` is the caller's own."""
COUNTERS = ("frame_index", "episode_index", "index", "task_index")
"""The columns that LeRobot has in every dataset, beside `timestamp`."""


class Feature(TypedDict):
    """A column or a video. `names` has one for each number of a vector, or for each axis of an image."""

    dtype: str
    shape: list[int]
    names: list[str] | None
    info: NotRequired[dict[str, object]]


class FileLayout(TypedDict):
    codebase_version: str
    chunks_size: int
    data_path: str
    video_path: str


class Totals(TypedDict):
    total_episodes: int
    total_frames: int
    total_tasks: int


class Info(FileLayout, Totals):
    """A user's own keys may stand beside these, and are kept."""

    robot_type: str
    fps: int
    splits: dict[str, str]
    data_files_size_in_mb: int
    video_files_size_in_mb: int
    features: dict[str, Feature]


LAYOUT = FileLayout(codebase_version="v3.0", chunks_size=CHUNK, data_path=DATA, video_path=VIDEO)


def feature(dtype: str, names: list[str] | None = None) -> Feature:
    """A vector with those names, or else one number."""
    return {"dtype": dtype, "shape": [len(names) if names else 1], "names": names}


def new_info(robot_type: str, fps: int, features: Mapping[str, Feature]) -> Info:
    """That of a dataset without episodes."""
    return {
        **LAYOUT,
        "robot_type": robot_type,
        **Totals(total_episodes=0, total_frames=0, total_tasks=0),
        "fps": fps,
        "splits": {},
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "features": {**features, "timestamp": feature("float32"), **{name: feature("int64") for name in COUNTERS}},
    }
