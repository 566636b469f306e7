"""CSV, TSV and their relatives."""

import csv
import functools
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize, quoted
from suffice._base._source import Reading
from suffice.tables import _layout, _limits
from suffice.tables._bytes import File, scratch_file
from suffice.tables._survey import survey_lines
from suffice.tables._table import LINE, RawTable, alias, check_width

_SEPARATORS = ("\t", ";", "|", ",")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SEP_LINE = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"\s*([+-]?\d+(,\d+)?)?\s*")
_RULE = re.compile(r"[-=_: ]{3,}|```\w*")
_STREAM_FROM_BYTES = 16 * _limits.MIB
_SCAN_FROM_BYTES = _limits.MIB
_SAMPLE_CHARACTERS = _limits.MIB
_FEWEST_SAMPLE_ROWS = 40
_CELLS_AT_A_TIME = 1_000_000


def read_delimited(file: File, reading: Reading, *, keep_empty: bool) -> RawTable:
    """Read UTF-8 text, every cell as text, without its stray rows."""
    csv.field_size_limit(max(csv.field_size_limit(), _limits.LINE_BYTES))
    opening = _opening(file, reading.header_row or 0)
    _check_is_text(file, opening)
    declared = _SEP_LINE.fullmatch(opening[0]) if opening else None
    separator = _stated_separator(reading) or (declared.group(1) if declared else _sniff(opening, file.ending))
    records = _records(file, separator, skip_first=bool(declared), keep_padding=reading.as_written)
    sample = list(itertools.islice(records, len(opening)))
    position = _header_position(file, sample, reading.header_row)
    rows = [row for _, row in sample]
    # Markdown underlines its header.
    is_underlined = separator == "|" and any(map(_is_rule, rows[position + 1 : position + 2]))
    notes = _layout.note_rows(rows[position + 1 :])
    first_row = position + 1 + is_underlined + notes
    findings = file.findings + _layout.title_findings(file.name, rows[:position])
    findings += _layout.assay_note_findings(file.name, notes)
    header = rows[position]
    if _has_row_names(file, separator, header, sample[first_row:]):
        header = ["", *header]
        message = f"The header of {file.name} is one cell short, as R writes it, so the first column names the rows."
        findings += (Finding("row-names", message),)
    names = _layout.header_names(header)
    check_width(file.name, len(header))
    body, after_line = _Body(file, separator, len(names), len(header)), sample[first_row - 1][0]
    size = file.path.stat().st_size
    is_large = size >= _STREAM_FROM_BYTES
    frame, is_tidy = body.scan(after_line, names) if is_large or size >= _SCAN_FROM_BYTES else (None, False)
    if frame is None:
        frame = body.parse(itertools.chain(sample[first_row:], records), spill=is_large)
    elif not is_large:
        frame = frame.collect().lazy()
    sheet = RawTable(file.name, names, frame, findings + tuple(body.findings), separator=separator, written=True)
    return sheet if is_tidy else _layout.without_stray_rows(sheet, reading, keep_empty=keep_empty)


def _opening(file: File, header_row: int) -> list[str]:
    """The lines that show the layout. Of very long ones, fewer will do."""
    lines, characters = [], 0
    for line in itertools.islice(_lines(file), _layout.SAMPLE_ROWS + header_row):
        lines.append(line)
        characters += len(line)
        if characters > _SAMPLE_CHARACTERS and len(lines) >= _FEWEST_SAMPLE_ROWS + header_row:
            break
    return lines


