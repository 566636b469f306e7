"""Finding the table among title rows, blank rows and totals, in text files and worksheets alike."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._base._source import Reading
from suffice.tables._columns import PLACEHOLDERS
from suffice.tables._table import MANY_COLUMNS, RawTable, alias, engine_for

SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 500
_MOST_TITLE_ROWS = 30
_NUMERIC = re.compile(r"[+-]?[.,]*\d[\d.,]*([eE][+-]?\d+)?%?")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)
_AVERAGE = re.compile(r"(average|avg\.?|mean|median|overall|mittelwert|moyenne):?", re.IGNORECASE)
_ASSAY_NOTE = re.compile(r"RESULT_(TYPE|DESCR|UNIT|IS_[A-Z_]+|ATTR_[A-Z_]+)")

_UNIT = re.compile(r"[(\[][^\d()\[\]][^()\[\]]{0,19}[)\]]|%|[num\u00b5\u03bc]M|[km]?eV(/atom)?|\u00b0C|k(J|cal)/mol")

Row = Sequence[str]


def is_blank(row: Row) -> bool:
    return not any(cell.strip() for cell in row)


def find_header(rows: Sequence[Row]) -> int | None:
    """The position of the row with the column names, or None if every row is blank."""
    if max(map(len, rows), default=0) > _SAMPLE_COLUMNS and any(any(row[:_SAMPLE_COLUMNS]) for row in rows):
        rows = [row[:_SAMPLE_COLUMNS] for row in rows]
    filled = [{position for position, cell in enumerate(row) if cell.strip()} for row in rows]
    present = [index for index, cells in enumerate(filled) if cells]
    if not present:
        return None
    body = [index for index in present if not rows[index][0].startswith("# ")] or present
    uses = Counter(position for index in body for position in filled[index])
    usual = {position for position, count in uses.items() if count >= min(2, len(body)) and 10 * count > len(body)}
    # An unnamed first column is how pandas and R write their index.
    named = usual - {0}
    plausible = [i for i in body[:_MOST_TITLE_ROWS] if 2 * len(filled[i]) > len(usual) or filled[i] == named]
    if not plausible:
        return body[0]
    full = [index for index in plausible if named <= filled[index]]
    header = plausible[0]
    if full and _is_names(rows[full[0]]) and (_follows_a_gap(rows, full[0]) or _heads_numbers(rows, full[0])):
        header = full[0]
    elif header == body[0] > 0 and filled[header - 1] == usual and not _is_names(rows[header]):
        return header - 1  # The header itself starts with '# '.
    for index in full:
        # Names that follow a gap and head numbers: what is above them is a block of metadata.
        starts_a_table = _follows_a_gap(rows, index) and _is_names(rows[index]) and _heads_numbers(rows, index)
        if header < index <= header + 10 and starts_a_table:
            return index
    return header


def _is_names(row: Row) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    return not any(_NUMERIC.fullmatch(cell) or cell in PLACEHOLDERS for cell in cells)


def _follows_a_gap(rows: Sequence[Row], index: int) -> bool:
    return index > 0 and is_blank(rows[index - 1])


def _heads_numbers(rows: Sequence[Row], index: int) -> bool:
    return any(
        name.strip() and _NUMERIC.fullmatch(cell.strip())
        for below in rows[index + 1 : index + 3]
        for name, cell in zip(rows[index], below, strict=False)
    )


def header_names(row: Row) -> tuple[str, ...]:
    """The names in a header row, without the empty cells that trail it."""
    names = [" ".join(cell.replace("\ufeff", "").splitlines()).strip() for cell in row]
    while names and not names[-1]:
        names.pop()
    return tuple(names)


def title_findings(name: str, above: Sequence[Row]) -> tuple[Finding, ...]:
    titles = sum(not is_blank(row) for row in above)
    message = f"Skipped {pluralize(titles, 'row')} above the header of {name}. --header-row sets another header."
    return (Finding("title-rows", message),) if titles else ()


def note_rows(below_header: Sequence[Row]) -> int:
    """How many rows hold types, descriptions and units, as PubChem writes them, or only units over numbers."""
    notes = itertools.takewhile(lambda row: row and _ASSAY_NOTE.fullmatch(row[0].strip()), below_header)
    if (count := len(list(notes))) or len(below_header) < 2:
        return count
    first, *others = below_header
    units = [place for place, cell in enumerate(first) if cell.strip() not in PLACEHOLDERS]
    if not units or not all(_UNIT.fullmatch(first[place].strip()) for place in units):
        return 0
    cells = [row[place].strip() for row in others for place in units if place < len(row)]
    return int(2 * sum(bool(_NUMERIC.fullmatch(cell)) for cell in cells) > len(cells))


def assay_note_findings(name: str, rows: int) -> tuple[Finding, ...]:
    message = f"Skipped {pluralize(rows, 'row')} of types and units under the header of {name}."
    return (Finding("rows-under-header", message, details={"rows": rows}),) if rows else ()


def is_summary_label(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(cell.strip()) or _AVERAGE.fullmatch(cell.strip()))


def without_stray_rows(sheet: RawTable, reading: Reading, *, keep_empty: bool) -> RawTable:
    """Leave out empty rows, copies of the header and a closing row of totals, and say so."""
    frame, findings, dropped = sheet.frame, list(sheet.findings), dict(sheet.dropped)
    empty, header = _stray_rows(sheet) if len(sheet.names) > 1 else ([], [])
    if stray := header + ([] if keep_empty else empty):
        frame = frame.with_row_index("row").filter(~pl.col("row").is_in(stray)).drop("row")
    if empty and not keep_empty:
        findings.append(Finding("blank-rows", f"Skipped {pluralize(len(empty), 'blank row')} in {sheet.name}."))
    if header:
        dropped["repeats the header"] = len(header)
    label = _closing_label(frame)
    if _AVERAGE.fullmatch(label) or (label and reading.as_written):
        kind = "an average" if _AVERAGE.fullmatch(label) else "a total"
        message = f"The last row of {sheet.name} is labelled as {kind}, and was kept. Remove it if it is a summary."
        findings.append(Finding("average-row", message, "warning"))
    elif label:
        frame = frame.head(frame.select(pl.len()).collect().item() - 1)
        dropped["is a row of totals"] = 1
        message = f"The last row of {sheet.name} is labelled as a total, and was left out. Rename it to keep it."
        findings.append(Finding("total-row", message, "warning"))
    return replace(sheet, frame=frame, findings=tuple(findings), dropped=dropped)


def _stray_rows(sheet: RawTable) -> tuple[list[int], list[int]]:
    """The positions of the empty rows and of the copies of the header. The first column rules out most."""
    # Files that were concatenated each bring a header, and perhaps a byte-order mark.
    first = pl.col(alias(0)).str.strip_chars().str.strip_prefix("\ufeff").fill_null("")
    suspects = sheet.frame.with_row_index("row").filter(first.is_in(["", sheet.names[0]]))
    if len(sheet.names) > MANY_COLUMNS and suspects.select("row").head(1).collect().is_empty():
        return [], []
    others = [pl.col(alias(position)).str.strip_chars().fill_null("") for position in range(1, len(sheet.names))]
    texts = ["\x1f".join(row) for row in ([""] * len(sheet.names), sheet.names)]
    joined = suspects.select("row", cells=pl.concat_str([first, *others], separator="\x1f"))
    found = joined.filter(pl.col("cells").is_in(texts)).collect(engine=engine_for(len(sheet.names)))
    empty, header = (found.filter(pl.col("cells") == text)["row"].to_list() for text in texts)
    return empty, header


def _closing_label(frame: pl.LazyFrame) -> str:
    """The first cell of the last row, if it calls that row a summary and no other row has it."""
    last = frame.select(pl.col(pl.String)).tail(1).collect()
    for column in last.iter_columns():
        if last.height and (label := (column[0] or "").strip()):
            is_unique = pl.col(column.name).str.strip_chars().eq(label).sum() == 1
            return label if is_summary_label(label) and frame.select(is_unique).collect().item() else ""
    return ""
