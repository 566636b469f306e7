"""Critical values, and the intervals that need little more. All are two-sided.

Hall's (1992) transform corrects Student's statistic for means that a few large values dominate. A `skewness` is that of
the mean itself: the values' over the root of their number.
"""

import math

import numpy as np
from scipy import special

from suffice.stats._arrays import Floats

_SLIGHT_SKEWNESS = 1.0
_SKEWNESS_OF_A_TAIL = 0.5
_RARER = 100
"""The unseen value is as large as one in this many times the sample. Chosen on simulated lognormal and Pareto tails."""


def normal_critical_value(confidence: float) -> float:
    return float(-special.ndtri((1 - confidence) / 2))


def t_critical_value(confidence: float, df: float) -> float:
    return float(-special.stdtrit(df, (1 - confidence) / 2))


def t_interval(value: float, stderr: float, df: float, confidence: float) -> tuple[float, float]:
    half_width = t_critical_value(confidence, df) * stderr
    return value - half_width, value + half_width


def wilson(successes: float, trials: float, confidence: float) -> tuple[float, float]:
    """Wilson's interval for a rate. Without trials it is everything."""
    return wilson_at(successes / trials, trials, normal_critical_value(confidence)) if trials else (0.0, 1.0)


def wilson_at(share: float, trials: float, critical_value: float) -> tuple[float, float]:
    added = critical_value**2 / trials
    half = math.sqrt(max(0.0, added * share * (1 - share) + added**2 / 4))
    low, high = ((share + added / 2 + sign * half) / (1 + added) for sign in (-1, 1))
    return (0.0 if share <= 0 else low), (1.0 if share >= 1 else high)


def skewness_of(squares: Floats, cubes: Floats, units: int) -> Floats:
    """From the sums of squared and cubed residuals. Zero where the skew is too slight to matter."""
    skewness = np.clip(cubes / np.where(squares > 0, squares, np.inf) ** 1.5, -1, 1)
    return np.where(np.abs(skewness) * units**0.5 > _SLIGHT_SKEWNESS, skewness, 0.0)


def unseen_tail(values: Floats) -> float:
    """How far the mean would move, to the side of its long tail, with one value too rare to have been seen.

    A sample that misses a heavy tail has both too low a mean and too small a variance. So the largest values are
    extended as a power law (Hill's index; Weissman's quantile). Infinite if that law has no mean.
    """
    residuals = values - values.mean()
    residuals = residuals / (np.abs(residuals).max() or 1)
    cubes = float((residuals * residuals) @ residuals) / len(values)
    if abs(cubes) <= _SKEWNESS_OF_A_TAIL * float((residuals * residuals).mean()) ** 1.5:
        return 0.0
    side = math.copysign(1, cubes)
    excess = side * values - np.quantile(side * values, 0.25)
    excess = excess[excess > 1e-9 * excess.max()]
    count = min(math.isqrt(len(values)), len(values) // 4, len(excess) - 1)
    if count < 3:
        return side * float(excess.max(initial=0)) / len(values)
    largest = np.partition(excess, -count - 1)[-count - 1 :]
    index = float(np.log(largest[1:] / largest[0]).mean())
    return side * (float(largest[0] * (_RARER * count) ** index) / len(values) if index < 1 else math.inf)


def tail_width(critical_value: Floats | float, tail: Floats | float) -> Floats:
    """What `unseen_tail` adds upwards, in quadrature: it counts as two standard errors. NaN if there is no limit."""
    return np.asarray(np.where(np.isposinf(tail), np.nan, np.maximum(tail, 0)) * critical_value / 2)


def newcombe_auc(auc: float, positives: float, negatives: float, critical_value: float) -> tuple[float, float]:
    """Newcombe's (2006) score interval, whose variance is that of the AUC being tested, and not of the one observed."""
    others = max((positives + negatives) / 2 - 1, 0)

    def limit(inside: float, outside: float) -> float:
        for _ in range(40):
            tried = (inside + outside) / 2
            shape = 1 + others * ((1 - tried) / (2 - tried) + tried / (1 + tried))
            is_plausible = (tried - auc) ** 2 * positives * negatives <= critical_value**2 * tried * (1 - tried) * shape
            inside, outside = (tried, outside) if is_plausible else (inside, tried)
        return outside

    return limit(auc, 0.0), limit(auc, 1.0)


def hall_transform(statistics: Floats, skewness: Floats) -> Floats:
    return np.asarray(statistics + skewness * statistics**2 / 3 + skewness**2 * statistics**3 / 27 + skewness / 6)


def half_width(critical_value: Floats | float, skewness: Floats | float) -> Floats:
    """The standard errors that an interval extends upwards, at least Student's. Negate `skewness` for downwards."""
    stretched = 3 * (1 - np.cbrt(1 - skewness * (critical_value + skewness / 6))) / np.where(skewness == 0, 1, skewness)
    return np.asarray(np.maximum(critical_value, stretched))
