"""From a wide, long or nested table to each model's scores before and after, its compute and its family."""

import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import join_names, pluralize, quoted
from suffice._base._source import Source
from suffice._core._options import Names
from suffice.stats._arrays import Floats, Integers
from suffice.tables._bytes import File, as_utf8
from suffice.tables._expression import Expression
from suffice.tables._json import json_bytes, load_json
from suffice.tables._labels import dense_codes
from suffice.tables._open import open_table, reading_errors
from suffice.tables._results.columns import Reader, among
from suffice.tables._results.options import Layout
from suffice.tables._results.read import opened

_USUAL = {"before": ("before", "direct_eval", "direct"), "after": ("after", "train_before_test", "tuned")}
_STAGE = re.compile(r"(^|[ _.-])(before|after|base|tuned|pre|post)($|[ _.-])", re.IGNORECASE)
_MOST_BYTES = 200_000_000


@dataclass(frozen=True, kw_only=True)
class AdjustOptions:
    before: Names | None
    after: Names | None
    compute: Names | None
    parameters: Names | None
    tokens: Names | None
    newer: str | None
    chance: Names | None
    keeps_best: bool
    family: Names | None
    family_pattern: str | None
    model: Names | None
    models: Names | None
    task: Names | None
    tasks: Names | None
    condition: Names | None
    score: Names | None
    losses: Names | None
    lower_is_better: bool
    where: str | None

    def __post_init__(self) -> None:
        if bool(self.parameters) != bool(self.tokens) or (self.compute and self.tokens):
            raise InputError("Give either --compute, or both --parameters and --tokens.")
        needed = {"--compute": self.compute or self.tokens, "--newer": self.newer, "--chance": self.chance}
        if any(needed.values()) and (absent := [flag for flag, value in needed.items() if not value]):
            raise InputError(f"The lead at equal compute needs {join_names(list(needed))}. Give {join_names(absent)}.")
        if self.family and self.family_pattern:
            raise InputError("Give --family or --family-pattern, not both.")

    def chance_scores(self, benchmarks: Sequence[str]) -> list[float]:
        entries = [entry.strip() for given in self.chance or () for entry in given.split(",")]
        try:
            values = [float(entry[:-1]) / 100 if entry.endswith("%") else float(entry) for entry in entries]
        except ValueError:
            values = []
        if len(values) not in (1, len(benchmarks)) or not all(abs(value) < math.inf for value in values):
            raise InputError(
                f"--chance takes a number such as 0.25, or one for each of {pluralize(len(benchmarks), 'benchmark')}: "
                f"{join_names(benchmarks)}."
            )
        return values * (len(benchmarks) // len(values))


@dataclass(frozen=True)
class StagedScores:
    reader: Reader
    models: list[str]
    benchmarks: list[str]
    values: Floats
    """Stages by models by benchmarks. The stages are before and, if known, after. NaN where there is no score."""
    model_of_row: Integers
    row_counts: Integers
    """Models by benchmarks, where a row holds one benchmark; else models by one."""


def read_scores(source: Source, options: AdjustOptions) -> StagedScores:
    name = None
    if nested := _nested_rows(source):
        name, source = nested[0], replace(source, data=nested[1])
        options = replace(options, condition=("condition",), model=("model",), task=("task",), score=("score",))
    if options.where:
        reader = opened(source, Layout(where=options.where), varying=("metric", "filter", "split"))[0]
    else:
        table = open_table(source)
        reader = Reader(replace(table, frame=table.frame.collect().lazy()))
    reader.table = replace(reader.table, name=name or reader.table.name)
    model = reader.columns(options.model, "model", "model")
    task = reader.columns(options.task, "task", "task")
    if not model and (task or options.condition or options.models or options.family_pattern):
        raise InputError(f"{reader.table.name}: give --model, the column that names each model.")
    if model or task:
        reader.keep(pl.all_horizontal(reader.key(key).is_not_null() for key in (model, task) if key), "no name")
    reader.keep_named(model, options.models, "--models")
    if task:
        reader.keep_named(task, options.tasks, "--tasks")
    names, stages = _by_condition(reader, options, bool(task)) if options.condition else _by_column(reader, options)
    if task and len(names) > 1:
        raise InputError(f"The column {quoted(task[0])} names the benchmark, so give one column of scores a stage.")
    rows = len(stages[0][0])
    models = reader.text(model) if model else pl.Series([f"row {row + 1}" for row in range(rows)])
    benchmarks = reader.text(task).unique(maintain_order=True).to_list() if task else names
    model_of_row = dense_codes(models)
    column = reader.text(task).cast(pl.Enum(benchmarks)).to_physical().to_numpy() if task else np.zeros(rows, int)
    counts = np.zeros((models.n_unique(), len(benchmarks) if task else 1), np.int64)
    np.add.at(counts, (model_of_row, column), 1)
    values = np.full((len(stages), len(counts), len(benchmarks)), np.nan)
    for matrix, (in_stage, cells) in zip(values, stages, strict=True):
        places = Counter(zip(model_of_row[in_stage].tolist(), column[in_stage].tolist(), strict=True))
        for (repeated, _), _ in filter(lambda entry: entry[1] > 1, places.items()):
            raise InputError(
                f"{reader.table.name} has several rows for {quoted(models.unique().sort()[repeated])}. Tell them apart "
                "with --model, --task or --condition, or choose with --where."
            )
        if task:
            matrix[model_of_row[in_stage], column[in_stage]] = cells[in_stage, 0]
        else:
            matrix[model_of_row[in_stage]] = cells[in_stage]
    scores = StagedScores(reader, models.unique().sort().to_list(), benchmarks, values, model_of_row, counts)
    if options.tasks and not task and not options.condition:
        kept = [benchmarks.index(name) for name in among(benchmarks, options.tasks, "--tasks")]
        return replace(
            scores, benchmarks=[benchmarks[place] for place in sorted(kept)], values=values[..., sorted(kept)]
        )
    return scores


Stages = tuple[list[str], list[tuple[np.ndarray, Floats]]]
"""The benchmarks' names, and for each stage which rows belong to it, and the cells of all rows."""


def _by_column(reader: Reader, options: AdjustOptions) -> Stages:
    if not options.before:
        raise InputError(
            f"{reader.table.name}: give --before and --after, the columns of scores before and after fine-tuning, or "
            f"--condition if they are in different rows. It has: {join_names(reader.table.names, 15)}."
        )
    before, after = reader.columns(options.before, "before"), reader.columns(options.after, "after")
    if after and (len(before) != len(after) or set(before) & set(after)):
        raise InputError(
            f"--before ({join_names(before)}) and --after ({join_names(after)}) must name as many columns, "
            "none in both."
        )
    stems, later = ([_STAGE.sub("_", name).strip("_") or "score" for name in names] for names in (before, after))
    if stems != later and sorted(stems) == sorted(later):
        raise InputError(
            f"--after ({join_names(after)}) is in another order than --before ({join_names(before)}). Reorder it."
        )
    cells = [reader.numbers(names) for names in (before, after) if names]
    return stems if len(set(stems)) == len(stems) else before, [
        (np.ones(len(stage_cells), bool), stage_cells) for stage_cells in cells
    ]


def _by_condition(reader: Reader, options: AdjustOptions, has_task: bool) -> Stages:
    column = reader.columns(options.condition, "condition")
    known = reader.text(column).drop_nulls().unique().sort().to_list()
    chosen: list[str] = []
    for stage, given in (("before", options.before), ("after", options.after)):
        found = (
            among(known, given, f"--{stage}") if given else [value for value in known if value.lower() in _USUAL[stage]]
        )
        if len(found) > 1 or (not found and stage == "before") or set(found) & set(chosen):
            raise InputError(f"Give --before and --after one condition each, from: {join_names(known, 12)}.")
        if found and not given:
            reader.guesses[stage] = found[0]
        chosen += found
    reader.keep(reader.key(column).is_in(chosen), "another condition")
    is_wide = options.tasks and not has_task
    names = reader.columns(options.tasks, "tasks") if is_wide else reader.columns(options.score, "score", "score")
    if not names:
        raise InputError(f"{reader.table.name}: give --score, or --tasks if each benchmark has its own column.")
    cells = reader.numbers(names)
    return names, [((reader.text(column) == value).to_numpy(), cells) for value in chosen]


def _nested_rows(source: Source) -> tuple[str, pl.DataFrame] | None:
    """The name and the long table of a nested source. None if it has another form."""
    data: Any = source.data[0] if isinstance(source.data, list | tuple) and len(source.data) == 1 else source.data
    name = "the table"
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        with reading_errors(name := path.name):
            if path.suffix.lower() != ".json" or not path.is_file() or path.stat().st_size > _MOST_BYTES:
                return None
            try:
                data = load_json(name, json_bytes(as_utf8(File.at(path), source.reading.encoding)))
            except InputError:
                return None  # The reader of tables knows more forms, and names the fault.
    if not _is_nested(data, 3):
        return None
    rows = [
        (str(condition), str(task), str(model), None if score is None else str(score))
        for condition, tasks in data.items()
        if not str(condition).endswith("_stderr")
        for task, scores in tasks.items()
        for model, score in scores.items()
    ]
    return name, pl.DataFrame(rows, dict.fromkeys(("condition", "task", "model", "score"), pl.String), orient="row")


def _is_nested(data: Any, depth: int) -> bool:
    return not depth or (isinstance(data, Mapping) and all(_is_nested(part, depth - 1) for part in data.values()))


def log_compute(scores: StagedScores, options: AdjustOptions) -> Floats:
    reader = scores.reader
    given = {"--compute": options.compute, "--parameters": options.parameters, "--tokens": options.tokens}
    names = [reader.table.one(patterns, flag) for flag, patterns in given.items() if patterns]
    cells = reader.numbers(names)
    for row, place in np.argwhere(cells <= 0)[:1]:
        raise InputError(
            f"{reader.table.name}, column {quoted(names[place])}: {cells[row, place]:g} is not above zero. Leave the "
            "cell empty if it is unknown."
        )
    return _of_models(scores, np.log10(cells).sum(axis=1) + (0 if options.compute else np.log10(6)), "compute")


def is_newer(scores: StagedScores, newer: str) -> Floats:
    """1, 0, or NaN where it is not known."""
    table = scores.reader.table
    if table.has(newer):
        cells = scores.reader.text([table.resolve(newer, "--newer")]).n_unique()
        values = scores.reader.numbers([table.resolve(newer, "--newer")])[:, 0] if cells <= 8 else np.array([2.0])
    else:
        bound = Expression(newer, table, "--newer").bind(table)
        found = bound.add_to(table.frame, "newer").select("newer").collect().to_series()
        values = found.cast(pl.Float64).to_numpy() if bound.type == "truth" else np.array([2.0])
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise InputError(f"--newer {quoted(newer)} is not yes or no. Write, for example, \"released >= '2023-11'\".")
    return _of_models(scores, values, "--newer")


def family_codes(scores: StagedScores, options: AdjustOptions) -> Integers:
    """A model without a family is one of its own."""
    families = pl.Series([None] * len(scores.models), dtype=pl.String)
    if options.family:
        names = scores.reader.text(scores.reader.columns(options.family, "family"))
        codes = np.where(names.is_null(), np.nan, dense_codes(names))
        families = pl.Series(_of_models(scores, codes, "--family"), nan_to_null=True)
    elif options.family_pattern:
        try:
            matches = [re.search(options.family_pattern, name) for name in scores.models]
        except re.error as error:
            raise InputError(f"--family-pattern is no regular expression: {error}. Try '^[^/]+'.") from None
        if not any(matches):
            raise InputError("--family-pattern matches no model's name. Try '^[^/]+'.")
        parts = [match and match.group((match.lastindex and 1) or 0) for match in matches]
        families = pl.Series(parts, dtype=pl.String)
    return dense_codes(families, nulls="apart")


def _of_models(scores: StagedScores, cells: Floats, what: str) -> Floats:
    values, known = np.full(len(scores.models), np.nan), ~np.isnan(cells)
    values[scores.model_of_row[known]] = cells[known]
    for model in scores.model_of_row[known & (values[scores.model_of_row] != cells)][:1]:
        raise InputError(f"The rows of {quoted(scores.models[model])} differ in {what}. Make them agree.")
    return values
