"""From whatever the user gave to one table."""

import glob
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from suffice._base._errors import InputError, NoRowsError, did_you_mean
from suffice._base._format import join_names
from suffice._base._source import Reading, Source
from suffice.tables import _bytes, _limits
from suffice.tables._bytes import File
from suffice.tables._combine import beside, joined, stacked, with_ids
from suffice.tables._delimited import read_delimited
from suffice.tables._frames import read_frame, sheet_of_columns
from suffice.tables._json import read_json, sheet_of_records
from suffice.tables._layout import without_stray_rows
from suffice.tables._names import is_glob
from suffice.tables._partitions import folder_keys, verbatim_keys, with_keys
from suffice.tables._table import RawTable, Table, sheet_of, table_of

# Without this, one column of intervals, used or not, makes Polars refuse the whole table.
os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
pl.Config.reload_env_vars()

_OPENS_LIKE_JSON = re.compile(rb'\{\s*["}]|\[\s*[\[\]{]')
_UUID_FIELDS = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"
_ROWS_THAT_SHOW_UUIDS = 1_000


def open_table(
    source: Source | Any, *, id: Sequence[str] | None = None, every_row: bool = False, as_written: bool = False
) -> Table:
    """Open a file, a dataframe or several of them.

    With `every_row`, rows that are wholly empty, or that some file lacks, are kept. `as_written` is for a table
    that is handed back: it also keeps padding and a row of totals, and may have no rows.
    """
    source = source if isinstance(source, Source) else Source(source)
    reading, every_row = replace(source.reading, as_written=as_written), every_row or as_written
    if (reading.header_row or 0) > _limits.HEADER_ROW:
        raise InputError(f"--header-row is past the limit of {_limits.HEADER_ROW:,}. Remove the rows above the header.")
    parts = _parts(source.data)
    labels = ["the table"] if len(parts) == 1 else [f"table {position + 1}" for position in range(len(parts))]
    sheets = [_read(part, label, reading, every_row) for part, label in zip(parts, labels, strict=True)]
    with reading_errors(join_names([sheet.name for sheet in sheets], 3)):
        if not id:
            sheets = [stacked(sheets)]
        if source.beside:
            sheets[0] = beside(sheets[0], sheet_of_columns(sheets[0].name, list(source.beside.items())))
        tables = [table_of(sheet, reading) for sheet in sheets]
        if not id:
            return tables[0]
        return with_ids(tables[0], id) if len(tables) == 1 else joined(tables, id, every_row)


def open_batch(source: Source | Any, id: Sequence[str] | None, needed: Sequence[str]) -> Table:
    """Rows that are to be handed back. An empty list of records has no columns, so it gets those that are needed."""
    try:
        return open_table(source, id=id, as_written=True)
    except NoRowsError:
        if isinstance(source, Source) and isinstance(source.data, list | tuple) and len(source.data) > 1:
            raise  # The others have rows.
        return open_table(pl.DataFrame(schema=dict.fromkeys([*(id or ()), *needed], pl.String)), id=id, as_written=True)


def files_of(path: str | os.PathLike[str]) -> list[Path]:
    """The files that a path, a folder or a glob stands for."""
    text = os.path.expanduser(os.fspath(path))  # noqa: PTH111 - Path's version raises for an unknown user
    target = Path(text)
    if os.path.isdir(text):  # noqa: PTH112 - Path's version raises for an overlong name
        if (target / "_delta_log").is_dir():
            raise InputError(f"{path} is a Delta table, whose files include deleted rows. Pass it as a dataframe.")
        files = sorted(file for file in target.rglob("*") if file.is_file() and _is_visible(file.relative_to(target)))
        files = [file for file in files if file.suffix.lower() in (".parquet", ".pq")] or files
        if not files:
            raise InputError(f"The folder {path} is empty. Give a folder of Parquet files, or a file.")
        return files
    if os.path.exists(text):  # noqa: PTH110
        return [target]
    if is_glob(text) and (matches := sorted(glob.glob(text, recursive=True))):  # noqa: PTH207
        return [file for match in matches for file in files_of(match)]
    if "://" in text:
        raise InputError(f"{path} is an address, and Suffice reads local files only. Download it first.")
    nearby = os.listdir(target.parent) if os.path.isdir(target.parent) else []  # noqa: PTH112, PTH208
    raise InputError(f"There is no file {path}.{did_you_mean(target.name, nearby)} Check the path.")


def _is_visible(path: Path) -> bool:
    """Spark and others keep markers and unfinished parts under names that start with a dot or an underscore."""
    if path.name.lower() in ("thumbs.db", "desktop.ini"):  # Windows leaves these in any folder.
        return False
    return not any(part.startswith((".", "_")) and "=" not in part for part in path.parts)


def _parts(data: Any) -> list[Any]:
    if not isinstance(data, list | tuple):
        return [data]
    if not data:
        raise NoRowsError("No table was given. Give a path or a dataframe.")
    is_record = isinstance(data[0], Mapping) and not any(
        isinstance(value, list | tuple) or getattr(value, "ndim", 0) for value in data[0].values()
    )
    is_row = isinstance(data[0], list | tuple) and not any(isinstance(cell, Mapping) for cell in data[0])
    return [data] if is_record or is_row else list(data)


