"""Everything that is measured of one model under one condition, as statistics with an interval at any confidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from suffice._core._result import IntervalAt
from suffice.robustness._adapter import Predictions
from suffice.robustness._context import EvaluationContext
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Sample
from suffice.robustness._scoring import MetricValue, Scorer
from suffice.stats._arrays import Booleans, Floats, Integers, finite_or_none
from suffice.stats._calibration import Calibration, calibration_of
from suffice.stats._confidence_sequences import anytime_interval
from suffice.stats._means import Estimate, mean_estimate

_SHARE_FOR_STOPPING = 0.2
"""In tiers, this much of the error rate pays for stopping early, and the rest for the interval on all rows."""


class Statistic(Protocol):
    @property
    def value(self) -> float: ...

    def interval(self, confidence: float) -> tuple[float, float]: ...


@dataclass(frozen=True)
class Screened:
    """A mean over the rows that tiers got to."""

    values: NDArray[np.float32] | Booleans
    lower_bound: float
    upper_bound: float

    @property
    def value(self) -> float:
        return float(self.values.mean(dtype=float))

    def interval(self, confidence: float) -> tuple[float, float]:
        stricter = 1 - (1 - confidence) * _SHARE_FOR_STOPPING
        return anytime_interval(self.values.astype(float), stricter, self.lower_bound, self.upper_bound)


@dataclass(frozen=True)
class LastTier:
    figure: Statistic

    @property
    def value(self) -> float:
        return self.figure.value

    def interval(self, confidence: float) -> tuple[float, float]:
        return self.figure.interval(1 - (1 - confidence) * (1 - _SHARE_FOR_STOPPING))


@dataclass(frozen=True)
class Biased:
    """A figure that may lie up to `above` over the truth, or `below` under it, on average."""

    figure: Statistic
    above: float
    below: float = 0.0
    lower_bound: float = -math.inf

    @property
    def value(self) -> float:
        return self.figure.value

    def interval(self, confidence: float) -> tuple[float, float]:
        low, high = self.figure.interval(confidence)
        return max(low - self.above, self.lower_bound), high + self.below


@dataclass(frozen=True)
class Pooled:
    """The least, greatest or weighted mean of some figures, from intervals that hold for all of them at once."""

    figures: Sequence[Statistic]
    how: str
    weights: Sequence[float] | None = None

    def _of(self, values: Sequence[float]) -> float:
        if not values:
            return math.nan
        return float(np.average(values, weights=self.weights) if self.how == "mean" else getattr(np, self.how)(values))

    @property
    def value(self) -> float:
        return self._of([figure.value for figure in self.figures])

    def interval(self, confidence: float) -> tuple[float, float]:
        ends = [figure.interval(1 - (1 - confidence) / len(self.figures)) for figure in self.figures]
        return self._of([low for low, _ in ends]), self._of([high for _, high in ends])


def ends_of(figure: Statistic | None, confidence: float) -> tuple[float | None, float | None, float | None]:
    """The value and its limits."""
    low, high = (math.nan, math.nan) if figure is None else figure.interval(confidence)
    return finite_or_none(figure.value if figure else None), finite_or_none(low), finite_or_none(high)


def status_of(drop: Statistic, max_drop: float, confidence: float) -> str:
    low, high = drop.interval(confidence)
    return "broken" if low > max_drop else "holds" if high <= max_drop else "open"


@dataclass(frozen=True)
class Constant:
    value: float

    def interval(self, confidence: float) -> tuple[float, float]:
        return self.value, self.value


@dataclass(frozen=True)
class UnpairedDifference:
    """Of two figures that cannot be paired, and may depend on one another in any way."""

    first: Statistic
    second: Statistic

    @property
    def value(self) -> float:
        return self.first.value - self.second.value

    def interval(self, confidence: float) -> tuple[float, float]:
        first, second = (figure.interval((1 + confidence) / 2) for figure in (self.first, self.second))
        return first[0] - second[1], first[1] - second[0]


def possible_statuses(drop: IntervalAt, max_drop: float, confidence: float) -> set[str]:
    """For gates: 'open' says only that nothing was shown, so either answer remains."""
    low, high = drop(confidence)
    return {"broken"} if low > max_drop else {"holds"} if high <= max_drop else {"broken", "holds"}


@dataclass(frozen=True)
class Measurement:
    rows: int
    values: Mapping[str, Statistic]
    drops: Mapping[str, Statistic]
    rates: Mapping[str, Statistic]
    """By the name of their field in the result."""
    perfect_calibration: float | None = None
    outcome: Floats | None = None
    """For each row: 1 if it is right, or the size of its error. NaN where it was not scored."""
    contributions: Mapping[str, Floats] = field(default_factory=dict)
    row_scores: Floats | None = None
    """Each row's own score on the main metric."""
    biases: Mapping[str, float] = field(default_factory=dict)
    """Of each metric's estimate, as for macro F1 with many classes."""

    def in_last_tier(self) -> "Measurement":
        values, drops, rates = (
            {n: LastTier(f) for n, f in statistics.items()} for statistics in (self.values, self.drops, self.rates)
        )
        return replace(self, values=values, drops=drops, rates=rates)

    def without_limits(self, scorer: Scorer, *, only_worse: bool) -> "Measurement":
        """With a metric's intervals left open on both sides, or only on the side of harm."""
        name, better = scorer.name, 0.0 if only_worse else math.inf
        above, below = (better, math.inf) if scorer.is_loss else (math.inf, better)
        return replace(
            self,
            values={**self.values, name: Biased(self.values[name], above, below)},
            drops={**self.drops, name: Biased(self.drops[name], better, math.inf)},
        )

    def light(self) -> "Measurement":
        """Without what it holds for each row."""
        return replace(self, outcome=None, contributions={}, row_scores=None)


