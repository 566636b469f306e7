"""A table with a row for each model and a column for each task."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice._base._row_counts import RowCounts
from suffice.stats._arrays import Booleans, Floats
from suffice.tables._columns import as_text, is_flat
from suffice.tables._names import is_glob, matching_glob, matching_name, split_list, unused_name
from suffice.tables._results.board_columns import (
    derived_columns,
    is_aggregate,
    is_metadata,
    read_scores,
    words_of,
)
from suffice.tables._results.options import Layout
from suffice.tables._results.score_names import suggests_loss
from suffice.tables._results.shapes import Board
from suffice.tables._table import Table

_MODEL_WORDS = ("model", "models", "system", "method", "submission", "agent", "algorithm", "llm", "name")
_SUMMARY_ROW = re.compile(r"(mean|average|avg)\.?", re.IGNORECASE)


def read_board(table: Table, layout: Layout) -> Board:
    """Rows stay in the file's order, and a model with no score stays as a row of NaN."""
    table = replace(table, frame=table.frame.collect().lazy())
    given = table.select(layout.model, "--model") if layout.model else []
    wanted = layout.tasks or layout.score
    taken = [*given, *layout.reserved, *table.index]
    tasks = table.select(wanted, "--tasks", not_by_glob=taken) if wanted else []
    naming = given or _guess_model(table, [*tasks, *layout.reserved])
    findings = [*table.findings, *([] if given else [_naming_finding(naming)])]
    if tasks:
        scores, notes = read_scores(table, tasks, insist=True)
    else:
        scores, notes = _default_tasks(table, [*naming, *layout.reserved])
    tasks, values = list(scores), np.column_stack(list(scores.values()))
    if not len(values):
        raise InputError(f"{table.name} has no rows. Give a row for each model.")
    is_loss = _losses(table, tasks, layout)
    names = _names(table, naming, len(values))
    distinct = _told_apart(names, np.where(is_loss, -values, values))
    findings += [*notes, *_loss_findings(tasks, values, is_loss), *_repeat_findings(names)]
    is_summary = _summary_rows(names, values)
    chosen = _chosen(names, distinct, layout.models) if layout.models else np.ones(len(names), bool)
    left_out = {
        "average of the other rows": int(is_summary.sum()),
        "not in --models": int((~chosen & ~is_summary).sum()),
    }
    rows = np.flatnonzero(chosen & ~is_summary)
    return Board(
        source=table.name,
        models=tuple(distinct[row] for row in rows),
        metric="score",
        used=len(rows),
        dropped=RowCounts(table.dropped, left_out),
        findings=tuple(findings),
        tasks=tuple(tasks),
        values=values[rows],
        is_loss=is_loss,
        table=table,
        model_rows=rows,
    )


def _guess_model(table: Table, taken: Sequence[str]) -> list[str]:
    free = [name for name in table.names if name not in taken and is_flat(table.dtype(name))]
    for word in _MODEL_WORDS:
        for name in free:
            if set(words_of(name)) - {"name", "id", "adapter"} == {word} - {"name"} and word in words_of(name):
                return [table.resolve(name, "--model")]
    variety = {}
    for name in free:
        cells = table.frame.select(as_text(table, name)).collect().to_series().drop_nulls()
        if 2 * cells.str.contains(r"\p{L}.*\p{L}|^\p{L}").sum() > cells.len():
            variety[name] = cells.n_unique()
    return [max(variety, key=variety.__getitem__)] if variety else []


def _naming_finding(naming: Sequence[str]) -> Finding:
    if naming:
        return Finding("model-column", f"Models are named by the column {quoted(naming[0])}. --model changes that.")
    return Finding("model-column", "No column names the models, so rows are numbered from 0. --model names one.")


def _default_tasks(table: Table, taken: Sequence[str]) -> tuple[dict[str, Floats], list[Finding]]:
    free = [name for name in table.names if name not in taken and is_flat(table.dtype(name))]
    metadata = [name for name in free if is_metadata(name) or name in table.index]
    scores, findings = read_scores(table, [name for name in free if name not in metadata], insist=False)
    empty = [name for name, values in scores.items() if np.isnan(values).all()]
    words = [name for name in free if name not in scores and name not in metadata]
    scores = {name: values for name, values in scores.items() if name not in empty}
    if not scores:
        raise InputError(f"{table.name} has no column of scores. Give a row for each model, and name --tasks.")
    aggregates = [name for name in scores if is_aggregate(name)]
    if len(aggregates) == len(scores):
        aggregates = []
    aggregates += derived_columns({name: values for name, values in scores.items() if name not in aggregates})
    kinds = {
        "aggregate-columns": ("summarise the other columns", aggregates),
        "metadata-columns": ("describe the models or are empty", [*metadata, *words, *empty]),
    }
    findings += [
        Finding(
            code,
            f"Columns that {why} are not taken as tasks: {join_names([quoted(name) for name in names], 10)}. "
            "--tasks chooses the columns.",
            details={"columns": names},
        )
        for code, (why, names) in kinds.items()
        if names
    ]
    return {
        table.resolve(name, "--tasks"): values for name, values in scores.items() if name not in aggregates
    }, findings


