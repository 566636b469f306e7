"""Reading results of any shape, and ranking their models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice.leaderboards._rank.choices import Grid, across_choices
from suffice.leaderboards._rank.costs import cost_winners
from suffice.leaderboards._rank.from_battles import standing_of_battles
from suffice.leaderboards._rank.from_items import standing_of_items
from suffice.leaderboards._rank.from_totals import standing_of_totals
from suffice.leaderboards._rank.messages import verdict
from suffice.leaderboards._rank.ranking import ranked
from suffice.leaderboards._rank.result import RankResult
from suffice.tables._names import split_list
from suffice.tables._results.columns import among
from suffice.tables._results.read import Shape, read_results
from suffice.tables._results.request import Layout
from suffice.tables._results.shapes import Battles, Board, ItemScores, Totals

_MOST_MODELS = 5_000
_NAMED_LIKE_A_LOSS = re.compile(
    r"(?<![a-z])(loss|error|err|mae|r?mse|nll|wer|cer|brier|perplexity|ppl|latency|cost)(?![a-z])", re.IGNORECASE
)


@dataclass(frozen=True)
class RankOptions:
    drop_failed: bool
    halve_ties: bool
    choices: Sequence[str] | None
    compare: Sequence[str] | None
    confidence: float
    seed: int


def run_rank(source: Any, layout: Layout, request: RankOptions) -> RankResult:
    if request.compare and not request.choices:
        raise InputError("--compare is for --choices. To rank only some models, give --models.")
    grid = Grid.open(source, layout, request.choices) if request.choices else None
    results = read_results(source, layout) if grid is None else _main_analysis(source, layout, grid)
    if len(results.models) > _MOST_MODELS:
        raise InputError(
            f"{results.source} has {len(results.models):,} models, and every pair is compared; the limit is "
            f"{_MOST_MODELS:,}. Check --model, or choose some with --where or --models."
        )
    if isinstance(results, Battles):
        if layout.lower_is_better:
            raise InputError("Battles name their winners. Leave out --lower-is-better.")
        result = ranked(standing_of_battles(results, request.halve_ties), "battles", request.confidence, request.seed)
    elif isinstance(results, Totals):
        if layout.cluster:
            raise InputError("--cluster needs scores for each item, but these are totals.")
        result = ranked(standing_of_totals(results), "totals", request.confidence, request.seed)
    else:
        scores = _tasks_as_items(results) if isinstance(results, Board) else results
        # With names in a fixed order, the order of the columns cannot change a random draw.
        scores = scores.only(np.argsort(scores.models, kind="stable").tolist())
        standing = standing_of_items(scores, request.drop_failed or isinstance(results, Board), request.seed)
        result = ranked(standing, "tasks" if isinstance(results, Board) else "items", request.confidence, request.seed)
        if standing.is_comparable and isinstance(standing.results, ItemScores):
            result = result._replace(cost_winners=cost_winners(standing.results))
    if grid is not None:
        result = _with_choices(result, grid, request)
    if layout.lower_is_better is None and not result.lower_is_better and _NAMED_LIKE_A_LOSS.search(result.metric):
        message = "The score is named like a loss, but higher was taken as better. If not, give --lower-is-better."
        result = result._replace(findings=(*result.findings, Finding("looks-like-a-loss", message, "warning")))
    return result._replace(verdict=verdict(result))


def _main_analysis(source: Any, layout: Layout, grid: Grid) -> Shape:
    """The ranking takes one metric, filter and split, and averages over any other choice, such as the prompt."""
    reader, names = grid.reader, split_list(grid.columns, ())
    picked = {
        name: reader.text([name]).drop_nulls().min()
        for name in ("metric", "filter", "split")
        if name in names and getattr(layout, name) is None and not grid.layout.from_logs
    }
    if grid.by_metric and not layout.truth and layout.score:
        name = reader.table.select(layout.score, "--score")[0]
        is_loss = bool(layout.losses) and name in reader.table.select(layout.losses or (), "--losses")
        layout = replace(layout, score=[name], lower_is_better=layout.lower_is_better or is_loss)
    results = read_results(source, replace(layout, **picked))  # type: ignore[arg-type]
    message = "The ranking averages each item over the choices, or takes the first metric, filter or split."
    findings = [found for found in results.findings if found.code != "repeated-samples"]
    return replace(results, findings=(*findings, Finding("choices-averaged", message)))


def _with_choices(result: RankResult, grid: Grid, request: RankOptions) -> RankResult:
    names = [own.model for own in result.models]
    pair = among(names, request.compare, "--compare") if request.compare else names[:2]
    if len(pair) != 2:
        raise InputError("--choices compares two models. Name them with --compare A,B.")
    seen = 1 if request.compare else len(names) * (len(names) - 1) // 2
    choices, findings = across_choices(grid, pair, seen, request.drop_failed, request.confidence, request.seed)
    rows = [
        {f"choice_{name}": value for name, value in own.choice.items()}
        | {"advantage": own.advantage, "low": own.low, "high": own.high, "items": own.items}
        for own in choices.analyses
    ]
    tables = {**result._tables, "choices": pl.DataFrame(rows, infer_schema_length=None)}
    return result._replace(choices=choices, findings=(*result.findings, *findings), _tables=tables)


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
