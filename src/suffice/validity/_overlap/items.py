"""The test items' texts and ids, and the scores that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize, quoted
from suffice._base._source import Source
from suffice.stats._arrays import Integers
from suffice.tables._results.columns import Reader
from suffice.tables._results.options import Layout
from suffice.tables._results.read import opened, read_item_scores, shaped
from suffice.tables._results.shapes import ItemScores
from suffice.validity._overlap.corpus import strings_in


@dataclass(frozen=True)
class Items:
    ids: pl.Series
    texts: list[str]
    row_counts: Integers
    account: dict[str, Any]
    scores: ItemScores | None = None
    places: Integers | None = None
    """For each item of `scores`, its position here, or -1."""


def read_items(
    table: Source, content: Sequence[str], id: Sequence[str] | None, results: Source | None, layout: Layout
) -> Items:
    if results is None and (layout.models or layout.score or layout.model or layout.truth):
        return _with_inline_scores(table, content, replace(layout, item=layout.item or id))
    reader, _ = opened(
        table, layout if results is None else Layout(), varying=("metric", "filter", "split") if results else ()
    )
    names = reader.columns(content, "content")
    shared = layout.item if results is None or all(map(reader.table.has, layout.item or ())) else None
    key = reader.columns(id or shared, "id", "item")
    if not (id or shared or results) and set(key) & set(names):
        key, reader.guesses = [], {}
    texts = _texts(reader, names)
    numbers = pl.int_range(1, len(texts) + 1, eager=True).cast(pl.String)
    ids = reader.text(key).fill_null("row " + numbers) if key else numbers
    if results is None:
        return Items(ids, texts, np.ones(len(texts), np.int64), reader.account())
    scores = read_item_scores(results, layout, why="overlap")
    if not key or not (layout.item or scores.table is None or Reader(scores.table).usual("item")):
        raise InputError("Items are matched to --results by name. Give --id for the items and --item for the results.")
    scored = scores.items
    if scores.tasks is not None:
        task = layout.task if layout.task and all(map(reader.table.has, layout.task)) else None
        if columns := [name for name in reader.columns(task, "task", "task") if name not in key]:
            ids = reader.text([*columns, *key]).fill_null("row " + numbers)
        elif not scored.is_in(ids.implode()).any():
            tasks = (scores.tasks.names[code] for code in scores.tasks.codes)
            scored = pl.Series([item.removeprefix(f"{name} / ") for item, name in zip(scored, tasks, strict=True)])
    for keys in (ids, scored):
        for repeated in keys.filter(keys.is_duplicated())[:1]:
            raise InputError(f"The id {quoted(repeated)} names several items. Give --id all the columns that name one.")
    position = {name: place for place, name in enumerate(ids)}
    places = np.array([position.get(name, -1) for name in scored])
    if (places < 0).all():
        raise InputError(
            f"No id is in both tables: items have {quoted(ids[0])}, results {quoted(scored[0])}. Check --id and --item."
        )
    reader.findings += scores.findings
    if unscored := len(ids) - int((places >= 0).sum()):
        reader.findings.append(
            Finding("items-without-results", f"--results lacks {pluralize(unscored, 'item')}.", "warning")
        )
    return Items(ids, texts, np.ones(len(texts), np.int64), reader.account(), scores, places)


def _with_inline_scores(table: Source, content: Sequence[str], layout: Layout) -> Items:
    reader, layout = opened(table, layout)
    names = reader.columns(content, "content")
    scores = shaped(reader, replace(layout, reserved=names))
    if not isinstance(scores, ItemScores) or scores.table is None or scores.item_rows is None:
        raise InputError(
            "overlap needs each model's score on each item. Give --model, --item and --score, or --models."
        )
    texts = _texts(Reader(scores.table), names)
    item_texts = [texts[row] for row in scores.item_rows]
    if set(texts) - set(item_texts) - {""}:
        raise InputError("Rows of one item differ in --content. Give --item all the columns that name an item.")
    account = {"source": scores.source, "used": scores.used, "dropped": scores.dropped, "findings": scores.findings}
    counts = np.ones(len(item_texts), np.int64) if scores.row_counts is None else scores.row_counts
    return Items(scores.items, item_texts, counts, account, scores, np.arange(len(item_texts)))


def _texts(reader: Reader, names: Sequence[str]) -> list[str]:
    """Cells as written. A list, such as the choices of a question, gives its strings in order."""
    table = reader.table
    cells = [table.raw(name) if table.dtype(name).is_nested() else table.raw(name).cast(pl.String) for name in names]
    return [" ".join(strings_in(list(row))) for row in table.frame.select(cells).collect().iter_rows()]
