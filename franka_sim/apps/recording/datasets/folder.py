"""A dataset's folder: the names of its files, its lock, and writes that take effect completely or not at all.

A save writes its files to `.unsaved/draft`, renames that folder to `.unsaved/ready`, and then moves each file into
place. The rename is the commit: after a crash, a draft is ignored, and the next save moves the rest of what is ready.
"""

import contextlib
import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from franka_sim._util.schema import Invalid
from franka_sim.api.errors import Refused

INFO, STATS, TASKS = "meta/info.json", "meta/stats.json", "meta/tasks.parquet"
NOTES = "meta/franka_sim.json"
"""Seeds, thresholds and checksums. LeRobot drops the keys of info.json that it does not know."""
PIXELS = "meta/franka_sim_pixels.json"
"""Each video's histogram, over all episodes."""
UNSAVED = ".unsaved"
CHUNK = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA, ROW, VIDEO = f"data/{_FILE}.parquet", f"meta/episodes/{_FILE}.parquet", f"videos/{{video_key}}/{_FILE}.mp4"
_SLASH = "%"  # in a draft's name
_FIRST_RELEASES_DRAFT = re.compile(r"[0-5]|observation\.images\..+")


def place(index: int) -> dict[str, int]:
    return dict(zip(("chunk_index", "file_index"), divmod(index, CHUNK), strict=True))


def episode_files(index: int, video_keys: Iterable[str]) -> list[str]:
    """Its data, its row of metadata, and its videos."""
    at = place(index)
    return [DATA.format(**at), ROW.format(**at), *(VIDEO.format(video_key=key, **at) for key in video_keys)]


def inside(path: Path, bounds: Path) -> Path:
    if not Path(os.path.realpath(path)).is_relative_to(bounds):
        raise Invalid("repo_id", f"{path} is a link that leads out of {bounds}")
    return path


class Folder:
    """Locks a dataset, finds the committed content of its files, and commits a set of new ones."""

    def __init__(self, root: Path, bounds: Path) -> None:
        """No write follows a link out of `bounds`."""
        self.root, self._bounds = root, bounds
        self._unsaved = root / UNSAVED
        self._draft, self._ready = self._unsaved / "draft", self._unsaved / "ready"

    @contextlib.contextmanager
    def locked(self, writing: bool) -> Iterator[int]:
        """Gives the folder's descriptor. A writer waits longer, because a reader may be checking every file."""
        descriptor, deadline = os.open(self.root, os.O_RDONLY), time.monotonic() + (300 if writing else 20)
        try:
            while True:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(descriptor, (fcntl.LOCK_EX if writing else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                    break
                if time.monotonic() > deadline:
                    raise Refused(409, "Busy", f"another server keeps {self.root} locked; try again", "repo_id")
                time.sleep(0.01)
            yield descriptor
        finally:
            os.close(descriptor)

    def source(self, name: str) -> Path:
        """Where the file's committed content is."""
        ready = self._ready / name.replace("/", _SLASH)
        return ready if os.path.exists(ready) else self.root / name

    def draft(self, name: str) -> Path:
        return self._draft / name.replace("/", _SLASH)

    @contextlib.contextmanager
    def drafting(self) -> Iterator[None]:
        """Commits the drafts that are written inside it. All are on disk by then, so a full disk changes nothing."""
        self.settle()
        shutil.rmtree(inside(self._draft, self._bounds), ignore_errors=True)
        try:
            self._draft.mkdir(parents=True)
            yield
            for draft in self._draft.iterdir():
                self._target(draft).parent.mkdir(parents=True, exist_ok=True)
                _flush(draft)
            _flush(self._draft)
            self._draft.rename(self._ready)
        except Exception:
            shutil.rmtree(self._draft, ignore_errors=True)
            with contextlib.suppress(OSError):
                self._unsaved.rmdir()
            raise

    def settle(self) -> None:
        """Moves what is committed into place. info.json is last, because LeRobot counts the episodes by it."""
        if not inside(self._ready, self._bounds).is_dir():
            return
        _flush(self._unsaved)
        order = {self.root / NOTES: -1, self.root / INFO: 1}
        moves = {self._target(draft): draft for draft in self._ready.iterdir()}
        for target in sorted(moves, key=lambda target: (order.get(target, 0), target)):
            moves[target].replace(target)
        self._ready.rmdir()
        with contextlib.suppress(OSError):
            for path in self._unsaved.iterdir():
                if _FIRST_RELEASES_DRAFT.fullmatch(path.name):
                    path.unlink()
            self._unsaved.rmdir()

    def _target(self, draft: Path) -> Path:
        return inside(self.root / draft.name.replace(_SLASH, "/"), self._bounds)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
