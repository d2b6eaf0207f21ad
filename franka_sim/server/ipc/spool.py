"""The feed as two growing files, from which `eval` makes a recording only if a run fails.

One has the samples as the ring has them. The other has lines of JSON: the feed's description, and then each event with
its tick. The reader empties both between runs.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from franka_sim._util.errors import SetupError

MOST_BYTES = 1 << 30
"""The size from which a file takes no more. That is 5 minutes of one robot's samples."""


class Spool:
    """The writing end. A file that is full, or on a full disk, takes nothing more until it has been emptied."""

    def __init__(self, paths: Sequence[Path]) -> None:
        try:
            self._samples, self._lines = (os.open(path, os.O_WRONLY | os.O_APPEND) for path in paths)
        except OSError as error:
            raise SetupError(f"--spool: cannot write {error.filename}: {error.strerror}") from None
        if any(os.fstat(file).st_size for file in (self._samples, self._lines)):
            raise SetupError("--spool takes only the empty files that `franka-sim eval` makes; use --record instead")
        self._full_at = dict.fromkeys((self._samples, self._lines), MOST_BYTES)

    def write(self, sample: memoryview) -> None:
        self._append(self._samples, sample)

    def tell(self, line: object) -> None:
        self._append(self._lines, f"{json.dumps(line)}\n".encode())

    def _append(self, file: int, data: bytes | memoryview) -> None:
        size = os.lseek(file, 0, os.SEEK_END)
        if size >= self._full_at[file]:
            return
        try:
            is_whole = os.write(file, data) == len(data)
        except OSError:
            is_whole = False
        self._full_at[file] = MOST_BYTES if is_whole else max(size, 1)
