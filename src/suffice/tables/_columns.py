"""Giving a column its type, from all of its cells."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice.tables import _censored, _numbers
from suffice.tables._numbers import TRUTH_WORDS
from suffice.tables._table import Table, alias, summaries

PLACEHOLDERS = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "<NA>", "?", "-", "--", "\u2013", "\u2014"),
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "\\N"),
)
# These mean empty among numbers, but can be real categories among words.
PLACEHOLDERS_AMONG_NUMBERS = ("None", "none", "na", "Na", "n.a.", "N.A.", "Null", "nil", "missing", ".")
MOST_DISCRETE_VALUES = 20
"""A column of numbers with more distinct values than this holds measurements."""
_PREVIEW_ROWS = 10_000
_MOST_LEVELS = 1_000
_INITIALS = ({"y": 1, "n": 0}, {"t": 1, "f": 0})
_BITS = TRUTH_WORDS | {"1": 1, "1.0": 1, "1,0": 1, "0": 0, "0.0": 0, "0,0": 0}
_CODE = r"^(0[0-9]+|-?[0-9]{16,})$"  # 007 and very long numerals would not survive as numbers.
_NOTES = {
    "placeholders": "Placeholders such as NA, ? or - were read as empty in {}. --text keeps them.",
    "decimal-comma": "Commas were read as decimal marks in {}.",
    "thousands-marks": "Marks between groups of digits were read as thousands marks in {}.",
    "percentages": "Percentages were read as fractions (85% is 0.85) in {}.",
    "codes": "Numerals with leading zeros or over 15 digits were kept as text in {}.",
    "censored": "Some values are bounds, such as <0.42, in {}. They settle a comparison only where the bound does.",
    "yes-no": "Mixed or short spellings of yes and no were read as 1 and 0 in {}.",
}
_WARNINGS = {
    "bounds-as-empty": "Bounds such as <0.42 were read as empty in {}. To keep them, add a column with their limits.",
    "bounds-as-values": (
        "A relation column marks some values as bounds, but their limits were taken as exact, in {}. Remove those "
        "rows, or use the column in a comparison."
    ),
    "similar-labels": "Some values differ only in case, spacing or a final full stop, and count as different, in {}.",
    "numbers-as-text": "Most cells hold a number with other text, such as a unit, and count as plain text, in {}.",
}


@dataclass(frozen=True, eq=False)
class Column:
    """A typed column. `values` computes it from the table's frame, with null for every empty cell."""

    name: str
    kind: Literal["number", "text"]
    values: pl.Expr
    spelling: tuple[Any, Any] | None = None
    """For a yes-or-no column, which holds 0 and 1: how the user writes those."""
    notes: tuple[str, ...] = ()
    bounds: tuple["Column", "Column"] | None = None
    """For censored measurements, which are null in `values`: each cell's limit and side. See `_censored`."""
    levels: tuple[str, ...] = ()
    """The distinct values of a column of words, if they are few."""

    def label(self, value: Any) -> Any:
        """A value as the user knows it."""
        if value is not None and self.spelling is not None:
            return self.spelling[int(value)]
        return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def typed_columns(
    table: Table,
    names: Sequence[str],
    *,
    numbers: Collection[str] = (),
    lenient: Collection[str] = (),
    censored: Collection[str] = (),
) -> list[Column]:
    """Type the named columns.

    Those in `numbers` must be numeric. Those in `lenient` become text if they mix numbers and words,
    which is otherwise refused as a likely mistake. Those in `censored` may have bounds among their numbers.
    """
    verbatim, numbers, lenient, censored = verbatim_names(table), set(numbers), set(lenient), set(censored)
    dtypes = {name: table.dtype(name) for name in names if name not in table.parsed}
    for name, dtype in dtypes.items():
        _check_is_flat(table, name, dtype)
    textual = {name for name, dtype in dtypes.items() if dtype in (pl.String, pl.Categorical, pl.Enum)}
    plain = plain_number_columns(table, [name for name in dtypes if name in textual and name not in verbatim])

    def typed(name: str) -> Column:
        if name in table.parsed:
            return Column(name, "number", table.raw(name), notes=table.parsed[name])
        if name in verbatim and name not in numbers:
            return Column(name, "text", as_text(table, name))
        if name in plain:
            return Column(name, "number", finished(widened(table.raw(name), dtypes[name]), table), notes=plain[name])
        if name in textual:
            return _from_text(table, name, name in numbers, name in lenient, name in censored)
        return _from_native(table, name, dtypes[name], name in numbers)

    limits = _censored.with_unread_bounds(table, set(names)) - censored
    return [replace(c, notes=(*c.notes, "bounds-as-values")) if c.name in limits else c for c in map(typed, names)]


