"""From a comparison to ranks, pairs and the winner."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from functools import cache, partial

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._core._result import IntervalAt
from suffice.leaderboards._rank.comparison import ModelComparison
from suffice.leaderboards._rank.result import Choices, CostWinner, InputShape, ModelRank, Pair, RankResult, Winner
from suffice.stats._arrays import Floats, Integers, finite_or_none
from suffice.stats._multiple_testing import AdjustedPValues, adjust, rank_limits
from suffice.stats._winners_curse import corrected_winner, inflation_if_tied
from suffice.tables._results.shapes import ItemScores

_MOST_MODELS_WITH_ALL_PAIRS = 150


@dataclass(frozen=True, eq=False)
class Ranking:
    comparison: ModelComparison
    family: AdjustedPValues
    order: Integers
    """The models from best to worst."""
    seed: int

    @classmethod
    def of(cls, comparison: ModelComparison, seed: int) -> "Ranking":
        covariance = comparison.covariance if comparison.is_joint else None
        family = adjust(comparison.p_values, comparison.differences, covariance, seed)
        return cls(comparison, family, np.lexsort((np.array(comparison.results.models), _sort_keys(comparison))), seed)

    @property
    def names(self) -> list[str]:
        return [self.comparison.results.models[model] for model in self.order]

    @property
    def sign(self) -> int:
        return -1 if self.comparison.lower_is_better else 1

    def ranks(self, confidence: float) -> tuple[Integers, Integers]:
        advantages = self.sign * self.comparison.differences
        return rank_limits(len(self.order), advantages, self.family.p_values, confidence)

    def pairs(self, confidence: float) -> pl.DataFrame:
        """Each pair with its better model first, in the order of the ranking."""
        comparison, places = self.comparison, np.argsort(self.order)
        first, second = (places[side] for side in np.triu_indices(len(places), 1))
        low, high = comparison.limits(self.family.level_of_each(confidence))
        if comparison.is_share:
            low, high = np.maximum(low, -1), np.minimum(high, 1)
        kept, names = first < second, pl.Series(comparison.results.models).gather(self.order)
        ahead, behind = np.minimum(first, second), np.maximum(first, second)
        columns = {
            "a": names.gather(ahead),
            "b": names.gather(behind),
            "difference": np.where(kept, comparison.differences, -comparison.differences) + 0.0,
            "low": np.where(kept, low, -high) + 0.0,
            "high": np.where(kept, high, -low) + 0.0,
            "p": self.family.p_values,
            "p_unadjusted": comparison.p_values,
            "items": comparison.pair_items.astype(float),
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
        comparison, best = self.comparison, int(self.order[0])
        if comparison.covariance is None:
            return math.nan, math.nan, math.nan
        scores, covariance = self.sign * comparison.scores[self.order], comparison.covariance[np.ix_(*[self.order] * 2)]
        estimate, *ends = self.sign * np.array(
            corrected_winner(scores, covariance, confidence, self.seed, step=comparison.step)
        )
        # In a near tie the method's interval shrinks to a sliver; it is never allowed inside the plain one.
        ends += comparison.interval(best, confidence)
        found = np.array([estimate, np.min(ends), np.max(ends)])
        estimate, low, high = np.clip(found, 0, 1) if comparison.is_share else found
        return estimate, low, high


def _sort_keys(comparison: ModelComparison) -> Floats:
    # Rounding makes equal means tie, whatever the order in which they were added up.
    sign = 1 if comparison.lower_is_better else -1
    return np.array([sign * float(f"{score:.12g}") for score in comparison.scores])


def rank_result(
    ranking: Ranking, shape: InputShape, confidence: float, choices: Choices | None, findings: Sequence[Finding]
) -> RankResult:
    comparison, order = ranking.comparison, ranking.order
    results, models, keys = comparison.results, len(order), _sort_keys(comparison)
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
    listed = tuple(Pair(**pair) for pair in ranking.listed_pairs(pairs).iter_rows(named=True))
    sizes = {row.items for row in rows}
    return RankResult(
        findings=(*results.findings, *findings),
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
        pairs=listed,
        winner=_winner(ranking, best_ranks, confidence) if comparison.is_comparable and models > 1 else None,
        tie_rate=comparison.tie_rate,
        cost_winners=_cost_winners(results) if comparison.is_comparable and isinstance(results, ItemScores) else (),
        choices=choices,
        _tables={
            "models": pl.DataFrame(list(map(asdict, rows)), infer_schema_length=None),
            "pairs": pairs.drop("ahead", "behind"),
            **({"choices": _choices_table(choices)} if choices else {}),
        },
        _intervals=_intervals(ranking, len(listed)),
        **results.account,
    )


def _choices_table(choices: Choices) -> pl.DataFrame:
    rows = [
        {f"choice_{name}": value for name, value in analysis.choice.items()}
        | {"advantage": analysis.advantage, "low": analysis.low, "high": analysis.high, "items": analysis.items}
        for analysis in choices.analyses
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _winner(ranking: Ranking, best_ranks: Integers, confidence: float) -> Winner:
    comparison, best = ranking.comparison, ranking.order[0]
    corrected, low, high = map(finite_or_none, ranking.corrected(confidence))
    contenders, inflation = np.flatnonzero(best_ranks == 1), None
    if comparison.covariance is not None and len(contenders):
        inflation = inflation_if_tied(comparison.covariance[np.ix_(contenders, contenders)], ranking.seed)
    name, score = comparison.results.models[best], float(comparison.scores[best])
    return Winner(model=name, score=score, corrected=corrected, low=low, high=high, inflation_if_tied=inflation)


def _intervals(ranking: Ranking, pairs: int) -> dict[tuple[str | int, ...], IntervalAt]:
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
        return ranking.comparison.interval(model, 1 - (1 - confidence) / len(ranking.order))

    intervals: dict[tuple[str | int, ...], IntervalAt] = {("winner", name): selected for name in ("score", "corrected")}
    for place, model in enumerate(ranking.order):
        intervals["models", place, "score"] = partial(ranking.comparison.interval, model)
        intervals["models", place, "rank"] = partial(rank, model)
    return intervals | {("pairs", pair, "difference"): partial(difference, pair) for pair in range(pairs)}


def _cost_winners(scores: ItemScores) -> tuple[CostWinner, ...]:
    """Which classifier is cheapest, for every ratio between the costs of its two kinds of error."""
    made = scores.predictions
    if (
        made is None
        or len(made.labels) != 2
        or len(scores.models) < 2
        or (made.are_scores and scores.scoring and scores.scoring.needs == "scores")
    ):
        return ()
    wrong = made.classes != made.truth[:, None]
    misses, alarms = (wrong[made.truth == label].sum(axis=0).tolist() for label in (1, 0))
    leader, ratio, winners = int(np.lexsort((misses, alarms))[0]), Fraction(0), []
    while True:
        # As a miss grows dearer, only a model with fewer misses can take over.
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
