"""Bounds on the bad rows of a fixed list, from checking each row with one probability.

The list is ordered before any row is marked for checking. Then the unmarked bad rows before the (x + 1)-th marked one
are negative binomial, wherever the bad rows stand. docs/reference/campaign.md has the proof.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from suffice.stats._arrays import Floats

_SHRINK = 0.9


def pointwise_bounds(marked_bad: ArrayLike, rate: float, alpha: float) -> Floats:
    """For each count of marked bad rows, a bound on the unmarked ones that fails with probability at most `alpha`.

    >>> pointwise_bounds([0, 1], 0.2, 0.045).tolist()
    [13.0, 21.0]
    """
    from scipy.stats import nbinom

    return np.asarray(nbinom.isf(alpha, np.asarray(marked_bad) + 1, rate))


def crossing_probability(bounds: ArrayLike, rate: float) -> float:
    """The exact probability that any of the rising `bounds`, one for each count from 0, fails."""
    from scipy.signal import lfilter

    limits = np.asarray(bounds, dtype=np.int64)
    mass = np.zeros(limits[-1] + 1)
    mass[0] = 1
    for limit in limits:
        # Convolves with a geometric step, and drops the paths that have crossed.
        mass[: limit + 1] = lfilter([rate], [1, rate - 1], mass[: limit + 1])
    return float(1 - mass.sum())


@lru_cache(maxsize=1024)
def simultaneous_bounds(top: int, rate: float, alpha: float) -> tuple[int, ...]:
    """Bounds up to `top` for 0, 1, ... marked bad rows, which all hold except with probability `alpha`.

    Those below half of `top` are raised, which leaves more of `alpha` for the rest. There are none if `top` is small.

    >>> simultaneous_bounds(38, 0.2, 0.045)
    (24, 24, 31, 37)
    """
    counts, level = np.arange(math.ceil(top * rate / (1 - rate)) + 1), alpha
    while True:
        bounds = pointwise_bounds(counts, rate, level)
        bounds = bounds[bounds <= top]
        if not len(bounds):
            return ()
        bounds = np.maximum(bounds, min(bounds[bounds >= top / 2], default=bounds[-1]))
        if crossing_probability(bounds, rate) <= alpha:
            return tuple(map(int, bounds))
        level *= _SHRINK