def _read(data: Any, label: str, reading: Reading, every_row: bool) -> RawTable:
    with reading_errors(os.fspath(data) if isinstance(data, str | os.PathLike) else label):
        if isinstance(data, str | os.PathLike):
            sheet = _read_path(os.fspath(data), reading, every_row)
        elif hasattr(data, "read"):
            sheet = _read_file(_bytes.spooled(label, data), reading, every_row)
        elif isinstance(data, list | tuple):
            sheet = sheet_of_records(label, data)
        else:
            sheet = read_frame(data, label)
        if not reading.as_written and sheet.frame.select(pl.first()).head(1).collect().is_empty():
            raise NoRowsError(f"{sheet.name} is empty: it has a header but no rows.")
        return sheet if sheet.written else _with_uuids_as_text(sheet)


def _with_uuids_as_text(sheet: RawTable) -> RawTable:
    """Polars reads a UUID as its 16 bytes."""
    binary = sheet.frame.select(pl.col(pl.Binary))
    if not binary.collect_schema():
        return sheet
    sizes = binary.head(_ROWS_THAT_SHOW_UUIDS).select(pl.all().bin.size()).collect()
    uuids = [column.name for column in sizes if column.min() == column.max() == 16]
    texts = [pl.col(name).bin.encode("hex").str.replace(_UUID_FIELDS, "${1}-${2}-${3}-${4}-${5}") for name in uuids]
    return replace(sheet, frame=sheet.frame.with_columns(texts)) if texts else sheet


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    """Turn the failures of the disk and of Polars' readers into an error that names the file."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot read {name}: {cause}. Check that the file is whole and readable.") from error


def _read_path(path: str, reading: Reading, every_row: bool) -> RawTable:
    if path == "-":
        return _read_file(_bytes.standard_input(), reading, every_row)
    if not path:
        raise InputError("The table's path is empty. Give a file.")
    files = [_as_file(file) for file in files_of(path)]
    if len(files) == 1 and not Path(path).is_dir():
        return _read_file(files[0], reading, every_row)
    name = Path(path).name or path
    keys = folder_keys([file.path for file in files])
    are_parquet = all(file.format == "parquet" for file in files)
    sheets = []
    for found, group in itertools.groupby(zip(keys, files, strict=True), key=lambda pair: pair[0]):
        folder = [file for _, file in group]
        try:
            read = [_read_parquet(name, folder)] if are_parquet else [_read_file(f, reading, every_row) for f in folder]
        except NoRowsError as error:
            raise InputError(f"{error} Remove it from {name}.") from None  # The other files may have rows.
        sheets += [with_keys(sheet, found) for sheet in read]
    whole = replace(stacked(sheets), verbatim=verbatim_keys(keys))
    return replace(whole, name=name, findings=sheets[0].findings if are_parquet else whole.findings)


def _as_file(path: Path) -> File:
    if path.is_file():
        return File.at(path)
    with path.open("rb") as pipe:
        return _bytes.spooled(str(path), pipe)


def _read_file(file: File, reading: Reading, every_row: bool) -> RawTable:
    file = _bytes.unpacked(file)
    format = file.format
    if not file.start(1):
        # JSON Lines has no header, so that is how it holds no rows. Any other file of no bytes is a failed write.
        error = NoRowsError if file.ending in (".jsonl", ".ndjson") else InputError
        raise error(f"{file.name} is empty. Give a table with a header and at least one row.")
    if format == "parquet" or file.ending == ".parquet":
        return _read_parquet(file.name, [file])
    if format == "arrow":
        return sheet_of(file.name, pl.scan_ipc(file.path))
    if format in ("xls", "zip"):
        from suffice.tables._excel import read_workbook

        return without_stray_rows(read_workbook(file, reading), reading, keep_empty=every_row)
    file = _bytes.as_utf8(file, reading.encoding)
    opening = file.start().removeprefix(b"\xef\xbb\xbf").lstrip()
    is_json = file.ending in (".json", ".jsonl", ".ndjson")
    if is_json or (_OPENS_LIKE_JSON.match(opening) and file.ending not in (".csv", ".tsv")):
        return replace(read_json(file), findings=file.findings)
    return read_delimited(file, reading, keep_empty=every_row)


def _read_parquet(name: str, files: Sequence[File]) -> RawTable:
    paths = [file.path for file in files]
    schemas = [pl.read_parquet_schema(path) for path in dict.fromkeys(paths)]
    if any(schema != schemas[0] for schema in schemas):
        return replace(stacked([_read_parquet(file.name, [file]) for file in files]), name=name)
    scans = _scan_parquet(paths)
    return replace(sheet_of(name, pl.concat(scans, how="vertical_relaxed")), is_one_scan=len(scans) == 1)


def _scan_parquet(paths: Sequence[Path]) -> list[pl.LazyFrame]:
    """One scan, or several in a row if there are more rows than Polars' 32-bit index allows in one."""
    scan = pl.scan_parquet(list(paths), glob=False, hive_partitioning=False)
    try:
        scan.select(pl.len()).collect()
    except pl.exceptions.PolarsError:
        if not (half := len(paths) // 2):
            raise
        return _scan_parquet(paths[:half]) + _scan_parquet(paths[half:])
    return [scan]
