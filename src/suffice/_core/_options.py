"""Options that every verb takes, and those that many share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, TypedDict

from suffice._base._errors import InputError, did_you_mean
from suffice._base._files import PathLike
from suffice._base._finding_codes import BROKEN_ASSUMPTIONS
from suffice._core import _option_types as option_types

Names = str | Sequence[str]
Values = str | float | Sequence[str | float]
TableInput = Annotated[
    Any,
    option_types.table(
        "A CSV, TSV, Parquet, JSON or xlsx file, - for standard input, or a dataframe. Several join on --id."
    ),
]
Id = Annotated[Names | None, option_types.columns("The column that names each row. Several files are joined on it.")]

Jobs = Annotated[int, option_types.whole("How many processes to use. The results are the same.", 1, 1024)]
Scheduler = Annotated[
    str | None,
    replace(option_types.text("The address of a Dask scheduler whose workers do the work.", "ADDRESS"), runs_code=True),
]


_ACCEPT = option_types.texts("A finding of a broken assumption that the gate is to waive. This is recorded.", "CODE")


def _as_waivers(value: Any) -> tuple[str, ...]:
    codes = sorted({code.strip() for entry in _ACCEPT.convert(value) for code in entry.split(",")})
    for code in codes:
        if code not in BROKEN_ASSUMPTIONS:
            hint = did_you_mean(code, BROKEN_ASSUMPTIONS) or f" It takes {', '.join(sorted(BROKEN_ASSUMPTIONS))}."
            raise InputError(f"--accept waives a finding of a broken assumption, and {code!r} is none.{hint}")
    return tuple(codes)


class General(TypedDict, total=False):
    """Options of every verb."""

    require: Annotated[
        str | None,
        option_types.text(
            "A condition on the result's figures. Exit status 0 if it passes, 1 if it fails, 3 if inconclusive.",
            "EXPRESSION",
        ),
    ]
    accept: Annotated[Names | None, replace(_ACCEPT, convert=_as_waivers)]
    confidence: Annotated[float, option_types.fraction("The confidence of intervals, guarantees and gates.")]
    seed: Annotated[int, option_types.whole("The seed of every random choice.")]
    html: Annotated[PathLike | None, option_types.output("Write an offline HTML report.")]
    markdown: Annotated[PathLike | None, option_types.output("Write the report as a comment for a pull request.")]
    tables: Annotated[PathLike | None, option_types.output("Write all of the result's tables as CSV files.", "FOLDER")]
    raw: Annotated[bool, option_types.flag("Leave CSV cells that a spreadsheet would run as they are.")]


class ReadingOptions(TypedDict, total=False):
    """Options that settle how a file is read."""

    separator: Annotated[str | None, option_types.text("The character between cells, or tab or space.", "CHARACTER")]
    decimal: Annotated[str | None, option_types.choice("The decimal mark.", ".", ",")]
    encoding: Annotated[str | None, option_types.text("The text encoding, such as cp1251.", "NAME")]
    sheet: Annotated[str | None, option_types.text("The worksheet of an xlsx file.", "NAME")]
    header_row: Annotated[int | None, option_types.whole("The row with the column names, counted from 1.", 1)]
    na: Annotated[Values | None, option_types.texts("A further value that means empty, such as -999.", "VALUE")]
    text: Annotated[Names | None, option_types.columns("Columns to keep as text, exactly as written.")]
    date_order: Annotated[
        str | None,
        option_types.choice("The order of day, month and year in dates like 01/02/2024.", "dmy", "mdy", "ymd"),
    ]


class Common(General, ReadingOptions, total=False):
    """Options of every verb that reads a table."""


DEFAULTS: dict[str, Any] = {"confidence": 0.95, "seed": 0, "raw": False}
