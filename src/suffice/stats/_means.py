"""Means and their intervals, for independent items or clusters of them. NaN stands for 'not estimable'."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from suffice.stats._arrays import Floats, Integers
from suffice.stats._intervals import (
    half_width,
    newcombe_auc,
    skewness_of,
    t_critical_value,
    tail_width,
    unseen_tail,
    wilson_at,
)


def cluster_sums(matrix: Floats, clusters: Integers | None) -> Floats:
    """A row for each independent unit. `clusters` numbers them from 0, without gaps."""
    if clusters is None:
        return matrix
    members = sparse.csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
    return np.asarray(members @ matrix)


def cluster_shares(items: int, clusters: Integers | None, weights: Floats | None = None) -> Floats:
    """Each independent unit's share of the items."""
    if weights is not None:
        return cluster_sums(weights, clusters) / items
    return np.full(items, 1 / max(items, 1)) if clusters is None else np.bincount(clusters) / items


def weighted(matrix: Floats, weights: Floats | None) -> Floats:
    """Each row times its weight. Here and below, weights average 1."""
    return matrix if weights is None else np.asarray((matrix.T * weights).T)


def residual_sums(matrix: Floats, clusters: Integers | None, weights: Floats | None = None) -> Floats:
    """What each independent unit adds to the columns' totals, beyond its share."""
    return cluster_sums(weighted(matrix - weighted(matrix, weights).mean(axis=0), weights), clusters)


def covariance_of_means(
    matrix: Floats, clusters: Integers | None = None, weights: Floats | None = None
) -> tuple[Floats, float]:
    """The covariance of the columns' means, and its degrees of freedom.

    For G equal clusters this is the usual estimate, with G / (G - 1) and G - 1 degrees of freedom. That one is too
    sure when a few clusters hold most items, so both are adjusted for size (Bell and McCaffrey's CR2).
    """
    if clusters is not None:
        clusters = np.unique(clusters, return_inverse=True)[1]
    shares = cluster_shares(len(matrix), clusters, weights)
    if len(shares) < 2:
        return np.full((matrix.shape[1],) * 2, np.nan), math.nan
    residuals = residual_sums(matrix, clusters, weights)
    residuals /= len(matrix) * np.sqrt(1 - shares)[:, None]
    leverage = shares**2 / (1 - shares)
    return residuals.T @ residuals, float(1 / ((shares**2).sum() + leverage.sum() ** 2 - (leverage**2).sum()))


def tail_of_mean(values: Floats, clusters: Integers | None, weights: Floats | None = None) -> float:
    """`unseen_tail` among the clusters' means, so that their sizes do not pass for a tail."""
    if clusters is not None:
        clusters = np.unique(clusters, return_inverse=True)[1]
        values = cluster_sums(values, clusters) / np.bincount(clusters)
    return unseen_tail(values) * (1.0 if weights is None else float((weights**2).mean()))


def variance_between_runs(values: Floats, weights: Floats | None = None) -> tuple[float, float]:
    """What the choice of runs adds to the variance of one model's mean, and its degrees of freedom.

    `values` are items by runs, with NaN for gaps. Items and runs are two crossed samples (Sellam et al. 2022). The
    items' variance already holds the noise of single cells, which is therefore taken out here. From few runs only
    a part of it is, or runs that agreed by luck would often seem not to vary at all.
    """
    values = values[:, ~np.isnan(values).all(axis=0)]
    known, runs = ~np.isnan(values), values.shape[1]
    if runs < 2:
        return 0.0, math.inf
    counts, filled = known.sum(axis=1, keepdims=True), np.nan_to_num(values)
    is_crossed = (counts > 1).any()
    if is_crossed:
        known &= counts > 1
        # An item's own mean holds a part of each of its runs, and holds more where it has fewer.
        scale = counts / np.maximum(counts - 1, 1) * (runs - 1) / runs
        filled = (filled - filled.sum(axis=1, keepdims=True) / np.maximum(counts, 1)) * scale
    shares = weighted(known.astype(float), weights)
    shares /= np.maximum(shares.sum(axis=0), 1e-300)
    effects = (shares * filled).sum(axis=0)
    noise = float((shares**2 * (filled - effects) ** 2).sum()) / (runs - 1) if is_crossed else 0.0
    return max(0.0, float(effects.var(ddof=1)) - noise * (runs - 2) / runs) / runs, runs - 1


def widened_for_runs(
    value: float, ends: tuple[float, float], runs: tuple[float, float], confidence: float
) -> tuple[float, float]:
    """An interval over items, with the result of `variance_between_runs` added at its own critical value."""
    if not runs[0]:
        return ends
    between = t_critical_value(confidence, runs[1]) * math.sqrt(runs[0])
    return value - math.hypot(value - ends[0], between), value + math.hypot(ends[1] - value, between)


