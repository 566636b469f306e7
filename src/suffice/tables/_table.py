"""A table whose cells are still as they came. `_columns` gives them types."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice._base._source import Reading
from suffice.tables import _limits
from suffice.tables._names import (
    RELATION_NAME,
    NameIndex,
    is_glob,
    is_index,
    matching_glob,
    may_be_index,
    split_list,
    unused_name,
)
from suffice.tables._numbers import decimal_shown_by

LINE = "line"
WEIGHT = "weight"
MANY_COLUMNS = 128
"""Past this, the columns in use are held in memory: the cost of streaming grows with the square of their number."""
_ROWS_FOR_A_DECIMAL_MARK = 2_000
_PREVIEW_ROWS = 50_000
_FEW_VALUES = 200
_ROWS_THAT_SHOW_A_COUNT = range(10, 1_001)


def alias(position: int) -> str:
    """Frames use plain names, since users' names may repeat or look like patterns to an engine."""
    return f"c{position}"


@dataclass(frozen=True)
class RawTable:
    """One file or dataframe. `frame` has the columns c0, c1, ..., and `line` where that is known."""

    name: str
    names: tuple[str, ...]
    frame: pl.LazyFrame
    findings: tuple[Finding, ...] = ()
    dropped: Mapping[str, int] = field(default_factory=dict)
    separator: str | None = None
    written: bool = False
    """Whether the cells are text from a file, not values with types of their own."""
    parts: tuple["RawTable", ...] = ()
    """The sheets that were stacked to make this one, with their columns in its order."""
    verbatim: frozenset[str] = frozenset()
    """Columns that stay text, as if --text named them."""
    is_one_scan: bool = False
    """Whether Polars has counted its rows in one scan, so that they are fewer than 2^32."""

    def __post_init__(self) -> None:
        if not self.names:
            raise InputError(f"{self.name} is empty: it has no columns.")
        check_width(self.name, len(self.names))

    @cached_property
    def decimal_shown(self) -> str | None:
        """The decimal mark that the first rows show, if they show just one."""
        return decimal_shown_by(self.frame.head(_ROWS_FOR_A_DECIMAL_MARK).collect())

    @cached_property
    def row_counters(self) -> frozenset[int]:
        """The positions of the opening columns that are named like an index and count the rows, from 0 or 1."""
        found = set()
        for position, _ in enumerate(itertools.takewhile(lambda name: not name or may_be_index(name), self.names[:3])):
            cells = self.frame.select(alias(position)).head(_ROWS_THAT_SHOW_A_COUNT[-1]).collect().to_series()
            numerals = [str(cell) for cell in cells]
            counts = ([str(row + start) for row in range(len(cells))] for start in (0, 1))
            if len(cells) in _ROWS_THAT_SHOW_A_COUNT and numerals in counts:
                found.add(position)
        return frozenset(found)

    @cached_property
    def may_have_relations(self) -> bool:
        return any(map(RELATION_NAME.fullmatch, self.names))


def check_width(name: str, columns: int) -> None:
    if columns > _limits.COLUMNS:
        raise InputError(f"{name} has {columns:,} columns; the limit is {_limits.COLUMNS:,}. Put candidates in rows.")


def sheet_of(name: str, frame: pl.LazyFrame) -> RawTable:
    """A sheet for a frame that has the user's own column names."""
    names = frame.collect_schema().names()
    renamed = frame.rename({old: alias(position) for position, old in enumerate(names)})
    return RawTable(name, tuple(old.strip() for old in names), renamed)


