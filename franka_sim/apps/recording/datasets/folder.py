"""A dataset's folder: the names of its files, its lock, and writes that take effect completely or not at all.

A save writes its files to `.unsaved/draft`, renames that folder to `.unsaved/ready`, and then moves each file into
place. The rename is the commit: after a crash, a draft is ignored, and the next save moves the rest of what is ready.
"""

import contextlib
import fcntl
import os
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import pyarrow as pa
import pyarrow.parquet as pq

from franka_sim._util.schema import Invalid
from franka_sim.api.errors import Refused
from franka_sim.apps.recording.datasets.notes import LaterVersion

INFO = "meta/info.json"
STATS = "meta/stats.json"
TASKS = "meta/tasks.parquet"
NOTES = "meta/franka_sim.json"  # seeds, thresholds and checksums: LeRobot drops keys of info.json that it does not know
PIXELS = "meta/franka_sim_pixels.json"  # each video's histogram, over all episodes
UNSAVED = ".unsaved"
CHUNK = 1000  # episodes in one folder
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA = f"data/{_FILE}.parquet"
ROW = f"meta/episodes/{_FILE}.parquet"
VIDEO = f"videos/{{video_key}}/{_FILE}.mp4"
_SLASH = "%"  # stands for a slash in a draft's name


class Unusable(Exception):
    """A dataset is damaged. The message names the file and the cause."""


def place(index: int) -> dict[str, int]:
    return dict(zip(("chunk_index", "file_index"), divmod(index, CHUNK), strict=True))


def episode_files(index: int, videos: Iterable[str]) -> list[str]:
    """The names of an episode's files: its data, its row of metadata, and its videos."""
    at = place(index)
    return [DATA.format(**at), ROW.format(**at), *(VIDEO.format(video_key=key, **at) for key in videos)]


def video_keys(features: Iterable[str]) -> list[str]:
    return [key for key in features if key.startswith("observation.images.")]


def read_table(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        table = file.read(use_threads=False)
    table.validate(full=True)
    return table


def inside(path: Path, bounds: Path) -> Path:
    if not Path(os.path.realpath(path)).is_relative_to(bounds):
        raise Invalid("repo_id", f"{path} is a link that leads out of {bounds}")
    return path


class Folder:
    """Locks a dataset, finds the committed content of its files, and commits a set of new ones."""

    def __init__(self, root: Path, bounds: Path) -> None:
        """No write follows a link out of `bounds`."""
        self.root = root
        self._bounds = bounds
        self._draft = root / UNSAVED / "draft"
        self._ready = root / UNSAVED / "ready"

    @contextlib.contextmanager
    def locked(self, writing: bool) -> Iterator[int]:
        """Gives the folder's descriptor. A writer waits longer, because a reader may be checking every file."""
        deadline = time.monotonic() + (300 if writing else 20)
        descriptor = os.open(self.root, os.O_RDONLY)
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

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Gives the file's path, and blames the file for whatever goes wrong with its content."""
        try:
            status = (path := self.source(name)).stat()
            if not (stat.S_ISREG(status.st_mode) and status.st_size):
                raise ValueError("it is empty" if stat.S_ISREG(status.st_mode) else "it is not a file")
            yield path
            return
        except FileNotFoundError:
            problem = "is missing"
        except LaterVersion:
            raise Invalid("repo_id", f"{self.root} is from a later release; upgrade franka-rig-sim") from None
        except PermissionError:
            problem = "may not be read"
        except UnicodeError:
            problem = "is damaged (its text is not UTF-8)"
        except (OSError, ValueError, RecursionError, pa.ArrowException, av.FFmpegError) as error:
            problem = f"is damaged ({str(error).strip()[:200]})"
        except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
            problem = f"is damaged (it has not the shape that was written: {error!r:.200})"
        raise Unusable(f"{self.root / name} {problem}")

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
                self._ready.parent.rmdir()
            raise

    def settle(self) -> None:
        """Moves what is committed into place. info.json is last, because LeRobot counts the episodes by it."""
        if not inside(self._ready, self._bounds).is_dir():
            return
        _flush(self._ready.parent)
        order = {self.root / NOTES: -1, self.root / INFO: 1}
        moves = {self._target(draft): draft for draft in self._ready.iterdir()}
        for target in sorted(moves, key=lambda target: (order.get(target, 0), target)):
            moves[target].replace(target)
        self._ready.rmdir()
        with contextlib.suppress(OSError):
            self._ready.parent.rmdir()

    def _target(self, draft: Path) -> Path:
        return inside(self.root / draft.name.replace(_SLASH, "/"), self._bounds)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
