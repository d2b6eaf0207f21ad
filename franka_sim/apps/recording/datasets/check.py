"""Checks that every file of a dataset is there and whole. It writes nothing."""

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from annotated_types import Gt

from franka_sim._util.schema import Invalid, Seed, parse
from franka_sim.apps.recording.datasets import statistics
from franka_sim.apps.recording.datasets.folder import INFO, NOTES, STATS, TASKS, UNSAVED, Folder, episode_files
from franka_sim.apps.recording.datasets.info import LAYOUT, Info
from franka_sim.apps.recording.datasets.notes import Checksum, Entry, LaterVersion, Notes
from franka_sim.server.ipc.pending import PENDING

_WRONG_SHAPE = (LookupError, TypeError, AttributeError, ArithmeticError)
_Stamp = tuple[int, int, int]


class Unusable(Exception):
    """A dataset is damaged. The message names the file and the cause."""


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


@contextlib.contextmanager
def reading(folder: Folder, name: str) -> Iterator[Path]:
    """Gives the file's path, and blames the file for whatever goes wrong with its content."""
    try:
        status = (path := folder.source(name)).stat()
        if not (stat.S_ISREG(status.st_mode) and status.st_size):
            raise ValueError("it is empty" if stat.S_ISREG(status.st_mode) else "it is not a file")
        yield path
        return
    except FileNotFoundError:
        problem = "is missing"
    except LaterVersion:
        raise Invalid("repo_id", f"{folder.root} is from a later release; upgrade franka-rig-sim") from None
    except PermissionError:
        problem = "may not be read"
    except UnicodeError:
        problem = "is damaged (its text is not UTF-8)"
    except (OSError, ValueError, RecursionError, pa.ArrowException, av.FFmpegError) as error:
        problem = f"is damaged ({str(error).strip()[:200]})"
    except _WRONG_SHAPE as error:
        problem = f"is damaged (it has not the shape that was written: {error!r:.200})"
    raise Unusable(f"{folder.root / name} {problem}")


def read_info(folder: Folder) -> Info:
    with reading(folder, INFO) as path:
        info: Info = json.loads(path.read_bytes())
        parse(_Essentials, info)
    return info


