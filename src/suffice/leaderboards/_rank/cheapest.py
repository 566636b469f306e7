"""The cheapest model that is shown to be within a margin of the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import join_names
from suffice.leaderboards._rank.ranking import RankedModels
from suffice.leaderboards._rank.result import Cheapest
from suffice.stats._arrays import Floats, finite_or_none
from suffice.stats._means import Estimate, mean_estimate
from suffice.tables._results.columns import Reader
from suffice.tables._results.items import item_numbers
from suffice.tables._results.shapes import ItemScores, Totals

_USUAL_MARGIN = 0.01


@dataclass(frozen=True)
class _Race:
    ranking: RankedModels
    costs: list[Estimate]
    margin: float

    def shortfalls(self, confidence: float) -> tuple[Floats, Floats]:
        """The least and the most that each model could lie behind the true best.

        Only the comparisons with that one model can mislead, each on one side (Hsu's comparisons with the best).
        """
        comparison, models = self.ranking.comparison, len(self.costs)
        low, high = comparison.limits(2 * (1 - confidence) / max(2, models - 1))
        low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        first, second = np.triu_indices(models, 1)
        most_ahead = np.zeros((models, models))
        most_ahead[first, second], most_ahead[second, first] = (
            (-low, high) if comparison.lower_is_better else (high, -low)
        )
        return (-most_ahead).max(axis=1), most_ahead.max(axis=0)

    def cost_limits(self, model: int, confidence: float) -> tuple[float, float]:
        cost = self.costs[model]
        return cost.interval(1 - (1 - confidence) / len(self.costs)) if cost.stderr else (cost.value, cost.value)

    def could_be_cheapest(self, confidence: float) -> list[str]:
        """Half of the error goes to the scores, and half to the costs."""
        half = (1 + confidence) / 2
        least, most = self.shortfalls(half)
        low, high = np.array([self.cost_limits(model, half) for model in range(len(self.costs))]).T
        enough = np.where(np.isnan(high), np.inf, high)[most <= self.margin].min(initial=np.inf)
        names = self.ranking.comparison.results.models
        return [names[model] for model in np.flatnonzero((least <= self.margin) & ~(low > enough))]


def cheapest_within(
    ranking: RankedModels, column: Sequence[str] | None, margin: float | None, confidence: float
) -> Cheapest | None:
    if column is None and margin is None:
        return None
    comparison = ranking.comparison
    if margin is None and not comparison.is_share:
        raise InputError("--cost needs --margin: how far behind the best, in the score's units, is good enough.")
    comparison.check_margin(margin or 0)
    race = _Race(ranking, _costs(ranking, column), _USUAL_MARGIN if margin is None else margin)
    least, most = race.shortfalls(confidence)
    by_cost = sorted(ranking.order, key=lambda model: race.costs[model].value)
    chosen = next((model for model in by_cost if most[model] <= race.margin), None)
    cheaper = by_cost if chosen is None else by_cost[: by_cost.index(chosen)]
    names = comparison.results.models
    return Cheapest(
        model=None if chosen is None else names[chosen],
        cost=None if chosen is None else race.costs[chosen].value,
        margin=race.margin,
        unsettled=tuple(names[model] for model in cheaper if least[model] <= race.margin),
        costs={names[model]: finite_or_none(race.costs[model].value) for model in by_cost},
        _could_be=race.could_be_cheapest,
        _cost_limits={name: partial(race.cost_limits, model) for model, name in enumerate(names)},
    )


def _costs(ranking: RankedModels, column: Sequence[str] | None) -> list[Estimate]:
    """Each model's mean cost. One that is stated once, or never varies, is exact."""
    results = ranking.comparison.results
    if not isinstance(results, ItemScores | Totals) or results.table is None or results.model_rows is None:
        raise InputError(
            f"--cost and --margin need a column of costs beside a column of models; {results.source} has none."
        )
    reader = Reader(results.table)
    if (name := reader.column(column, "cost", "cost")) is None:
        raise InputError("--margin picks the cheapest model within it. Give --cost, the column of costs.")
    clusters = None
    if isinstance(results, ItemScores) and results.row_cells is not None:
        matrix, clusters = item_numbers(results, [name], "--cost"), results.cluster_codes
    else:
        matrix = reader.numbers([name])[results.model_rows].T
    if unknown := [model for model, costs in zip(results.models, matrix.T, strict=True) if np.isnan(costs).all()]:
        raise InputError(f"--cost: there is no cost for {join_names(unknown)}. Fill it in, or choose with --models.")
    return [
        mean_estimate(costs[known], None if clusters is None else clusters[known])
        if np.ptp(costs[known])
        else Estimate(float(costs[known][0]), 0.0)
        for costs, known in zip(matrix.T, ~np.isnan(matrix.T), strict=True)
    ]
