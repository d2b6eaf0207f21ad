"""Text from a file as editors and spreadsheets save it."""

import codecs


def decode(data: bytes) -> str:
    """UTF-8, or UTF-16 with its mark. Keys and numbers are ASCII, so another encoding can only garble prose."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
