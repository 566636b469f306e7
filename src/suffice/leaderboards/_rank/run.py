"""Reading results of any shape, and ranking their models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._core._gate import Requirement
from suffice.leaderboards._rank.choices import AnalysisGrid, across_choices
from suffice.leaderboards._rank.comparison import ModelComparison, compare_battles, compare_totals
from suffice.leaderboards._rank.from_items import compare_items
from suffice.leaderboards._rank.ranking import Ranking
from suffice.leaderboards._rank.result import Choices, InputShape, RankResult
from suffice.leaderboards._rank.summary import rank_result
from suffice.tables._names import split_list
from suffice.tables._results.columns import among
from suffice.tables._results.options import Layout
from suffice.tables._results.read import Shape, read_results
from suffice.tables._results.shapes import Battles, Board, ItemScores, Totals

_MOST_MODELS = 5_000
_NAMED_LIKE_A_LOSS = re.compile(
    r"(?<![a-z])(loss|error|err|mae|r?mse|nll|wer|cer|brier|perplexity|ppl|latency|cost)(?![a-z])", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class RankOptions:
    drop_failed: bool
    halve_ties: bool
    choices: Sequence[str] | None
    compare: Sequence[str] | None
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
    comparison, shape = _compared(results, layout, options)
    ranking = Ranking.of(comparison, options.seed)
    choices, findings = (None, []) if grid is None else _across_choices(ranking.names, grid, options)
    is_assumed = layout.lower_is_better is None and not (isinstance(results, ItemScores) and results.is_computed)
    if is_assumed and not comparison.lower_is_better and _NAMED_LIKE_A_LOSS.search(comparison.results.metric):
        message = "The score is named like a loss, but higher was taken as better. If not, give --lower-is-better."
        findings.append(Finding("looks-like-a-loss", message, "warning"))
    return rank_result(ranking, shape, options.confidence, choices, findings, _named_in(options.require))


def _named_in(requirement: str | None) -> set[str]:
    """The models whose pairs a gate reads."""
    paths = Requirement(requirement).names if requirement else set()
    return {str(step) for path in paths if path[0] == "pairs" for step in path[1:3]}


def _compared(results: Shape, layout: Layout, options: RankOptions) -> tuple[ModelComparison, InputShape]:
    if isinstance(results, Battles):
        if layout.lower_is_better:
            raise InputError("Battles name their winners. Leave out --lower-is-better.")
        return compare_battles(results, options.halve_ties), "battles"
    if isinstance(results, Totals):
        if layout.cluster:
            raise InputError("--cluster needs scores for each item, but these are totals.")
        return compare_totals(results), "totals"
    scores = _tasks_as_items(results) if isinstance(results, Board) else results
    # With names in a fixed order, the order of the columns cannot change a random draw.
    scores = scores.only(np.argsort(scores.models, kind="stable").tolist())
    is_board = isinstance(results, Board)
    return compare_items(scores, options.drop_failed or is_board, options.seed), "tasks" if is_board else "items"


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


def _tasks_as_items(board: Board) -> ItemScores:
    is_loss = bool(board.is_loss.all())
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
        findings=(*board.findings, Finding("tasks-as-items", message, "warning")),
        items=pl.Series(board.tasks),
        values=(board.values if is_loss else board.oriented).T,
        failed=np.zeros(board.values.T.shape, dtype=bool),
        lower_is_better=is_loss,
    )
