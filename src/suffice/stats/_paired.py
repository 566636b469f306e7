"""Tests and intervals for differences between models that were scored on the same items."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from suffice.stats._arrays import Floats, Integers
from suffice.stats._binomial import binom_cdf
from suffice.stats._intervals import half_width, hall_transform, skewness_of, t_critical_value, tail_width
from suffice.stats._means import (
    cluster_shares,
    cluster_sums,
    covariance_of_means,
    residual_sums,
    tail_of_mean,
    weighted,
)
from suffice.stats._multiple_testing import variance_of_differences

FEW_UNITS = 100
"""Below this many items or clusters, no claim rests on the normal approximation alone."""
_FEW_DISAGREEMENTS = 30
"""Below this many, one end of Bonett and Price's 95% interval alone can miss in over 5% of samples."""
_ENUMERATED = 13
_SWAP_CELLS = 20_000_000


@dataclass(frozen=True)
class PairedScores:
    """Scores on the same items, with the contribution of each item."""

    scores: Floats
    contributions: Floats
    """Items by columns. A column's mean is its score, and varies as the score does."""
    clusters: Integers | None = None
    is_share: bool = False
    inputs: Floats | None = None
    evaluate: Callable[[Floats], Floats] | None = None
    """For a metric that is no mean: the score of each column of `inputs`."""
    max_cost: float = 0.0
    """For costs: the most that one item can add."""
    rating_range: float = 0.0
    """For scores that take few values and are no shares: from the lowest to the highest."""
    max_swaps: int = 10_000
    weights: Floats | None = None
    """For a weighted mean: each item's weight. They average 1."""
    bias: Floats | None = None
    """Each score's, from `Metric.bias`."""
    runs: Floats | None = None
    """A row for each column, from `variance_between_runs`."""

    @cached_property
    def spread(self) -> tuple[Floats, float]:
        return covariance_of_means(self.contributions, self.clusters, self.weights)

    @property
    def units(self) -> int:
        return len(self.contributions) if self.clusters is None else int(self.clusters.max()) + 1

    @cached_property
    def is_binary(self) -> bool:
        is_plain = self.evaluate is None and self.weights is None and self.max_cost in (0, 1)
        return is_plain and bool(((self.contributions == 0) | (self.contributions == 1)).all())


@dataclass(frozen=True)
class Differences:
    """For each pair: first minus second, a two-sided p-value, and what its interval is built from."""

    values: Floats
    p_values: Floats
    centres: Floats
    stderrs: Floats
    df: Floats
    skewness: Floats | float = 0.0
    tail: Floats | float = 0.0
    bias: Floats | float = 0.0
    counts: tuple[Floats, Floats, int] | None = None
    """For right-or-wrong scores: the wins, the losses and the items."""

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """An interval never excludes zero where the test, which may be exact, does not."""
        critical_value = -special.stdtrit(self.df, level / 2)
        down, up = (
            np.hypot(
                half_width(critical_value, side * self.skewness) * self.stderrs,
                tail_width(critical_value, side * self.tail),
            )
            + np.maximum(-side * self.bias, 0)
            for side in (-1, 1)
        )
        low, high = np.minimum(self.centres - down, self.values), np.maximum(self.centres + up, self.values)
        if self.counts is not None:
            wins, losses, items = self.counts
            few = wins + losses < _FEW_DISAGREEMENTS
            low = np.where(few, np.minimum(low, _lowest_of_counts(wins, losses, items, critical_value)), low)
            high = np.where(few, np.maximum(high, -_lowest_of_counts(losses, wins, items, critical_value)), high)
        open_ = self.p_values > level
        return np.where(open_, np.minimum(low, 0), low), np.where(open_, np.maximum(high, 0), high)


@dataclass(frozen=True)
class BoundedGaps:
    """Each item's difference between two bounded scores, for a test against a margin.

    A sample with few losses has both too high a mean and too small a variance. So, as in Wilson's and Tango's
    intervals, the variance is taken at the mean that is tested.
    """

    gaps: Floats
    reach: float = 1.0
    """The most that one item can lose."""
    clusters: Integers | None = None
    weights: Floats | None = None

    @cached_property
    def mean(self) -> float:
        return float(weighted(self.gaps, self.weights).mean())

    @cached_property
    def _spread(self) -> tuple[Floats, float]:
        return covariance_of_means(self.gaps[:, None], self.clusters, self.weights)

    @property
    def variance(self) -> float:
        """That of the mean, times the number of items."""
        return float(self._spread[0][0, 0]) * len(self.gaps)

    @cached_property
    def slope(self) -> float:
        """How much `variance` grows as the mean falls: the third moment over the second, with one more whole loss."""
        residuals = residual_sums(self.gaps, self.clusters, self.weights)
        item = self.reach * (1.0 if self.weights is None else float(self.weights.max()))
        slope = max(0.0, float((item**3 - residuals**2 @ residuals) / (item**2 + residuals @ residuals)))
        if self.clusters is None:
            return slope
        # The fewer clusters differ, the less is known of whether their items go wrong together.
        shares = cluster_shares(len(self.gaps), self.clusters, self.weights)
        whole = self.reach * len(self.gaps) * float(shares @ shares)
        differing = int(np.count_nonzero(cluster_sums(np.abs(self.gaps), self.clusters)))
        return max(slope, (differing * slope + whole) / (differing + 1))

    def lower_limit(self, confidence: float) -> float:
        """The lower end of a two-sided interval. With one item or cluster it is the least possible."""
        if math.isnan(self.variance):
            return -self.reach
        df = self._spread[1] if self.clusters is not None else math.inf
        scale = t_critical_value(confidence, df) ** 2 / len(self.gaps)
        return self.mean - float(_score_width(scale, self.variance, self.slope))


