"""Printing a result: the report to standard output, warnings to standard error."""

import os
import shutil
import sys
from collections.abc import Sequence
from typing import TextIO

from suffice._core._result import Result
from suffice.report._render import page_of
from suffice.report._text import PLAIN_WIDTH, TextLine, report_lines, warning_lines

_WIDEST_PROSE = 100


def print_result(result: Result, *, quiet_stdout: bool = False) -> None:
    """Print the report, then its warnings and errors. With `quiet_stdout`, only the latter."""
    warnings = warning_lines(result)
    if not quiet_stdout:
        _write(report_lines(result, page_of(result), _width(sys.stdout), with_warnings=False), sys.stdout)
        if warnings and sys.stdout.isatty():
            _write([TextLine()], sys.stdout)
    if warnings:
        _write(warnings, sys.stderr)


def _width(stream: TextIO) -> int:
    return shutil.get_terminal_size().columns if stream.isatty() else PLAIN_WIDTH


def _write(lines: Sequence[TextLine], stream: TextIO) -> None:
    lines = [line._replace(lead=_encodable(line.lead, stream), text=_encodable(line.text, stream)) for line in lines]
    if stream.isatty() or os.environ.get("FORCE_COLOR"):
        _write_styled(lines, stream)
    else:
        stream.write("".join(f"{line}\n" for line in lines))
    stream.flush()


def _encodable(text: str, stream: TextIO) -> str:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _write_styled(lines: Sequence[TextLine], stream: TextIO) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, soft_wrap=True)
    width = min(_width(stream), _WIDEST_PROSE)
    printed = []
    for line in lines:
        lead, text = Text(line.lead, line.lead_style), Text(line.text, line.style)
        room = max(width - lead.cell_len, 20)
        for piece in text.wrap(console, room, overflow="fold") if _wraps(line, room, stream) else [text]:
            joined = Text.assemble(lead, piece)
            joined.rstrip()
            printed.append(joined)
            lead = Text(" " * lead.cell_len)
    console.print(Text("\n").join(printed))


def _wraps(line: TextLine, room: int, stream: TextIO) -> bool:
    # Folding a path or a command's argument would break it for whoever copies it.
    return stream.isatty() and all(len(word) <= room for word in line.text.split())
