"""Mean Kendall tau-b between pairs of benchmarks, each pair on the models that have both scores."""

import numpy as np

from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import Estimate
from suffice.validity._adjust.jackknife import jackknifed


def measure_agreement(values: Floats, families: Integers) -> tuple[Floats, dict[str, Estimate]]:
    """From stages by models by benchmarks: each stage's matrix of taus, and the estimates of their means."""
    families = np.unique(families, return_inverse=True)[1]
    members = [families == family for family in range(families.max() + 1)]
    totals = [_pair_sums(stage, stage) for stage in values]
    taus = np.array([_taus(total) for total in totals])
    pairs = np.triu(~np.isnan(taus).any(axis=0), 1)
    if not pairs.any():
        return taus, {}
    means = taus[:, pairs].mean(axis=1)
    without = np.array(
        [
            [
                _taus(total - 2 * _pair_sums(stage[own], stage) + _pair_sums(stage[own], stage[own]))[pairs].mean()
                for stage, total in zip(values, totals, strict=True)
            ]
            for own in members
        ]
    )
    sizes = np.bincount(families)
    df = max(1.0, float(sizes.sum() ** 2 / (sizes**2).sum()) - 1)
    contrasts = {"before": [1]} if len(values) == 1 else {"before": [1, 0], "after": [0, 1], "change": [-1, 1]}
    return taus, {name: jackknifed(float(means @ own), without @ own, df) for name, own in contrasts.items()}


def _pair_sums(some: Floats, others: Floats) -> Floats:
    """Over ordered pairs of models, for each two benchmarks: concordant less discordant, and untied on the first."""
    sums = np.zeros((2, some.shape[1], some.shape[1]))
    for scores in some:
        gaps = others - scores
        signs = np.nan_to_num(np.sign(gaps))
        sums[0] += signs.T @ signs
        sums[1] += np.abs(signs).T @ ~np.isnan(gaps)
    return sums


def _taus(sums: Floats) -> Floats:
    scale = np.sqrt(sums[1] * sums[1].T)
    return np.asarray(sums[0] / np.where(scale > 0, scale, np.nan))
