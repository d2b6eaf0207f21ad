"""A dataset's files, without a server: damage, crashes, and what the first release wrote."""

import itertools
import json
import os
import shutil
from pathlib import Path

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

from franka_sim._util.schema import Invalid
from franka_sim.apps.recording.datasets import statistics
from franka_sim.apps.recording.datasets.actions import read_actions
from franka_sim.apps.recording.datasets.folder import INFO, NOTES, STATS, TASKS, episode_files
from franka_sim.apps.recording.datasets.info import feature, new_info
from franka_sim.apps.recording.datasets.lerobot import Dataset
from franka_sim.apps.recording.datasets.notes import Checksum
from franka_sim.apps.recording.datasets.video import Video, video_feature

KEY = "observation.images.front"
WANTED = new_info("arm", 30, {"action": feature("float32", ["a", "b"]), KEY: video_feature(16, 16, 30)})
FILES = [INFO, NOTES, STATS, TASKS, *episode_files(0, [KEY]), *episode_files(1, [KEY])]
pytestmark = pytest.mark.slow


def add(dataset, seed):
    dataset.next_index(WANTED)
    random, length = np.random.default_rng(seed), 3 + seed
    video = Video(dataset.scratch_file(), 16, 16, 30)
    try:
        for _ in range(length):
            video.add(random.integers(0, 256, (16, 16, 3), np.uint8))
        columns = {"action": random.normal(seed, 1, (length, 2))}
        return dataset.save(WANTED, f"cube {seed}", columns, {KEY: video.finish()}, {"seed": seed})
    finally:
        video.close()


