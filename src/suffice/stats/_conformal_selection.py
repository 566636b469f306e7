"""Selecting likely hits with a bounded false discovery rate: conformal p-values, then Benjamini-Hochberg."""

import numpy as np
from scipy.stats import false_discovery_control

from suffice.stats._arrays import Floats, Integers


def selection_order(null_scores: Floats, scores: Floats, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """Each new row's rank from 1, best first, and how many calibration non-hits are ahead. Ties break at random."""
    both = np.concatenate([null_scores, scores])
    order = np.lexsort((rng.random(len(both)), -both))
    is_new = order >= len(null_scores)
    ranks, ahead = np.empty((2, len(scores)), dtype=np.int64)
    rows = order[is_new] - len(null_scores)
    ranks[rows], ahead[rows] = np.arange(1, len(scores) + 1), np.cumsum(~is_new)[is_new]
    return ranks, ahead


def conformal_p_values(ahead: Integers, calibration_nulls: int, nulls: int, labelled: int) -> Floats:
    """A new row is a non-hit and has a p-value of at most t with a chance of at most t.

    The first factor is the p-value given that the row is a non-hit; the second estimates the share of non-hits, and
    its inverse is not too large on average. If all the non-hits calibrate, this is (1 + ahead) / (labelled + 1).
    """
    return np.asarray((1 + ahead) / (calibration_nulls + 1) * (nulls + 1) / (labelled + 1))


def q_values(p_values: Floats) -> Floats:
    """The lowest false discovery rate at which Benjamini-Hochberg selects each row."""
    return np.asarray(false_discovery_control(p_values)) if len(p_values) else p_values