def pass_at_k(samples: Floats, right: Floats, k: int) -> Floats:
    """The chance that k of the samples, drawn without replacement, hold a right one. NaN with fewer than k.

    Unlike 1 - (1 - share)^k, it is unbiased (Chen et al. 2021).
    """
    none_right = np.ones(samples.shape)
    for drawn in range(k):
        none_right *= np.maximum(samples - right - drawn, 0) / np.maximum(samples - drawn, 1)
    return np.where(samples >= k, 1 - none_right, np.nan)


@dataclass(frozen=True)
class Estimate:
    """A figure with just enough about it to give its interval at any confidence."""

    value: float
    stderr: float = math.nan
    df: float = math.inf
    skewness: float = 0.0
    trials: float | None = None
    """For a figure between 0 and `upper_bound`: the number of right-or-wrong items that would be as informative."""
    upper_bound: float = 1.0
    is_root: bool = False
    """Whether `stderr`, `tail` and `runs` are those of the figure's square."""
    tail: float = 0.0
    """From `unseen_tail`."""
    bias: float = 0.0
    """The interval spans both the value and the value less this."""
    label_counts: tuple[float, float] | None = None
    """For an AUC: the effective numbers of positives and negatives."""
    runs: tuple[float, float] = (0.0, math.inf)
    """From `variance_between_runs`."""

    def interval(self, confidence: float) -> tuple[float, float]:
        """Wilson's interval for a bounded figure; else Student's, with skew. A heavy tail can leave one end NaN."""
        critical_value = t_critical_value(confidence, self.df)
        if math.isnan(critical_value) or math.isnan(self.value):
            return math.nan, math.nan
        centre = self.value**2 if self.is_root else self.value
        ends = widened_for_runs(centre, self._over_items(centre, critical_value), self.runs, confidence)
        low, high = ends[0] - max(self.bias, 0), ends[1] - min(self.bias, 0)
        if self.trials is not None:
            return max(low, 0.0), min(high, self.upper_bound)
        return (math.sqrt(max(low, 0.0)), math.sqrt(high)) if self.is_root else (low, high)

    def _over_items(self, centre: float, critical_value: float) -> tuple[float, float]:
        if self.trials is None:
            down, up = (
                math.hypot(
                    self.stderr * float(half_width(critical_value, side * self.skewness)),
                    float(tail_width(critical_value, side * self.tail)),
                )
                for side in (-1, 1)
            )
            return centre - down, centre + up
        low, high = wilson_at(centre / self.upper_bound, self.trials, critical_value) if self.trials else (0.0, 1.0)
        if self.label_counts:
            lowest, highest = newcombe_auc(centre, *self.label_counts, critical_value)
            low, high = min(low, lowest), max(high, highest)
        return low * self.upper_bound, high * self.upper_bound


def mean_estimate(
    values: Floats, clusters: Integers | None, *, upper_bound: float | None = None, weights: Floats | None = None
) -> Estimate:
    """`upper_bound` is given for scores that run from 0 to it."""
    mean = float(weighted(values, weights).mean())
    is_binary = upper_bound is not None and bool(((values == 0) | (values == upper_bound)).all())
    if upper_bound is not None and clusters is None and weights is None and (is_binary or len(values) < 2):
        return Estimate(mean, trials=len(values) if is_binary else 0, upper_bound=upper_bound)
    covariance, df = covariance_of_means(values[:, None], clusters, weights)
    if math.isnan(df):
        return Estimate(mean, df=df)
    if upper_bound is None:
        stderr = math.sqrt(covariance[0, 0]) if np.ptp(values) > 0 else math.nan
        residuals = residual_sums(values, clusters, weights)
        squares = residuals * residuals
        skewness = float(skewness_of(squares.sum(), squares @ residuals, len(residuals)))
        return Estimate(mean, stderr, df, skewness, tail=tail_of_mean(values, clusters, weights))
    share, variance = mean / upper_bound, float(covariance[0, 0]) / upper_bound**2
    units = 1 / float((cluster_shares(len(values), clusters, weights) ** 2).sum())
    items = len(values) if weights is None else len(values) / float((weights**2).mean())
    # A far-off score that is rare enough to have been missed still moves the mean.
    variance += 0 if is_binary else (1.5 * max(share, 1 - share) / items) ** 2
    trials = share * (1 - share) / variance if variance > 0 and 0 < share < 1 else units
    return Estimate(
        mean, df=df, trials=min(trials, items) if is_binary else max(trials, units), upper_bound=upper_bound
    )


def mean_interval(
    values: Floats, clusters: Integers | None, confidence: float, *, is_share: bool = False
) -> tuple[float, float]:
    return mean_estimate(values, clusters, upper_bound=1.0 if is_share else None).interval(confidence)
