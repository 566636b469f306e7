"""Scores for each item, from a long or a wide table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice.stats._arrays import Floats, Integers
from suffice.stats._metrics import Metric
from suffice.tables._columns import is_flat, typed_columns
from suffice.tables._labels import dense_codes
from suffice.tables._names import matching_name
from suffice.tables._results.columns import NAMED_LIKE_AN_ID, USUAL_NAMES, Reader, dropped_models
from suffice.tables._results.options import Layout
from suffice.tables._results.predictions import read_predictions
from suffice.tables._results.samples import MOST_CELLS, Cells, Reduced, reduced, with_predictions_by_run
from suffice.tables._results.score_names import are_amounts, describes_one_of, direction, is_incidental
from suffice.tables._results.shapes import Groups, ItemScores, PredictionMatrix

_NUMBERS_OF_A_MODEL = 0.25
"""A column with this share of numbers is a model's scores with some bad cells."""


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
    if shape[0] * shape[1] > MOST_CELLS:
        raise InputError(
            f"{shape[0]:,} items by {shape[1]:,} models is past the limit of {MOST_CELLS:,} scores. Check --model "
            "and --item."
        )
    first = np.unique(rows, return_index=True)[1]
    cells = Cells(rows * shape[1] + columns, shape)
    if made is not None:
        _check_same_for_item(reader, made.truth, rows, first, "--truth")
    once = reduced(reader, layout, cells, values[:, 0])
    if made is not None:
        is_statistic = metric is not None and not metric.is_itemwise
        if metric and is_statistic and (once.samples > 1 or layout.run):
            once = with_predictions_by_run(reader, layout, cells, once, made.taken_by(metric)[:, 0], metric.name)
        made = (
            replace(made, truth=made.truth[first], values=cells.mean(made.values[:, 0]))
            if once.samples == 1 or is_statistic
            else None
        )
    cluster = reader.columns(layout.cluster, "cluster")
    if cluster:
        _check_same_for_item(reader, dense_codes(reader.text(cluster).fill_null("")), rows, first, "--cluster")
    scores = _assembled(reader, layout, tuple(names.unique().sort()), ids, first, once, made, metric, [score], task)
    return replace(scores, model_rows=np.unique(columns, return_index=True)[1], row_cells=(rows, columns))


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
    if ids.n_unique() == len(ids) and not (layout.pass_at or layout.run):
        once = Reduced(values, np.isnan(values))
        return _assembled(reader, layout, tuple(names), ids, np.arange(len(ids)), once, made, metric, names, task)
    if metric and not metric.is_itemwise:
        raise InputError(
            f"{reader.table.name} repeats items, so {metric.name} is unclear. Use --where, or another --item. "
            "For runs, give a row for each model, run and item."
        )
    rows = dense_codes(ids)
    first = np.unique(rows, return_index=True)[1]
    cells = Cells((rows[:, None] * len(names) + np.arange(len(names))).ravel(), (len(first), len(names)))
    once = reduced(reader, layout, cells, values.ravel())
    return _assembled(reader, layout, tuple(names), ids, first, once, None, metric, names, task)


def item_numbers(scores: ItemScores, column: Sequence[str], option: str) -> Floats:
    """Another column of a long table, such as a cost, as items by models: the mean over samples, or NaN."""
    if scores.table is None or scores.row_cells is None:
        raise InputError(
            f"{option} needs a row for each model and item, but {scores.source} has a column for each model."
        )
    cells, kept = _cells_of(scores)
    return np.asarray(cells.mean(Reader(scores.table).numbers([scores.table.one(column, option)])[:, 0])[kept])


def item_tries(scores: ItemScores) -> Floats | None:
    """Items by models: how many rows each has. None for a wide table, in which all models have the same."""
    if scores.row_cells is None:
        return None
    cells, kept = _cells_of(scores)
    return np.asarray(cells.sum(None)[kept])


def _cells_of(scores: ItemScores) -> tuple[Cells, tuple[Integers, ...]]:
    """The cell of each row of a long table, and the index of the items and models that are still in `scores`."""
    assert scores.row_cells is not None and scores.item_rows is not None and scores.model_rows is not None
    items, models = scores.row_cells
    shape = (int(items.max()) + 1, int(models.max()) + 1)
    return Cells(items * shape[1] + models, shape), np.ix_(items[scores.item_rows], models[scores.model_rows])


def item_groups(scores: ItemScores, columns: Sequence[str], option: str) -> Groups:
    """Each item's value in other columns, such as its language. Items with none form the group 'empty'."""
    assert scores.table is not None and scores.item_rows is not None
    reader = Reader(scores.table)
    values = reader.text(scores.table.select(columns, option)).fill_null("empty")
    if scores.row_cells is not None:
        items = scores.row_cells[0]
        _check_same_for_item(reader, dense_codes(values), items, np.unique(items, return_index=True)[1], option)
    values = values.gather(scores.item_rows)
    return Groups(dense_codes(values), tuple(values.unique().sort()))


