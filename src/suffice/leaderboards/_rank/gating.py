"""What the evidence leaves possible for each figure and name of a ranking, at any confidence that a gate asks for."""

import math
from collections.abc import Callable, Collection
from functools import cache, partial

import numpy as np
import polars as pl

from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt
from suffice.leaderboards._rank.ranking import RankedModels
from suffice.leaderboards._rank.result import Cheapest, Choices
from suffice.stats._arrays import Floats

NamesAt = Callable[[float], Collection[str]]


def intervals(
    ranking: RankedModels, is_listed: pl.Expr, pairs: int, choices: Choices | None, cheapest: Cheapest | None
) -> dict[FigurePath, IntervalAt]:
    ranks = cache(ranking.ranks)
    listed = cache(lambda confidence: ranking.pairs(confidence).filter(is_listed).fill_null(math.nan))

    def rank(model: int, confidence: float) -> tuple[float, float]:
        return float(ranks(confidence)[0][model]), float(ranks(confidence)[1][model])

    def difference(pair: int, confidence: float) -> tuple[float, float]:
        return listed(confidence)["low"][pair], listed(confidence)["high"][pair]

    def selected(confidence: float) -> tuple[float, float]:
        """The first model was picked for its score, so its own interval is too optimistic."""
        _, low, high = ranking.corrected(confidence)
        return ranking.at_once(ranking.order[0], confidence) if math.isnan(low) else (low, high)

    found: dict[FigurePath, IntervalAt] = {("winner", name): selected for name in ("score", "corrected")}
    for place, model in enumerate(ranking.order):
        # The score's interval reaches from its worst case to its best.
        for name in ("score", "best_case"):
            found["models", place, name] = partial(ranking.comparison.interval, model)
        found["models", place, "rank"] = partial(rank, model)
    found |= {("pairs", pair, "difference"): partial(difference, pair) for pair in range(pairs)}
    if cheapest:
        found |= {("cheapest", "costs", name): limits for name, limits in cheapest._cost_limits.items()}
        found |= {("cheapest", "cost"): cheapest._cost_limits[cheapest.model]} if cheapest.model else {}
    return found | (_of_choices(choices) if choices else {})


def _of_choices(choices: Choices) -> dict[FigurePath, IntervalAt]:
    def each(confidence: float) -> Floats:
        ends = np.array([interval(confidence) for interval in choices._limits])
        return np.where(np.isnan(ends), [-np.inf, np.inf], ends)

    def together(confidence: float) -> Floats:
        return each(1 - (1 - confidence) / len(choices._limits))

    def median(confidence: float) -> tuple[float, float]:
        low, high = np.median(together(confidence), axis=0)
        return low, high

    def share(sign: int, confidence: float) -> tuple[float, float]:
        if (sign * each(confidence) > 0).all():  # "All of them" is one claim, and needs no adjustment.
            return 1.0, 1.0
        ends = sign * together(confidence)
        return float((ends.min(axis=1) > 0).mean()), float((ends.max(axis=1) > 0).mean())

    return {
        **{("choices", "analyses", place, "advantage"): interval for place, interval in enumerate(choices._limits)},
        ("choices", "median_advantage"): median,
        ("choices", "share_for_a"): partial(share, 1),
        ("choices", "share_for_b"): partial(share, -1),
    }


def confidence_sets(
    ranking: RankedModels, listed: pl.DataFrame, choices: Choices | None, cheapest: Cheapest | None
) -> dict[FigurePath, NamesAt]:
    at = [partial(ranking.could_stand_at, place) for place in range(len(ranking.order))]
    found: dict[FigurePath, NamesAt] = {("winner", "model"): at[0]}
    found |= {("models", place, "model"): names for place, names in enumerate(at)}
    for pair, (ahead, behind) in enumerate(listed.select("ahead", "behind").iter_rows()):
        found["pairs", pair, "a"], found["pairs", pair, "b"] = at[ahead], at[behind]
    if cheapest:
        found["cheapest", "model"] = cheapest._could_be
    if choices:
        found["choices", "a"], found["choices", "b"] = (_no_other, _no_other) if choices._is_named else at[:2]
        found["choices", "status"] = _any_status if choices.status == "unsettled" else _no_other
    return found


def _no_other(confidence: float) -> Collection[str]:
    return ()


def _any_status(confidence: float) -> Collection[str]:
    return "survives", "reverses", "unsettled"
