"""A LeRobot v3 dataset on disk.

Each episode has files of its own, and no earlier one's are ever opened for writing. An episode exists from the moment
that `meta/info.json` counts it, which is the last step of saving.
"""

import fcntl
import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from franka_sim._schema import Invalid
from franka_sim.recording import statistics
from franka_sim.wire.channel import Refused

VERSION = 1
NOTES = "meta/franka_sim.json"
"""Seeds and thresholds. LeRobot drops the keys of info.json that it does not know."""
_CHUNK = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_PART = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,95}"
_COUNTERS = ("frame_index", "episode_index", "index", "task_index")
# pandas' note that the text is the index. Without it, every sample's task comes back as a number.
_TASKS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": held, "metadata": None}
        for name, kind, held in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}


def feature(dtype: str, names: list[str] | None = None) -> dict[str, Any]:
    return {"dtype": dtype, "shape": [len(names) if names else 1], "names": names}


class Dataset:
    """Opened for one more episode. It holds a lock until `close`."""

    def __init__(self, folder: Path, repo_id: str, robot_type: str, fps: int, features: Mapping[str, Any]) -> None:
        if not re.fullmatch(f"{_PART}(/{_PART})?", repo_id):
            raise Invalid("repo_id", "it must be NAME or OWNER/NAME, of letters, digits, dots, hyphens and underscores")
        self._folder = folder.resolve()
        self.root = self._inside(self._folder / repo_id)
        if (self.root.parent / "meta" / "info.json").exists() and self.root.parent != self._folder:
            raise Invalid("repo_id", f"{self.root.parent} is itself a dataset")
        features = {**features, "timestamp": feature("float32"), **{name: feature("int64") for name in _COUNTERS}}
        self._info: Any = {
            "codebase_version": "v3.0",
            "robot_type": robot_type,
            **{"total_episodes": 0, "total_frames": 0, "total_tasks": 0, "fps": fps, "splits": {}},
            **{"chunks_size": _CHUNK, "data_files_size_in_mb": 100, "video_files_size_in_mb": 200},
            "data_path": f"data/{_FILE}.parquet",
            "video_path": f"videos/{{video_key}}/{_FILE}.mp4",
            "features": features,
        }
        self._notes: Any = {"version": VERSION, "episodes": []}
        self.root.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self.root, os.O_RDONLY)
        try:
            self._open()
        except BaseException:
            os.close(self._lock)
            raise
        self.index: int = self._info["total_episodes"]
        self._place = dict(zip(("chunk_index", "file_index"), divmod(self.index, _CHUNK), strict=True))
        self._drafts = self._inside(self.root / ".unsaved")
        self._clear_unsaved()
        self._drafts.mkdir()

    def draft(self, name: str) -> Path:
        return self._drafts / name

    def save(
        self, task: str, columns: dict[str, Any], videos: Mapping[str, statistics.Stats], notes: dict[str, Any]
    ) -> None:
        """Each video must be at `draft(key)`."""
        info, length = self._info, len(next(iter(columns.values())))
        earlier = self._notes["episodes"][: self.index]
        tasks = list(dict.fromkeys([*(episode["task"] for episode in earlier), task]))
        frames, first = np.arange(length), info["total_frames"]
        counters = (frames, np.full(length, self.index), first + frames, np.full(length, tasks.index(task)))
        columns = columns | {"timestamp": frames / info["fps"]} | dict(zip(_COUNTERS, counters, strict=True))
        columns = {name: np.asarray(values, info["features"][name]["dtype"]) for name, values in columns.items()}
        stats = {name: statistics.of_rows(values) for name, values in columns.items()} | dict(videos)
        row = {"episode_index": self.index, "tasks": [task], "length": length}
        row |= {"dataset_from_index": first, "dataset_to_index": first + length}
        for part in ("data", "meta/episodes", *(f"videos/{key}" for key in videos)):
            row |= {f"{part}/{name}": number for name, number in self._place.items()}
        for key in videos:
            row |= {f"videos/{key}/from_timestamp": 0.0, f"videos/{key}/to_timestamp": length / info["fps"]}
        row |= {f"stats/{name}/{kind}": value for name, each in stats.items() for kind, value in each.items()}
        totals = {"total_episodes": self.index + 1, "total_frames": first + length, "total_tasks": len(tasks)}
        task_table = pa.table(
            {"task_index": range(len(tasks)), "task": tasks}, metadata={"pandas": json.dumps(_TASKS_INDEX)}
        )
        entry = {"episode_index": self.index, "task": task, **notes, "stats": stats}
        contents = {
            NOTES: self._notes | {"episodes": [*earlier, entry]},
            "meta/tasks.parquet": task_table,
            f"data/{_FILE}.parquet": pa.table({name: _column(values) for name, values in columns.items()}),
            f"meta/episodes/{_FILE}.parquet": pa.Table.from_pylist([row]),
            "meta/stats.json": {
                name: statistics.pooled([each["stats"][name] for each in (*earlier, entry)]) for name in stats
            },
            "meta/info.json": info | totals | {"splits": {"train": f"0:{self.index + 1}"}},
        }
        moves = {self.draft(key): f"videos/{key}/{_FILE}.mp4" for key in videos}
        for number, (target, content) in enumerate(contents.items()):
            moves[draft := self.draft(str(number))] = target
            pq.write_table(content, draft) if isinstance(content, pa.Table) else draft.write_text(json.dumps(content))
        self._commit({draft: self._inside(self.root / target.format(**self._place)) for draft, target in moves.items()})

    def close(self) -> None:
        shutil.rmtree(self._drafts, ignore_errors=True)
        os.close(self._lock)

    def _open(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(409, "Busy", f"repo_id: another server is recording into {self.root}", "repo_id") from None
        notes, info = self.root / NOTES, self.root / "meta" / "info.json"
        if not notes.exists():
            if any(path.is_file() and ".unsaved" not in path.parts for path in self.root.rglob("*")):
                raise Invalid("repo_id", f"{self.root} holds files that were not recorded here; choose another name")
        elif info.exists():
            try:
                self._notes, found = json.loads(notes.read_bytes()), json.loads(info.read_bytes())
                if self._notes["version"] > VERSION:
                    raise Invalid("repo_id", f"{self.root} is from a later release; upgrade franka-rig-sim")
                if len(self._notes["episodes"]) - found["total_episodes"] not in (0, 1):
                    raise Invalid(
                        "repo_id", f"another program has changed the episodes of {self.root}; choose another name"
                    )
                ours, theirs = ({"fps": each["fps"], **each["features"]} for each in (self._info, found))
            except (json.JSONDecodeError, KeyError, TypeError) as error:
                raise Invalid("repo_id", f"the metadata of {self.root} is damaged ({error!r})") from None
            if changed := sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
                raise Invalid(
                    "repo_id", f"its episodes differ in {', '.join(changed)}; match them, or choose another name"
                )
            self._info = found

    def _clear_unsaved(self) -> None:
        """What a crash has left of the episode that was to have this index."""
        shutil.rmtree(self._drafts, ignore_errors=True)
        for pattern in (f"data/{_FILE}.parquet", f"meta/episodes/{_FILE}.parquet", f"videos/*/{_FILE}.mp4"):
            for path in self.root.glob(pattern.format(**self._place)):
                self._inside(path).unlink()

    def _commit(self, moves: Mapping[Path, Path]) -> None:
        """All is on disk before anything moves, so a full disk changes nothing."""
        for draft, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        for draft, target in sorted(moves.items(), key=lambda move: move[1] != self.root / NOTES):
            draft.replace(target)

    def _inside(self, path: Path) -> Path:
        if not path.resolve().is_relative_to(self._folder):
            raise Invalid("repo_id", f"{path} is a link that leads out of {self._folder}")
        return path


def _column(values: Any) -> Any:
    """LeRobot keeps a feature of one number as a plain column."""
    if values.ndim == 1:
        return pa.array(values)
    return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
