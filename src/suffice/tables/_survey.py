"""One quick pass over a text file's bytes, which for most large files saves two slow passes over their cells."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from suffice.tables import _layout

_BLOCK_BYTES = 2**18


class Survey(NamedTuple):
    is_regular: bool
    """No line has a quote, and each has as many cells as the header."""
    is_tidy: bool
    """Also, no row can be blank, a copy of the header or a closing summary."""


def survey_lines(path: Path, after_line: int, separator: str, names: Sequence[str]) -> Survey:
    """False means only that a closer look is needed."""
    import numpy as np  # A small file needs none.

    mark, first_name = separator.encode(), names[0].encode()
    plain = bytes(set(range(256)) - set(mark + b'\n\r"\x1a'))
    # A stray row opens with an empty cell, padding, a byte-order mark or the first name.
    is_suspect = np.ones(256, dtype=bool)
    is_suspect[0x21:0x7F] = False
    is_suspect[ord(mark)] = True
    is_tidy, block = True, b""
    for block in _whole_lines(path, after_line):
        marks = block.translate(None, plain)
        line = mark * (len(names) - 1) + (b"\r\n" if block.endswith(b"\r\n") else b"\n")
        if marks != line * (len(marks) // len(line)):
            return Survey(False, False)
        if b"\r" in line and block.count(b"\r\n") * len(line) != len(marks):
            return Survey(False, False)
        if is_tidy:
            codes = np.frombuffer(block, np.uint8)
            openings = np.append(codes[1:].take(np.flatnonzero(codes[:-1] == ord("\n"))), codes[0])
            is_named = bool(first_name) and first_name[0] in openings and first_name in block
            is_tidy = not (is_named or is_suspect.take(openings).any())
    if not block:
        return Survey(False, False)
    last_line = block[:-1].rpartition(b"\n")[2]
    return Survey(True, is_tidy and not _layout.is_summary_label(last_line.partition(mark)[0].decode()))


def _whole_lines(path: Path, after_line: int) -> Iterator[bytes]:
    """Blocks that each end with a line's end."""
    with path.open("rb") as stream:
        for _ in range(after_line):
            stream.readline()
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            yield block if block.endswith(b"\n") else block + (b"\r\n" if b"\r\n" in block else b"\n")
