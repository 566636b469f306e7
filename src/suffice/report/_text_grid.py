"""A grid in a fixed number of columns. Text wraps between words; nothing is ever cut."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from suffice._base._format import printable
from suffice.report._grids import numeric_columns
from suffice.report._page import Table

_GAP = "  "
_NARROWEST_PROSE = 16
_LONG_WORD = 32


def width_of(text: str) -> int:
    """The terminal cells that `text` takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(text: str, width: int, *, right: bool = False) -> str:
    space = " " * (width - width_of(text))
    return space + text if right else text + space


def grid_lines(grid: Table, width: int) -> list[str]:
    """The grid's first rows as a table, or one record after another if no table fits."""
    header = [printable(name) for name in grid.header]
    rows = [[printable(cell) for cell in row] for row in grid.rows[: grid.terminal_rows]]
    numeric = numeric_columns(grid)
    widths = _fit(header, rows, numeric, width)
    if widths is None:
        return _records(header, rows)
    rule = _GAP.join("-" * column_width for column_width in widths)
    body = [line for row in rows for line in _row(row, widths, numeric)]
    return [*_row(header, widths, numeric), rule, *body]


def _fit(header: list[str], rows: list[list[str]], numeric: list[bool], width: int) -> list[int] | None:
    widths, least = [], []
    for index, name in enumerate(header):
        cells = [row[index] for row in rows]
        longest = max(map(width_of, cells), default=0)
        words = [word for text in (name, *cells) for word in _pieces(text)]
        widths.append(max(longest, width_of(name)))
        least.append(
            max(
                longest if numeric[index] else min(longest, _NARROWEST_PROSE),
                *(width_of(word.rstrip()) for word in words),
            )
        )
    room = width - len(_GAP) * (len(header) - 1)
    if sum(least) > room:
        return None
    widths = [min(column_width, room) for column_width in widths]
    while sum(widths) > room:
        slackest = max(range(len(widths)), key=lambda index: widths[index] - least[index])
        widths[slackest] -= 1
    return widths


def _row(cells: Sequence[str], widths: list[int], numeric: list[bool]) -> list[str]:
    wrapped = [_wrap(cell, width) for cell, width in zip(cells, widths, strict=True)]
    return [
        _GAP.join(padded(text, width, right=right) for text, width, right in zip(line, widths, numeric, strict=True))
        for line in zip_longest(*wrapped, fillvalue="")
    ]


def _wrap(text: str, width: int) -> list[str]:
    first, *pieces = _pieces(text)
    lines = [first]
    for piece in pieces:
        if width_of((lines[-1] + piece).rstrip()) <= width:
            lines[-1] += piece
        else:
            lines.append(piece)
    return [line.rstrip() for line in lines]


def _pieces(text: str) -> list[str]:
    """Words with the spaces after them. A very long one, such as a model's name, may also break at _ or /."""
    words = re.split("(?<= )", text)
    return [piece for word in words for piece in (re.split("(?<=[_/])", word) if len(word) > _LONG_WORD else [word])]


def _records(header: list[str], rows: list[list[str]]) -> list[str]:
    name_width = max(map(width_of, header), default=0)
    lines = []
    for row in rows:
        lines += [
            "",
            *(padded(name, name_width) + _GAP + cell for name, cell in zip(header, row, strict=True)),
        ]
    return lines[1:]