def _losses(table: Table, tasks: Sequence[str], layout: Layout) -> Booleans:
    named = table.select(layout.losses, "--losses") if layout.losses else []
    if named and not set(named) & set(tasks):
        raise InputError(f"--losses names {join_names(named)}, which is not among the tasks. Add it to --tasks.")
    return np.array([bool(layout.lower_is_better) or task in named for task in tasks])


def _loss_findings(tasks: Sequence[str], values: Floats, is_loss: Booleans) -> list[Finding]:
    hinted = np.array([suggests_loss(task) for task in tasks]) & ~is_loss
    has_positive = (values > 0).any(axis=0)
    findings = []
    if doubtful := [quoted(tasks[at]) for at in np.flatnonzero(hinted & has_positive).tolist()]:
        message = (
            f"Higher counts as better in {join_names(doubtful, 3)}, though the heading suggests a loss. "
            "If lower is better, give --losses."
        )
        findings.append(Finding("possible-loss", message, "warning"))
    if negated := int((hinted & ~has_positive).sum()):
        message = (
            f"Higher counts as better in {pluralize(negated, 'column')} headed like a loss but with no positive "
            "value, as if negated already. If lower is better, give --losses."
        )
        findings.append(Finding("negated-loss", message))
    return findings


def _names(table: Table, naming: Sequence[str], rows: int) -> list[str]:
    if not naming:
        return [f"row {row}" for row in range(rows)]
    joined = pl.concat_str([as_text(table, name) for name in naming], separator=" / ", ignore_nulls=True)
    return [name or "unnamed" for name in table.frame.select(joined).collect().to_series()]


def _told_apart(names: Sequence[str], oriented: Floats) -> list[str]:
    """Namesakes are numbered from the highest total down, so that the order of the rows does not matter."""
    distinct, taken, seen = list(names), set(names), Counter[str]()
    for row in np.lexsort([*-oriented.T, -np.nansum(oriented, axis=1)]):
        seen[names[row]] += 1
        if seen[names[row]] > 1:
            distinct[row] = unused_name(f"{names[row]} ({seen[names[row]]})", taken)
            taken.add(distinct[row])
    return distinct


def _repeat_findings(names: Sequence[str]) -> list[Finding]:
    repeated = sorted(name for name, count in Counter(names).items() if count > 1)
    if not repeated:
        return []
    rows = len(names) - len(set(names))
    message = (
        f"A model's name is repeated in {pluralize(rows, 'row')}. Each row counts as a model of its own, "
        "with (2), (3) and so on after the name."
    )
    return [Finding("repeated-models", message, "warning", {"rows": rows}, tuple(repeated[:3]))]


def _summary_rows(names: Sequence[str], values: Floats) -> Booleans:
    """The name is not enough: 'mean' may be a baseline that predicts the mean."""
    named = np.array([bool(_SUMMARY_ROW.fullmatch(name)) for name in names])
    if not named.any() or (~named).sum() < 2:
        return np.zeros(len(names), bool)
    others = np.ma.masked_invalid(values[~named])
    near = np.abs(values - others.mean(axis=0)) <= 0.05 * others.std(axis=0)
    return np.asarray(named & near.filled(True).all(axis=1), bool)


def _chosen(names: Sequence[str], distinct: Sequence[str], patterns: Sequence[str]) -> Booleans:
    chosen = np.zeros(len(names), bool)
    for pattern in split_list(patterns, distinct):
        rows = matching_name(pattern, names) or matching_name(pattern, distinct)
        rows = rows or (matching_glob(pattern, distinct) if is_glob(pattern) else [])
        if not rows:
            raise InputError(f"There is no model {quoted(pattern)} (--models).{did_you_mean(pattern, distinct)}")
        chosen[rows] = True
    return chosen
