"""Which encoding some bytes are in."""

from collections.abc import Sequence

UNICODE = ("utf-32", "utf-16", "utf-8-sig", "utf-8")
"""Certain from a file's start. A wrong guess at cp1252 or at a byte order would hide a corpus's words unnoticed."""
SPREADSHEET = (*UNICODE, "utf-16-le", "utf-16-be", "ascii", "cp1252")
# Which ASCII character a byte is says nothing about the encoding, yet it misleads chardet: it takes the header "BMI"
# for a bitmap, and digits in UTF-16 for the other byte order. Control bytes tell binary files, so only Ctrl-Z goes.
_AS_LETTERS = bytes(ord("a") if 0x20 <= byte < 0x80 or byte == 0x1A else byte for byte in range(256))


def detect_encoding(content: bytes, among: Sequence[str] = UNICODE) -> str:
    """A codec's name, judged from all of `content`. The last of `among` is taken if none stands out."""
    import chardet

    detected = chardet.detect(
        content.translate(_AS_LETTERS),
        max_bytes=len(content) or 1,
        include_encodings=among,
        no_match_encoding=among[-1],
        compat_names=False,
    )
    return detected["encoding"] or "utf-8"  # Binary content has none, and its reader refuses it.
