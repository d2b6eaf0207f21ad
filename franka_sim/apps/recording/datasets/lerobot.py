"""A LeRobot v3 dataset on disk, to which episodes are added.

Each episode has files of its own, and no earlier one's are ever opened for writing. The dataset is locked only while
it is checked or an episode is saved, so several servers can record into it.
"""

import contextlib
import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from franka_sim._util.schema import Invalid
from franka_sim.apps.recording.datasets import folder as files
from franka_sim.apps.recording.datasets import migration, statistics
from franka_sim.apps.recording.datasets.check import Checker
from franka_sim.apps.recording.datasets.folder import INFO, NOTES, PIXELS, STATS, TASKS, Folder, Unusable, inside
from franka_sim.apps.recording.datasets.info import COUNTERS, Info
from franka_sim.apps.recording.datasets.notes import Checksum, Json
from franka_sim.apps.recording.datasets.quantiles import Census
from franka_sim.apps.recording.datasets.video import Video
from franka_sim.server.ipc.pending import PENDING

_Columns = Mapping[str, ArrayLike]
_PART = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,95}"
# pandas' note that the text is the index. Without it, every sample's task comes back as a number.
_TASKS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": held, "metadata": None}
        for name, kind, held in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}


class Dataset:
    """The dataset `repo_id` under `folder`. Both are made when they are first needed."""

    def __init__(self, folder: Path, repo_id: str) -> None:
        if not re.fullmatch(f"{_PART}(/{_PART})?", repo_id):
            raise Invalid("repo_id", "it must be NAME or OWNER/NAME, of letters, digits, dots, hyphens and underscores")
        self._bounds = folder.resolve()
        self.root = self._bounds / repo_id
        self._folder = Folder(self.root, self._bounds)
        self._checker = Checker(self._folder)
        self._census = Census()

    def next_index(self, info: Info) -> int:
        """Raises Invalid unless the dataset is whole, and takes episodes as `new_info` describes them."""
        self._make_root()
        with self._folder.locked(writing=False) as descriptor:
            index = self._checked(descriptor, info)["total_episodes"]
        self.scratch_file().close()  # so that a read-only folder is refused before the episode, and not after it
        return index

    def scratch_file(self) -> IO[bytes]:
        """A file on the dataset's disk, but without a name, so that no crash leaves it behind."""
        return tempfile.TemporaryFile(dir=self.root)

    def pending_folder(self) -> Path:
        return inside(self.root / PENDING, self._bounds)

    def save(self, info: Info, task: str, columns: _Columns, videos: Mapping[str, Video], remarks: Json) -> int:
        """Adds an episode, and returns its index. After an error, the dataset is as it was.

        An episode whose `uuid`, among the remarks, is there already is not added again.
        """
        self._make_root()
        folder = self._folder
        uuid = remarks.get("uuid")
        with folder.locked(writing=True) as descriptor:
            info = self._checked(descriptor, info)
            earlier = self._checker.notes
            for saved in earlier.entries:
                if uuid and saved.uuid == uuid:
                    return saved.episode_index
            index = len(earlier.entries)
            tasks = list(dict.fromkeys([*earlier.tasks, task]))
            arrays = _all_columns(info, columns, tasks.index(task))
            stats = {name: statistics.of_rows(values) for name, values in arrays.items()}
            stats |= {key: statistics.of_pixels(film.histogram, film.frames) for key, film in videos.items()}
            names = data, row, *films = files.episode_files(index, videos)
            with folder.drafting():
                pq.write_table(pa.table({name: _column(each) for name, each in arrays.items()}), folder.draft(data))
                pq.write_table(_row(info, task, len(arrays["index"]), list(videos), stats), folder.draft(row))
                for name, film in zip(films, videos.values(), strict=True):
                    film.file.seek(0)
                    with folder.draft(name).open("wb") as draft:
                        shutil.copyfileobj(film.file, draft)
                sums = {name: vars(Checksum.of(folder.draft(name))) for name in names}
                entry = {"episode_index": index, "task": task, **remarks, "uuid": uuid, "stats": stats, "files": sums}
                notes = earlier.plus([entry])
                with folder.draft(NOTES).open("wb") as draft:
                    draft.writelines(notes.content())
                table = {"task_index": range(len(tasks)), "task": tasks}
                pq.write_table(pa.table(table, metadata={"pandas": json.dumps(_TASKS_INDEX)}), folder.draft(TASKS))
                census = self._census.plus(notes.entries, arrays, {key: each.histogram for key, each in videos.items()})
                self._draft_statistics(notes.stats, census)
                folder.draft(INFO).write_text(json.dumps({**info, **notes.totals, "splits": _splits(info)}))
            self._census = census
            with contextlib.suppress(OSError):  # the episode is committed, and the next save moves what is left
                migration.remove_drafts(self.root)
                folder.settle()
                self._checker.saved(notes)
        return index

    def _draft_statistics(self, pooled: Mapping[str, statistics.Stats], census: Census) -> None:
        """Keys that a user has added to stats.json are kept."""
        folder = self._folder
        stats = json.loads(folder.source(STATS).read_bytes()) if len(census.entries) > 1 else {}
        for name, quantiles in census.quantiles().items():
            stats[name] = stats.get(name, {}) | pooled[name] | quantiles
        folder.draft(STATS).write_text(json.dumps(stats))
        if census.pixels:
            folder.draft(PIXELS).write_text(census.pixels_file())

    def _make_root(self) -> None:
        parent = inside(self.root, self._bounds).parent
        if parent != self._bounds and any((parent / name).exists() for name in (INFO, NOTES)):
            raise Invalid("repo_id", f"{parent} is itself a dataset")
        self.root.mkdir(parents=True, exist_ok=True)

    def _checked(self, descriptor: int, wanted: Info) -> Info:
        try:
            found = self._checker.check(descriptor) or wanted
            self._census = self._census.of(self._folder, self._checker.notes.entries)
        except Unusable as error:
            raise Invalid("repo_id", f"{error}; restore the dataset from a copy, or choose another name") from None
        ours, theirs = ({"fps": each["fps"], **each["features"]} for each in (wanted, found))
        if changed := sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
            problem = f"its episodes differ in {', '.join(changed)}, by {self.root / INFO}"
            raise Invalid("repo_id", f"{problem}; match them, or choose another name")
        return found