def verbatim_names(table: Table) -> set[str]:
    """The columns that stay text, exactly as written."""
    stated = table.select(table.reading.text, "--text") if table.reading.text else []
    return {*stated, *table.verbatim}


def as_text(table: Table, name: str) -> pl.Expr:
    """A column as written, without padding. Whole floats lose their '.0', as pandas may have added it."""
    cells = table.raw(name)
    dtype = table.dtype(name)
    _check_is_flat(table, name, dtype)
    if dtype.is_temporal():
        return cells.dt.to_string()
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return _without(cells.cast(pl.String).str.strip_chars(), ("", *table.reading.na))


def has_many_values(table: Table, column: Column) -> bool:
    return bool(with_many_values(table, [column]))


def with_many_values(table: Table, columns: Sequence[Column]) -> set[str]:
    """The columns with too many values to be discrete. The first rows usually show it, which saves a pass."""
    values = [column.values.alias(str(position)) for position, column in enumerate(columns)]
    first = table.frame.head(_PREVIEW_ROWS).select(values).collect(engine="in-memory")
    many = {
        column.name
        for column, cells in zip(columns, first, strict=True)
        if any(part.n_unique() - part.has_nulls() > MOST_DISCRETE_VALUES for part in (cells.slice(0, 32), cells))
    }
    unsettled = [column for column in columns if column.name not in many] if first.height == _PREVIEW_ROWS else []
    counts = summaries(table.frame, [column.values.drop_nulls().n_unique() for column in unsettled])
    return many | {column.name for column, count in zip(unsettled, counts, strict=True) if count > MOST_DISCRETE_VALUES}


def typing_findings(columns: Iterable[Column]) -> list[Finding]:
    """What was done to read the columns, one finding for each kind of change."""
    columns = list({column.name: column for column in columns}.values())
    return [
        Finding(code, message.format(join_names(names)), "warning" if code in _WARNINGS else "info")
        for code, message in (_NOTES | _WARNINGS).items()
        if (names := [repr(column.name) for column in columns if code in column.notes])
    ]


def is_flat(dtype: pl.DataType) -> bool:
    """Whether a column of this type has one number, word or time in each cell."""
    return not (dtype.is_nested() or dtype.is_extension() or dtype in (pl.Object, pl.Binary))


def _check_is_flat(table: Table, name: str, dtype: pl.DataType) -> None:
    if not is_flat(dtype):
        raise InputError(f"{table.name}, column {name!r} holds {dtype} values. Give one number or word a cell.")


def _without(cells: pl.Expr, empties: Sequence[Any]) -> pl.Expr:
    return pl.when(~cells.is_in(list(empties))).then(cells)


