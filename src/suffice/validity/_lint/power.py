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
from suffice.validity._lint.bench import ScoreMatrix, battles_fought
from suffice.validity._lint.outcome import Outcome, judged, unchecked

_CODE = "underpowered"
_LEADERS = 5
_POWER = 0.8


@dataclass(frozen=True)
class _Basis:
    size: int
    design: sizes.Design
    source: str
    spread: Estimate | None = None
    unit: str = "items"


def check_power(bench: ScoreMatrix, gap: float | None, confidence: float) -> Outcome:
    basis = _basis(bench)
    if isinstance(basis, str):
        return unchecked(_CODE, basis)
    if gap is None:
        return unchecked(_CODE, "--gap, since these scores have no points")
    is_paired = basis.design.shrink == 1

    def design(spread: float) -> sizes.Design:
        # Two models that are `gap` apart disagree on at least that share of the items.
        return replace(basis.design, spread=max(spread, gap if is_paired else 0), confidence=confidence)

    def is_exact(spread: float, items: float) -> bool:
        return is_paired and basis.design.cluster_size is None and spread * items < sizes.MOST_EXACT_DISAGREEMENTS

    def power_at(spread: float, items: int = basis.size) -> float:
        if is_exact(spread, items):
            return sizes.mcnemar_power(items, max(spread, gap), gap, confidence)
        return design(spread).power_at(items, gap)

    def needed_at(spread: float) -> int:
        rough = design(spread).items(gap)
        return sizes.mcnemar_items(max(spread, gap), gap, confidence) if is_exact(spread, rough) else rough

    def detectable_at(spread: float) -> float:
        if is_exact(spread, basis.size):
            return sizes.mcnemar_gap(basis.size, max(spread, gap), confidence) or math.nan
        return design(spread).detectable_gap(basis.size) or math.nan

    spread = basis.design.spread
    power, needed, detectable = power_at(spread), needed_at(spread), detectable_at(spread)
    written = replace(bench, is_share=True).difference if isinstance(bench.results, Battles) else bench.difference
    message = (
        f"{basis.size:,} {basis.unit} detect a gain of {written(gap)} with probability "
        f"{percent(min(round(power, 3), 0.999))}"
        f"{' or more' if power > 0.999 else ''}; {needed:,} give 80%. {basis.source}"
    )
    remedy = f"Grow to {needed:,} {basis.unit}" + (
        "." if math.isnan(detectable) else f", or claim only gains of {written(detectable)} or more."
    )
    grid = np.unique(np.geomspace(max(min(basis.size, needed) / 4, 2), 2 * max(basis.size, needed), 12).astype(int))
    curve = pl.DataFrame({"items": grid, "power": [power_at(spread, int(items)) for items in grid]}).fill_nan(None)
    outcome = judged(_CODE, power < _POWER, power, message, remedy).listing(power=curve)
    outcome = outcome.giving(
        underpowered=power < _POWER,
        gap=gap,
        power=power,
        items_needed=needed,
        detectable_gap=None if math.isnan(detectable) else detectable,
        disagreement=spread if is_paired else None,
    )
    if (estimate := basis.spread) is None:
        return outcome

    through = partial(_through, estimate)
    outcome = outcome.within(disagreement=estimate.interval) if is_paired else outcome
    return outcome.within(
        underpowered=through(lambda own: float(power_at(own) < _POWER)),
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


def _basis(bench: ScoreMatrix) -> _Basis | str:
    """What one item's difference varies by, or else what is lacking to know it."""
    results, leaders = bench.results, bench.order[:_LEADERS]
    if isinstance(results, ItemScores):
        return _paired(bench, results)
    if isinstance(results, Battles):
        size, spread = int(np.median(battles_fought(results)[leaders])), float(((results.outcomes - 0.5) ** 2).mean())
        if results.clusters is not None or not spread:
            return "independent battles that are not all ties; rank gives intervals for the others"
        source = "That is for the difference between two leading models' win rates."
        return _Basis(size, sizes.Design(2 * spread), source, unit="battles for each model")
    if isinstance(results, Totals) and not np.isnan(results.sizes[leaders]).any():
        shares, counts = results.scores[leaders], results.sizes[leaders]
        spreads = shares * (1 - shares) if results.is_share else results.standard_errors[leaders] ** 2 * counts
        if (spread := 2 * float(spreads.mean())) > 0:
            source = "Totals allow only unpaired comparisons; scores for each item usually need fewer."
            return _Basis(int(np.median(counts)), sizes.Design(spread), source)
    return "scores for each item, or totals with --size that are short of perfect"


def _paired(bench: ScoreMatrix, results: ItemScores) -> _Basis | str:
    assert bench.contributions is not None
    leaders: list[int] = []
    for model in bench.order:
        if len(leaders) < _LEADERS and not any(
            np.array_equal(bench.contributions[:, model], bench.contributions[:, other]) for other in leaders
        ):
            leaders.append(int(model))
    columns = bench.contributions[:, leaders]
    if len(leaders) < 2 or len(columns) < 2:
        return "two models whose results differ, on two items or more"
    differences = np.column_stack([first - second for first, second in combinations(columns.T, 2)])
    is_binary = results.is_binary and bench.contributions is bench.values
    squares = (differences - (0 if is_binary else differences.mean(axis=0))) ** 2
    spread = mean_estimate(squares.mean(axis=1), results.cluster_codes, most=1.0 if is_binary else None)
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
    return _Basis(len(columns), design, source, spread)
