"""Enough of a table's cells to type its columns here, and the same typing as SQL."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from suffice._base._errors import InputError
from suffice.tables._columns import PLACEHOLDERS, Column, is_flat, typed_columns, verbatim_names
from suffice.tables._engines.remote import Remote
from suffice.tables._table import WEIGHT, Table

_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_CODE = r"^(0[0-9]+|-?[0-9]{16,})$"
_MANY_VALUES = 50
"""Far enough above the twenty values of a discrete column that an approximate count cannot mislead."""
_MOST_SPELLINGS = 2_000


@dataclass(frozen=True)
class ColumnProfile:
    remote: Remote
    numbers: dict[str, str]
    """The columns that the engine can read as numbers by itself, each with the SQL for that."""
    measured: dict[str, pl.Series]
    """Those of them with many values, each with the few cells that its typing depends on."""

    def table(self, names: Sequence[str]) -> Table:
        """A table whose columns get the types that all the rows would give them."""
        parts = [cells.to_frame().with_columns(pl.lit(0, pl.Int64).alias(WEIGHT)) for cells in self.measured.values()]
        if exact := [self.remote.cells(name) for name in names if name not in self.measured]:
            counts = self.remote.query.grouped(exact, {WEIGHT: "count(*)"})
            parts.append(counts.collect("distinct rows", "Use fewer columns, or store numbers as numbers."))
        return self.remote.local(pl.concat(parts, how="diagonal"), weighted=True)

    def values(self, column: Column, typed_on: Table) -> str:
        """SQL for a column's typed values. Spellings that only Suffice reads are looked up."""
        query, cells = self.remote.query, self.remote.cells(column.name)
        if column.kind == "number" and column.name in self.numbers:
            return self.numbers[column.name]
        written, kind = f"CAST({cells} AS STRING)", "DOUBLE" if column.kind == "number" else "STRING"
        if typed_on.dtype(column.name) == pl.String:
            seen = typed_on.frame.select(cells, written=cells).unique()
        else:
            distinct = query.adding({"written": written}).grouped([cells, "written"], {"n": "count(*)"})
            seen = distinct.collect("distinct cells", "Use a column with fewer values.").lazy()
        pairs = seen.select("written", value=column.values).drop_nulls("written").sort("written").collect()
        cell = pl.col("written")
        if column.kind == "text":
            defaults = {written: cell}
        else:  # Whichever leaves the fewest spellings to look up: the cell as a numeral, or 0 for a relation's side.
            numeral = f"CASE WHEN {query.matches(written, _NUMBER)} THEN TRY_CAST({written} AS DOUBLE) END"
            defaults = {
                numeral: pl.when(cell.str.contains(_NUMBER)).then(cell.cast(pl.Float64, strict=False)),
                f"CASE WHEN {cells} IS NOT NULL THEN 0 END": pl.lit(0.0),
            }
        left = {sql: pairs.filter(pl.col("value").ne_missing(usual)) for sql, usual in defaults.items()}
        others, pairs = min(left.items(), key=lambda choice: choice[1].height)
        if pairs.height > _MOST_SPELLINGS:
            raise InputError(
                f"{query.name}, column {column.name!r} has over {_MOST_SPELLINGS:,} spellings that {query.engine} "
                "cannot read as they are. Store plain values, or give --engine polars."
            )
        cases = " ".join(f"WHEN {query.text(cell)} THEN {query.literal(value)}" for cell, value in pairs.iter_rows())
        return f"CAST({f'CASE {written} {cases} ELSE {others} END' if cases else others} AS {kind})"


def take_census(remote: Remote, names: Sequence[str], *, exact: Collection[str] = ()) -> ColumnProfile:
    """One pass over the columns. Those in `exact` never count as measured."""
    preview = remote.preview
    typed_columns(preview, [name for name in names if not is_flat(preview.dtype(name))])  # Refuses them.
    verbatim = verbatim_names(preview)
    numbers = {name: values for name in names if name not in verbatim and (values := _number(remote, name))}
    asked: dict[str, str] = {}
    for name, values in numbers.items():
        cells = remote.cells(name)
        is_empty, is_odd = _text_tests(remote, cells) if preview.dtype(name) == pl.String else ("false", "false")
        asked |= {
            f"{cells}_values": f"approx_count_distinct({values})",
            f"{cells}_odd": f"count(CASE WHEN {is_odd} THEN 1 END)",
            f"{cells}_largest": f"max_by({cells}, abs({values}))",
            f"{cells}_no_bit": f"max(CASE WHEN {values} NOT IN (0, 1) THEN {cells} END)",
            f"{cells}_empty": f"max(CASE WHEN {is_empty} THEN {cells} END)",
        }
    if not asked:
        return ColumnProfile(remote, {}, {})
    found = remote.query.grouped([], asked).head(1)
    numbers = {name: values for name, values in numbers.items() if not found[f"{remote.cells(name)}_odd"].item()}
    measured = {
        name: pl.concat([found[f"{cells}_{part}"] for part in ("largest", "no_bit", "empty")]).alias(cells)
        for name in numbers
        if name not in exact and found[f"{(cells := remote.cells(name))}_values"].item() > _MANY_VALUES
    }
    return ColumnProfile(remote, numbers, measured)


def _text_tests(remote: Remote, cells: str) -> tuple[str, str]:
    """Whether a cell is a placeholder, and whether it is neither that nor a plain number."""
    query, trimmed = remote.query, f"trim({cells})"
    empties = [mark for mark in (*PLACEHOLDERS, *remote.preview.reading.na) if mark]
    is_empty = f"{trimmed} IN ({', '.join(map(query.text, empties))})"
    is_number = f"{query.matches(trimmed, _NUMBER)} AND NOT {query.matches(trimmed, _CODE)}"
    return is_empty, f"NOT ({trimmed} = '' OR {is_empty} OR ({is_number}))"


def _number(remote: Remote, name: str) -> str | None:
    """Doubles with NaN as null, a single zero, and without the numbers that --na names."""
    cells, dtype, reading = remote.cells(name), remote.preview.dtype(name), remote.preview.reading
    if dtype == pl.String and reading.decimal != ",":
        values = f"TRY_CAST(trim({cells}) AS DOUBLE)"
    elif dtype == pl.Float32:
        values = f"CAST(CAST({cells} AS STRING) AS DOUBLE)"
    elif dtype.is_numeric():
        values = f"CAST({cells} AS DOUBLE)"
    else:
        return None
    codes = pl.Series(reading.na, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    is_empty = " OR ".join([f"isnan({values})", *(f"{values} = {remote.query.literal(code)}" for code in codes)])
    return f"(CASE WHEN {is_empty} THEN NULL WHEN {values} = 0 THEN CAST(0 AS DOUBLE) ELSE {values} END)"
