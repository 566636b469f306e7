"""What the user declared beyond the scores: the options, and further columns about the items and the models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize, quoted
from suffice._core._options import Names
from suffice.stats._arrays import Floats, Integers
from suffice.tables._columns import is_flat
from suffice.tables._labels import dense_codes
from suffice.tables._open import open_table
from suffice.tables._results.columns import Reader
from suffice.tables._results.read import Shape
from suffice.tables._results.shapes import Battles, ItemScores
from suffice.tables._table import Table, alias
from suffice.tables._times import read_times

ONE_POINT = 0.01


@dataclass(frozen=True, kw_only=True)
class LintOptions:
    gap: float | None
    chance: float | None
    baseline: float | None
    human: float | None
    label_noise: float | None
    date: Names | None
    family: Names | None
    published: Names | None
    model_info: Any
    content: Names | None
    label: Names | None
    position: Names | None
    options: Names | None
    metadata: Names | None
    card: Any
    subset_size: int | None
    confidence: float
    seed: int

    @property
    def level(self) -> float:
        return 1 - self.confidence

    @property
    def columns(self) -> dict[str, Sequence[str]]:
        """The columns of the results that hold no scores, by option."""
        names = ["content", "label", "position", "options", "metadata"]
        names += ["date", "family", "published"] if self.model_info is None else []
        return {f"--{name}": getattr(self, name) for name in names if getattr(self, name)}


def item_columns(items: ItemScores, patterns: Names | None, option: str) -> list[pl.Series]:
    """Each column as text, a cell for each item."""
    if not patterns or items.table is None or items.item_rows is None:
        return []
    reader = Reader(items.table)
    return [reader.text([name]).gather(items.item_rows).alias(name) for name in items.table.select(patterns, option)]


def item_column(items: ItemScores, patterns: Names | None, option: str) -> pl.Series | None:
    if not patterns or items.table is None:
        return None
    return item_columns(items, [items.table.one(patterns, option)], option)[0]


@dataclass(frozen=True)
class ModelFacts:
    years: Floats | None = None
    families: Integers | None = None
    published: Floats | None = None
    findings: tuple[Finding, ...] = ()


def model_facts(results: Shape, options: LintOptions) -> ModelFacts:
    asked = {"--date": options.date, "--family": options.family, "--published": options.published}
    if not any(asked.values()):
        if options.model_info is not None:
            raise InputError("--model-info needs --date, --family or --published, to name its columns.")
        return ModelFacts()
    table, rows = _rows_of_models(results, options)
    reader, findings = Reader(table), []

    def cells(option: str) -> pl.Series | None:
        if not (patterns := asked[option]):
            return None
        name = table.one(patterns, option)
        column = (
            pl.Series(reader.numbers([name])[:, 0]).fill_nan(None) if option == "--published" else reader.text([name])
        )
        found = [column.gather(model_rows).drop_nulls().unique() for model_rows in rows]
        for model, values in zip(results.models, found, strict=True):
            if len(values) > 1:
                raise InputError(f"{table.name} gives {quoted(model)} several values of {name!r}. Keep one row for it.")
        by_model = pl.Series(name, [values[0] if len(values) else None for values in found], dtype=column.dtype)
        if empty := by_model.null_count():
            message = f"{option} has no value for {pluralize(empty, 'model')} of {len(by_model):,}."
            findings.append(Finding("model-info-missing", message, details={"models": empty}))
        return by_model

    dates, families, published = map(cells, asked)
    if families is not None:
        families = families.fill_null(pl.Series([f"\0{model}" for model in results.models]))
    return ModelFacts(
        None if dates is None else _years(dates, table),
        None if families is None else dense_codes(families),
        None if published is None else published.to_numpy(),
        tuple(findings),
    )


def _rows_of_models(results: Shape, options: LintOptions) -> tuple[Table, list[list[int]]]:
    if options.model_info is None:
        if isinstance(results, Battles) or results.table is None or results.model_rows is None:
            raise InputError(
                f"{results.source} has no row for a model. Put --date, --family or --published in a table with a row "
                "for each model, and give it as --model-info."
            )
        return results.table, [[int(row)] for row in results.model_rows]
    table = open_table(options.model_info)
    columns = [Reader(table).text([name]) for name in table.names if is_flat(table.dtype(name))]
    matches = [len(set(column) & set(results.models)) for column in columns]
    if not any(matches):
        raise InputError(
            f"No column of {table.name} (--model-info) has a model's name, such as {quoted(results.models[0])}."
        )
    names = columns[int(np.argmax(matches))]
    return table, [(names == model).arg_true().to_list() for model in results.models]


def _years(cells: pl.Series, table: Table) -> Floats:
    """A bare year or month stands for its middle."""
    written = cells.str.replace(r"^(\d{4})$", "${1}-07-01").str.replace(r"^(\d{4})[-/](\d\d)$", "${1}-${2}-15")
    written = written.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "${1}-${2}-${3}")
    position = table.position(cells.name)
    times = read_times(replace(table, frame=written.alias(alias(position)).to_frame().lazy()), cells.name)
    if not isinstance(times.dtype, pl.Datetime) and len(unread := cells.drop_nulls()):
        raise InputError(
            f"{table.place(cells.name, unread.to_list())} is not a date. Write 2025-03-31, 2025-03 or 2025."
        )
    return np.asarray(1970 + times.cast(pl.Date).cast(pl.Int64).cast(pl.Float64).to_numpy() / 365.2425)
