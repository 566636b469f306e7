"""Tables of a page: which columns are numeric, how many rows are shown, and their layout as text."""

import re

from suffice._base._format import UNKNOWN, pluralize, printable
from suffice.report._page import Table

_NUMBER = r"[<>~+\-\u2212\u2248\u2264\u2265$]{0,2} ?(?:\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?|inf)[%x\u00d7]?"
# One number, or several joined as in '3 of 40' and '0.5 (0.4 to 0.6)'.
_NUMERIC = re.compile(rf"[(\[]?{_NUMBER}(?:(?: to | of |, | \u00b1 | ?[/\u2013] ?| [(\[]){_NUMBER}){{0,3}}[)\]]?")
_NARROWEST_PROSE = 16
_LONGEST_WORD = 32
_BLANK = {"", "-", "empty", UNKNOWN}


def numeric_columns(table: Table) -> list[bool]:
    """For each column, whether it holds numbers, which are aligned right and never broken."""
    columns = ([row[index] for row in table.rows if row[index] not in _BLANK] for index in range(len(table.header)))
    return [bool(cells) and all(_NUMERIC.fullmatch(cell) for cell in cells) for cells in columns]


def rows_left_out(table: Table, shown: int) -> str:
    """A sentence for a table of which only the first `shown` rows appear; empty if that is all of them."""
    total = max(table.total_rows or 0, len(table.rows))
    return f"Showing {shown:,} of {pluralize(total, 'row')}." if shown < total else ""


def text_lines(table: Table, width: int) -> list[str]:
    """The first rows in `width` columns, or one record after another if they do not fit. Nothing is ever cut."""
    from rich import box, console
    from rich.cells import cell_len
    from rich.table import Column
    from rich.table import Table as RichTable
    from rich.text import Text

    header, *rows = ([*map(printable, row)] for row in (table.header, *table.rows[: table.terminal_rows]))
    columns, needed = [], -2
    for index, (name, is_numeric) in enumerate(zip(header, numeric_columns(table), strict=True)):
        cells = [row[index] for row in rows]
        longest = max(map(cell_len, cells), default=0)
        word = min(_LONGEST_WORD, max(map(cell_len, " ".join([name, *cells]).split()), default=0))
        least = max(word, longest if is_numeric else min(longest, _NARROWEST_PROSE))
        needed += least + 2
        columns.append((Column(Text(name), justify="right" if is_numeric else "left", overflow="fold"), least))
    if needed > width:
        records = [["", *(f"{name}: {cell}" for name, cell in zip(header, row, strict=True))] for row in rows]
        return [line for record in records for line in record][1:]
    spare = width - needed
    # Rich would narrow every column alike, and so break numbers. The narrowest get what they lack first.
    wanted = [max(map(cell_len, texts)) for texts in zip(header, *rows, strict=True)]
    for place, index in enumerate(sorted(range(len(header)), key=lambda i: wanted[i] - columns[i][1])):
        column, least = columns[index]
        column.width = min(wanted[index], least + spare // (len(header) - place))
        spare -= column.width - least
    rule = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)
    drawn = RichTable(
        *(column for column, _ in columns), box=rule, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in rows:
        drawn.add_row(*map(Text, row))
    lines = console.Console(width=width).render_lines(drawn, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]
