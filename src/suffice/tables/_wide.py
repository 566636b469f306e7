"""Thousands of columns at once, where an expression or a query for each would cost more than its cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from suffice.tables._columns import finished, is_doubtful, plain_number_columns, point_is_usual, verbatim_names, widened
from suffice.tables._table import MANY_COLUMNS, Table, alias

_CELLS_AT_A_TIME = 500_000


def held(table: Table, names: Sequence[str], *, keep: Collection[str] = ()) -> Table:
    """If there are many `names`: the table in memory, where those with plain numbers need no more typing.

    Their cells become their values, except in the ids and in the columns to `keep` as written.
    """
    if len(names) <= MANY_COLUMNS:
        return table
    rows = table.frame.collect(engine="in-memory")
    table = replace(table, frame=rows.lazy())
    left = {*keep, *table.ids, *verbatim_names(table), *table.parsed}
    free = [name for name in dict.fromkeys(names) if name not in left]
    cells, parsed = rows.to_dict(), dict(table.parsed)
    for dtype in (pl.String(), pl.Float32(), pl.Float64()):
        alike = [name for name in free if table.dtype(name) == dtype]
        step = max(1, _CELLS_AT_A_TIME // max(1, rows.height))
        for start in range(0, len(alike), step):
            block = {name: alias(table.position(name)) for name in alike[start : start + step]}
            values, notes = _parsed(table, dtype, {name: cells[key] for name, key in block.items()})
            parsed |= notes
            for place, (name, key) in enumerate(block.items()):
                if name in notes:
                    cells[key] = values.slice(place * rows.height, rows.height).alias(key)
    return replace(table, frame=pl.DataFrame(list(cells.values())).rechunk().lazy(), parsed=parsed)


def _parsed(
    table: Table, dtype: pl.DataType, columns: Mapping[str, pl.Series]
) -> tuple[pl.Series, dict[str, tuple[str, ...]]]:
    """The values of these columns, end to end, and the notes of those that hold plain numbers."""
    stacked, cell = pl.concat(columns.values(), rechunk=True).to_frame("cell"), pl.col("cell")
    notes: dict[str, tuple[str, ...]] = dict.fromkeys(columns, ())
    if dtype == pl.String:
        is_plain = not table.reading.na and all(point_is_usual(table, name) for name in columns)
        numbers = stacked.with_columns(number=cell.cast(pl.Float64, strict=False))
        # A single digit, as all of a fingerprint's cells are, needs no closer look.
        others = numbers.filter((cell.str.len_bytes() > 1) | pl.col("number").is_null())
        if is_plain and not others.select(is_doubtful(cell, pl.col("number")).any()).item():
            return numbers["number"].replace(0.0, 0.0).rechunk(), notes
        notes = plain_number_columns(table.narrowed(list(columns)), list(columns))
    return stacked.select(finished(widened(cell, dtype), table)).to_series().rechunk(), notes