def read_table(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        table = file.read(use_threads=False)
    table.validate(full=True)
    return table


def checksum(path: Path) -> Checksum:
    with path.open("rb") as file:
        return Checksum(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def video_keys(stats: Mapping[str, statistics.Stats]) -> list[str]:
    return [key for key in stats if key.startswith("observation.images.")]


class Checker:
    """Checks one dataset against its notes. It reads an episode's files again only if their size or times change."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._forget()

    def _forget(self) -> None:
        self.notes = Notes()
        self.entries: list[Entry] = []
        self._notes_stamp: _Stamp | None = None
        self._files: dict[str, tuple[Entry, _Stamp | None]] = {}

    def check(self, descriptor: int, only: int | None = None) -> Info | None:
        """Returns info.json, or None for a dataset without episodes, or raises Unusable. Hold the folder's lock.

        With `only`, the files of all other episodes are checked by size alone.
        """
        folder = self._folder
        if not os.path.lexists(folder.source(NOTES)):
            self._forget()
            self._require_empty()
            return None
        with reading(folder, NOTES) as path:
            stamp = _stamp(path.stat())
            notes, added = (self.notes, []) if stamp == self._notes_stamp else self.notes.split(path.read_bytes())
            listed, entries = notes.plus(added)
        info = read_info(folder) if os.path.lexists(folder.source(INFO)) else None
        counted = listed
        if entries and self._was_cut_short(entries[-1], info):
            counted, entries = notes.plus(added[:-1])
        if counted.episodes or info:
            self._check_totals(info := info or read_info(folder), counted, listed)
            if counted is listed:
                self._require_free(counted.episodes, video_keys(counted.stats))
            if notes is not self.notes:
                self._forget()
            self._remember(counted, entries, stamp if counted is listed else None)
            self._check_episodes(descriptor, only)
            return info
        self._forget()
        if counted is listed:
            read_info(folder)
        return None

    def saved(self, notes: Notes, entries: list[Entry]) -> None:
        """Call it after a save, which spares the next check from reading the notes."""
        self._remember(notes, entries, _stamp(self._folder.source(NOTES).stat()))

    def _remember(self, notes: Notes, entries: list[Entry], stamp: _Stamp | None) -> None:
        self.notes, self._notes_stamp, keys = notes, stamp, video_keys(notes.stats)
        self.entries += entries
        self._files |= {name: (entry, None) for entry in entries for name in episode_files(entry.episode_index, keys)}

    def _require_empty(self) -> None:
        root = self._folder.root
        others = (path for path in root.rglob("*") if path.relative_to(root).parts[0] not in (UNSAVED, PENDING))
        if any(path.is_symlink() or not path.is_dir() for path in others):
            raise Unusable(f"{root / NOTES} is missing, or the folder holds files that were not recorded here")

    def _require_free(self, index: int, keys: list[str]) -> None:
        for name in episode_files(index, keys):
            if os.path.lexists(path := self._folder.root / name):
                raise Unusable(f"{path} belongs to an episode that {INFO} and {NOTES} do not list")

    def _was_cut_short(self, last: Entry, info: Info | None) -> bool:
        """Whether the notes' last episode is one whose save crashed under the first release.

        That one moved the notes first, the episode's row of metadata after its data, and info.json, its draft 5, last.
        """
        root, index = self._folder.root, last.episode_index
        if last.files or index != (info["total_episodes"] if info else 0):
            return False
        with contextlib.suppress(OSError, ValueError, *_WRONG_SHAPE):
            if json.loads((root / UNSAVED / "5").read_bytes())["total_episodes"] == index + 1:
                return True
        data, row = episode_files(index, [])
        return not any(os.path.lexists(root / name) for name in ([row] if info else [data, row]))

    def _check_totals(self, info: Info, notes: Notes, listed: Notes) -> None:
        """After a crash, the tasks and the statistics may already be those of `listed`."""
        folder = self._folder
        with reading(folder, INFO):
            totals = {"total_episodes": notes.episodes, "total_frames": notes.frames, "total_tasks": len(notes.tasks)}
            for key, value in {**LAYOUT, **totals}.items():
                if info.get(key) != value:
                    raise ValueError(f"{key} is {info.get(key)!r:.60}, where {NOTES} implies {value!r}")
            if changed := sorted(info["features"].keys() ^ notes.stats.keys()):
                raise ValueError(f"it and {NOTES} disagree about the feature {changed[0]}")
        with reading(folder, TASKS) as path:
            table = read_table(path)
            tasks = tuple(table["task"].to_pylist())
            if tasks not in (notes.tasks, listed.tasks) or table["task_index"].to_pylist() != list(range(len(tasks))):
                raise ValueError(f"its tasks are not those in {NOTES}")
        with reading(folder, STATS) as path:
            stats = json.loads(path.read_bytes())
            if not any(
                all(statistics.agree(ours, stats[name]) for name, ours in each.stats.items())
                for each in (notes, listed)
            ):
                raise ValueError(f"its statistics are not those of the episodes in {NOTES}")

    def _check_episodes(self, descriptor: int, only: int | None) -> None:
        for name, (entry, known) in self._files.items():
            try:
                if known and _stamp(os.stat(name, dir_fd=descriptor)) == known:
                    continue
            except OSError:
                pass  # `reading` says why
            with reading(self._folder, name) as path:
                status, recorded = path.stat(), entry.files.get(name)
                if recorded and recorded.size != status.st_size:
                    raise ValueError(f"it has {status.st_size} bytes, and was written with {recorded.size}")
                if only not in (None, entry.episode_index):
                    continue
                if not recorded:
                    _check_content(name, path, entry)
                elif checksum(path) != recorded:
                    raise ValueError(f"its checksum is not the one in {NOTES}")
            self._files[name] = (entry, _stamp(status))


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _check_content(name: str, path: Path, entry: Entry) -> None:
    """Checks a file that has no checksum: a table is compared with the notes, and a video's frames are counted."""
    if name.endswith(".mp4"):
        with av.open(str(path), format="mp4") as video:
            frames = sum(1 for packet in video.demux(video=0) if packet.size and not packet.is_corrupt)
            if (codec := video.streams.video[0].codec_context.name) not in ("h264", "hevc") or frames != entry.length:
                raise ValueError(f"it has {frames} frames of {codec}, and was written with {entry.length} of h264")
        return
    table = read_table(path)
    if name.startswith("data/"):
        columns = entry.stats.keys() - video_keys(entry.stats)
        found = {key: statistics.of_rows(np.array(table[key].to_pylist())) for key in columns}
    else:
        (row,) = table.to_pylist()
        if (row["episode_index"], row["length"], row["tasks"]) != (entry.episode_index, entry.length, [entry.task]):
            raise ValueError(f"it does not describe episode {entry.episode_index} of {NOTES}")
        found = {key: {kind: row[f"stats/{key}/{kind}"] for kind in each} for key, each in entry.stats.items()}
    if not all(statistics.agree(entry.stats[key], stats) for key, stats in found.items()):
        raise ValueError(f"its values are not those of episode {entry.episode_index} in {NOTES}")
