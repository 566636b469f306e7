"""From whatever the user gave to one of the shapes of results."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import join_names, quoted
from suffice._base._named_function import NamedFunction
from suffice._base._source import Source
from suffice.tables._open import open_table, reading_errors
from suffice.tables._results.battles import battle_columns, read_battles
from suffice.tables._results.board import read_board
from suffice.tables._results.by_file import named_by_file
from suffice.tables._results.columns import Reader, among, spelled_alike
from suffice.tables._results.from_logs import opened_logs
from suffice.tables._results.items import read_long, read_wide
from suffice.tables._results.request import Layout
from suffice.tables._results.shapes import Battles, Board, ItemScores, Totals
from suffice.tables._results.totals import STANDARD_ERRORS, read_totals

Shape = ItemScores | Board | Totals | Battles
_ROWS_OF_A_TOTAL = 2
_ANY_ROW = ("id", "index", "idx", "row")


def read_results(source: Any, layout: Layout, *, prefer: Literal["board"] | None = None) -> Shape:
    results = shaped(*opened(source, layout, prefer=prefer), prefer)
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
    if logs := opened_logs(source, layout, varying, prefer):
        reader, layout = logs
    else:
        table = open_table(source)
        with reading_errors(table.name):
            reader = Reader(replace(table, frame=table.frame.collect().lazy()))
            layout = named_by_file(source, reader, layout)
    if layout.where:
        keep_where(reader, layout.where)
    for name in ("metric", "filter", "split"):
        if not logs and name not in varying:
            _keep_one(reader, layout, name)
    return reader, layout


def shaped(reader: Reader, layout: Layout, prefer: str | None = None) -> Shape:
    if names := battle_columns(reader, layout):
        return read_battles(reader, layout, names)
    model = reader.columns(layout.model, "model", "model")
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


def _board(reader: Reader, layout: Layout) -> Board:
    table = reader.table
    dropped, findings = dict(reader.dropped + Counter(table.dropped)), (*table.findings, *reader.findings)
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
