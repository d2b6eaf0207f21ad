"""An episode's videos are whole, whatever has interrupted their drawing."""

from types import SimpleNamespace
from unittest import mock

import av
import numpy as np
import pytest

from franka_sim.apps.recording.datasets.episode import Episode
from franka_sim.apps.recording.datasets.info import feature, new_info
from franka_sim.apps.recording.datasets.lerobot import Dataset
from franka_sim.apps.recording.datasets.video import Video, video_feature
from franka_sim.server.ipc.messages.datasets import BeginEpisode, EpisodePlan
from franka_sim.server.ipc.messages.view import EpisodeRow, Instant
from franka_sim.server.ipc.pending import row_line

VIDEOS = {f"observation.images.{name}": (name, False) for name in "ab"}
COLUMNS = {"action": feature("float32", ["x"]), "next.reward": feature("float32"), "next.done": feature("bool")}
FEATURES = COLUMNS | {"sim_time": feature("float64")} | dict.fromkeys(VIDEOS, video_feature(16, 16, 30))
LEVELS = [20, 60, 100, 140, 180]


class Cameras:
    """Each image has its row's level. The fourth fails, which is between the cameras of one frame."""

    def __init__(self, failure):
        self.scenery, self.failure, self.images = SimpleNamespace(show=self.show), failure, 0

    def show(self, positions, _, shot):
        self.level = positions[0]

    def colour(self, name, width, height):
        self.images += 1
        if self.images == 4:
            raise self.failure
        return np.full((height, width, 3), self.level, np.uint8)


def interrupted(tmp_path, failure):
    dataset, info, sizes = Dataset(tmp_path, "d"), new_info("arm", 30, FEATURES), dict.fromkeys("ab", (16, 16))
    plan = EpisodePlan("d", "Wait.", "", dataset.next_index(info), sizes, 30, VIDEOS, {"action": "action"}, info, {})
    episode = Episode(dataset, Cameras(failure), BeginEpisode(plan, {"scene": {"seed": 0, "physics": "mujoco"}}, "1"))
    episode.rows += (
        row_line(EpisodeRow(Instant(0, [level], [], None), [], [], [level], None, [], [])) for level in LEVELS
    )
    with pytest.raises(failure):
        episode.draw()
    return episode


def assert_saves_every_frame_once(episode):
    assert episode.save("close").episode_index == 0
    for key in VIDEOS:
        with av.open(episode.dataset.root / f"videos/{key}/chunk-000/file-000.mp4") as video:
            levels = [frame.to_ndarray(format="rgb24").mean() for frame in video.decode()]
        assert levels == pytest.approx(LEVELS[:-1], abs=3)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_after_a_failure_between_two_cameras_every_frame_is_in_every_video_once(tmp_path, failure):
    assert_saves_every_frame_once(interrupted(tmp_path, failure))


def test_finished_videos_that_are_dropped_only_in_part_are_drawn_again(tmp_path):
    episode = interrupted(tmp_path, OSError)
    with mock.patch.object(Dataset, "save", side_effect=OSError), pytest.raises(OSError):
        episode.save("close")
    close = Video.close

    def close_and_interrupt(video):
        close(video)
        raise KeyboardInterrupt

    with mock.patch.object(Video, "close", close_and_interrupt), pytest.raises(KeyboardInterrupt):
        episode.draw()
    assert_saves_every_frame_once(episode)
