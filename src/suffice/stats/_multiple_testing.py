"""Comparing every pair of models at once (Romano and Wolf's step-down, as Mogstad, Romano, Shaikh and Wilhelm use it).

Pairs are in the order of `numpy.triu_indices(models, 1)`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from suffice.stats._arrays import Floats, Integers

_DRAWS = 20_000
_MOST_CELLS = 100_000_000
_FEWEST_DRAWS = 4_000


@dataclass(frozen=True)
class AdjustedPValues:
    """Two-sided p-values, adjusted so that the chance of any wrong claim of direction is at most the level."""

    p_values: Floats
    _largest: Floats | None = None
    """Draws of the largest standardised difference, were all models equal."""

    def level_of_each(self, confidence: float) -> float:
        """The two-sided level at which the intervals of all pairs hold together."""
        bonferroni = (1 - confidence) / max(1, int((~np.isnan(self.p_values)).sum()))
        if self._largest is None or (1 - confidence) * len(self._largest) < 20:
            return bonferroni
        level = 2 * special.ndtr(-float(np.quantile(self._largest, confidence, method="higher")))
        return float(np.clip(level, bonferroni, 1 - confidence))


def adjust(p_values: Floats, differences: Floats, covariance: Floats | None, seed: int) -> AdjustedPValues:
    """With the scores' covariance, the adjustment allows for their correlation. Without it, it is Holm's."""
    tested = np.flatnonzero(~np.isnan(p_values))
    order = tested[np.argsort(p_values[tested], kind="stable")]
    raw = p_values[order]
    # Each pair is two one-sided hypotheses, and rejecting one leaves the other in the family.
    steps = raw / 2 * (2 * len(order) - np.arange(len(order)))
    largest, draws = None, min(_DRAWS, _MOST_CELLS // max(1, len(order)))
    if covariance is not None and len(order) > 1 and draws >= _FEWEST_DRAWS:
        first, second = (side[order] for side in np.triu_indices(len(covariance), 1))
        ahead = differences[order] >= 0
        pairs = np.where(ahead, first, second), np.where(ahead, second, first)
        reached, largest = _step_down(-special.ndtri(raw / 2), *pairs, covariance, draws, seed)
        steps = np.clip((reached + 1) / (draws + 1), raw, steps)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(steps))
    return AdjustedPValues(adjusted, largest)


def normal_draws(covariance: Floats, draws: int, seed: int) -> Floats:
    """A row for each model. The covariance may be singular, as it is for identical models."""
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return np.asarray(root @ np.random.default_rng(seed).standard_normal((len(covariance), draws)))


def variance_of_differences(covariance: Floats, first: Integers, second: Integers) -> Floats:
    unpaired = covariance[first, first] + covariance[second, second]
    variance = unpaired - 2 * covariance[first, second]
    return np.where(variance <= 1e-13 * unpaired, 0.0, variance)


def _step_down(
    sizes: Floats, ahead: Integers, behind: Integers, covariance: Floats, draws: int, seed: int
) -> tuple[Floats, Floats]:
    """For each pair, strongest first: how often the largest statistic still in the family reaches its own."""
    spread = np.sqrt(variance_of_differences(covariance, ahead, behind))
    scale = 1 / np.where(spread > 0, spread, np.inf)
    scores = normal_draws(covariance, draws, seed)
    # Single precision halves the work; the unit keeps tiny or huge scores within its range.
    unit = float(spread.max()) or 1.0
    scores, scale = ((scores - scores.mean(axis=0)) / unit).astype(np.float32), (scale * unit).astype(np.float32)
    largest, reached, statistics = (
        np.full(draws, -np.inf, np.float32),
        np.zeros(len(sizes)),
        np.empty(draws, np.float32),
    )

    def include(winner: int, loser: int, factor: float) -> None:
        np.multiply(np.subtract(scores[winner], scores[loser], out=statistics), factor, out=statistics)
        np.maximum(largest, statistics, out=largest)

    pairs = list(zip(ahead.tolist(), behind.tolist(), scale.tolist(), strict=True))
    for winner, loser, factor in pairs:
        include(loser, winner, factor)
    for place, size in reversed(list(enumerate(sizes.tolist()))):
        include(*pairs[place])
        reached[place] = np.count_nonzero(largest >= size)
    return reached, largest.astype(float)


def rank_limits(models: int, advantages: Floats, p_values: Floats, confidence: float) -> tuple[Integers, Integers]:
    """Each model's best and worst plausible rank. `advantages` are positive where a pair's first model is better."""
    first, second = np.triu_indices(models, 1)
    shown = (p_values <= 1 - confidence) & (advantages != 0)
    better = np.where(advantages > 0, first, second)[shown]
    worse = np.where(advantages > 0, second, first)[shown]
    return 1 + np.bincount(worse, minlength=models), models - np.bincount(better, minlength=models)
