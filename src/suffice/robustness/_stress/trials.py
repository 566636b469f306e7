"""Trials: one perturbation at one severity, put to every model. Of each, only its figures and outcomes are kept."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from suffice._base._progress import progress
from suffice._base._workers import Workers
from suffice.robustness._adapter import Predictions
from suffice.robustness._catalogue.base import Applied, Perturbation
from suffice.robustness._context import EvaluationContext, seeded
from suffice.robustness._dataset import Dataset
from suffice.robustness._drift import DriftCheck
from suffice.robustness._models import ImportPath
from suffice.robustness._predict import Predictor, Usage
from suffice.robustness._sample import Sample, cells_at
from suffice.robustness._stress.checkpoint import Checkpoint
from suffice.robustness._stress.examples import example_of
from suffice.robustness._stress.measure import CleanBaseline, Measurement
from suffice.robustness._stress.result import Example
from suffice.stats._arrays import Floats, Integers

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

    def applied(self, dataset: Dataset, seed: int) -> Applied:
        return self.perturbation.apply(dataset.clean, self.severity, seeded(seed, self.perturbation.name))


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    realised: float
    noticed: bool | None
    changes_inputs: bool
    stopped_early: bool
    measured: tuple[Measurement, ...]
    usage: tuple[Usage, ...]
    example: Example | None


@dataclass(frozen=True)
class EarlyStopping:
    """A trial stops once no interval, at this confidence, holds a number that some decision turns on."""

    confidence: float
    drop_limits: Sequence[float]
    other_limits: Sequence[float]
    may_stop: bool = True
    most_rows: float = math.inf
    """For a first screen: stop here even if a question is open."""

    def are_settled(self, models: Sequence[Measurement], metric: str) -> bool:
        return all(self._is_settled(measured, metric) for measured in models)

    def _is_settled(self, measured: Measurement, metric: str) -> bool:
        watched = [(measured.drops[metric], self.drop_limits)]
        if self.other_limits:
            watched += [
                (statistic, self.other_limits) for statistic in (*measured.values.values(), *measured.drops.values())
            ]
        intervals = ((figure.interval(self.confidence), limits) for figure, limits in watched)
        return not any(low <= limit <= high for (low, high), limits in intervals for limit in limits)


@dataclass(frozen=True)
class TrialRunner:
    """All that a worker needs."""

    imports: ImportPath
    """It comes first, so that it is unpickled before the models are."""
    context: EvaluationContext
    baselines: tuple[CleanBaseline, ...]
    order: Integers
    """The rows in random order."""
    drift: DriftCheck | None
    batch: int
    tiers: EarlyStopping | None = None
    checkpoint: Checkpoint | None = None

    def run_all(self, trials: Sequence[Trial]) -> list[TrialResult]:
        return list(map(self.run, trials))

    def run(self, trial: Trial) -> TrialResult:
        applied = trial.applied(self.context.dataset, self.context.seed)
        sample, predictors = (
            applied.sample,
            [replace(predictor, usage=Usage()) for predictor in self.context.predictors],
        )
        has_tiers = self.tiers is not None and sample.inputs_changed and sample.kept is None
        if has_tiers and self.tiers and self.tiers.may_stop:
            answers, screened = self._in_tiers(predictors, sample, self.tiers)
        else:
            answers, screened = (
                [self._answer(predictor, sample, np.arange(len(sample))) for predictor in predictors],
                None,
            )
        answered = np.all([predictions.answered for predictions in answers], axis=0)
        sample = sample if answered.all() else sample.keeping(answered)
        measured = screened or [
            baseline.on_all_rows(predictions, sample, is_brief=trial.column is not None)
            for baseline, predictions in zip(self.baselines, answers, strict=True)
        ]
        if has_tiers and not screened:
            measured = [measurement.in_last_tier() for measurement in measured]
        measured = [
            self._with_supported_limits(measurement, trial, sample) if trial.column is None else measurement.light()
            for measurement in measured
        ]
        noticed = None if trial.column is not None else self._noticed(sample)
        usage = tuple(predictor.usage for predictor in predictors)
        is_shown = trial.column is None and trial.severity == max(trial.perturbation.severities)
        example = example_of(trial.name, sample, self.context.dataset.clean, self.order) if is_shown else None
        return TrialResult(
            trial, applied.realised, noticed, sample.inputs_changed, bool(screened), tuple(measured), usage, example
        )

    def _with_supported_limits(self, measured: Measurement, trial: Trial, sample: Sample) -> Measurement:
        """Without the limits that too few rows would have to carry."""
        if sample.kept is not None and sample.classes:
            before, after = (
                np.bincount(truth.astype(int), minlength=sample.classes)
                for truth in (sample.truth, sample.truth[sample.kept])
            )
            if (after < np.minimum(before, _FEWEST_OF_A_LABEL)).any():
                for scorer in self.context.scorers:
                    if not scorer.metric.is_itemwise:
                        measured = measured.without_limits(scorer, only_worse=False)
        unbounded = [scorer for scorer in self.context.scorers if scorer.upper_bound is None]
        if unbounded and sample.inputs_changed:
            hit = sample.differs_from(self.context.dataset.clean).sum()
            # Where the severity is a share, it may be mere luck that no row was hit.
            could_hit = hit or (trial.severity and trial.perturbation.max_severity == 1)
            if could_hit and hit < min(_FEWEST_HIT, len(sample) / 2):
                for scorer in unbounded:
                    measured = measured.without_limits(scorer, only_worse=True)
        return measured

    def _answer(self, predictor: Predictor, sample: Sample, positions: Integers) -> Predictions:
        if sample.kept is not None and not predictor.is_steady:
            answers = predictor.adapter.nothing(len(sample))
            answers.put(sample.kept, predictor.answer(sample.take(sample.kept)))
            return answers
        ask = predictor.answer if self.checkpoint is None else partial(self.checkpoint.answer, predictor)
        return ask(sample, positions)

    def _in_tiers(
        self, predictors: Sequence[Predictor], sample: Sample, tiers: EarlyStopping
    ) -> tuple[list[Predictions], list[Measurement] | None]:
        answers, done = [predictor.adapter.nothing(len(sample)) for predictor in predictors], 0
        while done < len(sample):
            rows = self.order[done : max(FIRST_TIER, 2 * done)]
            for predictor, predictions in zip(predictors, answers, strict=True):
                predictions.put(rows, self._answer(predictor, sample.take(rows), rows))
            done += len(rows)
            so_far = self.order[:done]
            pairs = zip(self.baselines, answers, strict=True)
            if done < len(sample) and all(predictions.answered.all() for predictions in answers):
                measured = [
                    baseline.on_first_rows(predictions.take(so_far), sample.truth[so_far], so_far)
                    for baseline, predictions in pairs
                ]
                if done >= tiers.most_rows or tiers.are_settled(measured, self.context.scorer.name):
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


@dataclass
class TrialStore:
    runner: TrialRunner
    trials: Sequence[Trial]
    finished: dict[int, TrialResult] = field(default_factory=dict)
    outcomes: dict[int, pl.Series] = field(default_factory=dict)
    sums: dict[str, Floats] = field(default_factory=dict)
    """Models by rows, summed over the trials by their weights."""
    input_weight: float = 0.0

    def __post_init__(self) -> None:
        severities = Counter(trial.perturbation.name for trial in self.trials if trial.column is None)
        # Every perturbation counts the same, however many severities it has.
        self.weights = {name: 1 / count / len(severities) for name, count in severities.items()}

    @property
    def in_order(self) -> list[TrialResult]:
        return [self.finished[place] for place in sorted(self.finished)]

    @property
    def stopped_early(self) -> list[int]:
        return [place for place, done in self.finished.items() if done.stopped_early]

    def run(self, places: Sequence[int], workers: Workers) -> None:
        for place, done in progress(zip(places, self._results(places, workers), strict=True), "Stressing", len(places)):
            for predictor, usage in zip(self.runner.context.predictors, done.usage, strict=True):
                predictor.usage.add(usage)
            if done.trial.column is None:
                self._add(place, done)
            self.finished[place] = replace(done, measured=tuple(measured.light() for measured in done.measured))

    def _results(self, places: Sequence[int], workers: Workers) -> Iterator[TrialResult]:
        trials = [self.trials[place] for place in places]
        if not workers.are_several:
            yield from map(self.runner.run, trials)
            return
        # The data travel with each task, so a task is a whole perturbation.
        tasks = [list(group) for _, group in groupby(trials, lambda trial: trial.column or trial.perturbation.name)]
        for finished in workers.map(self.runner.run_all, tasks):
            yield from finished

    def _add(self, place: int, done: TrialResult) -> None:
        self.outcomes[place] = outcome_column(
            [measured.outcome for measured in done.measured], self.runner.context.scorer.labels > 0
        )
        if done.stopped_early or not done.measured[0].rows:
            return
        weight, metric = self.weights[done.trial.perturbation.name], self.runner.context.scorer.name
        parts = {"contributions": [measured.contributions[metric] for measured in done.measured]}
        biases = np.array([measured.biases[metric] for measured in done.measured])
        self.sums["biases"] = self.sums.get("biases", 0.0) + weight * biases
        if done.changes_inputs:
            parts["row_scores"] = [np.asarray(measured.row_scores) for measured in done.measured]
            self.input_weight += weight
        for name, values in parts.items():
            self.sums[name] = self.sums.get(name, 0.0) + weight * np.array(values)


def outcome_column(outcomes: Sequence[Floats | None], is_right_or_wrong: bool) -> pl.Series:
    """All the models' rows, one model after another."""
    values = pl.Series(np.concatenate([np.asarray(outcome) for outcome in outcomes]), nan_to_null=True)
    return values.cast(pl.Boolean if is_right_or_wrong else pl.Float32)
