"""From a standing to ranks, pairs and the winner."""

import math
from dataclasses import asdict, dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from suffice._core._result import IntervalAt
from suffice.leaderboards._rank.result import ModelRank, Pair, RankResult, Winner
from suffice.leaderboards._rank.standing import ModelComparison
from suffice.stats._arrays import Integers, finite_or_none
from suffice.stats._multiple_testing import AdjustedPValues, adjust, rank_limits
from suffice.stats._winners_curse import corrected_winner, inflation_if_tied

_MOST_MODELS_WITH_ALL_PAIRS = 150


@dataclass(frozen=True, eq=False)
class _Ranking:
    standing: ModelComparison
    family: AdjustedPValues
    order: Integers
    """The models from best to worst."""
    seed: int

    @property
    def sign(self) -> int:
        return -1 if self.standing.lower_is_better else 1

    def ranks(self, confidence: float) -> tuple[Integers, Integers]:
        advantages = self.sign * self.standing.differences
        return rank_limits(len(self.order), advantages, self.family.p_values, confidence)

    def pairs(self, confidence: float) -> pl.DataFrame:
        """Each pair with its better model first, in the order of the ranking."""
        standing, places = self.standing, np.argsort(self.order)
        first, second = (places[side] for side in np.triu_indices(len(places), 1))
        low, high = standing.limits(self.family.level_of_each(confidence))
        if standing.is_share:
            low, high = np.maximum(low, -1), np.minimum(high, 1)
        kept, names = first < second, pl.Series(standing.results.models).gather(self.order)
        ahead, behind = np.minimum(first, second), np.maximum(first, second)
        columns = {
            "a": names.gather(ahead),
            "b": names.gather(behind),
            "difference": np.where(kept, standing.differences, -standing.differences) + 0.0,
            "low": np.where(kept, low, -high) + 0.0,
            "high": np.where(kept, high, -low) + 0.0,
            "p": self.family.p_values,
            "p_unadjusted": standing.p_values,
            "items": standing.pair_items.astype(float),
            "ahead": ahead,
            "behind": behind,
        }
        pairs = pl.DataFrame(columns, nan_to_null=True).with_columns(pl.col("items").cast(pl.Int64))
        return pairs.sort("ahead", "behind")

    def listed_pairs(self, pairs: pl.DataFrame) -> pl.DataFrame:
        if len(self.order) > _MOST_MODELS_WITH_ALL_PAIRS:
            pairs = pairs.filter((pl.col("ahead") == 0) | (pl.col("behind") == pl.col("ahead") + 1))
        return pairs.drop("ahead", "behind")

    def corrected(self, confidence: float) -> tuple[float, float, float]:
        standing, best = self.standing, int(self.order[0])
        if standing.covariance is None:
            return math.nan, math.nan, math.nan
        scores, covariance = self.sign * standing.scores[self.order], standing.covariance[np.ix_(*[self.order] * 2)]
        estimate, *ends = self.sign * np.array(
            corrected_winner(scores, covariance, confidence, self.seed, step=standing.step)
        )
        # In a near tie the method's interval shrinks to a sliver; it is never allowed inside the plain one.
        ends += standing.interval(best, confidence)
        found = np.array([estimate, np.min(ends), np.max(ends)])
        estimate, low, high = np.clip(found, 0, 1) if standing.is_share else found
        return estimate, low, high


