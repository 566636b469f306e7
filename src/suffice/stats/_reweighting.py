"""Means under another mix of cases. What no item stands for is bounded, never spread over the rest."""

import math
from dataclasses import dataclass

import numpy as np

from suffice.stats._arrays import Floats, Integers
from suffice.stats._intervals import t_critical_value, wilson_at
from suffice.stats._means import cluster_sums


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


@dataclass(frozen=True)
class Weighting:
    weights: Floats
    """Each item's share of the new mix. They add up to the share that is covered."""
    strata: Integers | None = None
    clusters: Integers | None = None
    cases: float = math.inf
    """The size of the sample from which the mix was estimated."""

    @property
    def uncovered(self) -> float:
        return max(round(1 - float(self.weights.sum()), 12), 0.0)

    @property
    def effective_clusters(self) -> float:
        return effective_size(cluster_sums(self.weights, self.clusters))

    def bounds(self, scores: Floats, limits: tuple[float, float]) -> tuple[float, float]:
        """The mean if every uncovered case and missing score were at the lower limit, and at the upper."""
        missing = np.isnan(scores)
        known = float(self.weights[~missing] @ scores[~missing])
        unknown = self.uncovered + float(self.weights[missing].sum())
        return (known + unknown * limits[0], known + unknown * limits[1]) if unknown else (known, known)

    def interval(self, scores: Floats, limits: tuple[float, float], confidence: float) -> tuple[float, float]:
        """The bounds, widened by sampling error."""
        lower, upper = self.bounds(scores, limits)
        if not math.isfinite(upper - lower) or self.effective_clusters < 2 - 1e-9:
            return limits
        if not math.isfinite(limits[1] - limits[0]):
            half_width = (
                self._critical_value(confidence) * math.sqrt(sum(self.variances(np.nan_to_num(scores)))) or math.inf
            )
            return lower - half_width, upper + half_width
        start, span = limits[0], limits[1] - limits[0]
        shares = (scores - start) / span
        low = self._share_interval(np.nan_to_num(shares, nan=0.0), 0.0, confidence)[0]
        high = self._share_interval(np.nan_to_num(shares, nan=1.0), 1.0, confidence)[1]
        return start + span * low, start + span * high

    def variances(self, scores: Floats) -> tuple[float, float]:
        """Of the weighted sum: from sampling the items, and from estimating the mix."""
        weights = self.weights
        deviations = scores - weights @ scores / weights.sum()
        between = deviations
        if self.strata is not None:
            counts = np.bincount(self.strata)[self.strata]
            between = np.bincount(self.strata, deviations)[self.strata] / counts
        of_mix = float(weights @ between**2) / self.cases
        if self.strata is not None and self.clusters is None:
            # A stratum of one item has no spread of its own, so its distance from the whole stands in.
            within = np.where(
                counts > 1, (deviations - between) ** 2 * counts / np.maximum(counts - 1, 1), deviations**2
            )
            return float(weights**2 @ within), of_mix
        # A heavy unit pulls the mean towards itself, which hides part of its deviation.
        sums, shares = cluster_sums(np.column_stack([weights * deviations, weights / weights.sum()]), self.clusters).T
        return float((sums**2 / (1 - shares)).sum()), of_mix

    def _critical_value(self, confidence: float) -> float:
        return t_critical_value(confidence, self.effective_clusters - 1)

    def _share_interval(self, shares: Floats, fill: float, confidence: float) -> tuple[float, float]:
        """Wilson's interval at the size that the variance implies, with the uncovered cases scoring `fill`."""
        covered = 1 - self.uncovered
        mean = min(max(float(self.weights @ shares) / covered, 0.0), 1.0)
        of_items, of_mix = self.variances(shares)
        of_mix += covered * self.uncovered * (mean - fill) ** 2 / self.cases
        # A small stratum that happens to show no spread must not look certain.
        spread = float(self.weights @ (shares - mean) ** 2) / covered
        of_items = max(of_items, covered**2 * spread / effective_size(self.weights))
        size = covered**2 * mean * (1 - mean) / (of_items + of_mix) if spread > 1e-15 else self.effective_clusters
        low, high = (
            covered * end + self.uncovered * fill for end in wilson_at(mean, size, self._critical_value(confidence))
        )
        return max(low, 0.0), min(high, 1.0)


def stratum_weights(strata: Integers, shares: Floats) -> Floats:
    """Each stratum's share, split evenly among its items."""
    return shares[strata] / np.bincount(strata)[strata]


def domain_odds(source: Floats, target: Floats, seed: int) -> tuple[Floats, Floats]:
    """Each row's log odds of being a target row, from a logistic model that did not see it."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    is_target = np.repeat([0, 1], [len(source), len(target)])
    folds = StratifiedKFold(5, shuffle=True, random_state=seed % 2**32)
    model = LogisticRegression(C=10, max_iter=2000)
    odds = cross_val_predict(model, np.vstack([source, target]), is_target, cv=folds, method="decision_function")
    return odds[: len(source)], odds[len(source) :]
