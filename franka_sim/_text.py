"""Text from a file as editors and spreadsheets save it."""

import codecs
from pathlib import Path

from franka_sim._errors import SetupError

MB = 1_000_000


def read_text(path: Path, most: int, advice: str = "") -> str:
    """UTF-8, or UTF-16 with its mark. Keys and numbers are ASCII, so another encoding can only garble prose."""
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}{advice}") from None
    if len(data) > most:
        raise SetupError(f"{path} is too large: such a file may have {most / MB:g} MB at most")
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise SetupError(f"{path} is a workbook or a document; save it as CSV or plain text")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