def ranked(standing: ModelComparison, shape: Any, confidence: float, seed: int) -> RankResult:
    results, models = standing.results, len(standing.scores)
    family = adjust(standing.p_values, standing.differences, standing.covariance if standing.is_joint else None, seed)
    # Rounding makes equal means tie, whatever the order in which they were added up.
    keys = np.array([float(f"{score:.12g}") for score in standing.scores]) * (1 if standing.lower_is_better else -1)
    order = np.lexsort((results.models, keys))
    ranking = _Ranking(standing, family, order, seed)
    best_ranks, worst_ranks = ranking.ranks(confidence)
    rows = []
    for model in order:
        low, high = standing.interval(model, confidence)
        row = ModelRank(
            model=results.models[model],
            score=finite_or_none(standing.scores[model]),
            low=finite_or_none(low),
            high=finite_or_none(high),
            standard_error=finite_or_none(standing.errors[model]),
            rank=1 + int((keys < keys[model]).sum()) if standing.is_comparable else None,
            rank_low=int(best_ranks[model]),
            rank_high=int(worst_ranks[model]),
            items=None if np.isnan(standing.items[model]) else int(standing.items[model]),
            failed=0 if standing.failed is None else int(standing.failed[model]),
            best_case=None if standing.best_case is None else finite_or_none(standing.best_case[model]),
        )
        rows.append(row)
    pairs = ranking.pairs(confidence)
    listed = tuple(Pair(**pair) for pair in ranking.listed_pairs(pairs).iter_rows(named=True))
    sizes = {row.items for row in rows}
    return RankResult(
        verdict="",
        findings=results.findings,
        shape=shape,
        metric=results.metric,
        lower_is_better=standing.lower_is_better,
        is_share=standing.is_share,
        paired=standing.paired,
        method=standing.method,
        items=results.used if shape == "battles" else sizes.pop() if len(sizes) == 1 else None,
        clusters=standing.clusters,
        could_be_first=int((best_ranks == 1).sum()),
        models=tuple(rows),
        pairs=listed,
        winner=_winner(ranking, best_ranks, confidence) if standing.is_comparable and models > 1 else None,
        tie_rate=standing.tie_rate,
        _tables={
            "models": pl.DataFrame(list(map(asdict, rows)), infer_schema_length=None),
            "pairs": pairs.drop("ahead", "behind"),
        },
        _intervals=_intervals(ranking, len(listed)),
        **results.account,
    )


def _winner(ranking: _Ranking, best_ranks: Integers, confidence: float) -> Winner:
    standing, best = ranking.standing, ranking.order[0]
    corrected, low, high = map(finite_or_none, ranking.corrected(confidence))
    contenders, inflation = np.flatnonzero(best_ranks == 1), None
    if standing.covariance is not None and len(contenders):
        inflation = inflation_if_tied(standing.covariance[np.ix_(contenders, contenders)], ranking.seed)
    name, score = standing.results.models[best], float(standing.scores[best])
    return Winner(model=name, score=score, corrected=corrected, low=low, high=high, inflation_if_tied=inflation)


def _intervals(ranking: _Ranking, pairs: int) -> dict[tuple[str | int, ...], IntervalAt]:
    ranks = cache(ranking.ranks)
    listed = cache(lambda confidence: ranking.listed_pairs(ranking.pairs(confidence)).fill_null(math.nan))

    def rank(model: int, confidence: float) -> tuple[float, float]:
        return float(ranks(confidence)[0][model]), float(ranks(confidence)[1][model])

    def difference(pair: int, confidence: float) -> tuple[float, float]:
        return listed(confidence)["low"][pair], listed(confidence)["high"][pair]

    def selected(confidence: float) -> tuple[float, float]:
        """The first model was picked for its score, so its own interval is too hopeful."""
        _, low, high = ranking.corrected(confidence)
        return at_once(ranking.order[0], confidence) if math.isnan(low) else (low, high)

    def at_once(model: int, confidence: float) -> tuple[float, float]:
        return ranking.standing.interval(model, 1 - (1 - confidence) / len(ranking.order))

    intervals: dict[tuple[str | int, ...], IntervalAt] = {("winner", name): selected for name in ("score", "corrected")}
    for place, model in enumerate(ranking.order):
        intervals["models", place, "score"] = partial(ranking.standing.interval, model)
        intervals["models", place, "rank"] = partial(rank, model)
    return intervals | {("pairs", pair, "difference"): partial(difference, pair) for pair in range(pairs)}