def _score_width(scale: Floats | float, variance: Floats | float, slope: Floats | float) -> Floats:
    """The w with w**2 = scale * (variance + slope * w)."""
    shift = scale * slope / 2
    return np.asarray(shift + np.sqrt(shift**2 + scale * variance))


def _lowest_of_counts(wins: Floats, losses: Floats, items: int, critical_value: Floats) -> Floats:
    """`BoundedGaps.lower_limit` for many pairs of right-or-wrong scores at once."""
    mean = (wins - losses) / items
    squares = wins + losses - items * mean**2
    cubes = wins - losses - 3 * mean * (wins + losses) + 2 * items * mean**3
    slope = np.maximum((1 - cubes) / (1 + squares), 0)
    return mean - _score_width(critical_value**2 / items, squares / max(items - 1, 1), slope)


def mcnemar(only_first: Floats, only_second: Floats) -> Floats:
    return np.minimum(1, 2 * binom_cdf(np.minimum(only_first, only_second), only_first + only_second, 0.5))


def student(differences: Floats, stderrs: Floats, df: float | Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = np.where(differences == 0, 0 * stderrs, np.abs(differences) / stderrs)
    return np.asarray(2 * special.stdtr(df, -sizes))


def compare(columns: PairedScores, first: Integers, second: Integers, seed: int) -> Differences:
    found = _over_items(columns, first, second, seed)
    if columns.runs is None or not columns.runs[:, 0].any():
        return found
    variances, df = columns.runs.T
    between = variances[first] + variances[second]
    within = np.nan_to_num(found.stderrs) ** 2
    # Welch's degrees of freedom for the runs. Satterthwaite's for the sum would trust a variance from three runs, so
    # each source keeps its own critical value, nearly.
    per_df = (variances[first] ** 2 / df[first] + variances[second] ** 2 / df[second]) / np.maximum(between, 1e-150)
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled_df = np.where(between > 0, (within + between) / (within / found.df + per_df), found.df)
    stderrs = np.where(between > 0, np.sqrt(within + between), found.stderrs)
    p_values = np.where(
        between > 0, np.maximum(found.p_values, student(found.values, stderrs, pooled_df)), found.p_values
    )
    return replace(found, p_values=p_values, stderrs=stderrs, df=pooled_df)


def _over_items(columns: PairedScores, first: Integers, second: Integers, seed: int) -> Differences:
    items, values = len(columns.contributions), columns.scores[first] - columns.scores[second]
    values[np.abs(values) <= 1e-13 * np.abs(columns.scores[first])] = 0
    if columns.is_binary and columns.clusters is None:
        both = columns.contributions.T @ columns.contributions
        wins, losses = both[first, first] - both[first, second], both[second, second] - both[first, second]
        # Bonett and Price's interval: one more win for each side.
        centres, disagreement = (wins - losses) / (items + 2), (wins + losses + 2) / (items + 2)
        stderrs = np.sqrt((disagreement - centres**2) / (items + 2))
        infinite = np.full(len(first), np.inf)
        return Differences(values, mcnemar(wins, losses), centres, stderrs, infinite, counts=(wins, losses, items))
    covariance, df = columns.spread
    stderrs = np.sqrt(variance_of_differences(covariance, first, second))
    # The most expensive error may be rare enough not to have been seen, so each model is allowed one more.
    stderrs = np.hypot(stderrs, 2**0.5 * columns.max_cost / items)
    p_values = student(values, stderrs, df)
    skewness = np.where(stderrs > 0, _skewness_of_differences(columns, first, second), 0.0)
    if skewness.any():
        sizes = hall_transform(values / np.where(stderrs > 0, stderrs, np.inf), skewness)
        p_values = np.maximum(p_values, (skewness != 0) * student(sizes, np.ones(len(sizes)), df))
    tail = _tails_of_differences(columns, first, second, skewness)
    bias = np.zeros(len(first)) if columns.bias is None else columns.bias[first] - columns.bias[second]
    if tail.any() or bias.any():
        # Only what could carry a difference back to zero counts against it.
        sizes = np.maximum(np.abs(values) - np.maximum(np.sign(values) * bias, 0), 0)
        against = np.where(np.sign(tail) * values < 0, np.abs(tail) / 2, 0)
        p_values = np.maximum(p_values, student(sizes, np.minimum(np.hypot(stderrs, against), 1e300), df))
    if columns.units > 1:
        p_values = np.maximum(p_values, _swap_p_values(columns, first, second, p_values, seed))
    if columns.is_share:  # As above, or two models that happen to agree would be certainly equal.
        shares = cluster_shares(items, columns.clusters, columns.weights)
        effective = items if columns.weights is None else items / float((columns.weights**2).mean())
        stderrs = np.sqrt(stderrs**2 + 2 * float((shares**2).sum()) / (effective + 2))
    # Likewise for ratings, where a rare fall from the top of the scale to the bottom may not have been seen.
    stderrs = np.where(stderrs > 0, np.hypot(stderrs, 2**0.5 * columns.rating_range / items), np.nan)
    return Differences(values, p_values, values, stderrs, np.full(len(first), df), skewness, tail, bias)


def _tails_of_differences(columns: PairedScores, first: Integers, second: Integers, skewness: Floats) -> Floats:
    tails, values = np.zeros(len(first)), columns.contributions
    for pair in () if columns.is_share or columns.max_cost else np.flatnonzero(skewness):
        tails[pair] = tail_of_mean(values[:, first[pair]] - values[:, second[pair]], columns.clusters, columns.weights)
    return tails


def _skewness_of_differences(columns: PairedScores, first: Integers, second: Integers) -> Floats:
    """The skew of each difference. Among clusters of bounded scores it would only tell of their sizes."""
    if columns.is_share and columns.clusters is not None:
        return np.zeros(len(first))
    residuals = residual_sums(columns.contributions, columns.clusters, columns.weights)
    residuals /= max(residuals.max(), -residuals.min()) or 1
    mixed = (residuals * residuals).T @ residuals
    cubes = mixed[first, first] - 3 * mixed[first, second] + 3 * mixed[second, first] - mixed[second, second]
    return skewness_of(variance_of_differences(residuals.T @ residuals, first, second), cubes, columns.units)


def _swap_p_values(columns: PairedScores, first: Integers, second: Integers, rough: Floats, seed: int) -> Floats:
    """The share of swaps between two models, unit by unit, that give as large a difference.

    It is needed only where they differ on few units, and where the usual test leaves a chance of a claim.
    """
    inputs = np.ascontiguousarray((columns.contributions if columns.inputs is None else columns.inputs).T)
    p_values, candidates = np.zeros(len(first)), np.flatnonzero((rough < 0.5) | (len(first) <= 10))
    for pair in candidates:
        one, other = inputs[first[pair]], inputs[second[pair]]
        differing = np.flatnonzero(cluster_sums((one != other).astype(float), columns.clusters))
        p_values[pair] = min(1.0, 2.0 ** (1 - len(differing)))
        if not 0 < len(differing) < FEW_UNITS:
            continue
        width = len(differing) if columns.evaluate is None else len(one)
        swaps = _swaps(
            len(differing), int(np.clip(_SWAP_CELLS // (width * len(candidates)), 200, columns.max_swaps)), seed
        )
        if columns.evaluate is None:
            gaps = cluster_sums(weighted(one - other, columns.weights), columns.clusters)
            sizes = np.abs(gaps[differing] @ (1 - 2.0 * swaps))
        else:
            by_unit = np.zeros((columns.units, swaps.shape[1]), dtype=bool)
            by_unit[differing] = swaps
            swapped = by_unit if columns.clusters is None else by_unit[columns.clusters]
            sides = (np.where(swapped, b[:, None], a[:, None]) for a, b in ((one, other), (other, one)))
            sizes = np.abs(np.subtract(*map(columns.evaluate, sides)))
        reached = (sizes >= sizes[0] * (1 - 1e-9)).sum()
        # Among random swaps, counting the observed one would put a floor under every p-value.
        is_whole = swaps.shape[1] == 2 ** len(differing)
        p_values[pair] = max(p_values[pair], (reached - (not is_whole)) / swaps.shape[1])
    return p_values


def _swaps(units: int, draws: int, seed: int) -> np.ndarray:
    """Units by swaps: all of them if there are few. The first swaps nothing."""
    if units <= _ENUMERATED and 2**units <= draws:
        return np.asarray((np.arange(2**units) >> np.arange(units)[:, None]) & 1, dtype=bool)
    swaps = np.random.default_rng(seed).integers(2, size=(units, draws + 1 - draws % 2), dtype=bool)
    swaps[:, 0] = False
    return swaps
