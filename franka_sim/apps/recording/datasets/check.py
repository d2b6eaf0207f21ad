"""Checks that every file of a dataset is there and whole. It writes nothing."""

import contextlib
import json
import os

from franka_sim.apps.recording.datasets import folder as files
from franka_sim.apps.recording.datasets import migration, statistics
from franka_sim.apps.recording.datasets.folder import INFO, NOTES, STATS, TASKS, UNSAVED, Folder, Unusable
from franka_sim.apps.recording.datasets.info import LAYOUT, Info, read_info
from franka_sim.apps.recording.datasets.notes import Checksum, Notes
from franka_sim.server.ipc.pending import PENDING

_Stamp = tuple[int, int, int]


class Checker:
    """Checks one dataset against its notes. It reads an episode's files again only if their size or times change."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._forget()

    def _forget(self) -> None:
        self.notes = Notes()
        self._notes_stamp: _Stamp | None = None
        self._stamps: dict[str, _Stamp] = {}  # of the episodes' files that were found whole

    def check(self, descriptor: int, only: int | None = None) -> Info | None:
        """Returns info.json, or None for a dataset without episodes, or raises Unusable. Hold the folder's lock.

        With `only`, the files of all other episodes are checked by size alone.
        """
        folder = self._folder
        if not os.path.lexists(folder.source(NOTES)):
            self._forget()
            self._require_empty()
            return None
        info = read_info(folder) if os.path.lexists(folder.source(INFO)) else None
        with folder.reading(NOTES) as path:
            stamp = _stamp(path.stat())
            notes, added = (self.notes, []) if stamp == self._notes_stamp else self.notes.split(path.read_bytes())
            added, unfinished = migration.migrate(folder, added, info["total_episodes"] if info else 0, only)
            counted = notes.plus(added)
            listed = counted.plus(unfinished)
        if unfinished and not (info or counted.entries):
            self._forget()
            return None
        self._check_totals(info := info or read_info(folder), counted, listed)
        for name in [] if unfinished else files.episode_files(len(counted.entries), files.video_keys(counted.stats)):
            if os.path.lexists(path := folder.root / name):
                raise Unusable(f"{path} belongs to an episode that {INFO} and {NOTES} do not list")
        if notes is not self.notes:
            self._forget()
        self.notes = counted
        self._notes_stamp = None if unfinished else stamp
        self._check_episodes(descriptor, only)
        return info

    def saved(self, notes: Notes) -> None:
        """Call it after a save, which spares the next check from reading the notes."""
        self._notes_stamp = _stamp(self._folder.source(NOTES).stat())
        self.notes = notes

    def _require_empty(self) -> None:
        root = self._folder.root
        others = (path for path in root.rglob("*") if path.relative_to(root).parts[0] not in (UNSAVED, PENDING))
        if any(path.is_symlink() or not path.is_dir() for path in others):
            raise Unusable(f"{root / NOTES} is missing, or the folder holds files that were not recorded here")

    def _check_totals(self, info: Info, notes: Notes, listed: Notes) -> None:
        """`listed` also counts an unfinished episode, whose task and statistics may be in their files already."""
        folder = self._folder
        with folder.reading(INFO):
            for key, value in (LAYOUT | notes.totals).items():
                if info.get(key) != value:
                    raise ValueError(f"{key} is {info.get(key)!r:.60}, where {NOTES} implies {value!r}")
            if changed := sorted(info["features"].keys() ^ notes.stats.keys()):
                raise ValueError(f"it and {NOTES} disagree about the feature {changed[0]}")
        with folder.reading(TASKS) as path:
            table = files.read_table(path)
            tasks = tuple(table["task"].to_pylist())
            if tasks not in (notes.tasks, listed.tasks) or table["task_index"].to_pylist() != list(range(len(tasks))):
                raise ValueError(f"its tasks are not those in {NOTES}")
        with folder.reading(STATS) as path:
            stats = json.loads(path.read_bytes())
            agreeing = (all(statistics.agree(e.stats[key], stats[key]) for key in e.stats) for e in (notes, listed))
            if not any(agreeing):
                raise ValueError(f"its statistics are not those of the episodes in {NOTES}")

    def _check_episodes(self, descriptor: int, only: int | None) -> None:
        videos = files.video_keys(self.notes.stats)
        for entry in self.notes.entries:
            for name in files.episode_files(entry.episode_index, videos):
                with contextlib.suppress(OSError):  # `reading` says why
                    if _stamp(os.stat(name, dir_fd=descriptor)) == self._stamps.get(name):
                        continue
                with self._folder.reading(name) as path:
                    status = path.stat()
                    recorded = entry.files[name]
                    if recorded.size != status.st_size:
                        raise ValueError(f"it has {status.st_size} bytes, and was written with {recorded.size}")
                    if only in (None, entry.episode_index):
                        if Checksum.of(path) != recorded:
                            raise ValueError(f"its checksum is not the one in {NOTES}")
                        self._stamps[name] = _stamp(status)


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
