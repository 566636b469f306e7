"""What every form needs to know of a grid."""

import re

from suffice._base._format import UNKNOWN, pluralize
from suffice.report._page import Table

_NUMBER = r"[<>~+\-\u2212\u2248\u2264\u2265$]{0,2} ?(?:\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?|inf)[%x\u00d7]?"
# One number, or several joined as in '3 of 40' and '0.5 (0.4 to 0.6)'.
_NUMERIC = re.compile(rf"[(\[]?{_NUMBER}(?:(?: to | of |, | \u00b1 | ?[/\u2013] ?| [(\[]){_NUMBER}){{0,3}}[)\]]?")
_BLANK = {"", "-", "empty", UNKNOWN}


def numeric_columns(grid: Table) -> list[bool]:
    """For each column, whether it holds numbers, which are aligned right and never broken."""
    columns = ([row[index] for row in grid.rows if row[index] not in _BLANK] for index in range(len(grid.header)))
    return [bool(cells) and all(_NUMERIC.fullmatch(cell) for cell in cells) for cells in columns]


def rows_left_out(grid: Table, shown: int) -> str:
    """A sentence for a grid of which only the first `shown` rows appear; empty if that is all of them."""
    total = max(grid.total_rows or 0, len(grid.rows))
    return f"Showing {shown:,} of {pluralize(total, 'row')}." if shown < total else ""
