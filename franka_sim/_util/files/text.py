"""Reads users' text files, up to a size and in the encodings that editors and spreadsheets save."""

import gzip
import logging
import zlib
from pathlib import Path

from franka_sim._util.errors import SetupError

log = logging.getLogger(__name__)

MB = 1_000_000
LARGEST_MODEL = 1000 * MB
"""The most bytes of an MJCF file or a URDF's mesh, which may be the scan of a whole room."""
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Windows-1252 has every printable character of Latin-1


def check_size(path: Path, most: int, unpacked: int = 0) -> None:
    """Refuses a file that has over `most` bytes, on disk or as `unpacked` so far."""
    if max(path.stat().st_size, unpacked) > most:
        raise SetupError(f"{path} is too large: it may have {most / MB:g} MB at most; make it smaller")


def read_text(path: Path, most: int, advice: str = "") -> str:
    """A file of up to `most` bytes in UTF-8, in UTF-16 with its byte-order mark, or in Windows-1252.

    One whose name ends in .gz is unpacked, and the limit is for what it holds.
    """
    import charset_normalizer

    try:
        check_size(path, most)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            # One read would reserve the whole limit, however small the file is.
            data = bytearray()
            while block := file.read(1 << 16):
                data += block
                check_size(path, most, len(data))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SetupError(f"{path} is damaged, or is not a gzip file: {error}") from None
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}{advice}") from None
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise SetupError(f"{path} is a workbook or a document; save it as CSV or plain text")
    # With no sample to score, the first encoding that fits every byte wins. The scores are made for prose: on short
    # files and on tables of numbers they refuse good text, or take UTF-8 for Windows-1252.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise SetupError(
            f"{path} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark; save it as UTF-8"
        )
    if match.encoding == "cp1252":  # other code pages fit it too, with other letters
        log.warning("%s is not UTF-8, so it is read as Windows-1252; if its letters look wrong, save it as UTF-8", path)
    return str(match)