def _has_row_names(file: File, separator: str, header: Sequence[str], body: Sequence[tuple[int, list[str]]]) -> bool:
    """Whether every row has a cell more than the header, and the first cells are R's row names."""
    rows = [row for _, row in body if not _layout.is_blank(row)]
    if not rows or any(len(row) != len(header) + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    labels = [row[0] for row in rows]
    if len(set(labels)) < len(labels) or not all(labels) or not header[0].strip():
        return False
    # Between commas, the cell too many may come from a decimal comma. R quotes its row names, unless told not to.
    return separator != "," or next(itertools.islice(_lines(file), body[0][0] - 1, None)).startswith('"')


def _lines(file: File) -> Iterator[str]:
    with file.path.open(encoding="utf-8-sig", newline="") as stream:
        while line := stream.readline(_limits.LINE_BYTES + 1):
            if len(line) > _limits.LINE_BYTES:
                raise InputError(f"{file.name} has a line past the limit of {_limits.LINE_BYTES // _limits.MIB} MiB.")
            yield line.rstrip("\x1a")  # DOS programs end a file with Ctrl-Z.


def _is_rule(row: Sequence[str]) -> bool:
    return bool(_RULE.fullmatch("".join(row)))


def _check_is_text(file: File, opening: Sequence[str]) -> None:
    start = "".join(opening)[:4096]
    if len(re.findall("[\x00-\x08\x0e-\x19]", start)) > max(2, len(start) / 50):
        raise InputError(f"{file.name} is a binary file, not a table. Save it as CSV, Parquet, JSON or xlsx.")
    if re.match(r"\s*<(!doctype|html|\?xml)", start, re.IGNORECASE):
        raise InputError(f"{file.name} is a web page or XML, not a table. Download the raw file, or save it as CSV.")
    if start.startswith("version https://git-lfs"):
        raise InputError(f"{file.name} is a Git LFS pointer, not the table. Run `git lfs pull`.")


def _stated_separator(reading: Reading) -> str | None:
    separator = _SEPARATOR_NAMES.get(reading.separator or "", reading.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"--separator must be one character, or tab or space, not {quoted(separator)}.")
    return separator


def _sniff(lines: Sequence[str], ending: str) -> str:
    """The separator that splits the most lines into the same number of cells."""

    @functools.cache
    def regularity(separator: str) -> tuple[int, int]:
        try:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            widths = Counter(len(row) for row in rows if len(row) > 1)
        except csv.Error:
            return 0, 0
        return max(widths.values(), default=0), widths.total()

    if lines and "," not in lines[0] and all(map(_COMMA_NUMBER.fullmatch, lines[1:])) and "," in "".join(lines):
        return ";"  # One column, with decimal commas.
    best = max(_SEPARATORS, key=lambda separator: regularity(separator)[::-1])
    if 2 * regularity(best)[1] >= sum(bool(line.strip()) for line in lines):
        return max((s for s in _SEPARATORS if regularity(s)[1] == regularity(best)[1]), key=regularity)
    if regularity(best)[1] and any(best in line for line in lines[:1]):
        return best
    return " " if ending not in (".csv", ".tsv") and regularity(" ")[0] > len(lines) / 2 else best


def _records(file: File, separator: str, *, skip_first: bool, keep_padding: bool) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the number of its last line."""
    lines: Iterable[str] = _lines(file)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    # A quote that never closes would swallow the rest of the file; this last line shows whether one did.
    end = "\x00end\x00"
    lines, as_written = itertools.tee(itertools.chain(lines, [end]))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    previous, padded_quote = 0, re.compile(f'(^|{re.escape(separator)}) +"')
    try:
        for row in reader:
            if row and row[-1].endswith(end):
                if row == [end]:
                    return
                raise csv.Error("a quote opens here and never closes")
            if reader.line_num == previous + 1:
                line = next(as_written)
                if keep_padding and separator != " " and " " in line and not padded_quote.search(line):
                    row = next(csv.reader([line], delimiter=separator))
            else:
                _check_quotes("".join(itertools.islice(as_written, reader.line_num - previous)), separator)
            if not (skip_first and previous == 0):
                yield reader.line_num, row
            previous = reader.line_num
    except csv.Error as error:
        raise InputError(f"{file.name}, line {previous + 1}: {error}. Close or remove the quote.") from error


def _check_quotes(record: str, separator: str) -> None:
    """Refuse a record of several lines that a stray quote made, by pairing with a quote further down."""
    try:
        list(csv.reader([re.sub('" +', '"', record)], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        if separator != " ":
            raise csv.Error("a quote opens here and swallows the rows below") from None


def _header_position(file: File, sample: Sequence[tuple[int, list[str]]], header_row: int | None) -> int:
    if header_row is None:
        position = _layout.find_header([row for _, row in sample])
        if position is None:
            raise InputError(f"{file.name} is empty. Give a table with a header and at least one row.")
        return position
    position = next((index for index, (line, _) in enumerate(sample) if line >= header_row), None)
    if position is None or _layout.is_blank(sample[position][1]):
        raise InputError(f"{file.name} has nothing on line {header_row}, which --header-row names.")
    return position


@dataclass
class _Body:
    """The rows below the header."""

    file: File
    separator: str
    width: int
    header_cells: int
    findings: list[Finding] = field(default_factory=list)

    def scan(self, after_line: int, names: Sequence[str]) -> tuple[pl.LazyFrame | None, bool]:
        """Stream a file whose lines are all regular, and say if it surely has no stray row.

        Polars would fill a short row silently.
        """
        # Polars does not end a line at a lone carriage return, so it would count the lines differently.
        has_lone_returns = re.search(rb"\r[^\n]", self.file.start(_limits.MIB))
        if self.separator == " " or not self.separator.isascii() or has_lone_returns or self.width <= 1:
            return None, False
        survey = survey_lines(self.file.path, after_line, self.separator, names)
        if not survey.is_regular and not self._is_regular_with_quotes(after_line):
            return None, False
        frame = pl.scan_csv(
            self.file.path,
            has_header=False,
            separator=self.separator,
            skip_lines=after_line,
            schema={alias(position): pl.String for position in range(self.width)},
            glob=False,
        )
        return frame.with_row_index(LINE, offset=after_line + 1), survey.is_tidy

    def _is_regular_with_quotes(self, after_line: int) -> bool:
        mark = f"\\x{ord(self.separator):02x}"
        cell = f'(?:[^"{mark}\\r\\x1a]*|"(?:[^"\\r]|"")*")'
        line = pl.col("line").str.strip_suffix("\r")
        shape = line.str.contains(f"^{cell}(?:{mark}{cell})*$")
        marks = line.str.replace_all('"[^"]*"', "").str.count_matches(self.separator, literal=True)
        lines = pl.scan_lines(self.file.path, glob=False).slice(after_line)
        return all(lines.select((shape & (marks == self.width - 1)).all(), rows=pl.len()).collect().row(0))

    def parse(self, records: Iterable[tuple[int, list[str]]], *, spill: bool) -> pl.LazyFrame:
        rows = self._regular(records)
        parts = []
        while batch := list(itertools.islice(rows, max(1, _CELLS_AT_A_TIME // max(1, self.width)))):
            parts.append(self._kept(self._frame(batch), spill))
        return pl.concat(parts) if parts else self._frame([]).lazy()

    def _frame(self, batch: Sequence[tuple[int, list[str]]]) -> pl.DataFrame:
        cells = zip(*(row for _, row in batch), strict=True) if batch else [()] * self.width
        columns = [pl.Series(alias(position), values, pl.String) for position, values in enumerate(cells)]
        frame = pl.DataFrame([*columns, pl.Series(LINE, [line for line, _ in batch], pl.Int64)])
        return frame.with_columns(pl.col(pl.String).replace("", None))

    @staticmethod
    def _kept(frame: pl.DataFrame, spill: bool) -> pl.LazyFrame:
        if not spill:
            return frame.lazy()
        with scratch_file() as stream:
            frame.write_parquet(stream)
        return pl.scan_parquet(stream.name, glob=False)

    def _regular(self, records: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
        comments = 0
        short: list[int] = []
        last: tuple[int, list[str]] = (0, [])
        gaps: list[tuple[int, list[str]]] = []
        for line, row in records:
            last = line, row
            if len(row) <= 1 and _layout.is_blank(row):
                # In a table of one column, a blank line between values is an empty cell.
                gaps += [(line, [""])] if self.width == 1 else []
                continue
            if len(row) != self.width:
                if _layout.is_blank(row[self.width :]) and len(row) > self.width:
                    row = row[: self.width]
                elif _layout.is_blank(row) or row[0].startswith("# ") or _is_rule(row):
                    comments += not _layout.is_blank(row)
                    continue
                elif len(row) == self.header_cells:
                    raise InputError(f"{self.file.name}, line {line}: the last column has cells but no name. Name it.")
                elif 1 < len(row) < self.width:  # A single cell is more likely a footnote, or another separator.
                    short.append(line)
                    row = row + [""] * (self.width - len(row))
                else:
                    raise self._ragged(line, row)
            if gaps:
                yield from gaps
                gaps = []
            yield line, row
        if short:
            self._note_short_rows(short, *last)
        if comments:
            skipped = pluralize(comments, "comment or ruled line")
            self.findings.append(Finding("comment-lines", f"Skipped {skipped} in {self.file.name}."))

    def _note_short_rows(self, lines: Sequence[int], last_line: int, last_row: Sequence[str]) -> None:
        with self.file.path.open("rb") as stream:
            stream.seek(-1, os.SEEK_END)
            if list(lines) == [last_line] and stream.read() not in b"\r\n":
                raise self._ragged(last_line, last_row)  # The file was cut off, perhaps in the middle of a number.
        message = (
            f"{self.file.name} has {pluralize(len(lines), 'row')} with fewer cells than the header, first on line "
            f"{lines[0]}. The cells at the end were taken as empty. Check that none is missing from the middle."
        )
        self.findings.append(Finding("short-rows", message, "warning", {"rows": len(lines)}))

    def _ragged(self, line: int, row: Sequence[str]) -> InputError:
        return InputError(
            f"{self.file.name}, line {line} has {pluralize(len(row), 'cell')}, but the header has {self.width} "
            f"(ragged rows): {quoted(self.separator.join(row))}. Complete or remove the row, put quotes around "
            f"cells that hold {self.separator!r}, or give --separator or --header-row."
            + (" If the first column names the rows, give it a header." if len(row) == self.width + 1 else "")
        )
