"""Running the trials, and keeping of each only its figures and its column of outcomes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import polars as pl

from suffice._base._progress import progress
from suffice._base._workers import Workers
from suffice.robustness._stress.trials import Trial, TrialResult, TrialRunner
from suffice.stats._arrays import Floats


@dataclass
class TrialStore:
    rig: TrialRunner
    trials: Sequence[Trial]
    finished: dict[int, TrialResult] = field(default_factory=dict)
    outcomes: dict[int, pl.Series] = field(default_factory=dict)
    sums: dict[str, Floats] = field(default_factory=dict)
    """Models by rows, summed over the trials by their weights."""
    own_weight: float = 0.0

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
            for predictor, usage in zip(self.rig.bench.predictors, done.usage, strict=True):
                predictor.usage.add(usage)
            if done.trial.column is None:
                self._add(place, done)
            self.finished[place] = replace(done, measured=tuple(own.light() for own in done.measured))

    def _results(self, places: Sequence[int], workers: Workers) -> Iterator[TrialResult]:
        trials = [self.trials[place] for place in places]
        if not workers.are_several:
            yield from map(self.rig.run, trials)
            return
        # The data travel with each task, so a task is a whole perturbation.
        tasks = [list(own) for _, own in groupby(trials, lambda trial: trial.column or trial.perturbation.name)]
        for finished in workers.map(self.rig.run_all, tasks):
            yield from finished

    def _add(self, place: int, done: TrialResult) -> None:
        self.outcomes[place] = outcome_column([own.outcome for own in done.measured], self.rig.bench.scorer.labels > 0)
        if done.stopped_early or not done.measured[0].rows:
            return
        weight, metric = self.weights[done.trial.perturbation.name], self.rig.bench.scorer.metric
        parts = {"contributions": [own.contributions[metric] for own in done.measured]}
        if done.changes_inputs:
            parts["own_scores"] = [np.asarray(own.own_scores) for own in done.measured]
            self.own_weight += weight
        for name, values in parts.items():
            self.sums[name] = self.sums.get(name, 0.0) + weight * np.array(values)


def outcome_column(outcomes: Sequence[Floats | None], is_right_or_wrong: bool) -> pl.Series:
    """All the models' rows, one model after another."""
    values = pl.Series(np.concatenate([np.asarray(own) for own in outcomes]), nan_to_null=True)
    return values.cast(pl.Boolean if is_right_or_wrong else pl.Float32)
