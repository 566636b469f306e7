"""Columns that are written in the names of folders, as in site=a/version=3.10/part-0.parquet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from suffice.tables._table import RawTable, alias

Keys = Mapping[str, str | None]
_EMPTY = ("", "__HIVE_DEFAULT_PARTITION__")


def folder_keys(paths: Sequence[Path]) -> list[Keys]:
    """Each file's keys, as written. There are none unless every file lies in such a folder."""
    if not all("=" in path.parent.name for path in paths):
        return [{} for _ in paths]
    pairs = ([part.split("=", 1) for part in path.parent.parts if "=" in part] for path in paths)
    return [{unquote(key): None if value in _EMPTY else unquote(value) for key, value in found} for found in pairs]


def with_keys(sheet: RawTable, keys: Keys) -> RawTable:
    """A file's own column wins over a key of the same name."""
    added = [key for key in keys if key not in sheet.names]
    cells = [pl.lit(keys[key], pl.String).alias(alias(place)) for place, key in enumerate(added, len(sheet.names))]
    parts = tuple(with_keys(part, keys) for part in sheet.parts)
    return replace(sheet, names=(*sheet.names, *added), frame=sheet.frame.with_columns(cells), parts=parts)


def verbatim_keys(keys: Sequence[Keys]) -> frozenset[str]:
    """The keys that have to stay text, since as numbers two of their folders would become one: 3.1 and 3.10."""

    def collides(name: str) -> bool:
        written = pl.Series([found.get(name) for found in keys], dtype=pl.String).unique()
        return bool(written.cast(pl.Float64, strict=False).drop_nulls().is_duplicated().any())

    return frozenset(filter(collides, keys[0]))
