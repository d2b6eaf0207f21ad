"""A dataset's quantiles, against NumPy's over all of its frames."""

import json
import shutil

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from support.process import ROOT

from franka_sim.apps.recording.datasets import quantiles
from franka_sim.apps.recording.datasets.folder import INFO, NOTES, PIXELS, STATS
from franka_sim.apps.recording.datasets.info import COUNTERS, feature, new_info
from franka_sim.apps.recording.datasets.lerobot import Dataset
from franka_sim.apps.recording.datasets.quantiles import MOST_VALUES, Tally
from franka_sim.apps.recording.datasets.statistics import QUANTILES
from franka_sim.apps.recording.datasets.video import Video, video_feature

SHARES = list(QUANTILES.values())
COLOUR, DEPTH = "observation.images.front", "observation.images.front_depth"
VIDEOS = {COLOUR: video_feature(64, 64, 30), DEPTH: video_feature(64, 64, 30, depth=True)}
WANTED = new_info("arm", 30, {"action": feature("float32", ["a", "b"]), "next.done": feature("bool"), **VIDEOS})
RELEASED = sorted(path.parents[1] for path in ROOT.glob("tests/released/*/files/datasets/**/meta/info.json"))


def add(dataset, level, length=6, info=WANTED):
    """An episode whose numbers lie around the level, and whose pixels have it."""
    dataset.next_index(info)
    random, columns, videos = np.random.default_rng(level), {}, {}
    for name, each in info["features"].items():
        if each["dtype"] == "video":
            height, width, channels = each["shape"]
            videos[name] = video = Video(dataset.scratch_file(), width, height, info["fps"], channels == 1)
            image = np.full((height, width, 3), level, np.uint8)
            for _ in range(length):
                video.add(image if channels == 3 else image[..., 0].astype(np.uint16) * 10)
        elif name not in ("timestamp", *COUNTERS):
            columns[name] = random.normal(level, 1, (length, *each["shape"]) if each["names"] else length)
    dataset.save(info, "Wait.", columns, {name: video.finish() for name, video in videos.items()}, {})
    for video in videos.values():
        video.close()


def stored(root, name):
    stats = json.loads((root / STATS).read_bytes())[name]
    return np.array([stats[kind] for kind in QUANTILES]).reshape(len(QUANTILES), -1)


def assert_columns_are_numpys(root):
    table = pq.read_table(root / "data")
    for name in table.column_names:
        values = np.array(table[name].to_pylist(), float).reshape(len(table), -1)
        assert stored(root, name) == pytest.approx(np.quantile(values, SHARES, axis=0), rel=1e-12, abs=1e-12), name


@pytest.mark.parametrize("frames", [1, 2, 1000, 400_000])
@pytest.mark.parametrize("kind", ["normal", "rising", "two values", "outlier"])
def test_a_tally_is_exact_while_it_has_room_and_within_its_bound_beyond(kind, frames):
    random = np.random.default_rng(0)
    values = {
        "normal": random.normal(size=frames),
        "rising": np.arange(frames, dtype=float),
        "two values": random.choice([0.0, 0.08], frames),
        "outlier": np.append(random.normal(size=frames - 1), 1e30),
    }[kind]
    tally = Tally()
    for part in np.array_split(values, 20):
        tally = tally.plus(part)
    is_exact = len(np.unique(values)) <= MOST_VALUES
    bound = 0 if is_exact else 2 * np.ptp(values[values < 1e30]) / MOST_VALUES
    assert tally.quantiles(SHARES) == pytest.approx(np.quantile(values, SHARES), rel=1e-12, abs=bound)
    assert len(tally.values) <= MOST_VALUES and tally.counts.sum() == frames


def test_writers_that_take_turns_store_those_of_all_frames_and_read_each_file_once(tmp_path, monkeypatch):
    writers, read, read_table = [Dataset(tmp_path, "d") for _ in range(2)], [], quantiles.read_table
    monkeypatch.setattr(quantiles, "read_table", lambda path: read.append(path) or read_table(path))
    for turn, (level, length) in enumerate([(20, 3), (100, 15), (220, 4), (60, 2)]):
        add(writers[turn % 2], level, length)
        assert_columns_are_numpys(tmp_path / "d")
    assert len(read) == len(set(read)) == 3
    assert stored(tmp_path / "d", COLOUR)[:, 0] * 255 == pytest.approx([20, 20, 100, 220, 220])
    assert stored(tmp_path / "d", DEPTH)[:, 0] == pytest.approx([200, 200, 1000, 2200, 2200])


@pytest.mark.parametrize("content", [None, b"", b"[1]", b'{"counts": {}}'])
def test_histograms_that_are_not_stored_come_from_the_videos(tmp_path, content):
    root = tmp_path / "d"
    for level, length in [(20, 3), (100, 15), (220, 4)]:
        add(Dataset(tmp_path, "d"), level, length)
    (root / PIXELS).unlink() if content is None else (root / PIXELS).write_bytes(content)
    add(Dataset(tmp_path, "d"), 60, 2)
    assert stored(root, COLOUR)[:, 0] * 255 == pytest.approx([20, 20, 100, 220, 220], abs=2)
    assert stored(root, DEPTH)[:, 0] == pytest.approx([200, 200, 1000, 2200, 2200])


def test_a_dataset_that_is_replaced_under_its_writer_is_counted_anew(tmp_path):
    dataset = Dataset(tmp_path, "d")
    add(dataset, 20)
    shutil.rmtree(dataset.root)
    add(Dataset(tmp_path, "d"), 100)
    add(dataset, 200)
    assert_columns_are_numpys(dataset.root)


@pytest.mark.parametrize("source", RELEASED, ids=lambda path: f"{path.relative_to(ROOT).parts[2]}-{path.name}")
def test_a_released_dataset_gets_them_with_its_next_episode(tmp_path, source):
    root = shutil.copytree(source, tmp_path / "d")
    info = json.loads((root / INFO).read_bytes())
    add(Dataset(tmp_path, "d"), 3, 2, info)
    assert_columns_are_numpys(root)
    assert json.loads((root / NOTES).read_bytes())["version"] == 2
    for folder in root.glob("videos/*"):
        if info["features"][folder.name]["shape"][2] == 3:
            images = []
            for path in folder.glob("*/*.mp4"):
                with av.open(path) as file:
                    images += [frame.to_ndarray(format="rgb24")[::8, ::8] for frame in file.decode()]
            direct = np.quantile(np.reshape(images, (-1, 3)), SHARES, axis=0, method="inverted_cdf")
            assert stored(root, folder.name) * 255 == pytest.approx(direct, abs=3)
