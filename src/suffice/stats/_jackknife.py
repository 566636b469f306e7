"""Each item's influence on a statistic that is known only as a function."""

from collections.abc import Callable

import numpy as np

from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import covariance_of_means

_MOST_GROUPS = 400
_RESAMPLES = 200
_BOOTSTRAP_NOISE = 1.1
"""Two standard errors of a standard deviation from that many resamples."""


def jackknife_influence(
    statistic: Callable[[Integers], float], items: int, clusters: Integers | None, kinds: Integers | None = None
) -> Floats:
    """Values around 0 whose mean varies as `statistic(rows)` does. NaN if leaving items out shows no variation.

    Items of one kind are interchangeable, so one of each is tried. The draws depend on the items and clusters alone,
    which keeps the influences of two models paired.
    """
    units = np.arange(items) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    if units.max(initial=0) == 0:
        return np.full(items, np.nan)
    if kinds is not None and clusters is None:
        _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
        left_out = np.array([statistic(np.delete(units, row)) for row in first])[kind]
        influence = (items - 1) * (left_out.mean() - left_out)
    else:
        left_out, influence = _by_groups(statistic, units)
    if not np.ptp(left_out) > 1e-13 * np.abs(left_out).max():
        return np.full(items, np.nan)
    # For a statistic that moves in steps, such as a median, the jackknife finds the pattern but not the size.
    ratio = _bootstrap_stderr(statistic, units) / np.sqrt(covariance_of_means(influence[:, None], clusters)[0][0, 0])
    return np.asarray(influence * (ratio if ratio > _BOOTSTRAP_NOISE else 1.0))


def _by_groups(statistic: Callable[[Integers], float], units: Integers) -> tuple[Floats, Floats]:
    """Leave out each unit or, if there are many, each of some random groups of them."""
    sizes = np.bincount(units)
    count = min(len(sizes), _MOST_GROUPS)
    group_of_unit = np.random.default_rng(0).permutation(len(sizes)) % count
    groups = group_of_unit[units]
    left_out = np.array([statistic(np.flatnonzero(groups != group)) for group in range(count)])
    pulls = (left_out.mean() - left_out) * (count - 1) / count
    # A group's pull is shared among its units so that their squares add up to its square.
    influence = len(units) * (pulls / np.sqrt(np.bincount(group_of_unit)))[groups] / sizes[units]
    return left_out, influence - influence.mean()


def _bootstrap_stderr(statistic: Callable[[Integers], float], units: Integers) -> float:
    rng, count, rows = np.random.default_rng(0), int(units.max()) + 1, np.arange(len(units))
    draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
    values = np.array([statistic(np.repeat(rows, times[units])) for times in draws])
    values = values[np.isfinite(values)]
    return float(values.std(ddof=1)) if len(values) > 1 else 0.0
