"""Hall's (1992) correction of Student's statistic, for means that a few large values dominate.

A `skewness` is the skewness of the mean itself: that of the values over the root of their number.
"""

import numpy as np

from suffice.stats._arrays import Floats

_SLIGHT_SKEWNESS = 1.0


def skewness_of(squares: Floats, cubes: Floats, units: int) -> Floats:
    """From the sums of squared and cubed residuals. Zero where the skew is too slight to matter."""
    skewness = np.clip(cubes / np.where(squares > 0, squares, np.inf) ** 1.5, -1, 1)
    return np.where(np.abs(skewness) * units**0.5 > _SLIGHT_SKEWNESS, skewness, 0.0)


def hall_transform(statistics: Floats, skewness: Floats) -> Floats:
    return np.asarray(statistics + skewness * statistics**2 / 3 + skewness**2 * statistics**3 / 27 + skewness / 6)


def half_width(critical_value: Floats | float, skewness: Floats | float) -> Floats:
    """How many standard errors an interval extends upwards: never fewer than Student's. Negate `skewness` for downwards."""
    stretched = 3 * (1 - np.cbrt(1 - skewness * (critical_value + skewness / 6))) / np.where(skewness == 0, 1, skewness)
    return np.asarray(np.maximum(critical_value, stretched))
