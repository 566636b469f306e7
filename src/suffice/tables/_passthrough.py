"""Handing a table's rows back, with their cells as they came and further columns beside them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice.tables._names import unused_name
from suffice.tables._table import Table, alias
from suffice.tables._write import write_table

_WHOLE = r"^(0|-?[1-9][0-9]{0,17})$"


class Passthrough(Mapping[str, pl.LazyFrame]):
    """A result's one table. Its types take a pass over the file, so they are found only if they are needed."""

    def __init__(self, name: str, table: Table, rows: pl.LazyFrame, added: Mapping[str, pl.Expr]) -> None:
        """`rows` has the table's own columns, and whatever `added` reads."""
        self._name, self._table, self._rows, self._added = name, table, rows, added
        self._names, self.findings = names_beside(table.output_names(), list(added))

    def __getitem__(self, name: str) -> pl.LazyFrame:
        if name != self._name:
            raise KeyError(name)
        return self._typed

    def __iter__(self) -> Iterator[str]:
        yield self._name

    def __len__(self) -> int:
        return 1

    def save(self, path: PathLike, raw: bool) -> list[Finding]:
        is_text = Path(path).suffix.lower() in (".csv", ".tsv")
        return write_table(self._selected({}) if is_text else self._typed, path, raw=raw)

    @cached_property
    def _typed(self) -> pl.LazyFrame:
        """Text from a file becomes numbers only if no cell would change."""
        table = self._table
        origins = enumerate(zip(table.names, table.column_origins, strict=True))
        written = [position for position, (name, (sheet, _)) in origins if sheet.written and name not in table.ids]
        if not written:
            return self._selected({})
        cells = pl.col([alias(position) for position in written])
        is_whole = cells.str.contains(_WHOLE).all().name.prefix("whole")
        is_float = cells.eq_missing(cells.cast(pl.Float64, strict=False).cast(pl.String)).all()
        found = table.frame.select(is_whole, is_float).collect().row(0)
        cells_by_type = zip(written, found[: len(written)], found[len(written) :], strict=True)
        return self._selected(
            {i: pl.Int64() if whole else pl.Float64() for i, whole, real in cells_by_type if whole or real}
        )

    def _selected(self, types: Mapping[int, pl.DataType]) -> pl.LazyFrame:
        cells = [pl.col(alias(position)) for position in range(len(self._names))]
        cells = [column.cast(types[i]) if i in types else column for i, column in enumerate(cells)]
        return self._rows.select(*map(pl.Expr.alias, cells, self._names), **self._added)


def names_beside(names: Sequence[str], added: Sequence[str]) -> tuple[list[str], list[Finding]]:
    """The input's names, changed where a column that is added has the same."""
    clashes = {name: unused_name(f"{name}_input", names) for name in names if name in added}
    message = f"The input already has {join_names(list(clashes))}; kept as {join_names(list(clashes.values()))}."
    return [clashes.get(name, name) for name in names], [Finding("renamed-columns", message)] if clashes else []