def _splits(info: Info) -> dict[str, str]:
    """The splits with one more episode. A user's own splits stay as they are."""
    episodes = info["total_episodes"]
    is_own = info.get("splits") not in (None, {}, {"train": f"0:{episodes}"})
    return info["splits"] if is_own else {"train": f"0:{episodes + 1}"}


def _all_columns(info: Info, columns: _Columns, task_index: int) -> dict[str, NDArray[np.generic]]:
    """The columns of the next episode, with LeRobot's own counters."""
    length = len(np.asarray(next(iter(columns.values()))))
    frames = np.arange(length)
    episodes, tasks = np.full(length, info["total_episodes"]), np.full(length, task_index)
    counters = dict(zip(COUNTERS, (frames, episodes, info["total_frames"] + frames, tasks), strict=True))
    columns = {**columns, "timestamp": frames / info["fps"], **counters}
    return {name: np.asarray(values, info["features"][name]["dtype"]) for name, values in columns.items()}


def _row(info: Info, task: str, length: int, videos: list[str], stats: Mapping[str, statistics.Stats]) -> pa.Table:
    """The next episode's table under meta/episodes."""
    index = info["total_episodes"]
    first = info["total_frames"]
    row: dict[str, object] = {"episode_index": index, "tasks": [task], "length": length}
    row |= {"dataset_from_index": first, "dataset_to_index": first + length}
    for part in ("data", "meta/episodes", *(f"videos/{key}" for key in videos)):
        row |= {f"{part}/{name}": number for name, number in files.place(index).items()}
    for key in videos:
        row |= {f"videos/{key}/from_timestamp": 0.0, f"videos/{key}/to_timestamp": length / info["fps"]}
    row |= {f"stats/{name}/{kind}": value for name, each in stats.items() for kind, value in each.items()}
    return pa.Table.from_pylist([row])


def _column(values: NDArray[np.generic]) -> pa.Array:
    """LeRobot keeps a feature of one number as a plain column."""
    if values.ndim == 1:
        return pa.array(values)
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
