"""The variance of a mean whose terms come in runs."""

import numpy as np
from scipy import special

from suffice.stats._arrays import Floats, Integers


def newey_west_variance(residuals: Floats, lags: int) -> float:
    """The long-run variance, by Bartlett's kernel: about n times the variance of the mean.

    Squared moving sums give the weighted autocovariances in one pass, however many lags there are.

    >>> newey_west_variance(np.array([1.0, 1, -1, -1]), 1)
    1.25
    """
    totals = np.cumsum(np.pad(residuals, (lags + 1, lags)))
    sums = totals[lags + 1 :] - totals[: -lags - 1]
    return float(sums @ sums / (len(residuals) * (lags + 1)))


def p_of_grouping(labels: Integers) -> float:
    """Against a random order: whether neighbours share their label too often. Poisson's tail is on the safe side."""
    counts, alike = np.bincount(labels).astype(float), int((labels[1:] == labels[:-1]).sum())
    return float(special.pdtrc(alike - 1, counts @ (counts - 1) / len(labels))) if alike else 1.0


def p_of_drift(values: Floats) -> float:
    """Against a random order: whether the running sum strays further than a Brownian bridge does (a CUSUM test)."""
    if len(values) < 2 or np.ptp(values) < 1e-12:
        return 1.0
    residuals = values - values.mean()
    return float(special.kolmogorov(np.abs(np.cumsum(residuals)).max() / np.linalg.norm(residuals)))
