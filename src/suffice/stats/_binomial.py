"""Exact binomial tails and intervals."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from suffice.stats._arrays import Floats


def binom_cdf(events: ArrayLike, trials: ArrayLike, rate: ArrayLike) -> Floats:
    """P(Binomial(trials, rate) <= events): the p-value against 'the true rate is `rate` or more'."""
    k, n = np.asarray(events, dtype=float), np.asarray(trials, dtype=float)
    return np.where(k >= n, 1.0, special.betaincc(k + 1, np.maximum(n - k, 1), rate))


def clopper_pearson(events: float, trials: float, confidence: float) -> tuple[float, float]:
    """The exact two-sided interval for a rate. Without trials it is everything."""
    tail = (1 - confidence) / 2
    low = special.betaincinv(events, trials - events + 1, tail) if events > 0 else 0.0
    high = special.betaincinv(events + 1, trials - events, 1 - tail) if events < trials else 1.0
    return float(low), float(high)


def zero_failure_sample_size(rate: float, level: float) -> int:
    """How many trials without an event show, at this significance level, that the rate is below `rate`.

    >>> zero_failure_sample_size(0.01, 0.05)
    299
    """
    return math.ceil(math.log(level) / math.log1p(-rate))


def critical_count(trials: ArrayLike, rate: float, level: float) -> Floats:
    """The most events at which `binom_cdf` is still within `level`; -1 if even none is too many."""
    whole = np.floor(np.asarray(trials, dtype=float))
    n, z = whole.ravel(), special.ndtri(level)
    low, high = np.full(n.shape, -1.0), n.copy()
    # The skew-corrected normal quantile is nearly always right, which two trials confirm. Bisection does the rest.
    guess = np.floor(n * rate + z * np.sqrt(n * rate * (1 - rate)) + (z**2 - 1) * (1 - 2 * rate) / 6 - 0.5)
    guesses = [guess + step for step in (-1, 2, 1, 0)] if np.isfinite(guess).all() else []
    while len(open_ := np.flatnonzero(high - low > 1)):
        tried = guesses.pop() if guesses else np.floor((low + high) / 2)
        middle = np.clip(tried[open_], low[open_] + 1, high[open_] - 1)
        passes = binom_cdf(middle, n[open_], rate) <= level
        low[open_[passes]], high[open_[~passes]] = middle[passes], middle[~passes]
    return low.reshape(whole.shape)
