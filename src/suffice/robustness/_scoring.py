"""A metric of a model's answers, and paired changes in it. A failed row always gets the worst answer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice.robustness._adapter import Predictions
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._means import Estimate, mean_estimate
from suffice.stats._metrics import COST, SUREST, Metric, Target, get_metric
from suffice.stats._paired import Differences, PairedScores, compare
from suffice.tables._labels import UNKNOWN, label_costs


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
    """A `Metric`, with what it takes to score failed rows and to tell the independent units."""

    metric: Metric
    label_values: tuple[Any, ...]
    target_range: tuple[float, float]
    costs: Floats
    """The price of an error on each label."""
    clusters: Integers | None = None
    is_graded: bool = False
    """Whether it is the mean of the grades that a user's scorer gave."""

    @classmethod
    def of(
        cls,
        metric: Metric | str,
        labels: tuple[Any, ...],
        truth: Floats,
        miss_cost: Mapping[str, float] | None,
        clusters: Integers | None = None,
    ) -> "Scorer":
        metric = get_metric(metric) if isinstance(metric, str) else metric
        return cls(metric, labels, (float(truth.min()), float(truth.max())), label_costs(labels, miss_cost), clusters)

    @property
    def name(self) -> str:
        return self.metric.name

    @property
    def labels(self) -> int:
        return len(self.label_values)

    @property
    def is_loss(self) -> bool:
        return self.metric.is_loss

    @property
    def is_share(self) -> bool:
        """Whether it reads as a percentage."""
        return self.metric.is_share and not self.is_loss

    @property
    def upper_bound(self) -> float | None:
        """The top of the metric's range, if it has one."""
        return self.metric.upper_bound(self._target(np.empty(0)))

    @property
    def is_bounded_mean(self) -> bool:
        return self.metric.is_mean and self.upper_bound is not None

    def on(self, rows: Any) -> "Scorer":
        """For some of the rows."""
        kept = None if self.clusters is None else np.unique(self.clusters[rows], return_inverse=True)[1]
        return replace(self, clusters=kept)

    def covering(self, answers: Sequence[Predictions]) -> "Scorer":
        """With a range that holds these predictions too, so that failing is never better than giving one of them."""
        if self.labels:
            return self
        values = np.concatenate([self.target_range, *(given.values[~given.failed] for given in answers)])
        low, high = float(values.min()), float(values.max())
        return replace(self, target_range=(low, high if high > low else low + max(abs(low), 1)))

    def per_row(self, answers: Predictions, truth: Floats) -> Floats:
        """Each row's score: for RMSE its squared error, and for a statistic such as F1 whether it is right."""
        classes = np.where(answers.failed, UNKNOWN, answers.values)[:, None]
        return self.metric.item_values(self._target(truth), self._predicted(answers, truth, answers), classes)[:, 0]

    def mean_of(self, row_scores: Floats) -> Estimate:
        """From values of `per_row`."""
        if self.metric.is_itemwise:
            return self.metric.estimate(self._target(np.empty(0)), row_scores, self.clusters)
        return mean_estimate(row_scores, self.clusters, upper_bound=1.0 if self.labels else None)

    def value(self, answers: Predictions, truth: Floats) -> float:
        """Without an interval. Unlike `score`, it passes on the error of a user's function."""
        target = self._target(truth)
        return float(self.metric.score(target, self.metric.inputs(target, self._predicted(answers, truth, answers)))[0])

    def score(
        self, answers: Predictions, truth: Floats, kept: Booleans | None = None, clean: Predictions | None = None
    ) -> MetricValue:
        """`clean` holds the same rows' answers before they were perturbed."""
        predicted = self._predicted(answers, truth, clean or answers)
        if kept is None:
            return self._score(predicted, truth)
        part = self.on(kept)._score(predicted[kept], truth[kept])
        contributions = np.full(len(truth), part.estimate.value)
        contributions[kept] += (part.contributions - part.estimate.value) / kept.mean()
        return MetricValue(part.estimate, contributions)

    def change(self, before: Floats, after: Floats, biases: Sequence[float] = (0.0, 0.0)) -> PairedDrop:
        """From two sets of contributions on the same rows, and the bias of the estimate from each."""
        both = np.column_stack([after, before] if self.is_loss else [before, after])
        if np.isnan(both).any():
            unknown = np.full(1, np.nan)
            return PairedDrop(Differences(unknown, unknown, unknown, unknown, unknown))
        max_cost = (self.upper_bound or 0.0) if self.name == COST.name else 0.0
        is_share = self.upper_bound == 1 and not max_cost
        bias = np.array(biases[::-1] if self.is_loss else biases)
        columns = PairedScores(both.mean(axis=0), both, self.clusters, is_share, max_cost=max_cost, bias=bias)
        paired = compare(columns, np.array([0]), np.array([1]), seed=0)
        # Answers that are the same on every row leave nothing to estimate a spread from, and none to fear.
        is_same = np.isnan(paired.stderrs[0]) and columns.units > 1 and np.array_equal(before, after)
        return PairedDrop(replace(paired, stderrs=np.array([np.ptp(before) / columns.units])) if is_same else paired)

    def _target(self, truth: Floats) -> Target:
        return Target(truth, self.label_values, self.costs)

    def _score(self, predicted: Floats, truth: Floats) -> MetricValue:
        metric, target = self.metric, self._target(truth)
        unknown = MetricValue(Estimate(math.nan), np.full(len(truth), np.nan))
        if not len(truth) or (metric.needs_scores and not metric.is_itemwise and np.ptp(truth) == 0):
            return unknown
        inputs = metric.inputs(target, predicted)
        try:
            contributions = metric.contributions(target, inputs, self.clusters)[:, 0]
        except InputError:  # A user's statistic, such as a correlation, can be undefined under a fault.
            return unknown
        return MetricValue(metric.estimate(target, inputs[:, 0], self.clusters, contributions), contributions)

    def _predicted(self, answers: Predictions, truth: Floats, clean: Predictions) -> Floats:
        """What the metric needs, as one column, with the worst answer in each failed row."""
        if self.is_graded:
            return np.zeros((len(truth), 1)) if answers.scores is None else np.nan_to_num(answers.scores)
        if self.metric.needs_scores:
            return self._scores(answers, truth)[:, None]
        values, failed = answers.values.copy(), answers.failed
        if self.metric.function and self.labels:
            failed |= values == UNKNOWN  # The function is given labels, and this is none.
        if failed.any():
            values[failed] = self._worst_values(truth[failed], clean.values[failed])
        return values[:, None]

    def _worst_values(self, truth: Floats, clean: Floats) -> Floats:
        metric, (low, high) = self.metric, self.target_range
        if metric.function and metric.is_itemwise:
            # A user's costs may be lopsided, so each candidate is tried.
            candidates = np.arange(self.labels, dtype=float) if self.labels else np.array([low, high])
            values = metric.item_values(self._target(truth), np.tile(candidates, (len(truth), 1)))
            return np.asarray(candidates[(values if self.is_loss else -values).argmax(axis=1)])
        if not self.labels:
            return np.where(truth - low > high - truth, low, high)
        if metric.is_itemwise or self.labels == 1:
            return np.full(len(truth), float(UNKNOWN))
        # A row that was wrong already keeps its label, or failing would raise precision.
        was_wrong = ~np.isnan(clean) & (clean != truth) & ((clean != UNKNOWN) | (metric.function is None))
        return np.where(was_wrong, clean, (truth + 1) % self.labels)

    def _scores(self, answers: Predictions, truth: Floats) -> Floats:
        """Rows by labels. Of two labels, a user's function and a ranking get only the positive one's."""
        failed, is_built_in = answers.failed, self.metric.function is None
        scores = np.zeros((len(truth), self.labels)) if answers.scores is None else answers.scores.copy()
        if failed.any():
            lowest, highest = scores[~failed].min(initial=SUREST), scores[~failed].max(initial=1 - SUREST)
            if is_built_in:
                lowest, highest = (-np.inf, np.inf) if self.metric.needs == "scores" else (0.0, 1.0)
            scores[failed] = lowest
            scores[failed, (truth[failed].astype(int) + 1) % self.labels] = highest
        is_whole = self.labels != 2 or (is_built_in and self.metric.needs == "probabilities")
        return scores if is_whole else scores[:, 1]
