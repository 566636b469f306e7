"""Parts of one table, put one below the other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice.tables._names import matching_name
from suffice.tables._numbers import decimal_shown_by
from suffice.tables._table import LINE, RawTable, alias


def stacked(sheets: Sequence[RawTable]) -> RawTable:
    """Sheets with the same columns, as one."""
    first = sheets[0]
    if len(sheets) == 1:
        return first
    parts = tuple(_aligned(part, first) for sheet in sheets for part in sheet.parts or (sheet,))
    _check_decimal_marks(parts)
    message = f"The {len(sheets)} tables have the same columns and were stacked. To join them instead, give --id."
    return replace(
        first,
        name=join_names([sheet.name for sheet in sheets], 3),
        frame=pl.concat([part.frame.drop(LINE, strict=False) for part in parts], how="vertical_relaxed"),
        findings=(*(finding for sheet in sheets for finding in sheet.findings), Finding("stacked", message)),
        dropped=sum((Counter(sheet.dropped) for sheet in sheets), Counter()),
        parts=parts,
    )


def _aligned(sheet: RawTable, first: RawTable) -> RawTable:
    if sheet.names == first.names:
        return sheet
    order = [found[0] for name in first.names if len(found := matching_name(name, sheet.names)) == 1]
    if len(order) != len(first.names) or sorted(order) != list(range(len(sheet.names))):
        raise InputError(
            f"{first.name} and {sheet.name} have different columns. To join them, give them one by one "
            "and name the column that identifies a row with --id."
        )
    cells = [pl.col(alias(old)).alias(alias(new)) for new, old in enumerate(order)]
    return replace(sheet, names=first.names, frame=sheet.frame.select(*cells, f"^{LINE}$"))


def _check_decimal_marks(parts: Sequence[RawTable]) -> None:
    """A column has one decimal mark, so 1.234 from one file would become 1234 beside another file's 1,5."""
    if len({part.separator for part in parts}) == 1:
        return
    users = {
        decimal_shown_by(part.frame.head(2000).collect()) or ("," if part.separator == ";" else "."): part
        for part in parts
        if _has_marked_numbers(part)
    }
    if len(users) > 1:
        raise InputError(
            f"{users[','].name} seems to use decimal commas and {users['.'].name} decimal points, so they cannot "
            "be stacked. Save them in the same way."
        )


def _has_marked_numbers(part: RawTable) -> bool:
    sample = part.frame.head(2000).collect()
    return any(
        cells.dtype.is_float() or (cells.dtype == pl.String and cells.str.contains(r"^\s*[+-]?\d*[.,]\d").any())
        for cells in sample.iter_columns()
    )
