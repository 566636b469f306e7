"""Means and their intervals, for independent items or clusters of them. NaN stands for 'not estimable'."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from suffice.stats._arrays import Floats, Integers
from suffice.stats._intervals import half_width, skewness_of, t_critical_value, wilson_at


def cluster_sums(matrix: Floats, clusters: Integers | None) -> Floats:
    """A row for each independent unit. `clusters` numbers them from 0, without gaps."""
    if clusters is None:
        return matrix
    members = sparse.csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
    return np.asarray(members @ matrix)


def cluster_shares(items: int, clusters: Integers | None) -> Floats:
    """Each independent unit's share of the items."""
    return np.full(items, 1 / max(items, 1)) if clusters is None else np.bincount(clusters) / items


def covariance_of_means(matrix: Floats, clusters: Integers | None = None) -> tuple[Floats, float]:
    """The covariance of the columns' means, and its degrees of freedom.

    For G equal clusters this is the usual estimate, with G / (G - 1) and G - 1 degrees of freedom. That one is too
    sure when a few clusters hold most items, so both are adjusted for size (Bell and McCaffrey's CR2).
    """
    if clusters is not None:
        clusters = np.unique(clusters, return_inverse=True)[1]
    shares = cluster_shares(len(matrix), clusters)
    if len(shares) < 2:
        return np.full((matrix.shape[1],) * 2, np.nan), math.nan
    residuals = cluster_sums(matrix - matrix.mean(axis=0), clusters)
    residuals /= len(matrix) * np.sqrt(1 - shares)[:, None]
    weights = shares**2 / (1 - shares)
    return residuals.T @ residuals, float(1 / ((shares**2).sum() + weights.sum() ** 2 - (weights**2).sum()))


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
    """Whether `stderr` is that of the figure's square."""

    def interval(self, confidence: float) -> tuple[float, float]:
        """Wilson's interval for a bounded figure; else Student's, with skew."""
        critical_value = t_critical_value(confidence, self.df)
        if math.isnan(critical_value) or math.isnan(self.value):
            return math.nan, math.nan
        if self.trials is not None:
            low, high = (
                wilson_at(self.value / self.upper_bound, self.trials, critical_value) if self.trials else (0.0, 1.0)
            )
            return low * self.upper_bound, high * self.upper_bound
        centre = self.value**2 if self.is_root else self.value
        low, high = (
            centre + side * self.stderr * float(half_width(critical_value, side * self.skewness)) for side in (-1, 1)
        )
        return (math.sqrt(max(low, 0.0)), math.sqrt(high)) if self.is_root else (low, high)


def mean_estimate(values: Floats, clusters: Integers | None, *, upper_bound: float | None = None) -> Estimate:
    """`upper_bound` is given for scores that run from 0 to it."""
    mean = float(values.mean())
    is_binary = upper_bound is not None and bool(((values == 0) | (values == upper_bound)).all())
    if upper_bound is not None and clusters is None and (is_binary or len(values) < 2):
        return Estimate(mean, trials=len(values) if is_binary else 0, upper_bound=upper_bound)
    covariance, df = covariance_of_means(values[:, None], clusters)
    if math.isnan(df):
        return Estimate(mean, df=df)
    if upper_bound is None:
        stderr = math.sqrt(covariance[0, 0]) if np.ptp(values) > 0 else math.nan
        residuals = cluster_sums(values - mean, clusters)
        squares = residuals * residuals
        return Estimate(mean, stderr, df, float(skewness_of(squares.sum(), squares @ residuals, len(residuals))))
    share, variance = mean / upper_bound, float(covariance[0, 0]) / upper_bound**2
    units = 1 / float((cluster_shares(len(values), clusters) ** 2).sum())
    # A far-off score that is rare enough to have been missed still moves the mean.
    variance += 0 if is_binary else (1.5 * max(share, 1 - share) / len(values)) ** 2
    trials = share * (1 - share) / variance if variance > 0 and 0 < share < 1 else units
    return Estimate(
        mean, df=df, trials=min(trials, len(values)) if is_binary else max(trials, units), upper_bound=upper_bound
    )


def mean_interval(
    values: Floats, clusters: Integers | None, confidence: float, *, is_share: bool = False
) -> tuple[float, float]:
    return mean_estimate(values, clusters, upper_bound=1.0 if is_share else None).interval(confidence)
