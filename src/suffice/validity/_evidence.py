"""For gates: what sampling error leaves open about orders of models and counts of detections."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from suffice._base._findings import Finding
from suffice._core._result import IntervalAt
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._intervals import t_critical_value
from suffice.stats._means import covariance_of_means

SettledAt = Callable[[float], Booleans]
"""Whether each row's model is shown to beat each column's. All pairs hold together at the given confidence."""
ConfidenceSet = Callable[[float], Collection[str]]
RESULTS_INCOMPLETE = Finding(
    "results-incomplete", "Missing scores may not be missing at random, which no interval allows for.", "warning"
)


def settled_pairs(merits: Floats, clusters: Integers | None) -> SettledAt:
    """Paired t-tests on items by models, with Bonferroni's correction. Higher is better."""
    covariance, df = covariance_of_means(merits, clusters)
    variances, means = np.diag(covariance), merits.mean(axis=0)
    # Two more items, one for each model, keep a handful of equal differences from looking certain.
    unseen = 2 * (np.ptp(merits) / len(merits)) ** 2
    stderr = np.sqrt(np.maximum(variances[:, None] + variances - 2 * covariance, 0) + unseen)
    pairs = max(1, len(means) * (len(means) - 1) // 2)
    return lambda confidence: means[:, None] - means > t_critical_value(1 - (1 - confidence) / pairs, df) * stderr


def rank_interval(settled: SettledAt, model: int) -> IntervalAt:
    def interval(confidence: float) -> tuple[float, float]:
        beats = settled(confidence)
        return 1 + float(beats[:, model].sum()), len(beats) - float(beats[model].sum())

    return interval


def could_stand_at(settled: SettledAt, names: Sequence[str], place: int) -> ConfidenceSet:
    """The models that could truly hold this place, counted from 0."""

    def members(confidence: float) -> list[str]:
        beats = settled(confidence)
        fits = (beats.sum(axis=0) <= place) & (place < len(names) - beats.sum(axis=1))
        return [names[model] for model in np.flatnonzero(fits).tolist()]

    return members


@dataclass(frozen=True)
class OrderChange:
    """Two orders of the same models. A pair that either leaves unsettled may have swapped or not."""

    first: SettledAt
    second: SettledAt

    def swaps(self, confidence: float) -> tuple[float, float]:
        first, second = self._both(confidence)
        return float((first & second.T).sum()), len(first) * (len(first) - 1) / 2 - float((first & second).sum())

    def any_swap(self, confidence: float) -> tuple[float, float]:
        fewest, most = self.swaps(confidence)
        return float(fewest > 0), float(most > 0)

    def kendall_tau(self, confidence: float) -> tuple[float, float]:
        fewest, most = self.swaps(confidence)
        models = len(self.first(confidence))
        return 1 - 4 * most / (models * (models - 1)), 1 - 4 * fewest / (models * (models - 1))

    def leader_stays(self, confidence: float) -> tuple[float, float]:
        first, second = self._both(confidence)
        could_lead_both = ~(first | second).any(axis=0)
        return float(((first & second).sum(axis=1) == len(first) - 1).any()), float(could_lead_both.any())

    def leader_changes(self, confidence: float) -> tuple[float, float]:
        low, high = self.leader_stays(confidence)
        return 1 - high, 1 - low

    def _both(self, confidence: float) -> tuple[Booleans, Booleans]:
        each = 1 - (1 - confidence) / 2
        return self.first(each), self.second(each)


def between(low: float, high: float) -> IntervalAt:
    """The same at every confidence."""
    return lambda _: (low, high)
