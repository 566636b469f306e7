"""One perturbation at one severity, put to every model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from suffice.robustness._adapter import Predictions
from suffice.robustness._bench import EvaluationContext
from suffice.robustness._catalogue.base import Applied, Perturbation
from suffice.robustness._drift import DriftCheck
from suffice.robustness._predict import Predictor, Usage
from suffice.robustness._sample import Sample, cells_at
from suffice.robustness._stress.checkpoint import Checkpoint
from suffice.robustness._stress.measure import CleanBaseline, Measured
from suffice.stats._arrays import Integers

FIRST_TIER = 500
_DRIFT_LEVEL = 0.01
_FEWEST_HIT = 30
_FEWEST_OF_A_LABEL = 10


@dataclass(frozen=True)
class Trial:
    perturbation: Perturbation
    severity: float
    column: str | None = None
    """For the trials that look for the worst columns."""

    @property
    def name(self) -> str:
        return f"{self.perturbation.name}@{self.severity:g}"

    def applied(self, bench: EvaluationContext) -> Applied:
        return self.perturbation.apply(bench.dataset.clean, self.severity, bench.rng(self.perturbation.name))


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    realised: float
    noticed: bool | None
    changes_inputs: bool
    stopped_early: bool
    measured: tuple[Measured, ...]
    usage: tuple[Usage, ...]


@dataclass(frozen=True)
class EarlyStopping:
    """A trial stops once no interval, at this confidence, holds a number that some decision turns on."""

    confidence: float
    drop_limits: Sequence[float]
    other_limits: Sequence[float]
    may_stop: bool = True
    most_rows: float = math.inf
    """For a first screen: stop here even if a question is open."""

    def are_settled(self, models: Sequence[Measured], metric: str) -> bool:
        return all(self._is_settled(own, metric) for own in models)

    def _is_settled(self, measured: Measured, metric: str) -> bool:
        watched = [(measured.drops[metric], self.drop_limits)]
        if self.other_limits:
            watched += [(own, self.other_limits) for own in (*measured.values.values(), *measured.drops.values())]
        intervals = ((figure.interval(self.confidence), limits) for figure, limits in watched)
        return not any(low <= limit <= high for (low, high), limits in intervals for limit in limits)


@dataclass(frozen=True)
class TrialRunner:
    """All that a worker needs."""

    bench: EvaluationContext
    gauges: tuple[CleanBaseline, ...]
    order: Integers
    """The rows in random order."""
    drift: DriftCheck | None
    batch: int
    tiers: EarlyStopping | None = None
    checkpoint: Checkpoint | None = None

    def run_all(self, trials: Sequence[Trial]) -> list[TrialResult]:
        return list(map(self.run, trials))

    def run(self, trial: Trial) -> TrialResult:
        applied = trial.applied(self.bench)
        sample, predictors = applied.sample, [replace(own, usage=Usage()) for own in self.bench.predictors]
        has_tiers = self.tiers is not None and sample.inputs_changed and sample.kept is None
        if has_tiers and self.tiers and self.tiers.may_stop:
            answers, screened = self._in_tiers(predictors, sample, self.tiers)
        else:
            answers, screened = [self._answer(own, sample, np.arange(len(sample))) for own in predictors], None
        measured = screened or [
            gauge.on_all_rows(own, sample, is_brief=trial.column is not None)
            for gauge, own in zip(self.gauges, answers, strict=True)
        ]
        if has_tiers and not screened:
            measured = [own.in_last_tier() for own in measured]
        measured = [self._within_reach(own, trial, sample) if trial.column is None else own.light() for own in measured]
        noticed = None if trial.column is not None else self._noticed(sample)
        usage = tuple(own.usage for own in predictors)
        return TrialResult(
            trial, applied.realised, noticed, sample.inputs_changed, bool(screened), tuple(measured), usage
        )

    def _within_reach(self, measured: Measured, trial: Trial, sample: Sample) -> Measured:
        """Without the limits that too few rows would have to carry."""
        if sample.kept is not None and sample.classes:
            before, after = (
                np.bincount(truth.astype(int), minlength=sample.classes)
                for truth in (sample.truth, sample.truth[sample.kept])
            )
            if (after < np.minimum(before, _FEWEST_OF_A_LABEL)).any():
                measured = measured.with_open_ends(("f1", "auc"), is_only_upper=False)
        unbounded = [scorer.metric for scorer in self.bench.scorers if scorer.most is None]
        if unbounded and sample.inputs_changed:
            hit = sample.differs_from(self.bench.dataset.clean).sum()
            # Where the severity is a share, it may be mere luck that no row was hit.
            could_hit = hit or (trial.severity and trial.perturbation.most == 1)
            if could_hit and hit < min(_FEWEST_HIT, len(sample) / 2):
                measured = measured.with_open_ends(unbounded, is_only_upper=True)
        return measured

    def _answer(self, predictor: Predictor, sample: Sample, positions: Integers) -> Predictions:
        if sample.kept is not None and not predictor.is_steady:
            answers = predictor.asker.nothing(len(sample))
            answers.put(sample.kept, predictor.answer(sample.take(sample.kept)))
            return answers
        ask = predictor.answer if self.checkpoint is None else partial(self.checkpoint.answer, predictor)
        return ask(sample, positions)

    def _in_tiers(
        self, predictors: Sequence[Predictor], sample: Sample, tiers: EarlyStopping
    ) -> tuple[list[Predictions], list[Measured] | None]:
        answers, done = [own.asker.nothing(len(sample)) for own in predictors], 0
        while done < len(sample):
            rows = self.order[done : max(FIRST_TIER, 2 * done)]
            for predictor, own in zip(predictors, answers, strict=True):
                own.put(rows, self._answer(predictor, sample.take(rows), rows))
            done += len(rows)
            so_far = self.order[:done]
            pairs = zip(self.gauges, answers, strict=True)
            if done < len(sample):
                measured = [gauge.on_first_rows(own.take(so_far), sample.truth[so_far], so_far) for gauge, own in pairs]
                if done >= tiers.most_rows or tiers.are_settled(measured, self.bench.scorer.metric):
                    return answers, measured
        return answers, None

    def _noticed(self, sample: Sample) -> bool | None:
        """The check learned from the first half of the order, and sees a batch from the second."""
        rows = self.order[len(self.order) // 2 :]
        rows = (rows if sample.kept is None else rows[sample.kept[rows]])[: self.batch]
        if self.drift is None or not len(rows):
            return None
        return self.drift.check(replace(sample, native=None).take(rows)).noticed(_DRIFT_LEVEL)


def column_trials(columns: Sequence[str]) -> list[Trial]:
    return [
        Trial(Perturbation(name, "own", "", (1.0,), partial(change, column), lambda _: None), 1.0, column)
        for column in columns
        for name, change in (("shuffled", _shuffled), ("emptied", _emptied))
    ]


def _shuffled(column: str, sample: Sample, _: float, rng: np.random.Generator) -> Applied:
    return Applied(sample.with_columns({column: cells_at(sample.columns[column], rng.permutation(len(sample)))}), 1.0)


def _emptied(column: str, sample: Sample, _: float, rng: np.random.Generator) -> Applied:
    return Applied(sample.blanked({column: np.ones(len(sample), dtype=bool)}), 1.0)
