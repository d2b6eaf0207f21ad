"""An episode that one process leaves for another to draw and save, in its dataset's folder `.pending`.

It is a file of JSON lines. The first is the `Header`, and each further one a row. The process that is saving the
episode holds a lock on it.

After a kill of the server, it has the frames up to about 50 ms before. Drawing them needs the scene's URDF, MJCF and
mesh files at their original paths.
"""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from franka_sim._util.schema import parse
from franka_sim.server.ipc.messages.datasets import CutShort, EpisodePlan
from franka_sim.server.ipc.messages.view import EpisodeRow

PENDING = ".pending"
VERSION = 1


@dataclass(frozen=True)
class Header:
    """A pending file's first line: how many rows follow, and all else that saving the episode takes."""

    uuid: str
    rows: int
    plan: EpisodePlan
    about: dict[str, object]
    cut_short: CutShort | None
    version: int = VERSION


def row_line(value: EpisodeRow | Header) -> bytes:
    """One line of a pending file."""
    from pydantic_core import to_json  # at first use, to keep the start quick

    return to_json(value, fallback=str) + b"\n"


@dataclass
class PendingFile:
    """A pending episode's file, which this process has locked."""

    path: Path
    _file: IO[bytes]

    @classmethod
    def write(cls, folder: Path, header: Header, rows: Sequence[bytes]) -> "PendingFile":
        """Writes a pending episode. The file gets its name only when all of it is on disk."""
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"episode-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{header.uuid}.jsonl"
        written = cls(part := path.with_suffix(".part"), file := part.open("xb"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.writelines((row_line(header), *rows))
            file.flush()
            os.fsync(file.fileno())
            written.path = part.rename(path)
        except OSError:
            written.remove()
            written.close()
            raise
        return written

    @classmethod
    def oldest(cls, folder: Path) -> "PendingFile | None":
        """The oldest pending episode in the folder that no process is saving."""
        for path in sorted(folder.glob("episode-*.jsonl")):
            with contextlib.ExitStack() as opened, contextlib.suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(file := opened.enter_context(path.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.stat()  # its holder may just have removed it
                opened.pop_all()
                return cls(path, file)
        return None

    def header(self) -> Header:
        """Reads the first line. Call it before `rows`. Both raise ValueError if the file is damaged."""
        content = json.loads(self._file.readline())
        if isinstance(content, dict) and isinstance(content.get("version"), int) and content["version"] > VERSION:
            raise ValueError("it is from a later release; upgrade franka-rig-sim")
        return parse(Header, content)

    def rows(self, header: Header) -> list[bytes]:
        if len(rows := self._file.readlines()) != header.rows:
            raise ValueError(f"it has {len(rows)} rows, and was written with {header.rows}")
        return rows

    def remove(self) -> None:
        with contextlib.suppress(OSError):  # if it stays, its uuid shows that it is saved
            self.path.unlink()
            self.path.parent.rmdir()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a full disk
            self._file.close()
