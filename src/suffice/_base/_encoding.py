"""Which encoding some bytes are in."""

from collections.abc import Sequence

UNICODE = ("utf-32", "utf-16", "utf-8-sig", "utf-8")
"""Certain from a file's start. A wrong guess at cp1252 or at a byte order would hide a corpus's words unnoticed."""
SPREADSHEET = (*UNICODE, "utf-16-le", "utf-16-be", "ascii", "cp1252")


def detect_encoding(content: bytes, among: Sequence[str] = UNICODE) -> str:
    """A codec's name, judged from all of `content`. The last of `among` is taken if none stands out."""
    import chardet

    detected = chardet.detect(
        content, max_bytes=len(content) or 1, include_encodings=among, no_match_encoding=among[-1], compat_names=False
    )
    # chardet names no encoding for what opens like a binary format, as the header "BMI" does.
    return detected["encoding"] or "utf-8"
