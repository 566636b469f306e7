"""Giving a column its type, from all of its cells."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice.tables import _numbers
from suffice.tables._labels import TRUTH_WORDS
from suffice.tables._table import Table

PLACEHOLDERS = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "<NA>", "?", "-", "--", "\u2013", "\u2014"),
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "\\N"),
)
# These mean empty among numbers, but can be real categories among words.
PLACEHOLDERS_AMONG_NUMBERS = ("None", "none", "na", "Na", "n.a.", "N.A.", "Null", "nil", "missing", ".")
MOST_DISCRETE_VALUES = 20
"""A column of numbers with more distinct values than this holds measurements."""
_PREVIEW_ROWS = 10_000
_BITS = TRUTH_WORDS | {"1": 1, "1.0": 1, "1,0": 1, "0": 0, "0.0": 0, "0,0": 0}
_CODE = r"^(0[0-9]+|-?[0-9]{16,})$"  # 007 and very long numerals would not survive as numbers.
_NOTES = {
    "placeholders": "Placeholders such as NA, ? or - were read as empty in {}. --text keeps them.",
    "decimal-comma": "Commas were read as decimal marks in {}.",
    "thousands-marks": "Marks between groups of digits were read as thousands marks in {}.",
    "percentages": "Percentages were read as fractions (85% is 0.85) in {}.",
    "codes": "Numerals with leading zeros or over 15 digits were kept as text in {}.",
    "yes-no": "Mixed spellings of yes and no were read as 1 and 0 in {}.",
}
_WARNINGS = {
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

    def label(self, value: Any) -> Any:
        """A value as the user knows it."""
        if value is not None and self.spelling is not None:
            return self.spelling[int(value)]
        return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def typed_columns(
    table: Table, names: Sequence[str], *, numbers: Collection[str] = (), lenient: Collection[str] = ()
) -> list[Column]:
    """Type the named columns.

    Those in `numbers` must be numeric. Those in `lenient` become text if they mix numbers and words,
    which is otherwise refused as a likely mistake.
    """
    verbatim = table.select(table.reading.text, "--text") if table.reading.text else []
    dtypes = dict(zip(names, table.frame.select(map(table.raw, names)).collect_schema().dtypes(), strict=True))
    for name, dtype in dtypes.items():
        _check_is_flat(table, name, dtype)
    textual = [name for name, dtype in dtypes.items() if dtype in (pl.String, pl.Categorical, pl.Enum)]
    plain = _plain_numbers(table, [name for name in textual if name not in verbatim])

    def typed(name: str) -> Column:
        if name in verbatim and name not in numbers:
            return Column(name, "text", as_text(table, name))
        if name in textual:
            return plain.get(name) or _from_text(table, name, name in numbers, name in lenient)
        return _from_native(table, name, dtypes[name], name in numbers)

    return [typed(name) for name in names]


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
    """Whether a column has too many values to be discrete. The first rows usually show it, which saves a pass."""
    distinct = column.values.drop_nulls().n_unique()
    frames = (table.frame.head(_PREVIEW_ROWS), table.frame)
    return any(frame.select(distinct).collect().item() > MOST_DISCRETE_VALUES for frame in frames)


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


def _finished(values: pl.Expr, table: Table) -> pl.Expr:
    """Floats with NaN as null, a single zero, and without the numbers that --na names."""
    codes = pl.Series(table.reading.na, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()
    values = values.fill_nan(None) + 0.0
    return _without(values, codes) if codes else values


def _from_native(table: Table, name: str, dtype: pl.DataType, must_be_number: bool) -> Column:
    cells = table.raw(name)
    if dtype == pl.Boolean:
        return Column(name, "number", cells.cast(pl.Float64), spelling=(False, True))
    if dtype.is_integer() and not must_be_number and not table.reading.na:
        return Column(name, "number", cells)
    if dtype == pl.Float32:
        # Widened directly, 0.7 becomes 0.69999999 and lands on the other side of an edge at 0.7.
        return Column(name, "number", _finished(cells.cast(pl.String).cast(pl.Float64), table))
    if dtype.is_numeric() or dtype == pl.Null:
        return Column(name, "number", _finished(cells.cast(pl.Float64), table))
    if must_be_number:
        raise InputError(f"{table.name}, column {name!r} holds {dtype} values, but numbers are needed.")
    return Column(name, "text", cells.dt.to_string() if dtype.is_temporal() else cells.cast(pl.String))


def _stripped(table: Table, name: str) -> pl.Expr:
    return table.raw(name).cast(pl.String).str.strip_chars()


def _plain_numbers(table: Table, names: Sequence[str]) -> dict[str, Column]:
    """The text columns that hold nothing but plain numbers, found in one streaming pass."""
    names = [name for name in names if table.reading.decimal == "." or _point_is_usual(table, name)]
    if not names:
        return {}
    empties = (*PLACEHOLDERS, *table.reading.na)
    checks = []
    for position, name in enumerate(names):
        cells = _stripped(table, name)
        odd = cells.cast(pl.Float64, strict=False).is_null() & ~cells.is_in(empties) | cells.str.contains(_CODE)
        checks += [odd.any().alias(f"odd{position}"), cells.is_in(empties[1:]).any().alias(f"gap{position}")]
    found = table.frame.select(checks).collect().row(0)
    return {
        name: Column(
            name,
            "number",
            _finished(_stripped(table, name).cast(pl.Float64, strict=False), table),
            notes=("placeholders",) if found[2 * position + 1] else (),
        )
        for position, name in enumerate(names)
        if not found[2 * position]
    }


def _point_is_usual(table: Table, name: str) -> bool:
    return table.reading.decimal is None and table.home(name).separator in (None, ",")


def _from_text(table: Table, name: str, must_be_number: bool, lenient: bool) -> Column:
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
    is_code = not must_be_number and seen["cell"].str.contains(_CODE).any()
    if words.is_empty() and not is_code and (seen.height or must_be_number):
        column = _numeric(table, name, seen, _without(stripped, empties))
        return replace(column, notes=notes + column.notes)
    mostly_numbers = 2 * words["count"].sum() <= seen["count"].sum()
    if words.height and (must_be_number or (mostly_numbers and not lenient and not is_code)):
        others = "" if must_be_number else ", or keep the column as text with --text"
        raise InputError(
            f"{table.place(name, words['raw'].to_list())} is not a number, "
            f"{'but numbers are needed' if must_be_number else 'unlike most of its column'}. "
            f"Correct the cell, or declare the value empty with --na{others}."
        )
    column = _text(table, name, every["cell"])
    return replace(column, notes=(*column.notes, "codes")) if is_code and words.is_empty() else column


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
    values = _finished(_numbers.parsed(_numbers.tidied(cells), decimal), table)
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
    if shown := _numbers.decimal_shown_by(sheet.frame.head(2000).collect()):
        return shown
    if sheet.separator != ";" and not marked["cell"].str.contains(",").any():
        return "."
    raise InputError(
        f"{table.place(name, marked['raw'].to_list())} is ambiguous: its mark could be a decimal mark or a "
        "thousands mark. Give --decimal . or --decimal , to say which one this file uses for decimals."
    )


def _without_slips(labels: pl.Series) -> pl.Series:
    return labels.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_suffix(".")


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
    return Column(name, "text", values, notes=tuple(code for code, present in marks.items() if present))
