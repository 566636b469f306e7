"""A ranking as a result."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from fractions import Fraction

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice.leaderboards._rank.gating import confidence_sets, intervals
from suffice.leaderboards._rank.ranking import RankedModels, sort_keys
from suffice.leaderboards._rank.result import (
    Cheapest,
    Choices,
    CostWinner,
    InputShape,
    ModelRank,
    Pair,
    RankResult,
    Winner,
)
from suffice.stats._arrays import Integers, finite_or_none
from suffice.stats._winners_curse import inflation_if_tied
from suffice.tables._results.recorded import against_logs
from suffice.tables._results.shapes import ItemScores

_MOST_MODELS_WITH_ALL_PAIRS = 150


def rank_result(
    ranking: RankedModels,
    shape: InputShape,
    confidence: float,
    choices: Choices | None,
    cheapest: Cheapest | None,
    findings: Sequence[Finding],
    named: Collection[str],
) -> RankResult:
    """However many models there are, the pairs among those `named` are listed."""
    comparison, order = ranking.comparison, ranking.order
    results, models, keys = comparison.results, len(order), sort_keys(comparison)
    best_ranks, worst_ranks = ranking.ranks(confidence)
    rows = []
    for model in order:
        low, high = comparison.interval(model, confidence)
        row = ModelRank(
            model=results.models[model],
            score=finite_or_none(comparison.scores[model]),
            low=finite_or_none(low),
            high=finite_or_none(high),
            standard_error=finite_or_none(comparison.stderrs[model]),
            rank=1 + int((keys < keys[model]).sum()) if comparison.is_comparable else None,
            rank_low=int(best_ranks[model]),
            rank_high=int(worst_ranks[model]),
            items=None if np.isnan(comparison.items[model]) else int(comparison.items[model]),
            failed=0 if comparison.failed is None else int(comparison.failed[model]),
            best_case=None if comparison.best_case is None else finite_or_none(comparison.best_case[model]),
        )
        rows.append(row)
    pairs = ranking.pairs(confidence)
    is_listed = pl.lit(models <= _MOST_MODELS_WITH_ALL_PAIRS) | (pl.col("ahead") == 0)
    is_listed |= pl.col("behind") == pl.col("ahead") + 1
    is_listed |= pl.all_horizontal(pl.col("a", "b").is_in(list(named)))
    listed = pairs.filter(is_listed)
    sizes = {row.items for row in rows}
    return RankResult(
        findings=(*results.findings, *against_logs(results, comparison.scores, comparison.stderrs), *findings),
        shape=shape,
        metric=results.metric,
        lower_is_better=comparison.lower_is_better,
        is_share=comparison.is_share,
        paired=comparison.paired,
        method=comparison.method,
        items=results.used if shape == "battles" else sizes.pop() if len(sizes) == 1 else None,
        clusters=comparison.clusters,
        could_be_first=int((best_ranks == 1).sum()),
        models=tuple(rows),
        pairs=tuple(Pair(**pair) for pair in listed.drop("ahead", "behind").iter_rows(named=True)),
        winner=_winner(ranking, best_ranks, confidence) if comparison.is_comparable and models > 1 else None,
        tie_rate=comparison.tie_rate,
        cost_winners=_cost_winners(results) if comparison.is_comparable and isinstance(results, ItemScores) else (),
        choices=choices,
        average=("tasks" if results.averages_tasks else "items") if isinstance(results, ItemScores) else None,
        cheapest=cheapest,
        _task_count=len(results.tasks.names) if isinstance(results, ItemScores) and results.tasks else 0,
        _tables={
            "models": pl.DataFrame(list(map(asdict, rows)), infer_schema_length=None),
            "pairs": pairs.drop("ahead", "behind"),
            **({"choices": _choices_table(choices)} if choices else {}),
        },
        _intervals=intervals(ranking, is_listed, listed.height, choices, cheapest),
        _confidence_sets=confidence_sets(ranking, listed, choices, cheapest),
        **results.account,
    )


def _choices_table(choices: Choices) -> pl.DataFrame:
    rows = [
        {f"choice_{name}": value for name, value in analysis.choice.items()}
        | {"advantage": analysis.advantage, "low": analysis.low, "high": analysis.high, "items": analysis.items}
        for analysis in choices.analyses
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _winner(ranking: RankedModels, best_ranks: Integers, confidence: float) -> Winner:
    comparison, best = ranking.comparison, ranking.order[0]
    corrected, low, high = map(finite_or_none, ranking.corrected(confidence))
    contenders, inflation = np.flatnonzero(best_ranks == 1), None
    if comparison.covariance is not None and len(contenders):
        inflation = inflation_if_tied(comparison.covariance[np.ix_(contenders, contenders)], ranking.seed)
    name, score = comparison.results.models[best], float(comparison.scores[best])
    return Winner(model=name, score=score, corrected=corrected, low=low, high=high, inflation_if_tied=inflation)


def _cost_winners(scores: ItemScores) -> tuple[CostWinner, ...]:
    """Which classifier is cheapest, for every ratio between the costs of its two kinds of error."""
    made = scores.predictions
    if (
        made is None
        or scores.by_run is not None
        or len(made.labels) != 2
        or len(scores.models) < 2
        or (made.are_scores and scores.scoring and scores.scoring.needs == "scores")
    ):
        return ()
    wrong = made.classes != made.truth[:, None]
    misses, alarms = (wrong[made.truth == label].sum(axis=0).tolist() for label in (1, 0))
    leader, ratio, winners = int(np.lexsort((misses, alarms))[0]), Fraction(0), []
    while True:
        # As a miss grows more expensive, only a model with fewer misses can take over.
        crossings = [
            (Fraction(alarms[rival] - alarms[leader], misses[leader] - misses[rival]), misses[rival], rival)
            for rival in range(len(misses))
            if misses[rival] < misses[leader]
        ]
        end, _, successor = min(crossings, default=(None, 0, 0))
        winners.append(
            CostWinner(
                model=scores.models[leader], from_ratio=float(ratio), to_ratio=None if end is None else float(end)
            )
        )
        if end is None:
            return tuple(winners)
        leader, ratio = successor, end