@dataclass(frozen=True)
class Table:
    """One or several sheets as a single table."""

    name: str
    names: tuple[str, ...]
    frame: pl.LazyFrame
    column_origins: tuple[tuple[RawTable, int], ...]
    """Where each column came from, so that an error can point at the cell."""
    reading: Reading
    ids: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    dropped: Mapping[str, int] = field(default_factory=dict)
    weighted: bool = False
    edges: Mapping[str, list[float]] = field(default_factory=dict)
    """Bin edges that an engine has fixed already, by column."""
    parsed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns whose cells `_wide.held` has replaced by their values, each with its notes."""

    @cached_property
    def _lookup(self) -> NameIndex:
        return NameIndex(self.names)

    @cached_property
    def _schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    @cached_property
    def verbatim(self) -> frozenset[str]:
        """The columns that their own sheet keeps as text."""
        homes = zip(self.names, self.column_origins, strict=True)
        return frozenset(name for name, (sheet, position) in homes if sheet.names[position] in sheet.verbatim)

    @cached_property
    def index(self) -> tuple[str, ...]:
        """The columns that name the rows, as pandas and R write them. They are no data, and globs pass over them."""
        homes = enumerate(zip(self.names, self.column_origins, strict=True))
        return tuple(
            name
            for position, (name, (sheet, place)) in homes
            if is_index(name, position) or (may_be_index(name) and place in sheet.row_counters)
        )

    @property
    def weight(self) -> pl.Expr:
        """How many rows each row of `frame` stands for, summed. Polars' own counts would overflow."""
        return (pl.col(WEIGHT).sum() if self.weighted else pl.len()).cast(pl.Int64)

    def has(self, name: str) -> bool:
        return bool(self._lookup.matching(name))

    def resolve(self, name: str, option: str) -> str:
        """The one column that `name` means."""
        return self.names[self._only(self._lookup.matching(name), name, option)]

    def one(self, patterns: Sequence[str], option: str) -> str:
        """The column of an option that takes just one."""
        names = self.select(patterns, option)
        if len(names) > 1:
            raise InputError(f"{option} takes one column, but matches {join_names(names)}. Name one of them.")
        return names[0]

    def select(self, patterns: Sequence[str], option: str, *, not_by_glob: Collection[str] = ()) -> list[str]:
        """The columns that names, lists and globs mean, in order, each once."""
        selected: list[str] = []
        passed_over = {*not_by_glob, *self.index}
        for pattern in split_list(patterns, self.names):
            if self.has(pattern) or not is_glob(pattern):
                selected.append(self.resolve(pattern, option))
                continue
            fitting = [self.names[position] for position in matching_glob(pattern, self.names)]
            if not fitting:
                raise self._unknown(pattern, option)
            selected += [name for name in fitting if name not in passed_over]
        if not selected:
            raise InputError(f"{option} names no column that is free for it. {self._known()}")
        for name in selected:
            self.resolve(name, option)  # Refuses a repeated header.
        return list(dict.fromkeys(selected))

    def position(self, name: str) -> int:
        """Where the first column of this name stands."""
        return self._lookup.matching(name)[0]

    def raw(self, name: str) -> pl.Expr:
        return pl.col(alias(self.position(name)))

    def home(self, name: str) -> RawTable:
        return self.column_origins[self.position(name)][0]

    def dtype(self, name: str) -> pl.DataType:
        return self._schema[alias(self.position(name))]

    def place(self, name: str, values: Sequence[object]) -> str:
        """Where one of `values` first stands in a column, and which: the opening of an error message."""
        sheet, position = self.column_origins[self.position(name)]
        cells = pl.col(alias(position)).cast(pl.String)
        column = f"column {quoted(sheet.names[position])}"
        for part in sheet.parts or (sheet,):
            found = (
                part.frame.with_row_index("row", offset=1)
                .filter(cells.is_in([str(value) for value in values]))
                .select("row", cells.alias("cell"), f"^{LINE}$")
                .head(1)
                .collect()
            )
            for row in found.iter_rows(named=True):
                line = f" (line {row[LINE]})" if row.get(LINE) else ""
                return f"{part.name}, {column}, row {row['row']}{line}: {quoted(row['cell'].strip())}"
        return f"{sheet.name}, {column}: {quoted(values[0])}"

    def condensed(self, names: Sequence[str]) -> "Table":
        """These columns as counts of their distinct rows, if they look discrete; else the table as it is.

        Counting first and typing afterwards makes a large table cost one pass.
        """
        cells = [self.raw(name) for name in dict.fromkeys(names)]
        if self.weighted or len(cells) > MANY_COLUMNS or any(self.dtype(name).is_nested() for name in names):
            return self
        preview = self.frame.select(cells).head(_PREVIEW_ROWS).collect()
        if preview.height < _PREVIEW_ROWS:
            return replace(self, frame=preview.lazy())
        if max(column.n_unique() for column in preview) > _FEW_VALUES:
            return self
        # Polars' own counts have 32 bits, but take less time than a sum of ones.
        count = pl.len().cast(pl.Int64) if self.column_origins[0][0].is_one_scan else pl.col(WEIGHT).sum()
        rows = self.frame.select(*cells, pl.lit(1, pl.Int64).alias(WEIGHT))
        counts = rows.group_by(cells).agg(count.alias(WEIGHT)).collect()
        return replace(self, frame=counts.lazy(), weighted=True)

    def narrowed(self, names: Sequence[str]) -> "Table":
        """The same table, with only these columns in its frame."""
        kept = [*dict.fromkeys(alias(self.position(name)) for name in names), *([WEIGHT] if self.weighted else [])]
        narrow = replace(self, frame=self.frame.select(kept).collect().lazy())
        vars(narrow)["_lookup"] = self._lookup  # The names are the same, and indexing them again takes time.
        return narrow

    def output_names(self) -> list[str]:
        """A distinct name for every column, for tables that pass the input through."""
        distinct: list[str] = []
        seen: set[str] = set()
        taken = set(self.names)
        for position, name in enumerate(self.names):
            if not name or name in seen:
                name = unused_name(name or f"column_{position + 1}", taken)
                taken.add(name)
            distinct.append(name)
            seen.add(name)
        return distinct

    def _only(self, positions: Sequence[int], name: str, option: str) -> int:
        if not positions:
            raise self._unknown(name, option)
        if len(positions) > 1:
            places = join_names([position + 1 for position in positions])
            raise InputError(
                f"{self.name} repeats the header {quoted(name)} in columns {places}, so {option} is ambiguous. "
                "Rename or remove the duplicate."
            )
        return positions[0]

    def _unknown(self, pattern: str, option: str) -> InputError:
        what = "column matching" if is_glob(pattern) else "column"
        hint = did_you_mean(pattern.replace("*", ""), self.names)
        return InputError(f"{self.name} has no {what} {quoted(pattern)} ({option}).{hint} {self._known(not hint)}")

    def _known(self, with_remedy: bool = False) -> str:
        known = join_names([quoted(name, 40) for name in self.names], 15)
        remedy = " If those are not the headers, give --header-row or --separator."
        from_file = with_remedy and self.column_origins[0][0].written
        return f"It has {pluralize(len(self.names), 'column')}: {known}.{remedy if from_file else ''}"


def engine_for(columns: int) -> Literal["in-memory", "auto"]:
    return "in-memory" if columns > MANY_COLUMNS else "auto"


def summaries(frame: pl.LazyFrame, aggregates: Sequence[pl.Expr]) -> tuple[Any, ...]:
    """The value of each aggregate, from one pass."""
    named = frame.select(aggregate.alias(str(position)) for position, aggregate in enumerate(aggregates))
    return named.collect(engine=engine_for(len(aggregates))).row(0) if aggregates else ()


def table_of(sheet: RawTable, reading: Reading) -> Table:
    column_origins = tuple((sheet, position) for position in range(len(sheet.names)))
    return Table(sheet.name, sheet.names, sheet.frame, column_origins, reading, (), sheet.findings, sheet.dropped)
