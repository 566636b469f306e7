"""Splitting rows into halves and folds, and summaries over repeated splits.

A seed's results depend on the exact draws made here, so changing one changes what stored studies recompute.
"""

from collections.abc import Iterator

import numpy as np

from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._binomial import clopper_pearson


def dealt_folds(rows: int, count: int) -> Integers:
    """Each row's fold, dealt in turn: for rows that are already in random order."""
    return np.arange(rows) % count


def random_folds(rows: int, count: int, rng: np.random.Generator) -> Integers:
    """Each row's fold. Their sizes differ by at most one."""
    return rng.permutation(rows) % count


def stratified_folds(codes: Integers, count: int) -> Integers:
    """Each row's fold, with every class spread evenly: for rows that are already in random order."""
    folds = np.empty(len(codes), dtype=np.int64)
    folds[np.argsort(codes, kind="stable")] = dealt_folds(len(codes), count)
    return folds


def group_folds(groups: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Each row's fold, with every group whole in one. `groups` are codes from 0."""
    return random_folds(int(groups.max()) + 1, count, rng)[groups]


def held_out_masks(folds: Integers) -> Iterator[Booleans]:
    """The rows of each fold that has any."""
    return (folds == fold for fold in np.unique(folds))


def independent_rows(rows: int, clusters: Integers | None, rng: np.random.Generator) -> Integers:
    """In random order: every row, or one random row of each cluster."""
    order = rng.permutation(rows)
    if clusters is None:
        return order
    # Shuffled again, as large clusters tend to come first among the rows.
    return rng.permutation(order[_first_of_each(clusters[order])])


def independent_halves(rows: int, clusters: Integers | None, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """Two random halves of the rows, or of one random row of each cluster."""
    order = rng.permutation(rows)
    if clusters is not None:
        order = order[np.sort(_first_of_each(clusters[order]))]
    return order[::2], order[1::2]


def _first_of_each(clusters: Integers) -> Integers:
    return np.unique(clusters, return_index=True)[1]


def spread(values: Floats) -> float | None:
    return float(values.std(ddof=1)) if len(values) > 1 else None


def rate_interval(events: Floats, trials: Floats, confidence: float) -> tuple[float, float]:
    """The exact interval of one average held-out half, widened to the central range of the splits."""
    low, high = clopper_pearson(float(events.mean()), float(trials.mean()), confidence)
    rates = events[trials > 0] / trials[trials > 0]
    ends = np.quantile(rates, [(1 - confidence) / 2, (1 + confidence) / 2]) if len(rates) else (0, 1)
    return min(low, float(ends[0])), max(high, float(ends[1]))
