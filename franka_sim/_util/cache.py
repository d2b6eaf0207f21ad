"""The cache of everything that can be rebuilt: kernels, expanded URDFs, converted meshes, C libraries, certificates.

An entry is a folder of files with their checksum. It appears whole or not at all, and is verified at every use, because
damaged machine code would crash the process. A damaged entry is rebuilt. One that cannot be written is kept for the
life of the process.
"""

import atexit
import contextlib
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from platformdirs.unix import Unix

from franka_sim._util.errors import SetupError

log = logging.getLogger(__name__)

Files = dict[str, bytes]
"""Contents by file name."""

_CHECKSUM = "checksum"
_ADVICE = "point XDG_CACHE_HOME at a writable folder with free space"
_unsaved: dict[str, Files] = {}
_temporary: dict[str, Path] = {}
_logged: set[str] = set()


def cache_dir() -> Path | None:
    """The cache's folder, on macOS as on Linux. None if there is no home folder and XDG_CACHE_HOME names no other."""
    try:
        if given := os.environ.get("XDG_CACHE_HOME"):  # platformdirs would ignore a relative path, or one with ~
            return Path(given, "franka-rig-sim").expanduser().absolute()
        return Unix("franka-rig-sim").user_cache_path if Path.home().is_dir() else None
    except RuntimeError:
        return None


@contextlib.contextmanager
def locked(root: Path, name: str, *, wait: bool) -> Iterator[bool]:
    """Holds a lock among the processes that share the cache. Yields False if another has it, and we do not `wait`."""
    import filelock  # it imports asyncio, which a start with a full cache has no use for

    with contextlib.ExitStack() as cleanup:
        is_ours = True
        try:
            cleanup.enter_context(filelock.FileLock(root / "locks" / name, blocking=wait))
        except filelock.Timeout:
            is_ours = False
        except (OSError, NotImplementedError):  # where nothing can be locked, each process goes its own way
            pass
        yield is_ours


def digest(*parts: bytes) -> str:
    """A hash for an entry's name, which must change with every input of its build."""
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:24]


def cached_files(name: str, build: Callable[[], Files], *, private: bool = False) -> Files:
    """The entry's contents, from `build` if need be. Only its owner can read a private entry."""
    if name in _unsaved:
        return _unsaved[name]
    root = cache_dir()
    if root and (files := _read(root / name)):
        return files
    damaged = root and os.path.lexists(root / name / _CHECKSUM)
    files = build()
    problem = "there is no home folder to hold the cache"
    if root:
        try:
            files = _publish(root / name, files, private)
        except OSError as error:
            problem = f"cannot write to the cache in {root} ({error.strerror})"
        else:
            if damaged:
                _warn_once(f"the cache in {root} had damaged files; they are rebuilt")
            return files
    _warn_once(f"{problem}, so each start builds what is missing or damaged anew; {_ADVICE}")
    return _unsaved.setdefault(name, files)


def cached_folder(name: str, build: Callable[[], Files], *, private: bool = False) -> Path:
    """The entry as a folder, for code that opens files itself. It is a temporary one if the cache cannot hold it."""
    files = cached_files(name, build, private=private)
    if name not in _unsaved and (root := cache_dir()):
        return root / name
    if name not in _temporary:
        try:
            folder = Path(tempfile.mkdtemp(prefix="franka-rig-sim-"))
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            _write(folder, files)
        except OSError as error:
            raise SetupError(
                f"neither the cache nor the temporary folder can hold {name} ({error.strerror}); {_ADVICE}"
            ) from None
        _temporary[name] = folder
    return _temporary[name]


def is_temporary(folder: Path) -> bool:
    """Whether this result of `cached_folder` is deleted when the process exits."""
    return folder in _temporary.values()


def _checksum(files: Files) -> bytes:
    return digest(*(part for name in sorted(files) for part in (os.fsencode(name), files[name]))).encode()


def _read(entry: Path) -> Files | None:
    try:
        files = {path.name: path.read_bytes() for path in entry.iterdir()}
    except OSError:
        return None
    return files if files.pop(_CHECKSUM, None) == _checksum(files) else None


def _write(folder: Path, files: Files) -> None:
    for name, data in files.items():
        (folder / name).write_bytes(data)


def _publish(entry: Path, files: Files, private: bool) -> Files:
    """Stores the entry and returns it. The first process wins, so servers that start together share one certificate."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with locked(entry.parent, "publishing", wait=True), contextlib.ExitStack() as cleanup:
        if theirs := _read(entry):
            return theirs
        scratch = Path(tempfile.mkdtemp(prefix="draft-", dir=entry.parent))
        cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
        (draft := scratch / "new").mkdir(0o700 if private else 0o777)
        _write(draft, files | {_CHECKSUM: _checksum(files)})
        with contextlib.suppress(FileNotFoundError):
            entry.rename(scratch / "damaged")
        draft.rename(entry)
    return files


def _warn_once(message: str) -> None:
    if message not in _logged:
        _logged.add(message)
        log.warning("%s", message)
