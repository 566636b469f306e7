"""Reading results of any shape, and ranking their models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._core._gate import Requirement
from suffice.leaderboards._rank.cheapest import cheapest_within
from suffice.leaderboards._rank.choices import AnalysisGrid, across_choices
from suffice.leaderboards._rank.comparison import ModelComparison, compare_battles, compare_totals
from suffice.leaderboards._rank.from_items import compare_items
from suffice.leaderboards._rank.ranking import RankedModels
from suffice.leaderboards._rank.result import Choices, InputShape, RankResult
from suffice.leaderboards._rank.summary import rank_result
from suffice.stats._means import weighted
from suffice.tables._names import split_list
from suffice.tables._results.columns import among
from suffice.tables._results.options import Layout
from suffice.tables._results.read import Shape, read_results
from suffice.tables._results.replicates import replicate_findings
from suffice.tables._results.score_names import are_amounts, direction
from suffice.tables._results.shapes import Battles, Board, ItemScores, Totals

_MOST_MODELS = 5_000


@dataclass(frozen=True, kw_only=True)
class RankOptions:
    drop_failed: bool
    halve_ties: bool
    choices: Sequence[str] | None
    compare: Sequence[str] | None
    cost: Sequence[str] | None
    margin: float | None
    require: str | None
    confidence: float
    seed: int


def run_rank(source: Any, layout: Layout, options: RankOptions) -> RankResult:
    if options.compare and not options.choices:
        raise InputError("--compare is for --choices. To rank only some models, give --models.")
    grid = AnalysisGrid.open(source, layout, options.choices) if options.choices else None
    results = read_results(source, layout) if grid is None else _main_analysis(source, layout, grid)
    if len(results.models) > _MOST_MODELS:
        raise InputError(
            f"{results.source} has {len(results.models):,} models, and every pair is compared; the limit is "
            f"{_MOST_MODELS:,}. Check --model, or choose some with --where or --models."
        )
    comparison, shape = compared(results, layout, options.halve_ties, options.seed)
    ranking = RankedModels.of(comparison, options.seed)
    choices, findings = (None, []) if grid is None else _across_choices(ranking.names, grid, options)
    cheapest = cheapest_within(ranking, options.cost, options.margin, options.confidence)
    return rank_result(ranking, shape, options.confidence, choices, cheapest, findings, _named_in(options.require))


def _named_in(requirement: str | None) -> set[str]:
    """The models whose pairs a gate reads."""
    paths = Requirement(requirement).names if requirement else set()
    return {str(step) for path in paths if path[0] == "pairs" for step in path[1:3]}


def compared(results: Shape, layout: Layout, halve_ties: bool, seed: int) -> tuple[ModelComparison, InputShape]:
    if isinstance(results, Battles):
        if layout.lower_is_better:
            raise InputError("Battles name their winners. Leave out --lower-is-better.")
        if layout.average:
            raise InputError("Battles have no mean over items or tasks. Leave out --average.")
        return compare_battles(results, halve_ties), "battles"
    if isinstance(results, Totals):
        if layout.cluster:
            raise InputError("--cluster needs scores for each item, but these are totals.")
        return compare_totals(results), "totals"
    if isinstance(results, Board):
        scores = tasks_as_items(results, layout)
    else:
        scores = results.noting(*replicate_findings(results), *average_findings(results))
    # With names in a fixed order, the order of the columns cannot change a random draw.
    scores = scores.only(np.argsort(scores.models, kind="stable").tolist())
    is_board = isinstance(results, Board)
    return compare_items(scores, layout.drop_failed or is_board, seed), "tasks" if is_board else "items"


def _main_analysis(source: Any, layout: Layout, grid: AnalysisGrid) -> Shape:
    """The ranking takes one metric, filter and split, and averages over any other choice, such as the prompt."""
    reader, names = grid.reader, split_list(grid.columns, ())
    picked: dict[str, Any] = {
        name: reader.text([name]).drop_nulls().min()
        for name in ("metric", "filter", "split")
        if name in names and getattr(layout, name) is None and not grid.layout.from_logs
    }
    if grid.by_metric and not layout.truth and layout.score:
        name = reader.table.select(layout.score, "--score")[0]
        is_loss = bool(layout.losses) and name in reader.table.select(layout.losses or (), "--losses")
        layout = replace(layout, score=[name], lower_is_better=layout.lower_is_better or is_loss)
    results = read_results(source, layout.recording(picked))
    message = "The ranking averages each item over the choices, or takes the first metric, filter or split."
    findings = [found for found in results.findings if found.code != "repeated-samples"]
    return replace(results, findings=(*findings, Finding("choices-averaged", message)))


def _across_choices(names: list[str], grid: AnalysisGrid, options: RankOptions) -> tuple[Choices, list[Finding]]:
    pair = among(names, options.compare, "--compare") if options.compare else names[:2]
    if len(pair) != 2:
        raise InputError("--choices compares two models. Name them with --compare A,B.")
    seen = None if options.compare else len(names) * (len(names) - 1) // 2
    return across_choices(grid, pair, seen, options.drop_failed, options.confidence, options.seed)


def average_findings(scores: ItemScores) -> list[Finding]:
    """Whether the other mean names another winner."""
    shared = np.asarray((~np.isnan(scores.values) | scores.failed).all(axis=1))
    if scores.tasks is None or not scores.is_mean or not shared.any():
        return []
    part = replace(scores.take(shared), averages_tasks=True)
    if part.weights is None:
        return []
    values = part.values * (-1 if scores.lower_is_better else 1)
    values = np.where(np.isnan(values), np.nanmin(values, initial=0), values)
    means = (weighted(values, weights).mean(axis=0) for weights in (None, part.weights))
    by_item, by_task = (np.flatnonzero(np.isclose(mean, mean.max(), rtol=1e-12, atol=0)) for mean in means)
    taken, other = ("tasks", "items") if scores.averages_tasks else ("items", "tasks")
    message = (
        f"The mean decides the winner: {scores.models[by_item[0]]} is first over all items pooled, and "
        f"{scores.models[by_task[0]]} when each task counts alike. These figures are means over {taken}; "
        f"--average {other} gives the others."
    )
    return [] if set(by_item) & set(by_task) else [Finding("average-decides", message, "warning")]


def tasks_as_items(board: Board, layout: Layout) -> ItemScores:
    if layout.average == "items":
        raise InputError(f"--average items needs scores for each item, but {board.source} has one for each task.")
    is_loss, notes = bool(board.is_loss.all()), list[Finding]()
    if not board.is_loss.any():
        is_loss, notes = direction(board.tasks, board.values, layout.lower_is_better)
    findings = [found for found in board.findings if not (notes and found.code in ("possible-loss", "negated-loss"))]
    message = (
        "Each task counts as one item, so the intervals are about the choice of tasks, not the noise within them. "
        "The mean assumes one scale for all tasks: `suffice lottery` tries other rules."
    )
    return ItemScores(
        source=board.source,
        models=board.models,
        metric="mean score",
        used=board.used,
        dropped=board.dropped,
        findings=(*findings, *notes, Finding("tasks-as-items", message, "warning")),
        items=pl.Series(board.tasks),
        values=(board.values if is_loss else board.oriented).T,
        failed=np.zeros(board.values.T.shape, dtype=bool),
        lower_is_better=is_loss,
        averages_tasks=True,
        is_amount=are_amounts([board.metric]) or any(are_amounts([task]) for task in board.tasks),
        table=board.table,
        model_rows=board.model_rows,
    )
