"""Critical values, and the intervals that need little more. All are two-sided.

Hall's (1992) transform corrects Student's statistic for means that a few large values dominate. A `skewness` is that of
the mean itself: the values' over the root of their number.
"""

import math

import numpy as np
from scipy import special

from suffice.stats._arrays import Floats

_SLIGHT_SKEWNESS = 1.0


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


def hall_transform(statistics: Floats, skewness: Floats) -> Floats:
    return np.asarray(statistics + skewness * statistics**2 / 3 + skewness**2 * statistics**3 / 27 + skewness / 6)


def half_width(critical_value: Floats | float, skewness: Floats | float) -> Floats:
    """The standard errors that an interval extends upwards, at least Student's. Negate `skewness` for downwards."""
    stretched = 3 * (1 - np.cbrt(1 - skewness * (critical_value + skewness / 6))) / np.where(skewness == 0, 1, skewness)
    return np.asarray(np.maximum(critical_value, stretched))
