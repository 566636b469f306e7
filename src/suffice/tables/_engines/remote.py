"""From what the user gave to a table that stays in its engine."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from suffice._base._errors import InputError
from suffice._base._source import Reading, Source
from suffice.tables._bytes import File
from suffice.tables._combine import with_ids
from suffice.tables._engines import duck, spark
from suffice.tables._engines.query import Query, engine_of
from suffice.tables._open import files_of, reading_errors
from suffice.tables._partitions import folder_keys, verbatim_keys
from suffice.tables._table import RawTable, Table, alias, table_of

_PREVIEW_ROWS = 10_000
_IDS_CHECKED = 2_000_000
_NAMES = {"duckdb": "DuckDB", "spark": "Spark"}
_LIBRARIES = {"duckdb": ("duckdb", "pyarrow"), "spark": ("pyspark", "pandas", "pyarrow")}


@dataclass(frozen=True)
class Remote:
    """A table in an engine. `preview` has its first rows, to look up names and types and to point at cells."""

    query: Query
    preview: Table

    def cells(self, name: str) -> str:
        return alias(self.preview.position(name))

    def local(self, rows: pl.DataFrame, **changes: Any) -> Table:
        """A table of what came back. The columns that stayed behind are empty."""
        present = set(rows.columns)
        absent = [name for name in map(alias, range(len(self.preview.names))) if name not in present]
        frame = rows.lazy().with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
        return replace(self.preview, frame=frame, **changes)

    def refuse(self, options: dict[str, Any]) -> None:
        refuse(self.query.engine.lower(), options)


def refuse(engine: str, options: dict[str, Any]) -> None:
    """Refuse the first of these options that was given."""
    for option, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"{option} cannot run on {_NAMES[engine]}. Leave it out, or give --engine polars.")


def open_remote(source: Source, engine: str | None, master: str | None, id: Sequence[str] | None) -> Remote | None:
    """The table in its engine, or None if it is for Polars."""
    parts = list(source.data) if isinstance(source.data, list | tuple) else [source.data]
    engine = engine or next(filter(None, map(engine_of, parts)), "polars")
    if master is not None and (engine != "spark" or any(map(engine_of, parts))):
        raise InputError("--master says where Spark reads files. Give files and --engine spark, or leave it out.")
    if engine == "polars":
        return None
    if len(parts) != 1:
        raise InputError(
            f"Joining or stacking several tables cannot run on {_NAMES[engine]}. Combine them there first, give "
            "one folder or glob, or give --engine polars."
        )
    if lacking := [library for library in _LIBRARIES[engine] if find_spec(library) is None]:
        raise InputError(
            f"{_NAMES[engine]} needs {lacking[0]}. Install Suffice with its extra: pip install '.[{engine}]'."
        )
    query, names, is_csv, verbatim = _query(parts[0], engine, master, source.reading)
    first_rows = query.first(_PREVIEW_ROWS)
    if first_rows.is_empty():
        raise InputError(f"{query.name} is empty: it has a header but no rows.")
    stripped = tuple(name.strip() for name in names)
    sheet = RawTable(
        query.name, stripped, first_rows.lazy(), separator="," if is_csv else None, written=is_csv, verbatim=verbatim
    )
    remote = Remote(query, table_of(sheet, source.reading))
    if not id:
        return remote
    ids = query.select(*map(remote.cells, remote.preview.select(id, "--id"))).first(_IDS_CHECKED)
    return Remote(query, replace(with_ids(remote.local(ids), id), frame=sheet.frame))


def _query(
    data: Any, engine: str, master: str | None, reading: Reading
) -> tuple[Query, Sequence[str], bool, frozenset[str]]:
    """The rows, their names, whether they are text from files, and the columns that stay text."""
    if engine_of(data) == engine:
        frame = (duck.DuckQuery if engine == "duckdb" else spark.SparkQuery).of(data, "the table")
        return frame, data.columns, False, frozenset()
    if not isinstance(data, str | os.PathLike) or os.fspath(data) in ("-", ""):
        raise InputError(
            f"--engine {engine} reads Parquet or CSV files, or a {_NAMES[engine]} frame. Give one, or leave it out."
        )
    refuse(engine, {"--encoding": reading.encoding, "--sheet": reading.sheet, "--header-row": reading.header_row})
    refuse(engine, {"--separator": None if reading.separator == "," else reading.separator})
    name, paths = Path(data).name or os.fspath(data), files_of(data)
    with reading_errors(name):
        layouts = [_layout(path, engine) for path in dict.fromkeys(paths)]
    if any(layout != layouts[0] for layout in layouts):
        raise InputError(f"The files of {name} differ in their columns or types. Stack them with --engine polars.")
    names, types = layouts[0]
    width = None if types else len(names)
    keys = folder_keys(paths)
    if paths == [Path(data)] or set(keys[0]) <= set(names):
        keys = [{} for _ in paths]
    if set(keys[0]) & set(names) or any(list(found) != list(keys[0]) for found in keys):
        raise InputError(f"The folders of {name} repeat a column or lie apart. Pass it as a {_NAMES[engine]} frame.")
    query: Query
    if engine == "duckdb":
        query, added = duck.read_files(paths, name, width, bool(keys[0])), sorted(keys[0])
    else:
        query, added = spark.read_files(paths, name, width, keys, master), list(keys[0])
    return query, [*names, *added], not types, verbatim_keys(keys)


def _layout(path: Path, engine: str) -> tuple[list[str], list[pl.DataType]]:
    """A file's own names, which an engine might change, and for Parquet its types."""
    if path.is_file():
        if File.at(path).format == "parquet":
            schema = pl.read_parquet_schema(path)
            return list(schema), list(schema.values())
        if path.suffix.lower() == ".csv" and len(header := _header(path)) > 1:
            return header, []
    raise InputError(
        f"{_NAMES[engine]} reads Parquet, and UTF-8 .csv files with commas and the header in the first line. "
        f"{path.name} is neither: give --engine polars."
    )


def _header(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return next(csv.reader(file), [])
    except (UnicodeError, csv.Error):
        return []
