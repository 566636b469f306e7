"""Thousands of columns at once, where an expression or a query for each would cost more than its cells."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from suffice.tables._columns import finished, plain_number_columns, verbatim_names, widened
from suffice.tables._table import MANY_COLUMNS, Table, alias

_CELLS_AT_A_TIME = 2_000_000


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
    notes = plain_number_columns(table, [name for name in free if table.dtype(name) == pl.String])
    notes |= {name: () for name in free if table.dtype(name).is_float()}
    by_type: dict[pl.DataType, list[str]] = {}
    for name in notes:
        by_type.setdefault(table.dtype(name), []).append(alias(table.position(name)))
    cells = rows.to_dict()
    step = max(1, _CELLS_AT_A_TIME // max(1, rows.height))
    for dtype, aliases in by_type.items():
        for start in range(0, len(aliases), step):
            block = aliases[start : start + step]
            stacked = pl.concat([cells[name] for name in block], rechunk=True).to_frame("cell")
            values = stacked.select(finished(widened(pl.col("cell"), dtype), table)).to_series().rechunk()
            for place, name in enumerate(block):
                cells[name] = values.slice(place * rows.height, rows.height).alias(name)
    frame = pl.DataFrame(list(cells.values())).rechunk().lazy()
    return replace(table, frame=frame, parsed={**table.parsed, **notes})