def _scored(
    reader: Reader, layout: Layout, names: Sequence[str]
) -> tuple[Floats, PredictionMatrix | None, Metric | None]:
    truth = reader.column(layout.truth, "truth")
    if truth is None:
        if layout.miss_cost or layout.positive or layout.threshold is not None:
            raise InputError("--miss-cost, --positive and --threshold are about predictions. Give --truth as well.")
        return reader.scores(names), None, None
    reader.keep(typed_columns(reader.table, [truth], lenient=[truth])[0].values.is_not_null(), "no true label")
    made, metric = read_predictions(reader, truth, names, layout)
    return made.item_values(metric), made, metric


def _assembled(
    reader: Reader,
    layout: Layout,
    models: tuple[str, ...],
    ids: pl.Series,
    first: Integers,
    once: Reduced,
    made: PredictionMatrix | None,
    metric: Metric | None,
    columns: Sequence[str],
    task: Sequence[str],
) -> ItemScores:
    if np.isnan(once.values).all():
        raise InputError(f"{reader.table.name} has no scores: every cell is empty. Check --score or --models.")
    clusters: Groups | None = reader.groups(reader.columns(layout.cluster, "cluster"), first, "cluster")
    tasks = reader.groups(task, first, "task")
    if layout.average == "tasks" and tasks is None:
        raise InputError(f"--average tasks needs --task, the column that names each item's task. {_known(reader)}")
    if layout.average == "tasks" and metric and not metric.is_mean:
        raise InputError(f"--average tasks is for means over items, which {metric.name} is not. See --choices task.")
    named = [layout.metric] if layout.metric else columns
    if metric or layout.pass_at:
        lower_is_better, is_amount = bool(metric and metric.is_loss), False
    else:
        (lower_is_better, notes), is_amount = direction(named, once.values, layout.lower_is_better), are_amounts(named)
        reader.findings += notes
    name = metric.name if metric else named[0] if len(named) == 1 else "score"
    account: dict[str, Any] = reader.account()
    return ItemScores(
        models=models,
        metric=f"pass@{layout.pass_at}" if layout.pass_at else name,
        items=ids.gather(first).alias("item"),
        lower_is_better=lower_is_better,
        is_amount=is_amount or layout.is_share is False,
        averages_tasks=layout.average == "tasks",
        scored_columns=(*columns, *reader.columns(layout.truth, "truth")),
        clusters=clusters,
        tasks=tasks,
        predictions=made,
        scoring=metric,
        row_counts=np.bincount(dense_codes(ids))[dense_codes(ids)[first]],
        table=reader.table,
        item_rows=first,
        **vars(once),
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
    roles += [*(reader.columns(layout.run, "training-run") or _usual_run(reader, layout)), *table.index]
    usual = [*USUAL_NAMES["item"], *USUAL_NAMES["truth"], "cluster"]
    other = {"", *taken, *roles, *(table.names[place] for name in usual for place in matching_name(name, table.names))}
    other |= set(filter(NAMED_LIKE_AN_ID.fullmatch, table.names))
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
    columns = set(free)
    incidental = [name for name in free if is_incidental(name) or describes_one_of(name, columns)]
    free = [name for name in free if name not in incidental]
    typed = typed_columns(table, free, lenient=free) if free else []
    names = [
        column.name for column in typed if column.kind == "number" or layout.truth or _is_graded(reader, column.name)
    ]
    names = [name for name in names if reader.text([name]).is_not_null().any()]
    if not names:
        raise InputError(f"{table.name}: give --model, --item and --score, or --models. {_known(reader)}")
    left = [name for name in free if name not in names]
    message = f"Each row was read as an item, and these columns as models: {join_names(names)}. --models chooses."
    message += f" Left out, since they hold text or nothing: {join_names(left)}." if left else ""
    message += f" Left out as settings, counts or timings: {join_names(incidental)}." if incidental else ""
    reader.findings.append(Finding("columns-guessed", message, "warning" if left else "info"))
    reader.findings += dropped_models(
        [name for name in left if _could_be_scores(reader.text([name]))], "empty or hold words"
    )
    return table.select(names, "--models")


def _usual_run(reader: Reader, layout: Layout) -> list[str]:
    """A model may be called Seed too: then items do not repeat, and its cells are not one setting throughout."""
    if (name := reader.usual("run")) is None:
        return []
    item = reader.table.select(layout.item, "--item") if layout.item else [*filter(None, [reader.usual("item")])]
    task = reader.table.select(layout.task, "--task") if layout.task else [*filter(None, [reader.usual("task")])]
    items_repeat = bool(item) and reader.text([*task, *item]).is_duplicated().any()
    cells = reader.text([name])
    is_setting = cells.n_unique() == 1 and not cells.is_in(["1"]).all()
    return [name] if items_repeat or is_setting else []


def _is_graded(reader: Reader, name: str) -> bool:
    """Y and N, or N alone, could as well say something about the item."""
    return reader.grades(name) is not None and not reader.text([name]).str.to_lowercase().is_in(["y", "n"]).all()


def _could_be_scores(cells: pl.Series) -> bool:
    written = cells.drop_nulls().str.to_lowercase()
    is_score = written.str.contains(r"^[-+<>~]?\s?[\d.,]*\d(e[-+]?\d+)?\s?(%|\*|[a-z]{1,3})?$|^(true|false|pass|fail)$")
    return bool(is_score.sum() >= _NUMBERS_OF_A_MODEL * len(written))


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
