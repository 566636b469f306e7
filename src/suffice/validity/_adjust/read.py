"""From a wide, long or nested table to each model's scores before and after."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import join_names, quoted
from suffice._base._source import Source
from suffice.stats._arrays import Floats, Integers
from suffice.tables._open import open_table
from suffice.tables._results.columns import Reader, among, codes_of
from suffice.tables._results.read import opened
from suffice.tables._results.request import Layout
from suffice.validity._adjust.nested import nested_rows
from suffice.validity._adjust.request import AdjustOptions

_USUAL = {"before": ("before", "direct_eval", "direct"), "after": ("after", "train_before_test", "tuned")}
_STAGE = re.compile(r"(^|[ _.-])(before|after|base|tuned|pre|post)($|[ _.-])", re.IGNORECASE)


@dataclass(frozen=True)
class Scores:
    reader: Reader
    models: list[str]
    benchmarks: list[str]
    values: Floats
    """Stages by models by benchmarks. The stages are before and, if known, after. NaN where there is no score."""
    model_of_row: Integers
    row_counts: Integers
    """Models by benchmarks, where a row holds one benchmark; else models by one."""


def read_scores(source: Source, request: AdjustOptions) -> Scores:
    name = None
    if nested := nested_rows(source):
        name, source = nested[0], replace(source, data=nested[1])
        request = replace(request, condition=("condition",), model=("model",), task=("task",), score=("score",))
    if request.where:
        reader = opened(source, Layout(where=request.where), varying=("metric", "filter", "split"))[0]
    else:
        table = open_table(source)
        reader = Reader(replace(table, frame=table.frame.collect().lazy()))
    reader.table = replace(reader.table, name=name or reader.table.name)
    model = reader.columns(request.model, "model", "model")
    task = reader.columns(request.task, "task", "task")
    if not model and (task or request.condition or request.models or request.family_pattern):
        raise InputError(f"{reader.table.name}: give --model, the column that names each model.")
    if model or task:
        reader.keep(pl.all_horizontal(reader.key(own).is_not_null() for own in (model, task) if own), "no name")
    reader.keep_named(model, request.models, "--models")
    if task:
        reader.keep_named(task, request.tasks, "--tasks")
    names, stages = _by_condition(reader, request, bool(task)) if request.condition else _by_column(reader, request)
    if task and len(names) > 1:
        raise InputError(f"The column {quoted(task[0])} names the benchmark, so give one column of scores a stage.")
    rows = len(stages[0][0])
    models = reader.text(model) if model else pl.Series([f"row {row + 1}" for row in range(rows)])
    benchmarks = reader.text(task).unique(maintain_order=True).to_list() if task else names
    model_of_row = codes_of(models)
    column = reader.text(task).cast(pl.Enum(benchmarks)).to_physical().to_numpy() if task else np.zeros(rows, int)
    counts = np.zeros((models.n_unique(), len(benchmarks) if task else 1), np.int64)
    np.add.at(counts, (model_of_row, column), 1)
    values = np.full((len(stages), len(counts), len(benchmarks)), np.nan)
    for matrix, (own, cells) in zip(values, stages, strict=True):
        places = Counter(zip(model_of_row[own].tolist(), column[own].tolist(), strict=True))
        for (repeated, _), _ in filter(lambda entry: entry[1] > 1, places.items()):
            raise InputError(
                f"{reader.table.name} has several rows for {quoted(models.unique().sort()[repeated])}. Tell them apart "
                "with --model, --task or --condition, or choose with --where."
            )
        if task:
            matrix[model_of_row[own], column[own]] = cells[own, 0]
        else:
            matrix[model_of_row[own]] = cells[own]
    scores = Scores(reader, models.unique().sort().to_list(), benchmarks, values, model_of_row, counts)
    if request.tasks and not task and not request.condition:
        kept = [benchmarks.index(own) for own in among(benchmarks, request.tasks, "--tasks")]
        return replace(scores, benchmarks=[benchmarks[own] for own in sorted(kept)], values=values[..., sorted(kept)])
    return scores


Stages = tuple[list[str], list[tuple[np.ndarray, Floats]]]
"""The benchmarks' names, and for each stage which rows are its own, and the cells of all rows."""


def _by_column(reader: Reader, request: AdjustOptions) -> Stages:
    if not request.before:
        raise InputError(
            f"{reader.table.name}: give --before and --after, the columns of scores before and after fine-tuning, or "
            f"--condition if they are in different rows. It has: {join_names(reader.table.names, 15)}."
        )
    before, after = reader.columns(request.before, "before"), reader.columns(request.after, "after")
    if after and (len(before) != len(after) or set(before) & set(after)):
        raise InputError(
            f"--before ({join_names(before)}) and --after ({join_names(after)}) must name as many columns, none in both."
        )
    stems, later = ([_STAGE.sub("_", name).strip("_") or "score" for name in own] for own in (before, after))
    if stems != later and sorted(stems) == sorted(later):
        raise InputError(
            f"--after ({join_names(after)}) is in another order than --before ({join_names(before)}). Reorder it."
        )
    cells = [reader.numbers(names) for names in (before, after) if names]
    return stems if len(set(stems)) == len(stems) else before, [(np.ones(len(own), bool), own) for own in cells]


def _by_condition(reader: Reader, request: AdjustOptions, has_task: bool) -> Stages:
    column = reader.columns(request.condition, "condition")
    known = reader.text(column).drop_nulls().unique().sort().to_list()
    chosen: list[str] = []
    for stage, given in (("before", request.before), ("after", request.after)):
        found = among(known, given, f"--{stage}") if given else [own for own in known if own.lower() in _USUAL[stage]]
        if len(found) > 1 or (not found and stage == "before") or set(found) & set(chosen):
            raise InputError(f"Give --before and --after one condition each, from: {join_names(known, 12)}.")
        if found and not given:
            reader.guesses[stage] = found[0]
        chosen += found
    reader.keep(reader.key(column).is_in(chosen), "another condition")
    is_wide = request.tasks and not has_task
    names = reader.columns(request.tasks, "tasks") if is_wide else reader.columns(request.score, "score", "score")
    if not names:
        raise InputError(f"{reader.table.name}: give --score, or --tasks if each benchmark has its own column.")
    cells = reader.numbers(names)
    return names, [((reader.text(column) == own).to_numpy(), cells) for own in chosen]