@dataclass(frozen=True)
class CleanBaseline:
    """One model's clean results, to measure others against."""

    context: EvaluationContext
    within: float
    are_probabilities: bool
    clean_answers: Predictions
    clean: Measurement | None = None

    @classmethod
    def of(cls, context: EvaluationContext, predictor: Predictor, within: float) -> "CleanBaseline":
        # A baseline travels to other processes, and needs neither the data nor the models there.
        baseline = cls(replace(context, predictors=()), within, predictor.adapter.are_probabilities, predictor.clean)
        return replace(baseline, clean=baseline.on_all_rows(predictor.clean, context.dataset.clean))

    def on_all_rows(self, answers: Predictions, sample: Sample, *, is_brief: bool = False) -> Measurement:
        context, kept = self.context, slice(None) if sample.kept is None else sample.kept
        scorers = context.scorers[:1] if is_brief else context.scorers
        scored = {
            scorer.name: scorer.score(answers, sample.truth, sample.kept, self.clean_answers) for scorer in scorers
        }
        drops = {scorer.name: self._drop(scorer, scored[scorer.name]) for scorer in scorers}
        rates: dict[str, Statistic] = {
            name: mean_estimate(events[among].astype(float), context.scorer.on(among).clusters, upper_bound=1.0)
            for name, (events, among) in self._events(answers, sample.truth, sample.kept).items()
            if among.any() and (name == "failed_rate" or not is_brief)
        }
        contributions, perfect = {name: metric_value.contributions for name, metric_value in scored.items()}, None
        is_calibrated = self.are_probabilities and sample.has_target and not is_brief
        if is_calibrated and (answered := _among(~answers.failed, sample.kept)).any():
            calibration = _calibration(answers.take(answered), sample.truth[answered])
            contributions["calibration"], perfect = _on_all_rows(calibration, answered), calibration.if_perfect
            rates |= self._calibration_rates(contributions["calibration"], perfect)
        outcome = np.full(len(sample), np.nan)
        outcome[kept] = self.outcome(answers, sample.truth)[kept]
        values = {name: metric_value.estimate for name, metric_value in scored.items()}
        row_scores = context.scorer.per_row(answers, sample.truth)
        rows, biases = int((~np.isnan(outcome)).sum()), {name: estimate.bias for name, estimate in values.items()}
        return Measurement(rows, values, drops, rates, perfect, outcome, contributions, row_scores, biases)

    def on_first_rows(self, answers: Predictions, truth: Floats, positions: Integers) -> Measurement:
        """For tiers: `positions` are the rows so far, in the random order in which they were taken."""
        assert self.clean is not None
        values, drops = {}, {}
        for scorer in self.context.scorers:
            now, bound = scorer.per_row(answers, truth), scorer.upper_bound or 1.0
            gaps = now - self.clean.contributions[scorer.name][positions]
            values[scorer.name] = Screened(now.astype(np.float32), 0, bound)
            drops[scorer.name] = Screened((gaps if scorer.is_loss else -gaps).astype(np.float32), -bound, bound)
        events = self._events(answers, truth, None)
        rates = {name: Screened(happened[among], 0, 1) for name, (happened, among) in events.items() if among.any()}
        outcome = np.full(self.clean.rows, np.nan)
        outcome[positions] = self.outcome(answers, truth)
        return Measurement(len(positions), values, drops, rates, outcome=outcome)

    def outcome(self, answers: Predictions, truth: Floats) -> Floats:
        if self.context.scorer.labels:
            return np.asarray(answers.values == truth, dtype=float)
        return np.where(answers.failed, np.inf, np.abs(answers.values - truth))

    def _drop(self, scorer: Scorer, now: MetricValue) -> Statistic:
        if self.clean is None:
            return scorer.change(now.contributions, now.contributions)
        biases = self.clean.biases[scorer.name], now.estimate.bias
        paired = scorer.change(self.clean.contributions[scorer.name], now.contributions, biases)
        if not math.isnan(paired.value):
            return paired
        # A user's statistic can have a value and no estimate of its variance.
        rise = now.estimate.value - self.clean.values[scorer.name].value
        return Estimate(rise if scorer.is_loss else -rise)

    def _events(
        self, answers: Predictions, truth: Floats, kept: Booleans | None
    ) -> dict[str, tuple[Booleans, Booleans]]:
        """Each rate's events, and the rows that it is counted among."""
        everyone, outcome = _among(np.ones(len(truth), dtype=bool), kept), self.outcome(answers, truth)
        wrong = outcome == 0 if self.context.scorer.labels else outcome > self.within
        events = {"failed_rate": (answers.failed, everyone), "error_rate": (wrong, everyone)}
        if self.context.scorer.labels == 2 and self.context.dataset.clean.has_target:
            events |= {
                "miss_rate": (wrong, everyone & (truth == 1)),
                "false_alarm_rate": (wrong, everyone & (truth == 0)),
            }
        return events

    def _calibration_rates(self, contributions: Floats, perfect: float) -> dict[str, Statistic]:
        clusters = self.context.scorer.clusters
        rates: dict[str, Statistic] = {
            "calibration_error": Biased(mean_estimate(contributions, clusters), perfect, lower_bound=0)
        }
        if self.clean and self.clean.perfect_calibration is not None:
            rise = mean_estimate(contributions - self.clean.contributions["calibration"], clusters)
            rates["calibration_rise"] = Biased(rise, perfect, self.clean.perfect_calibration)
        return rates


def _among(rows: Booleans, kept: Booleans | None) -> Booleans:
    return rows if kept is None else rows & kept


def _calibration(answers: Predictions, truth: Floats) -> Calibration:
    """Of the most likely label's probability, whichever label the threshold picks."""
    assert answers.scores is not None
    likeliest = answers.scores.argmax(axis=1) if answers.scores.shape[1] > 1 else answers.values
    return calibration_of(answers.scores.max(axis=1), likeliest == truth)


def _on_all_rows(calibration: Calibration, answered: Booleans) -> Floats:
    contributions = np.full(len(answered), calibration.error)
    contributions[answered] += (calibration.contributions - calibration.error) / answered.mean()
    return contributions
