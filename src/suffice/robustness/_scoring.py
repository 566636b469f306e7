"""Metrics of a model's answers, and paired changes in them. A failed row always gets the worst answer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import join_names, quoted
from suffice.robustness._adapter import Predictions
from suffice.stats import _metrics as metrics
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._means import Estimate, mean_estimate
from suffice.stats._paired import Differences, PairedScores, compare
from suffice.tables._columns import label_key

LOSSES = ("log-loss", "brier", "mae", "rmse", "cost")
FOR_MEASUREMENTS = ("mae", "rmse")
FOR_CLASSES = ("accuracy", "f1", "auc", "log-loss", "brier", "cost")
_SUREST = 1e-15


@dataclass(frozen=True)
class MetricValue:
    estimate: Estimate
    contributions: Floats
    """One for each row, kept or not. Their mean is the metric, and varies as it does."""


@dataclass(frozen=True)
class PairedDrop:
    """How much worse a metric got. Positive is worse, also for losses."""

    _paired: Differences

    @property
    def value(self) -> float:
        return float(self._paired.values[0]) + 0.0

    def interval(self, confidence: float) -> tuple[float, float]:
        low, high = self._paired.limits(1 - confidence)
        return float(low[0]), float(high[0])


@dataclass(frozen=True)
class Scorer:
    metric: str
    labels: int
    target_range: tuple[float, float]
    costs: Floats
    """The price of an error on each label."""
    clusters: Integers | None = None

    @classmethod
    def of(cls, name: str, labels: tuple[Any, ...], truth: Floats, miss_cost: Mapping[str, float] | None) -> "Scorer":
        return cls(name, len(labels), (float(truth.min()), float(truth.max())), label_costs(labels, miss_cost))

    @property
    def is_loss(self) -> bool:
        return self.metric in LOSSES

    @property
    def name(self) -> str:
        return self.metric

    @property
    def most(self) -> float | None:
        return self.upper_bound

    @property
    def upper_bound(self) -> float | None:
        """The top of the metric's range, if it has one."""
        if self.metric == "cost":
            return float(self.costs.max()) or 1.0
        if self.metric == "brier":
            return 1.0 if self.labels == 2 else 2.0
        return None if self.is_loss else 1.0

    @property
    def is_bounded_mean(self) -> bool:
        return self.metric in ("accuracy", "brier", "cost")

    def on(self, rows: Any) -> "Scorer":
        """For some of the rows."""
        kept = None if self.clusters is None else np.unique(self.clusters[rows], return_inverse=True)[1]
        return replace(self, clusters=kept)

    def covering(self, answers: Sequence[Predictions]) -> "Scorer":
        """With a range that holds these predictions too, so that failing is never better than giving one of them."""
        if self.labels:
            return self
        values = np.concatenate(
            [self.target_range, *(predictions.values[~predictions.failed] for predictions in answers)]
        )
        low, high = float(values.min()), float(values.max())
        return replace(self, target_range=(low, high if high > low else low + max(abs(low), 1)))

    def per_row(self, answers: Predictions, truth: Floats) -> Floats:
        """Each row's own score: for F1 and AUC whether it is right, and for RMSE its squared error."""
        if not self.labels:
            farthest = np.maximum(truth - self.target_range[0], self.target_range[1] - truth)
            errors = np.where(answers.failed, farthest, np.abs(answers.values - truth))
            return errors * errors if self.metric == "rmse" else errors
        if self.metric in ("log-loss", "brier"):
            assert answers.scores is not None
            proba = answers.scores[np.arange(len(truth)), truth.astype(int)]
            if self.metric == "log-loss":
                return np.asarray(-np.log(np.clip(np.nan_to_num(proba), _SUREST, 1)))
            squares = np.nan_to_num((answers.scores**2).sum(axis=1) - 2 * proba + 1, nan=2.0)
            return np.asarray(np.clip(squares, 0, 2) / (2 if self.labels == 2 else 1))
        right: Floats = (answers.values == truth).astype(float)
        return (1 - right) * self.costs[truth.astype(int)] if self.metric == "cost" else right

    def score(
        self, answers: Predictions, truth: Floats, kept: Booleans | None = None, clean: Predictions | None = None
    ) -> MetricValue:
        """`clean` holds the same rows' answers before they were perturbed."""
        if self.metric == "f1":
            answers = self._mistaken(answers, truth, clean or answers)
        if kept is not None:
            contributions = np.full(len(truth), np.nan)
            if not kept.any():
                return MetricValue(Estimate(math.nan), contributions)
            part = self.on(kept).score(answers.take(kept), truth[kept])
            contributions[:] = value = part.estimate.value
            contributions[kept] += (part.contributions - value) / kept.mean()
            return MetricValue(part.estimate, contributions)
        values = self.per_row(answers, truth)
        if self.metric == "rmse":
            estimate = metrics.rmse_estimate(values, self.clusters)
            return MetricValue(estimate, metrics.rmse_influence(values[:, None])[:, 0] + estimate.value)
        if self.metric in ("f1", "auc"):
            return self._over_labels(answers, truth)
        return MetricValue(mean_estimate(values, self.clusters, most=self.upper_bound), values)

    def change(self, before: Floats, after: Floats) -> PairedDrop:
        """From two sets of contributions on the same rows."""
        both = np.column_stack([after, before] if self.is_loss else [before, after])
        if np.isnan(both).any():
            return PairedDrop(Differences(*[np.full(1, np.nan)] * 5))
        max_cost = (self.upper_bound or 0.0) if self.metric == "cost" else 0.0
        columns = PairedScores(
            both.mean(axis=0), both, self.clusters, self.upper_bound == 1 and not max_cost, max_cost=max_cost
        )
        paired = compare(columns, np.array([0]), np.array([1]), seed=0)
        # Answers that are the same on every row leave nothing to estimate a spread from, and none to fear.
        is_same = np.isnan(paired.errors[0]) and columns.units > 1 and np.array_equal(before, after)
        return PairedDrop(replace(paired, errors=np.array([np.ptp(before) / columns.units])) if is_same else paired)

    def _mistaken(self, answers: Predictions, truth: Floats, clean: Predictions) -> Predictions:
        """Failures as wrong labels. A row that was wrong already keeps its label, or failing would raise precision."""
        other = (truth + 1) % self.labels if self.labels > 1 else -1
        wrong = np.where(clean.failed | (clean.values == truth), other, clean.values)
        return Predictions(np.where(answers.failed, wrong, answers.values))

    def _over_labels(self, answers: Predictions, truth: Floats) -> MetricValue:
        if self.metric == "f1":
            classes = answers.values[:, None]
            value, influence = (
                metrics.f1(truth, classes, self.labels),
                metrics.f1_influence(truth, classes, self.labels),
            )
        elif np.ptp(truth) == 0:
            return MetricValue(Estimate(math.nan), np.full(len(truth), np.nan))
        else:
            given = answers.values if answers.scores is None else answers.scores[:, 1]
            scores = np.where(answers.failed, np.where(truth == 1, -np.inf, np.inf), given)[:, None]
            value, influence = metrics.auc(truth, scores), metrics.auc_influence(truth, scores)
        estimate = metrics.label_estimate(
            self.metric, float(value[0]), influence[:, 0], truth, self.labels, self.clusters
        )
        return MetricValue(estimate, influence[:, 0] + estimate.value)


def label_costs(labels: tuple[Any, ...], miss_cost: Mapping[str, float] | None) -> Floats:
    keys, costs = list(map(label_key, labels)), np.ones(len(labels))
    for label, cost in (miss_cost or {}).items():
        if label_key(label) not in keys:
            raise InputError(
                f"--miss-cost: there is no label {quoted(label)}. There are: {join_names(labels) or 'none'}."
            )
        costs[keys.index(label_key(label))] = cost
    return costs
