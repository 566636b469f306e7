"""Could the benchmark show a small gain over its leading models?"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from suffice._base._format import percent
from suffice._core._result import IntervalAt
from suffice.stats import _power as sizes
from suffice.stats._means import Estimate, covariance_of_means, mean_estimate
from suffice.tables._results.shapes import Battles, ItemScores, Totals
from suffice.validity._lint.result import CheckOutcome, judged, unchecked
from suffice.validity._lint.score_matrix import ScoreMatrix, battles_fought

_CODE = "underpowered"
_LEADERS = 5
_POWER = 0.8


@dataclass(frozen=True)
class _VarianceModel:
    size: int
    design: sizes.Design
    source: str
    spread: Estimate | None = None
    unit: str = "items"


def check_power(matrix: ScoreMatrix, gap: float | None, confidence: float) -> CheckOutcome:
    variance = _variance_model(matrix)
    if isinstance(variance, str):
        return unchecked(_CODE, variance)
    if gap is None:
        return unchecked(_CODE, "--gap, since these scores have no points")
    is_paired = variance.design.shrink == 1

    def design(spread: float) -> sizes.Design:
        # Two models that are `gap` apart disagree on at least that share of the items.
        return replace(variance.design, spread=max(spread, gap if is_paired else 0), confidence=confidence)

    def is_exact(spread: float, items: float) -> bool:
        return is_paired and variance.design.cluster_size is None and spread * items < sizes.MOST_EXACT_DISAGREEMENTS

    def power_at(spread: float, items: int = variance.size) -> float:
        if is_exact(spread, items):
            return sizes.mcnemar_power(items, max(spread, gap), gap, confidence)
        return design(spread).power_at(items, gap)

    def needed_at(spread: float) -> int:
        rough = design(spread).items(gap)
        return sizes.mcnemar_items(max(spread, gap), gap, confidence) if is_exact(spread, rough) else rough

    def detectable_at(spread: float) -> float:
        if is_exact(spread, variance.size):
            return sizes.mcnemar_gap(variance.size, max(spread, gap), confidence) or math.nan
        return design(spread).detectable_gap(variance.size) or math.nan

    spread = variance.design.spread
    power, needed, detectable = power_at(spread), needed_at(spread), detectable_at(spread)
    format_gap = (replace(matrix, is_share=True) if isinstance(matrix.results, Battles) else matrix).format_gap
    message = (
        f"{variance.size:,} {variance.unit} detect a gain of {format_gap(gap)} with probability "
        f"{percent(min(round(power, 3), 0.999))}"
        f"{' or more' if power > 0.999 else ''}; {needed:,} give 80%. {variance.source}"
    )
    remedy = f"Grow to {needed:,} {variance.unit}" + (
        "." if math.isnan(detectable) else f", or claim only gains of {format_gap(detectable)} or more."
    )
    grid = np.unique(
        np.geomspace(max(min(variance.size, needed) / 4, 2), 2 * max(variance.size, needed), 12).astype(int)
    )
    curve = pl.DataFrame({"items": grid, "power": [power_at(spread, int(items)) for items in grid]}).fill_nan(None)
    outcome = judged(_CODE, power < _POWER, power, message, remedy).with_tables(power=curve)
    outcome = outcome.with_figures(
        underpowered=power < _POWER,
        gap=gap,
        power=power,
        items_needed=needed,
        detectable_gap=None if math.isnan(detectable) else detectable,
        disagreement=spread if is_paired else None,
    )
    if (estimate := variance.spread) is None:
        return outcome

    through = partial(_through, estimate)
    outcome = outcome.with_intervals(disagreement=estimate.interval) if is_paired else outcome
    underpowered = through(lambda spread: float(power_at(spread) < _POWER))
    return outcome.with_evidence(through(power_at), underpowered).with_intervals(
        underpowered=underpowered,
        power=through(power_at),
        items_needed=through(needed_at),
        detectable_gap=through(detectable_at),
    )


def _through(spread: Estimate, figure: Callable[[float], float]) -> IntervalAt:
    """The interval of a figure that only rises, or only falls, with the spread."""

    def interval(level: float) -> tuple[float, float]:
        ends = np.array([math.nan if math.isnan(end) else figure(max(end, 1e-300)) for end in spread.interval(level)])
        return float(ends.min()), float(ends.max())

    return interval


def _variance_model(matrix: ScoreMatrix) -> _VarianceModel | str:
    """What one item's difference varies by, or else what is lacking to know it."""
    results, leaders = matrix.results, matrix.order[:_LEADERS]
    if isinstance(results, ItemScores):
        return _paired(matrix, results)
    if isinstance(results, Battles):
        size, spread = int(np.median(battles_fought(results)[leaders])), float(((results.outcomes - 0.5) ** 2).mean())
        if results.clusters is not None or not spread:
            return "independent battles that are not all ties; rank gives intervals for the others"
        source = "That is for the difference between two leading models' win rates."
        return _VarianceModel(size, sizes.Design(2 * spread), source, unit="battles for each model")
    if isinstance(results, Totals) and not np.isnan(results.sizes[leaders]).any():
        shares, counts = results.scores[leaders], results.sizes[leaders]
        spreads = shares * (1 - shares) if results.is_share else results.standard_errors[leaders] ** 2 * counts
        if (spread := 2 * float(spreads.mean())) > 0:
            source = "Totals allow only unpaired comparisons; scores for each item usually need fewer."
            return _VarianceModel(int(np.median(counts)), sizes.Design(spread), source)
    return "scores for each item, or totals with --size that are short of perfect"


def _paired(matrix: ScoreMatrix, results: ItemScores) -> _VarianceModel | str:
    assert matrix.contributions is not None
    leaders: list[int] = []
    for model in matrix.order:
        if len(leaders) < _LEADERS and not any(
            np.array_equal(matrix.contributions[:, model], matrix.contributions[:, other]) for other in leaders
        ):
            leaders.append(int(model))
    columns = matrix.contributions[:, leaders]
    if len(leaders) < 2 or len(columns) < 2:
        return "two models whose results differ, on two items or more"
    if np.isnan(columns).any():
        return "a metric that can be computed without any one item or cluster"
    differences = np.column_stack([first - second for first, second in combinations(columns.T, 2)])
    is_binary = results.is_binary and matrix.contributions is matrix.values
    squares = (differences - (0 if is_binary else differences.mean(axis=0))) ** 2
    spread = mean_estimate(squares.mean(axis=1), results.cluster_codes, upper_bound=1.0 if is_binary else None)
    if not is_binary and spread.value <= 1e-24 * (columns**2).mean():
        return "models whose differences vary from item to item"
    design = sizes.Design(spread.value, float(is_binary))
    source = f"It rests on how the {len(leaders)} leading models differ, item by item."
    if is_binary:
        source = f"Two leading models disagree on {percent(spread.value)} of the items, on average."
    if (clusters := results.cluster_count) is not None:
        if clusters < 2:
            return "two clusters or more"
        covariance, df = covariance_of_means(differences, results.cluster_codes)
        effect = max(float(np.trace(covariance) * len(columns) / max(differences.var(axis=0).sum(), 1e-300)), 1.0)
        balance = min(df / (clusters - 1), 1.0)
        design = replace(design, design_effect=effect, cluster_size=len(columns) / clusters, balance=balance)
        source += " New items must come in new clusters."
    return _VarianceModel(len(columns), design, source, spread)
