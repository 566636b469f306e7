"""Worksheets."""

import logging
import re
import zipfile

import fastexcel
import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice._base._source import Reading
from suffice.tables import _layout, _limits
from suffice.tables._bytes import ARCHIVE_ERRORS, File, check_expansion
from suffice.tables._names import matching_name
from suffice.tables._table import LINE, RawTable, alias

# It reports each empty column, and a logger without a handler writes to the terminal.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read_workbook(file: File, reading: Reading) -> RawTable:
    """Read one worksheet, every cell as text."""
    try:
        if zipfile.is_zipfile(file.path):
            _check_size(file)
        book = fastexcel.read_excel(file.path.read_bytes())
        title, findings = _chosen_sheet(file, book, reading.sheet)
        cells = _cells(book, title)
    except InputError:
        raise
    except (fastexcel.FastExcelError, *ARCHIVE_ERRORS) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{file.name} is damaged or has a password ({cause}). Save it again, or as CSV.") from error
    opening = cells.head(_layout.SAMPLE_ROWS + (reading.header_row or 0)).fill_null("").rows()
    position = _layout.find_header(opening) if reading.header_row is None else reading.header_row - 1
    if position is None or position >= len(opening):
        raise InputError(f"{file.name}: the sheet {title!r} is empty where its header should be.")
    names = _layout.header_names(opening[position])
    notes = _layout.note_rows(opening[position + 1 :])
    frame = cells.with_row_index(LINE, offset=1).slice(position + 1 + notes).select(*cells.columns[: len(names)], LINE)
    if reading.decimal == ",":
        frame = _with_decimal_commas(frame, book, title, position + 1 + notes)
    findings += _layout.title_findings(file.name, opening[:position]) + _layout.assay_note_findings(file.name, notes)
    return RawTable(file.name, names, frame.lazy(), findings, written=True)


def _check_size(file: File) -> None:
    with zipfile.ZipFile(file.path) as archive:
        check_expansion(file.name, file.path.stat().st_size, sum(entry.file_size for entry in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as part:
                    corner = re.search(rb'<dimension ref="[A-Z0-9]*:([A-Z]{1,3})(\d{1,9})"', part.read(4096))
                # One stray cell in a far corner makes the reader allocate the whole rectangle.
                if corner and _column_number(corner.group(1)) * int(corner.group(2)) > _limits.SHEET_CELLS:
                    raise InputError(
                        f"{file.name} has a sheet that spans more than {_limits.SHEET_CELLS:,} cells. "
                        "Delete stray cells far from the table, or save it as CSV."
                    )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _chosen_sheet(file: File, book: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, tuple[Finding, ...]]:
    titles = book.sheet_names
    if wanted is not None:
        if found := matching_name(wanted, titles):
            return titles[found[0]], ()
        raise InputError(
            f"{file.name} has no sheet {wanted!r}.{did_you_mean(wanted, titles)} It has {join_names(titles)}."
        )
    sheets = [book.load_sheet(title, header_row=None) for title in titles]
    visible = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.height]
    tables = [sheet.name for sheet in visible if sheet.width > 1 and sheet.height > 1] or [s.name for s in visible]
    if not tables:
        raise InputError(f"{file.name} is empty. Give a table with a header and at least one row.")
    others = [repr(sheet.name) for sheet in visible if sheet.name != tables[0]]
    message = f"Read the sheet {tables[0]!r} of {file.name}, not {join_names(others)}. --sheet chooses another."
    finding = Finding("other-sheets", message, "warning" if len(tables) > 1 else "info")
    return tables[0], (finding,) if others else ()


def _with_decimal_commas(frame: pl.DataFrame, book: fastexcel.ExcelReader, title: str, skipped: int) -> pl.DataFrame:
    """`--decimal ,` is about cells typed as text. Columns of true numbers must keep their values under it."""
    body = book.load_sheet(title, header_row=None, skip_rows=skipped, schema_sample_rows=None).to_polars()
    numeric = {alias(position) for position, dtype in enumerate(body.dtypes) if dtype.is_float()}
    return frame.with_columns(pl.col(name).str.replace(".", ",", literal=True) for name in numeric & {*frame.columns})


def _cells(book: fastexcel.ExcelReader, title: str) -> pl.DataFrame:
    """The reader rounds numbers to nine decimals when it writes them as text, so read them as floats too."""
    texts, floats = (
        book.load_sheet(title, header_row=None, skip_rows=0, schema_sample_rows=None, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    columns = []
    for position, (text, number) in enumerate(zip(texts.iter_columns(), floats.iter_columns(), strict=True)):
        exact = number.cast(pl.String).str.strip_suffix(".0")
        was_rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(exact.zip_with(was_rounded, text).str.strip_suffix(" 00:00:00").alias(alias(position)))
    return pl.DataFrame(columns)
