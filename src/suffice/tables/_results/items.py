"""Scores for each item, from a long or a wide table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice.stats._arrays import Floats, Integers
from suffice.stats._metrics import Metric
from suffice.tables._columns import is_flat, typed_columns
from suffice.tables._labels import dense_codes
from suffice.tables._names import matching_name
from suffice.tables._results.columns import USUAL_NAMES, Reader
from suffice.tables._results.options import Layout
from suffice.tables._results.predictions import read_predictions
from suffice.tables._results.shapes import Groups, ItemScores, PredictionMatrix

_MOST_CELLS = 500_000_000
_NAMED_LIKE_AN_ID = re.compile(r".*[ _.-]id|(q|u|uu)id", re.IGNORECASE)


def read_long(reader: Reader, layout: Layout, model: Sequence[str], item: Sequence[str]) -> ItemScores:
    """A row for each model and item."""
    score = reader.column(layout.score, "score", "prediction" if layout.truth else "score")
    if score is None:
        raise InputError(f"{reader.table.name}: give --score, the column with each item's score. {_known(reader)}")
    task = [name for name in reader.columns(layout.task, "task", "task") if name not in item]
    reader.keep(reader.key(model).is_not_null() & reader.key(item).is_not_null(), "no model or item")
    reader.keep_named(model, layout.models, "--models")
    _keep_tasks(reader, layout, task)
    values, made, metric = _scored(reader, layout, [score])
    names, ids = reader.text(model), reader.text([*task, *item])
    columns, rows = dense_codes(names), dense_codes(ids)
    shape = (int(rows.max()) + 1, int(columns.max()) + 1)
    if shape[0] * shape[1] > _MOST_CELLS:
        raise InputError(
            f"{shape[0]:,} items by {shape[1]:,} models is past the limit of {_MOST_CELLS:,} scores. Check --model "
            "and --item."
        )
    first = np.unique(rows, return_index=True)[1]
    cells = _Cells(rows * shape[1] + columns, shape)
    means, failed, samples, within = _averaged(reader, cells, values[:, 0])
    if made is not None:
        _check_same_for_item(reader, made.truth, rows, first, "--truth")
        if samples > 1 and metric and not metric.is_itemwise:
            raise InputError(f"A model has several predictions for one item, so {metric.name} is unclear. Use --where.")
        once = replace(made, truth=made.truth[first], values=cells.mean(made.values[:, 0]))
        made = once if samples == 1 else None
    cluster = reader.columns(layout.cluster, "cluster")
    if cluster:
        _check_same_for_item(reader, dense_codes(reader.text(cluster).fill_null("")), rows, first, "--cluster")
    scores = _assembled(reader, layout, tuple(names.unique().sort()), ids, first, means, made, metric, [score], task)
    model_rows = np.unique(columns, return_index=True)[1]
    return replace(
        scores,
        failed=failed,
        samples=samples,
        within_variance=within,
        model_rows=model_rows,
        lost=cells.lost(values[:, 0]),
    )


def read_wide(reader: Reader, layout: Layout) -> ItemScores:
    """A row for each item and a column for each model."""
    task = reader.columns(layout.task, "task", "task")
    item = reader.columns(layout.item, "item")
    names = _model_columns(reader, layout, [*task, *item])
    _keep_tasks(reader, layout, task)
    values, made, metric = _scored(reader, layout, names)
    if not item and (usual := reader.usual("item")) and usual not in names:
        item = reader.columns(None, "item", "item")
    numbers = pl.int_range(1, len(values) + 1, eager=True).cast(pl.String)
    ids = reader.text([*task, *item]).fill_null("row " + numbers) if item else numbers
    if ids.n_unique() == len(ids):
        return _assembled(reader, layout, tuple(names), ids, np.arange(len(ids)), values, made, metric, names, task)
    if metric and not metric.is_itemwise:
        raise InputError(
            f"{reader.table.name} repeats items, so {metric.name} is unclear. Use --where, or another --item."
        )
    rows = dense_codes(ids)
    first = np.unique(rows, return_index=True)[1]
    cells = _Cells((rows[:, None] * len(names) + np.arange(len(names))).ravel(), (len(first), len(names)))
    means, _, samples, within = _averaged(reader, cells, values.ravel())
    scores = _assembled(reader, layout, tuple(names), ids, first, means, None, metric, names, task)
    return replace(scores, samples=samples, within_variance=within, lost=cells.lost(values.ravel()))


class _Cells:
    """Where each sample belongs in a matrix of items by models."""

    def __init__(self, places: Integers, shape: tuple[int, int]) -> None:
        self.places, self.shape = places, shape

    def sum(self, values: Any) -> Floats:
        return np.bincount(self.places, values, self.shape[0] * self.shape[1]).reshape(self.shape).astype(float)

    def mean(self, values: Floats) -> Floats:
        counts = self.sum(~np.isnan(values))
        return self.sum(np.nan_to_num(values)) / np.where(counts > 0, counts, np.nan)

    def lost(self, values: Floats) -> Floats | None:
        if not np.isnan(values).any():
            return None
        shares = self.sum(np.isnan(values)) / np.maximum(self.sum(None), 1)
        shares[shares == 1] = 0
        return shares if shares.any() else None


def _averaged(reader: Reader, cells: _Cells, values: Floats) -> tuple[Floats, Any, float, Floats | None]:
    means, tried, scored = cells.mean(values), cells.sum(None), cells.sum(~np.isnan(values))
    failed, samples = (tried > 0) & (scored == 0), float(tried[tried > 0].mean())
    if samples == 1:
        return means, failed, samples, None
    message = (
        f"Items have up to {tried.max():,.0f} samples from one model. They were averaged, and count as one item. If "
        "they differ in prompt or settings, choose with --where, or add that column to --model or --item."
    )
    reader.findings.append(Finding("repeated-samples", message, "warning", {"mean_samples": samples}))
    if lost := int((tried - scored)[~failed].sum()):
        message = f"{pluralize(lost, 'sample')} had no score, and other samples of the same items stand in for them."
        reader.findings.append(Finding("failed-samples", message, "warning", {"samples": lost}))
    squares = cells.sum(np.nan_to_num(values - means.ravel()[cells.places]) ** 2).sum(axis=0)
    df = np.maximum(scored - 1, 0).sum(axis=0)
    return means, failed, samples, squares / np.where(df > 0, df, np.nan)


def _scored(
    reader: Reader, layout: Layout, names: Sequence[str]
) -> tuple[Floats, PredictionMatrix | None, Metric | None]:
    truth = reader.column(layout.truth, "truth")
    if truth is None:
        if layout.miss_cost or layout.positive or layout.threshold is not None:
            raise InputError("--miss-cost, --positive and --threshold are about predictions. Give --truth as well.")
        return reader.numbers(names), None, None
    reader.keep(typed_columns(reader.table, [truth], lenient=[truth])[0].values.is_not_null(), "no true label")
    made, metric = read_predictions(reader, truth, names, layout)
    return made.item_values(metric), made, metric


def _assembled(
    reader: Reader,
    layout: Layout,
    models: tuple[str, ...],
    ids: pl.Series,
    first: Integers,
    values: Floats,
    made: PredictionMatrix | None,
    metric: Metric | None,
    columns: Sequence[str],
    task: Sequence[str],
) -> ItemScores:
    if np.isnan(values).all():
        raise InputError(f"{reader.table.name} has no scores: every cell is empty. Check --score or --models.")
    clusters: Groups | None = reader.groups(reader.columns(layout.cluster, "cluster"), first, "cluster")
    tasks = reader.groups(task, first, "task")
    account: dict[str, Any] = reader.account()
    return ItemScores(
        models=models,
        metric=metric.name if metric else layout.metric or (columns[0] if len(columns) == 1 else "score"),
        items=ids.gather(first).alias("item"),
        values=values,
        failed=np.isnan(values),
        lower_is_better=metric.is_loss if metric else bool(layout.lower_is_better),
        clusters=clusters,
        tasks=tasks,
        predictions=made,
        scoring=metric,
        row_counts=np.bincount(dense_codes(ids))[dense_codes(ids)[first]],
        table=reader.table,
        item_rows=first,
        **account,
    )


def _keep_tasks(reader: Reader, layout: Layout, task: Sequence[str]) -> None:
    if layout.tasks and not task:
        raise InputError(f"--tasks picks by name here, so give --task, the column that has them. {_known(reader)}")
    reader.keep_named(task, layout.tasks, "--tasks")


def _model_columns(reader: Reader, layout: Layout, taken: Sequence[str]) -> list[str]:
    """A glob, or no option at all, never takes ids or labels for models."""
    table = reader.table
    roles = [*reader.columns(layout.truth, "truth"), *reader.columns(layout.cluster, "cluster"), *layout.reserved]
    usual = [*USUAL_NAMES["item"], *USUAL_NAMES["truth"], "cluster", "Unnamed: 0"]
    other = {"", *taken, *roles, *(table.names[place] for name in usual for place in matching_name(name, table.names))}
    other |= set(filter(_NAMED_LIKE_AN_ID.fullmatch, table.names))
    if patterns := layout.models or layout.score:
        names = table.select(patterns, "--models", not_by_glob=other)
        return names if layout.models or len(names) > 1 else _one_model(reader, names[0], other)
    if not layout.truth and (score := reader.usual("score")) and score not in other:
        reader.guesses["score"] = score
        return _one_model(reader, score, other)
    if not layout.truth and (label := reader.usual("truth")) and label not in [*taken, *roles]:
        raise InputError(
            f"{table.name} has a column {quoted(label)}. If the other columns are predictions of it, give --truth "
            f"{label}. If they are scores, give --models '*'."
        )
    free = [name for name in table.names if name not in other and is_flat(table.dtype(name))]
    typed = typed_columns(table, free, lenient=free) if free else []
    names = [column.name for column in typed if column.kind == "number" or layout.truth]
    names = [name for name in names if reader.text([name]).is_not_null().any()]
    if not names:
        raise InputError(f"{table.name}: give --model, --item and --score, or --models. {_known(reader)}")
    left = [name for name in free if name not in names]
    message = f"Each row was read as an item, and these columns as models: {join_names(names)}. --models chooses."
    message += f" Left out, since they hold text or nothing: {join_names(left)}." if left else ""
    reader.findings.append(Finding("columns-guessed", message, "warning" if left else "info"))
    return table.select(names, "--models")


def _one_model(reader: Reader, score: str, known: set[str]) -> list[str]:
    if set(reader.table.names) - known - {score}:
        message = "All rows were read as one model's. If a column names the models, give it as --model."
        reader.findings.append(Finding("one-model", message, "warning"))
    return [score]


def _check_same_for_item(reader: Reader, values: Any, rows: Integers, first: Integers, option: str) -> None:
    for row in np.flatnonzero(values != values[first][rows])[:1]:
        raise InputError(
            f"{reader.table.name}: rows {first[rows[row]] + 1} and {row + 1} are the same item, but differ in "
            f"{option}. If ids start again in each group, add that column to --item."
        )


def _known(reader: Reader) -> str:
    return f"It has: {join_names([quoted(name, 40) for name in reader.table.names], 15)}."
