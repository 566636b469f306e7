"""Writing tables."""

import bz2
import gzip
import io
import lzma
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import PathLike, replacing
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice.tables._bytes import zstd

_STARTS_A_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_FORMULA_MARKS = b"=+-@\t\r"
_HARMLESS = r"^\s*([+-]?[\d.,]+([eE][+-]?\d+)?%?|[+-]+|-inf)\s*$"


_PACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda stream: gzip.GzipFile("", "wb", 6, stream, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
    ".zst": partial(zstd.ZstdFile, mode="wb"),
}
_NOT_WRITTEN = (".xlsx", ".xls", ".xlsm", ".ods", ".zip", ".7z", ".tar", ".tgz", ".lz4", ".orc", ".avro", ".h5", ".pkl")


def write_table(table: pl.LazyFrame, path: PathLike, *, raw: bool = False) -> list[Finding]:
    """Stream a table to CSV, TSV, Parquet, Arrow or JSON, by the file's ending. Returns any notice for the user."""
    endings = [ending.lower() for ending in Path(path).suffixes]
    packer = _PACKERS[endings.pop()] if endings and endings[-1] in _PACKERS else None
    ending = "".join(endings[-1:])
    if ending in _NOT_WRITTEN or ending in _PACKERS:
        raise InputError(
            f"Cannot write {path}: tables are written as .csv, .tsv, .parquet, .arrow, .json or .jsonl, to which "
            ".gz, .bz2, .xz or .zst may be added."
        )
    guarded = 0
    with replacing(path) as scratch, ExitStack() as stack:
        stream: Any = stack.enter_context(scratch.open("wb"))
        if packer:
            stream = stack.enter_context(packer(stream))
        stack.enter_context(_as_os_errors())
        if ending in (".parquet", ".pq"):
            table.sink_parquet(stream)
        elif ending in (".arrow", ".feather", ".ipc"):
            table.sink_ipc(stream)
        elif ending in (".jsonl", ".ndjson"):
            table.sink_ndjson(stream)
        elif ending == ".json":
            table.collect().write_json(stream)
        else:
            guarded = _write_delimited(table, stream, "\t" if ending == ".tsv" else ",", raw)
    message = (
        f"{Path(path).name}: put an apostrophe before {pluralize(guarded, 'cell')} that a spreadsheet would run as "
        "a formula. --raw leaves such cells as they are."
    )
    return [Finding("formulas-guarded", message, "warning")] if guarded else []


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Polars' Parquet writer reports a full disk as an error of its own, which would be taken for a damaged input."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        if found := re.search(r"os error (\d+)|Errno (\d+)", str(error)):
            code = int(found[1] or found[2])
            raise OSError(code, os.strerror(code)) from error
        raise


def _write_delimited(table: pl.LazyFrame, stream: IO[bytes], separator: str, raw: bool) -> int:
    guarded = 0
    for batch in _as_written(table):
        text = _as_csv(batch, separator)
        # Searching the bytes costs far less than testing each cell.
        if not raw and any(mark in text for mark in _FORMULA_MARKS):
            texts = pl.col(pl.String)
            runs = texts.str.contains(_STARTS_A_FORMULA) & ~texts.str.contains(_HARMLESS)
            if count := sum(column.sum() for column in batch.select(runs)):
                guarded += int(count)
                batch = batch.with_columns(pl.when(runs).then("'" + texts).otherwise(texts).name.keep())
                text = _as_csv(batch, separator)
        stream.write(text)
    return guarded


def _as_csv(batch: pl.DataFrame, separator: str) -> bytes:
    batch.write_csv(text := io.BytesIO(), separator=separator, include_header=False)
    return text.getvalue()


def _as_written(table: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """The header as a row of text, then the rows in batches, with types that CSV can hold."""
    schema = table.collect_schema()
    yield pl.DataFrame([schema.names()], orient="row")
    table = table.rename({name: f"c{position}" for position, name in enumerate(schema)})
    for position, dtype in enumerate(schema.dtypes()):
        cells = pl.col(f"c{position}")
        if dtype.is_nested():
            as_json = pl.struct(v=cells).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
            table = table.with_columns(pl.when(cells.is_not_null()).then(as_json).alias(f"c{position}"))
        elif dtype == pl.Binary:
            table = table.with_columns(cells.bin.encode("hex"))
        elif dtype in (pl.Categorical, pl.Enum, pl.Duration):
            table = table.with_columns(cells.dt.to_string() if dtype == pl.Duration else cells.cast(pl.String))
    yield from table.collect_batches()
