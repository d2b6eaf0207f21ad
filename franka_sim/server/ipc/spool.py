"""The feed as two growing files, from which `eval` makes a recording only if a run fails.

One has the samples as the ring has them. The other has lines of JSON: the feed's description, and then each event with
its tick. The reader empties both between runs.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from franka_sim._util.compiled.pointers import c_function
from franka_sim._util.compiled.program import Code, call, sequence
from franka_sim._util.compiled.structs import Bytes, Struct, struct
from franka_sim._util.errors import SetupError
from franka_sim._util.jit import bind, kernel

MOST_BYTES = 1 << 30
"""The size from which a file takes no more. That is 5 minutes of one robot's samples."""
_seek = c_function("lseek", "int64", 3)
_write = c_function("write", "int64", 3)
_FROM_THE_END = os.SEEK_END


@struct
class _File(Struct):
    descriptor: int
    most: int  # bytes
    full_at: int  # the size from which it takes no more: `most`, or less after a write has failed


@kernel
def _append(file: _File, address: int, count: int) -> None:
    size = _seek(file.descriptor, 0, _FROM_THE_END)
    if size < file.full_at:
        is_whole = _write(file.descriptor, address, count) == count
        file.full_at = file.most if is_whole else max(size, 1)


class Spool:
    """The writing end. A file that is full, or on a full disk, takes nothing more until it has been emptied."""

    def __init__(self, paths: Sequence[Path]) -> None:
        try:
            files = [os.open(path, os.O_WRONLY | os.O_APPEND) for path in paths]
        except OSError as error:
            raise SetupError(f"--spool: cannot write {error.filename}: {error.strerror}") from None
        if any(os.fstat(file).st_size for file in files):
            raise SetupError("--spool takes only the empty files that `franka-sim eval` makes; use --record instead")
        self._samples, self._lines = (_File(descriptor=file, most=MOST_BYTES, full_at=MOST_BYTES) for file in files)
        self._append_line = bind(_append, self._lines)

    def writing(self, sample: Bytes) -> Code:
        """The step that appends what the sample then holds."""
        return sequence(Code(owners=[sample]), call(_append, self._samples, sample.ctypes.data, len(sample)))

    def tell(self, line: object) -> None:
        data = np.frombuffer(f"{json.dumps(line)}\n".encode(), np.uint8)
        self._append_line(data.ctypes.data, len(data))
