"""Writes a command's output files without replacing one of its inputs, or a file that it did not write."""

import contextlib
import errno
import hashlib
import io
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from franka_sim._util.errors import SetupError
from franka_sim._util.files.volumes import check_lasting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ENDS = 1 << 16  # bytes at each end of a picture, which hold its metadata
_MOST_SIGNED = 1 << 28  # bytes


@dataclass(frozen=True)
class Output:
    """A file to write. Call `check` before long work; `open` and `write` check again, as a file may have appeared.

    Links are followed. A device, a pipe or an empty file holds nothing to lose, and is written to.
    """

    path: Path
    flag: str
    """The option that names it, for messages."""
    is_ours: Callable[[Path], bool] | None = None
    """Whether an existing file is the command's earlier output, which it may replace. With None, no file is."""
    inputs: Sequence[Path] = ()
    """Files that it must differ from: what the command reads, and its other outputs."""

    def check(self) -> Self:
        """Raises SetupError if the file may not be written, cannot be, or would vanish with its container."""
        with self._reporting():
            check_lasting(self.path, self.flag)
            for other in self.inputs:
                if _same_file(self.path, other):
                    raise SetupError(f"{self.flag}: {self.path} would overwrite {other}; choose another name")
            if self.path.is_dir():
                raise OSError(errno.EISDIR, "it is a folder")
            if self.path.is_file() and self.path.stat().st_size and not (self.is_ours and self.is_ours(self.path)):
                why = "is not as this command wrote it" if self.is_ours else "is never overwritten"
                raise SetupError(f"{self.flag}: {self.path} exists, and {why}; remove it, or choose another name")
            folder = Path(os.path.realpath(self.path)).parent
            if not self.path.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise OSError(errno.EACCES, f"{folder} is not a folder that may be written to")
        return self

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The file, emptied. An OSError in the block becomes a SetupError."""
        self.check()
        with self._reporting(), self.path.open("wb") as file:
            yield file

    @contextlib.contextmanager
    def replacing(self) -> Iterator[BinaryIO]:
        """A new file beside it, which takes its place only once the block has ended well. It cannot be a device."""
        self.check()
        target = Path(os.path.realpath(self.path))
        if target.exists() and not target.is_file():
            raise SetupError(f"{self.flag}: {self.path} is not a plain file; choose another name")
        partial = target.with_name(f".franka-sim-{secrets.token_hex(8)}.partial")
        with self._reporting():
            try:
                with partial.open("xb") as file:
                    yield file
                self.check()
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)

    def write(self, content: bytes | str) -> None:
        with self.open() as file:
            file.write(content.encode() if isinstance(content, str) else content)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(f"{self.flag}: cannot write {self.path}: {error.strerror}") from None


def _same_file(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.is_file() and one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


class Picture:
    """A Matplotlib figure's file, checked when this is made. Its metadata names its `kind`, such as "calibration".

    Only a picture of the same kind is replaced.
    """

    def __init__(self, path: Path, flag: str, kind: str, inputs: Sequence[Path] = ()) -> None:
        self.path = path
        self._format = path.suffix.lower().removeprefix(".")
        if self._format not in ("png", "svg", "pdf"):
            raise SetupError(f"{flag}: {path} must end in .png, .svg or .pdf")
        self._creator = f"franka-sim {kind} figure"
        self._output = Output(path, flag, self._is_ours, inputs).check()

    def save(self, figure: "Figure", dpi: int) -> None:
        drawn = io.BytesIO()
        key = "Software" if self._format == "png" else "Creator"
        figure.savefig(drawn, format=self._format, dpi=dpi, metadata={key: self._creator})
        self._output.write(drawn.getvalue())

    def _is_ours(self, path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(_ENDS)
            file.seek(max(0, path.stat().st_size - _ENDS))
            return self._creator.encode() in head + file.read()


def signed(text: str, comment: str = "<!-- {} -->") -> str:
    """The text with its checksum in a last line, a comment of that form, so that `is_signed` notices any edit."""
    text = text.removesuffix("\n") + "\n"
    return text + comment.format(_signature(text.encode())) + "\n"


def is_signed(path: Path) -> bool:
    """Whether the file holds a text from `signed`, unchanged."""
    if path.stat().st_size > _MOST_SIGNED:
        return False
    text, newline, last = path.read_bytes().removesuffix(b"\n").rpartition(b"\n")
    return _signature(text + newline).encode() in last


def _signature(content: bytes) -> str:
    return f"written by franka-sim, checksum {hashlib.sha256(content).hexdigest()[:16]}"