def contents(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


def load(root, name):
    return json.loads((root / name).read_bytes())


def seeds(root):
    return [each["seed"] for each in load(root, NOTES)["episodes"]]


def without_checksums(root):
    """As the first release wrote it."""
    notes = load(root, NOTES)
    for episode in notes["episodes"]:
        episode.pop("files", None)
        episode.pop("uuid", None)
    (root / NOTES).write_text(json.dumps(notes))


@pytest.fixture
def dataset(tmp_path):
    dataset = Dataset(tmp_path, "d")
    assert [add(dataset, seed) for seed in range(2)] == [0, 1]
    return dataset


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


def other_content(path):
    """A file that its library still reads."""
    if path.suffix == ".json":
        path.write_text(json.dumps(dict.fromkeys(json.loads(path.read_bytes()), 1)))
    elif path.suffix == ".parquet":
        table = pq.read_table(path)
        pq.write_table(table.take([0] * (len(table) + 1)), path)
    else:
        with av.open(str(path), "w") as file:
            stream = file.add_stream("mpeg4", 30, width=16, height=16)
            file.mux([*stream.encode(av.VideoFrame(16, 16, "yuv420p")), *stream.encode()])


DAMAGE = {
    "missing": Path.unlink,
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "empty": rewrite(lambda data: b""),
    "cut in half": rewrite(lambda data: data[: len(data) // 2]),
    "zeroed": rewrite(lambda data: bytes(len(data))),
    "re-encoded": rewrite(lambda data: data.replace(b"a", b"\xe4")),
    "a list": rewrite(lambda data: b"[1]"),
    "an empty object": rewrite(lambda data: b"{}"),
    "nested": rewrite(lambda data: b"[" * 100_000),
    "other content": other_content,
}


@pytest.mark.parametrize("checksums", [True, False])
@pytest.mark.parametrize("damage", DAMAGE)
def test_any_damaged_file_is_refused_by_name_and_nothing_is_written(dataset, tmp_path, damage, checksums):
    root = dataset.root
    if not checksums:
        without_checksums(root)
    for name in FILES:
        assert dataset.next_index(WANTED) == 2
        whole = (root / name).read_bytes()
        DAMAGE[damage](root / name)
        before = contents(root)
        for each in (dataset, Dataset(tmp_path, "d")):
            with pytest.raises(Invalid, match=f"{root / name} is (missing|damaged).*restore the dataset"):
                each.next_index(WANTED)
        with pytest.raises(Invalid, match=name):
            dataset.save(WANTED, "task", {"action": [[0, 0]]}, {}, {})
        if (name, damage) != (NOTES, "missing"):  # without notes it is any LeRobot dataset, and its actions are whole
            with pytest.raises(Invalid, match=f"leader.dataset_path: .*{name}"):
                read_actions(root, int("file-001" in name))
        assert contents(root) == before
        shutil.rmtree(root / name, ignore_errors=True)
        (root / name).write_bytes(whole)
    assert add(dataset, 2) == 2


@pytest.mark.parametrize("name", FILES[4:7])
def test_one_flipped_bit_is_found(dataset, name):
    data = bytearray((dataset.root / name).read_bytes())
    data[len(data) // 2] ^= 1
    (dataset.root / name).write_bytes(data)
    with pytest.raises(Invalid, match=f"{name} is damaged .its checksum"):
        dataset.next_index(WANTED)


@pytest.mark.parametrize("checksums", [True, False])
@pytest.mark.parametrize("names", [[INFO], [NOTES], [INFO, NOTES], [INFO, NOTES, STATS, TASKS]])
@pytest.mark.parametrize("earlier", [0, 1])
def test_metadata_from_before_the_last_episode_never_costs_that_episode(tmp_path, earlier, names, checksums):
    root = tmp_path / "d"
    for seed in range(earlier + 1):
        old = contents(root)
        add(Dataset(tmp_path, "d"), seed)
        if not checksums:
            without_checksums(root)
    for name in names:
        (root / name).write_bytes(old[name]) if earlier else (root / name).unlink()
    before = contents(root)
    with pytest.raises(Invalid, match=r"meta/\w+\.json"):
        add(Dataset(tmp_path, "d"), 5)
    assert contents(root) == before


class Crash(BaseException):
    pass


@pytest.mark.parametrize("earlier", [0, 1])
@pytest.mark.parametrize("failure", [Crash, OSError])
def test_a_save_that_fails_at_any_point_adds_all_of_its_episode_or_none(tmp_path, monkeypatch, earlier, failure):
    outcomes = set()
    for point in itertools.count():
        dataset, calls = Dataset(tmp_path, str(point)), itertools.count()
        for seed in range(earlier):
            add(dataset, seed)

        def failing(real, calls=calls, point=point):
            def call(*args, **options):
                if next(calls) == point:
                    raise failure
                return real(*args, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("fsync", "rename", "replace", "rmdir"):
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                saved = add(dataset, 5) == earlier
            except failure:
                saved = False
        add(Dataset(tmp_path, str(point)), 6)
        kept = seeds(dataset.root)
        assert kept in ([*range(earlier), 6], [*range(earlier), 5, 6])
        assert failure is Crash or saved == (5 in kept)
        assert dataset.next_index(WANTED) == len(kept) and not (dataset.root / ".unsaved").exists()
        outcomes.add(5 in kept)
        if next(calls) <= point:
            break
    assert outcomes == {True, False}


@pytest.mark.parametrize("earlier", [0, 1])
@pytest.mark.parametrize("reopened", [False, True])
@pytest.mark.parametrize("moved", range(1, 7))
def test_a_save_that_crashed_under_the_first_release_is_replaced(tmp_path, earlier, moved, reopened):
    root = tmp_path / "d"
    for seed in range(earlier + 1):
        old = contents(root)
        add(Dataset(tmp_path, "d"), seed)
        without_checksums(root)
    data, row, film = episode_files(earlier, [KEY])
    (root / ".unsaved").mkdir()
    moves = [(NOTES, "0"), (film, KEY), (TASKS, "1"), (data, "2"), (row, "3"), (STATS, "4"), (INFO, "5")]
    for name, draft in moves[moved:]:
        (root / name).rename(root / ".unsaved" / draft)
        if name in old:
            (root / name).write_bytes(old[name])
    if reopened:  # that release then cleared the episode's files away
        shutil.rmtree(root / ".unsaved")
        for name in (data, row, film):
            (root / name).unlink(missing_ok=True)
    assert add(Dataset(tmp_path, "d"), 6) == earlier
    assert seeds(root) == [*range(earlier), 6] and Dataset(tmp_path, "d").next_index(WANTED) == earlier + 1


def test_the_next_save_gives_the_first_releases_episodes_their_checksums(dataset, tmp_path):
    written = load(dataset.root, NOTES)["episodes"]
    without_checksums(dataset.root)
    assert add(Dataset(tmp_path, "d"), 2) == 2 and load(dataset.root, NOTES)["episodes"][:2] == written


def test_two_writers_take_turns_and_read_each_file_once(dataset, tmp_path, monkeypatch):
    other, read, checksum = Dataset(tmp_path, "d"), [], Checksum.of
    monkeypatch.setattr(Checksum, "of", lambda path: read.append(path) or checksum(path))
    assert [add((dataset, other)[seed % 2], seed) for seed in range(2, 8)] == list(range(2, 8))
    assert max(map(read.count, read)) == 2
    actions = np.array(pq.read_table(dataset.root / "data")["action"].to_pylist())
    pooled, direct = load(dataset.root, STATS)["action"], statistics.of_rows(actions)
    for kind in ("min", "max", "mean", "std", "count"):
        assert pooled[kind] == pytest.approx(direct[kind], rel=1e-12)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_editors_layout_and_a_users_own_keys_are_no_damage(dataset, encoding):
    for name in (INFO, NOTES):
        text = json.dumps(load(dataset.root, name) | {"remark": "Würfel"}, indent=2, ensure_ascii=False)
        (dataset.root / name).write_text(text, encoding, newline="\r\n")
    assert add(dataset, 2) == 2 and seeds(dataset.root) == [0, 1, 2]
    assert load(dataset.root, INFO)["remark"] == load(dataset.root, NOTES)["remark"] == "Würfel"


def test_a_save_keeps_a_users_splits_statistics_and_files(dataset):
    root, splits = dataset.root, {"train": "0:1", "test": "1:2"}
    assert load(root, INFO)["splits"] == {"train": "0:2"}
    (root / INFO).write_text(json.dumps(load(root, INFO) | {"splits": splits}))
    stats = load(root, STATS) | {"delta": {"mean": [1]}}
    stats["action"]["q05"] = [0, 0]
    (root / STATS).write_text(json.dumps(stats))
    (root / ".unsaved").mkdir()
    (root / ".unsaved/thesis.txt").write_text("precious")
    add(dataset, 2)
    assert load(root, INFO)["splits"] == splits and (root / ".unsaved/thesis.txt").read_text() == "precious"
    assert (load(root, STATS)["delta"], load(root, STATS)["action"]["q05"]) == ({"mean": [1]}, [0, 0])


def test_a_link_into_another_programs_dataset_is_not_written_through(dataset, tmp_path):
    (dataset.root / NOTES).unlink()
    (tmp_path / "new").mkdir()
    (tmp_path / "new/meta").symlink_to(dataset.root / "meta")
    before = contents(dataset.root)
    for name in ("d", "new"):
        with pytest.raises(Invalid, match="not recorded here"):
            add(Dataset(tmp_path, name), 2)
    assert contents(dataset.root) == before


def test_a_replay_reads_another_programs_dataset_and_names_its_damaged_file(dataset):
    ours = read_actions(dataset.root, 1)
    (dataset.root / NOTES).unlink()
    assert read_actions(dataset.root, 1) == ours and (ours[0], len(ours[1])) == (30, 4)
    with pytest.raises(Invalid, match=r"leader\.episode: the dataset has 2"):
        read_actions(dataset.root, 2)
    DAMAGE["cut in half"](dataset.root / FILES[7])
    with pytest.raises(Invalid, match=f"{FILES[7]} is damaged"):
        read_actions(dataset.root, 1)
