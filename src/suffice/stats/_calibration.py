"""Expected calibration error, and how much of it chance alone would give."""

from dataclasses import dataclass

import numpy as np

from suffice.stats._arrays import Booleans, Floats

_BINS = 15
_DRAWS = 200


@dataclass(frozen=True)
class Calibration:
    error: float
    if_perfect: float
    """The mean error of a perfectly calibrated model with these confidences. It also bounds the upward bias."""
    contributions: Floats
    """One for each row. Their mean is `error`."""


def calibration_of(confidences: Floats, right: Booleans, edges: Floats | None = None) -> Calibration:
    """By default the bins are equally filled. Equal confidences always share one."""
    if edges is None:
        edges = np.sort(confidences)[np.arange(1, _BINS) * len(confidences) // _BINS]
    bins = np.searchsorted(edges, confidences, side="right")
    sizes, expected = np.bincount(bins), np.bincount(bins, confidences)
    gaps = np.bincount(bins, right) - expected
    proba = np.clip(expected / np.maximum(sizes, 1), 0, 1)
    luck = np.random.default_rng(0).binomial(sizes, proba, (_DRAWS, len(sizes))) - expected
    return Calibration(
        float(np.abs(gaps).sum() / len(right)),
        float(np.abs(luck).sum(axis=1).mean() / len(right)),
        np.where(gaps < 0, -1, 1)[bins] * (right - confidences),
    )