def widened(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Numbers of any type, or their plain numerals, as doubles."""
    if dtype == pl.Float32:
        # Widened directly, 0.7 becomes 0.69999999 and lands on the other side of an edge at 0.7.
        return cells.cast(pl.String).cast(pl.Float64)
    if dtype.is_numeric() or dtype == pl.Null:
        return cells.cast(pl.Float64)
    return cells.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)


def finished(values: pl.Expr, table: Table) -> pl.Expr:
    """Floats with NaN as null, a single zero, and without the numbers that --na names."""
    values = values.fill_nan(None).replace(0.0, 0.0)  # Polars skips `+ 0.0`, which would leave -0.0.
    if not table.reading.na:
        return values
    codes = pl.Series(table.reading.na, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()
    return _without(values, codes) if codes else values


def _from_native(table: Table, name: str, dtype: pl.DataType, must_be_number: bool) -> Column:
    cells = table.raw(name)
    if dtype == pl.Boolean:
        return Column(name, "number", cells.cast(pl.Float64), spelling=(False, True))
    if dtype.is_integer() and not must_be_number and not table.reading.na:
        return Column(name, "number", cells)
    if dtype.is_numeric() or dtype == pl.Null:
        return Column(name, "number", finished(widened(cells, dtype), table))
    if must_be_number:
        raise InputError(f"{table.name}, column {name!r} holds {dtype} values, but numbers are needed.")
    return Column(name, "text", cells.dt.to_string() if dtype.is_temporal() else cells.cast(pl.String))


def _stripped(table: Table, name: str) -> pl.Expr:
    return table.raw(name).cast(pl.String).str.strip_chars()


def plain_number_columns(table: Table, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The text columns that hold nothing but plain numbers, each with its notes, from one streaming pass."""
    by_alias = {alias(table.position(name)): name for name in names}
    if not by_alias:
        return {}
    empties = (*PLACEHOLDERS, *table.reading.na)
    written, cell = pl.col("value"), pl.col("value").str.strip_chars()
    tests = {
        "odd": cell.cast(pl.Float64, strict=False).is_null() & ~cell.is_in(empties) | cell.str.contains(_CODE),
        "gap": cell.is_in(empties[1:]),
    }
    doubtful = is_doubtful(written, written.cast(pl.Float64, strict=False))
    if table.reading.na:
        doubtful |= cell.is_in(table.reading.na)
    if unsure := [key for key, name in by_alias.items() if not point_is_usual(table, name)]:
        # Where commas may be the decimal marks, a point may be a thousands mark.
        has_point = pl.col("variable").is_in(unsure) & written.str.contains(".", literal=True)
        doubtful, tests["odd"] = doubtful | has_point, tests["odd"] | has_point
    # As one long column, so that the query is as short for any number of columns.
    cells = table.frame.select(pl.col(key).cast(pl.String) for key in by_alias).unpivot().filter(doubtful)
    found = cells.group_by("variable").agg(test.any().alias(kind) for kind, test in tests.items()).collect()
    odd, gaps = (set(found.filter(kind)["variable"]) for kind in tests)
    return {name: ("placeholders",) if key in gaps else () for key, name in by_alias.items() if key not in odd}


def is_doubtful(cells: pl.Expr, numbers: pl.Expr) -> pl.Expr:
    """A cheap test, which is false only for empty cells and plain numbers."""
    size = cells.str.len_bytes()
    is_finite = numbers.is_finite().fill_null(False)
    is_padded = (size > 1) & cells.str.starts_with("0") & ~cells.str.starts_with("0.")
    return cells.is_not_null() & (~is_finite | is_padded | ((size > 15) & ~cells.str.contains(".", literal=True)))


def point_is_usual(table: Table, name: str) -> bool:
    stated = table.reading.decimal
    return stated == "." or (stated is None and table.home(name).separator in (None, ","))


def _from_text(table: Table, name: str, must_be_number: bool, lenient: bool, may_be_censored: bool) -> Column:
    """Type a column from its distinct cells, which `seen` holds with their counts."""
    stripped, cell = _stripped(table, name), pl.col("cell")
    every = (
        table.frame.group_by(table.raw(name).cast(pl.String).alias("raw"))
        .agg(table.weight.alias("count"))
        .with_columns(cell=pl.col("raw").str.strip_chars())
        .filter(cell != "")
        .collect()
    )
    empties = (*PLACEHOLDERS, *PLACEHOLDERS_AMONG_NUMBERS, *table.reading.na)
    tidy = _numbers.tidied(cell)
    seen = every.filter(~cell.is_in(empties)).with_columns(_numbers.fits(tidy, m).alias(m) for m in _numbers.MARKS)
    notes = ("placeholders",) if seen.height < every.height else ()
    words = seen.filter(~pl.col(".") & ~pl.col(","))

    if words.height and seen["cell"].str.to_lowercase().is_in(list(_BITS)).all():
        return _yes_or_no(name, _without(stripped, empties), seen, notes)
    for initials in _INITIALS if must_be_number and words.height else ():
        if seen["cell"].str.to_lowercase().is_in(list(initials)).all():
            bits = stripped.str.to_lowercase().replace_strict(initials, default=None, return_dtype=pl.Float64)
            return Column(name, "number", bits, notes=(*notes, "yes-no"))
    is_code = not must_be_number and seen["cell"].str.contains(_CODE).any()
    if words.is_empty() and not is_code and (seen.height or must_be_number):
        column = _numeric(table, name, seen, _without(stripped, empties))
        return replace(column, notes=notes + column.notes)
    mostly_numbers = 2 * words["count"].sum() <= seen["count"].sum()
    if words.height and (must_be_number or (mostly_numbers and not lenient and not is_code)):
        limits = seen.with_columns(_censored.without_relation(cell))
        limits = limits.with_columns(_numbers.fits(tidy, mark).alias(mark) for mark in _numbers.MARKS)
        if (others := limits.filter(~pl.col(".") & ~pl.col(","))).is_empty():
            if may_be_censored:
                return _with_bounds(table, name, limits, _without(stripped, empties), notes)
            raise InputError(
                f"{table.place(name, words['raw'].to_list())} is a bound, but exact numbers are needed here. Use "
                "the column in a comparison, as in 'ic50 < 5', or add a column with the values to use."
            )
        words = others
        or_text = "" if must_be_number else ", or keep the column as text with --text"
        raise InputError(
            f"{table.place(name, words['raw'].to_list())} is not a number, "
            f"{'but numbers are needed' if must_be_number else 'unlike most of its column'}. "
            f"Correct the cell, or declare the value empty with --na{or_text}."
        )
    column = _text(table, name, every["cell"])
    return replace(column, notes=(*column.notes, "codes")) if is_code and words.is_empty() else column


def _with_bounds(table: Table, name: str, limits: pl.DataFrame, cells: pl.Expr, notes: tuple[str, ...]) -> Column:
    limit = _numeric(table, name, limits, _censored.without_relation(cells))
    side = Column(name, "number", _censored.side_in_cell(cells))
    exact = pl.when(side.values == 0).then(limit.values)
    return Column(name, "number", exact, notes=(*notes, *limit.notes, "bounds-as-empty"), bounds=(limit, side))


def _yes_or_no(name: str, stripped: pl.Expr, seen: pl.DataFrame, notes: tuple[str, ...]) -> Column:
    values = stripped.str.to_lowercase().replace_strict(_BITS, default=None, return_dtype=pl.Float64)
    spelled = sorted(set(seen["cell"]), key=lambda word: _BITS[word.lower()])
    lowered = {word.lower() for word in spelled}
    if lowered <= {"yes", "no"}:
        as_written = {_BITS[word.lower()]: word for word in sorted(spelled)}
        return Column(name, "number", values, (as_written.get(0, "no"), as_written.get(1, "yes")), notes)
    if lowered <= TRUTH_WORDS.keys() - {"yes", "no"}:
        return Column(name, "number", values, (False, True), notes)
    return Column(name, "number", values, notes=(*notes, "yes-no"))


def _numeric(table: Table, name: str, seen: pl.DataFrame, cells: pl.Expr) -> Column:
    decimal = _decimal_mark(table, name, seen)
    tidy = _numbers.tidied(pl.col("cell"))
    seen = seen.with_columns(tidy=tidy, value=_numbers.parsed(tidy, decimal))
    percentages = seen["tidy"].str.ends_with("%")
    if percentages.any() and (bare := seen.filter(~percentages & (pl.col("value").abs() > 1))).height:
        raise InputError(
            f"{table.place(name, bare['raw'].to_list())} has no % sign, unlike other cells of its column, "
            "so its scale is unclear. Write all of them the same way."
        )
    marks = {
        "decimal-comma": decimal == "," and seen["tidy"].str.contains(",").any(),
        "thousands-marks": seen["tidy"].str.contains("," if decimal == "." else r"\.").any(),
        "percentages": percentages.any(),
    }
    values = finished(_numbers.parsed(_numbers.tidied(cells), decimal), table)
    return Column(name, "number", values, notes=tuple(code for code, present in marks.items() if present))


def _decimal_mark(table: Table, name: str, seen: pl.DataFrame) -> str:
    allowed = [table.reading.decimal] if table.reading.decimal else _numbers.MARKS
    possible = [mark for mark in allowed if seen[mark].all()]
    if not possible:
        usual = max(allowed, key=lambda mark: seen.filter(mark)["count"].sum())
        raise InputError(
            f"{table.place(name, seen.filter(~pl.col(usual))['raw'].to_list())} is not a number with {usual!r} "
            "as its decimal mark. Write the whole column with one decimal mark; --decimal says which."
        )
    marked = seen.filter(pl.col("cell").str.contains("[.,]"))
    if len(possible) == 1 or marked.is_empty():
        return possible[0]
    sheet = table.home(name)
    if shown := sheet.decimal_shown:
        return shown
    if sheet.separator != ";" and not marked["cell"].str.contains(",").any():
        return "."
    raise InputError(
        f"{table.place(name, marked['raw'].to_list())} is ambiguous: its mark could be a decimal mark or a "
        "thousands mark. Give --decimal . or --decimal , to say which one this file uses for decimals."
    )


def _without_slips(labels: pl.Series) -> pl.Series:
    visible = labels.str.replace_all(r"\x1b\[[\d;]*m|[\x00\p{Cf}]", "")
    return visible.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_suffix(".")


def _text(table: Table, name: str, cells: pl.Series) -> Column:
    empties = {*PLACEHOLDERS, *table.reading.na}
    if cells.is_in(["+", "++"]).any():
        empties -= {"-", "--"}  # Assay results: + and - are both values.
    kept = cells.filter(~cells.is_in(list(empties))).str.normalize("NFC").unique()
    marks = {
        "placeholders": cells.is_in(list(empties)).any(),
        "similar-labels": kept.len() <= 100 and _without_slips(kept).is_duplicated().any(),
        "numbers-as-text": kept.len() > 20 and 2 * kept.str.contains(r"^[<>+-]?\d+[.,]?\d* ?[^\d-]").sum() > kept.len(),
    }
    values = _without(_stripped(table, name), sorted(empties)).str.normalize("NFC")
    notes = tuple(code for code, present in marks.items() if present)
    return Column(name, "text", values, notes=notes, levels=tuple(kept.sort()) if kept.len() <= _MOST_LEVELS else ())
