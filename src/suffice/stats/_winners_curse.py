"""The best model's score, allowing for its having been picked as the best (Andrews, Kitagawa and McCloskey 2024)."""

import math

import numpy as np
from scipy import special

from suffice.stats._arrays import Floats
from suffice.stats._multiple_testing import normal_draws

_DRAWS = 10_000
_FAR = 1e6


def corrected_winner(
    scores: Floats, covariance: Floats, confidence: float, seed: int, *, step: float = 0.0, hybrid: bool = True
) -> tuple[float, float, float]:
    """A median-unbiased estimate and its limits. `step` is the spacing of discrete scores, which softens ties."""
    winner = int(np.argmax(scores))
    score, spread = float(scores[winner]), math.sqrt(covariance[winner, winner])
    if not spread > 0:
        return math.nan, math.nan, math.nan
    slack = 1 - covariance[winner] / spread**2
    bounds = (scores - score - step / 2) / np.where(np.abs(slack) > 1e-9, slack, np.nan) / spread
    lowest, highest = bounds[slack > 1e-9].max(initial=-np.inf), bounds[slack < -1e-9].min(initial=np.inf)
    lowest, highest = min(lowest, -1e-6), max(highest, 1e-6)
    level, half_width = 1 - confidence, _FAR
    if hybrid:
        half_width = _simultaneous_critical_value(covariance, level / 10, seed)
        level = 0.9 * level / (1 - level / 10)

    def mean_at(share: float) -> float:
        """By bisection: importing scipy.optimize would cost more than all of `rank`'s arithmetic."""
        least, most = -half_width, half_width
        while most - least > 1e-9:
            mean = (least + most) / 2
            below = _truncated_cdf(-mean, max(lowest - mean, -half_width), min(highest - mean, half_width))
            least, most = (mean, most) if below > share else (least, mean)
        return least

    estimate, low, high = (score + spread * mean_at(share) for share in (0.5, 1 - level / 2, level / 2))
    return estimate, low, high


def selection_bias(scores: Floats, covariance: Floats, seed: int) -> float:
    """How far the best observed score lies above that model's truth, on average, among models like these.

    The median-unbiased estimate has a huge error in a near tie, so this is a parametric bootstrap. Observed scores lie
    further apart than true ones, and are first drawn together by the share of their spread that noise explains.
    """
    draws = normal_draws(covariance, _DRAWS, seed)
    draws -= draws.mean(axis=1, keepdims=True)
    gaps, stderrs = scores - scores.mean(), np.sqrt(np.diag(covariance))
    noise, spread = float(draws.var(axis=0).mean()), float((gaps**2).mean())
    truths = gaps * math.sqrt(1 - noise / spread) if spread > noise else 0 * gaps
    winners = (truths[:, None] + draws).argmax(axis=0)
    # In standard errors, so that a noisy rival's luck is not taken from a precise winner.
    luck = draws[winners, np.arange(_DRAWS)] / np.where(stderrs > 0, stderrs, np.inf)[winners]
    return max(0.0, float(luck.mean() * stderrs[scores.argmax()]))


def inflation_if_tied(covariance: Floats, seed: int) -> float:
    """How far the best observed score lies above the truth, on average, if these models are truly equal."""
    draws = normal_draws(covariance, _DRAWS, seed)
    return float((draws.max(axis=0) - draws.mean(axis=0)).mean())


def _simultaneous_critical_value(covariance: Floats, level: float, seed: int) -> float:
    spreads = np.sqrt(np.diag(covariance))
    bonferroni = float(-special.ndtri(level / 2 / len(spreads)))
    if level * _DRAWS < 20:
        return bonferroni
    sizes = np.abs(normal_draws(covariance, _DRAWS, seed)[spreads > 0]) / spreads[spreads > 0, None]
    return min(bonferroni, float(np.quantile(sizes.max(axis=0), 1 - level)))


def _truncated_cdf(value: float, start: float, end: float) -> float:
    if start > 0:  # The far tail has its precision on the left.
        return 1 - _truncated_cdf(-value, -end, -start)
    low, at, high = special.log_ndtr([start, value, end])
    return float(math.exp(at - high) * math.expm1(low - at) / math.expm1(low - high))
