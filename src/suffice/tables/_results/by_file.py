"""Results that come as one file for each model."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._source import Source
from suffice.tables._open import files_of, open_table
from suffice.tables._results.columns import Reader, told_apart
from suffice.tables._results.request import Layout
from suffice.tables._table import alias, sheet_of


def named_by_file(source: Source, reader: Reader, layout: Layout) -> Layout:
    """Add a column of models, if there is none and several files each score the same items."""
    score = layout.score or reader.usual("prediction" if layout.truth else "score")
    if layout.model or layout.battle or reader.usual("model") or not score:
        return layout
    table, parts = reader.table, _parts(source.data)
    if len(parts) < 2 or any(map(table.has, layout.models or ())):
        return layout
    given = layout.item or layout.task
    usual = reader.usual("item") or reader.usual("task")
    if not (key := table.select(given, "--item") if given else [usual] if usual else []):
        raise InputError(
            f"{table.name}: if each file is a model, give --item, the column that says which item each row is. If "
            "they are parts of one model's results, name the column of scores with --models."
        )
    heights = [open_table(replace(source, data=part)).frame.select(pl.len()).collect().item() for part in parts]
    models = pl.Series(_names(parts)).gather(np.repeat(np.arange(len(parts)), heights))
    if len(models) != len(ids := reader.text(key)):
        raise InputError(f"{table.name}: the files' rows cannot be told apart. Add a column 'model' to each.")
    if pl.DataFrame({"model": models, "id": ids}).n_unique() == ids.n_unique():
        return layout  # No item is in two files: they are parts of one table.
    reader.table = replace(
        table,
        names=(*table.names, "model"),
        frame=table.frame.with_columns(models.alias(alias(len(table.names)))),
        column_origins=(*table.column_origins, (sheet_of(table.name, models.to_frame("model").lazy()), 0)),
        findings=tuple(found for found in table.findings if found.code != "stacked"),
    )
    message = f"No column names the model, so each of the {len(parts):,} files is one, named after the file."
    reader.findings.append(Finding("models-by-file", message))
    return replace(
        layout, model=["model"], item=layout.item or ([usual] if usual == reader.usual("item") and usual else None)
    )


def _parts(data: Any) -> list[Any]:
    given = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(part, str | os.PathLike) and part != "-" for part in given):
        return [file for part in given for file in files_of(part)]
    return list(given) if all(hasattr(part, "columns") for part in given) else []


def _names(parts: list[Any]) -> tuple[str, ...]:
    """The part of each path that differs, so that gpt/results.csv is gpt."""
    if not isinstance(parts[0], Path):
        return tuple(f"table {place + 1}" for place in range(len(parts)))
    endings = r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx|gz|zip))+$"
    paths = [Path(re.sub(endings, "", str(part.absolute()), flags=re.IGNORECASE)).parts for part in parts]
    shared = set(paths[0]).intersection(*paths)
    return told_apart(["/".join(step for step in path if step not in shared) or path[-1] for path in paths])[0]
