"""From whatever the user gave to one of the shapes of results."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice._base._named_function import NamedFunction
from suffice._base._row_counts import RowCounts
from suffice._base._source import Source
from suffice.tables._open import files_of, open_table, reading_errors
from suffice.tables._results.battles import battle_columns, read_battles
from suffice.tables._results.board import read_board
from suffice.tables._results.columns import Reader, among, spelled_alike, told_apart
from suffice.tables._results.from_logs import opened_logs
from suffice.tables._results.items import read_long, read_wide
from suffice.tables._results.options import Layout
from suffice.tables._results.shapes import Battles, Board, ItemScores, Totals
from suffice.tables._results.totals import STANDARD_ERRORS, read_totals
from suffice.tables._results.unknown_json import check_json, is_unexplained_json, naming_formats
from suffice.tables._table import alias, sheet_of

Shape = ItemScores | Board | Totals | Battles
_ROWS_OF_A_TOTAL = 2
_RATES = ("accuracy", "win_rate")
_ANY_ROW = ("id", "index", "idx", "row")


def read_results(source: Any, layout: Layout, *, prefer: Literal["board"] | None = None) -> Shape:
    return results_in(*opened(source, layout, prefer=prefer), prefer)


def results_in(reader: Reader, layout: Layout, prefer: str | None = None) -> Shape:
    results = shaped(reader, layout, prefer)
    if layout.average and isinstance(results, Totals) and not layout.from_logs:
        raise InputError(f"--average needs scores for each item or task, but {results.source} has only totals.")
    if (layout.pass_at or layout.run) and not isinstance(results, ItemScores):
        option = "--training-run" if layout.run else f"pass@{layout.pass_at}"
        raise InputError(f"{option} needs a row for each sample of an item, which {results.source} lacks. Give --item.")
    return results if isinstance(results, Board) else results.noting(*spelled_alike(results.models))


def read_item_scores(source: Any, layout: Layout, *, why: str) -> ItemScores:
    """`why` names the verb, or the part of it, that cannot do without."""
    results = read_results(source, layout)
    if not isinstance(results, ItemScores):
        held = {Board: "a score for each model and task", Totals: "only totals", Battles: "battles"}[type(results)]
        raise InputError(
            f"{why} needs each model's score on each item, but {results.source} has {held}. Give --model, --item and "
            "--score for a long table, --models for a wide one, or logs with samples."
        )
    return results


def opened(
    source: Any, layout: Layout, varying: Collection[str] = (), prefer: str | None = None
) -> tuple[Reader, Layout]:
    """The rows in use. Of the columns metric, filter and split, only those in `varying` may have several values."""
    if isinstance(layout.metric, NamedFunction) and not layout.truth:
        raise InputError(f"The metric {layout.metric} is computed from predictions. Give --truth.")
    source = source if isinstance(source, Source) else Source(source)
    k = re.fullmatch(r"pass(?:@|[ _-]at[ _-])([1-9]\d{0,5})", layout.metric or "", re.IGNORECASE)
    from_samples = replace(layout, metric=None, pass_at=int(k[1])) if k else None
    try:
        logs = opened_logs(source, layout, varying, prefer)
    except InputError:
        if from_samples is None:
            raise
        logs = opened_logs(source, from_samples, varying, prefer)  # The harness did not record this k.
    if logs:
        reader, layout = logs
    else:
        is_json = is_unexplained_json(_parts(source.data), layout)
        with naming_formats(is_json):
            table = open_table(source)
        with reading_errors(table.name):
            reader = Reader(replace(table, frame=table.frame.collect().lazy()), is_unexplained_json=is_json)
            layout = named_by_file(source, reader, layout)
        is_recorded = reader.table.has("metric") or reader.table.has(layout.metric or "metric")
        if from_samples and not is_recorded:
            layout = replace(layout, metric=None, pass_at=from_samples.pass_at)
    if layout.where:
        keep_where(reader, layout.where)
    for name in ("metric", "filter", "split"):
        if not logs and name not in varying:
            _keep_one(reader, layout, name)
    return reader, layout


def shaped(reader: Reader, layout: Layout, prefer: str | None = None) -> Shape:
    with naming_formats(reader.is_unexplained_json):
        results = _by_layout(reader, layout, prefer)
    if reader.is_unexplained_json:
        check_json(results)
    return replace(results, recorded=reader.recorded)


def _by_layout(reader: Reader, layout: Layout, prefer: str | None) -> Shape:
    if names := battle_columns(reader, layout):
        return read_battles(reader, layout, names)
    model = reader.columns(layout.model, "model", "model") or _models_in_rows(reader, layout)
    if not model:
        by_task = prefer == "board" or layout.tasks
        has_items = layout.models or layout.score or layout.item or layout.task or layout.truth
        return _board(reader, layout) if by_task and not has_items else read_wide(reader, layout)
    names_of_rows = reader.text(model)
    repeats = len(names_of_rows) > _ROWS_OF_A_TOTAL * names_of_rows.n_unique()
    usual = reader.usual("item")
    is_plainly_item = usual and usual.lower() not in _ANY_ROW and (layout.score or reader.usual("score"))
    is_long = usual and (repeats or is_plainly_item or reader.text([usual]).is_duplicated().all())
    if layout.item or (is_long and not layout.size):
        return read_long(reader, layout, model, reader.columns(layout.item, "item", "item"))
    if (layout.task or reader.usual("task")) and (layout.score or reader.usual("score")) and not layout.size:
        return _long_board(reader, layout, model)
    if repeats and (layout.score or reader.usual("score")) and not layout.size:
        raise InputError(
            f"{reader.table.name} has many rows for each model. Give --item, the column that says which item each is."
        )
    has_spread = layout.unit or reader.usual("size") or any(map(reader.table.has, STANDARD_ERRORS))
    is_totals = layout.size or layout.score or (reader.usual("score") and has_spread and not prefer)
    return read_totals(reader, layout, model) if is_totals and not layout.tasks else _board(reader, layout)


def _models_in_rows(reader: Reader, layout: Layout) -> list[str]:
    """Beside published totals, an index or a column 'name' names the models."""
    table = reader.table
    is_rate = not layout.item and (reader.usual("score") or "").lower() in _RATES and reader.usual("size")
    if layout.models or not (layout.size or layout.unit or is_rate or any(map(table.has, STANDARD_ERRORS))):
        return []
    names = [*([table.resolve("name", "--model")] if table.has("name") else []), *table.index][:1]
    if names:
        reader.guesses["model"] = names[0]
    return names


def _board(reader: Reader, layout: Layout) -> Board:
    table = reader.table
    dropped, findings = RowCounts(reader.dropped, table.dropped), (*table.findings, *reader.findings)
    return read_board(replace(table, dropped=dropped, findings=findings), layout)


def _long_board(reader: Reader, layout: Layout, model: list[str]) -> Board:
    task = reader.columns(layout.task, "task", "task")
    reader.keep_named(task, layout.tasks, "--tasks")
    cells = read_long(reader, replace(layout, tasks=None, task=task), model, task)
    tasks = cells.items.to_list()
    losses = tasks if cells.lower_is_better else among(tasks, layout.losses or [], "--losses")
    return Board(
        source=cells.source,
        models=cells.models,
        metric=cells.metric,
        used=cells.used,
        dropped=cells.dropped,
        findings=cells.findings,
        tasks=tuple(tasks),
        values=cells.values.T,
        is_loss=cells.items.is_in(losses).to_numpy(),
        table=cells.table,
        model_rows=cells.model_rows,
    )


def keep_where(reader: Reader, where: str) -> None:
    from suffice.tables._expression import Expression

    bound = Expression(where, reader.table, "--where").bind(reader.table)
    if bound.type != "truth":
        raise InputError(f"--where {quoted(where)} is not a condition. Write, for example, \"prompt == 'short'\".")
    reader.keep(bound.add_to(reader.table.frame, "wanted").select("wanted").collect().to_series(), "not in --where")


def _keep_one(reader: Reader, layout: Layout, name: str) -> None:
    """A table may record several metrics, filters or splits, as logs do."""
    chosen = getattr(layout, name)
    if name == "metric" and layout.truth:
        return
    if not reader.table.has(name):
        if chosen and name != "metric":
            raise InputError(f"--{name} is for logs, or a table with a column {name!r}. {reader.table.name} has none.")
        if chosen and chosen.lower() not in ("accuracy", "acc", "mean", "score") and not reader.table.has(chosen):
            raise InputError(f"--metric {chosen} is computed from predictions. Give --truth, or leave --metric out.")
        return
    column = [reader.table.resolve(name, f"--{name}")]
    values = reader.text(column).drop_nulls().unique().sort().to_list()
    named = [*(layout.model or ()), *(layout.item or ()), *(layout.task or ()), *(layout.cluster or ())]
    if chosen:
        reader.keep(reader.key(column) == pl.lit(among(values, [chosen], f"--{name}")[0]), f"another {name}")
    elif len(values) > 1 and name not in ",".join(named).lower().split(",") and column[0] not in layout.reserved:
        raise InputError(f"{reader.table.name} mixes several values of {name}: {join_names(values)}. Give --{name}.")


def named_by_file(source: Source, reader: Reader, layout: Layout) -> Layout:
    """Add a column of models, if there is none and several files each score the same items."""
    score = layout.score or reader.usual("prediction" if layout.truth else "score")
    named = reader.usual("model")
    is_named = named and not (layout.by_file and reader.text([named]).n_unique() == 1)
    if layout.model or layout.battle or is_named or not score:
        return layout
    column = "model's file" if named else "model"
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
        names=(*table.names, column),
        frame=table.frame.with_columns(models.alias(alias(len(table.names)))),
        column_origins=(*table.column_origins, (sheet_of(table.name, models.to_frame(column).lazy()), 0)),
        findings=tuple(found for found in table.findings if found.code != "stacked"),
    )
    message = f"No column tells the models apart, so each of the {len(parts):,} files is one, named after the file."
    reader.findings.append(Finding("models-by-file", message))
    return replace(
        layout, model=[column], item=layout.item or ([usual] if usual == reader.usual("item") and usual else None)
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
