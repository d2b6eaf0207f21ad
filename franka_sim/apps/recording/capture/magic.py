"""Tells a capture by its name or its first bytes."""

import contextlib
import gzip
import zlib
from pathlib import Path

MAGICS = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\n\r\r\n")
"""The first word of pcap in microseconds and in nanoseconds, each in both byte orders, and of pcapng."""
GZIP = b"\x1f\x8b"
OTHER_PACKERS = {b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4", b"\xfd7zX": "xz", b"PK\3\4": "zip"}
_SUFFIXES = {".pcap", ".pcapng", ".cap"}


def is_capture(path: Path) -> bool:
    """Whether its name or its first bytes say so. A pipe is not looked into, which would consume it."""
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if suffixes and suffixes[-1] in (".gz", ".zst", ".lz4", ".xz", ".zip"):
        suffixes.pop()
    if _SUFFIXES.intersection(suffixes[-1:]):
        return True
    with contextlib.suppress(OSError, EOFError, zlib.error):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(4)
            if head.startswith(GZIP):
                with gzip.open(path) as packed:
                    head = packed.read(4)
            return head in MAGICS
    return False
