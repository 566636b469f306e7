"""The variance of a mean whose terms come in runs."""

import numpy as np

from suffice.stats._arrays import Floats


def newey_west_variance(residuals: Floats, lags: int) -> float:
    """The long-run variance, by Bartlett's kernel: about n times the variance of the mean.

    Squared moving sums give the weighted autocovariances in one pass, however many lags there are.

    >>> newey_west_variance(np.array([1.0, 1, -1, -1]), 1)
    1.25
    """
    totals = np.cumsum(np.pad(residuals, (lags + 1, lags)))
    sums = totals[lags + 1 :] - totals[: -lags - 1]
    return float(sums @ sums / (len(residuals) * (lags + 1)))
