"""Replaying the stream under each way of retraining. Alarms know only what an operator would know by then."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from suffice._base._progress import progress
from suffice._base._workers import Workers
from suffice.robustness._adapter import Predictions
from suffice.robustness._drift import DriftCheck
from suffice.robustness._lifecycle.learner import CannotFit, Fitted
from suffice.robustness._lifecycle.stream import Simulation
from suffice.stats._arrays import Floats

DATA = ("window", "reweight", "all")
_HALF_LIVES_KEPT = 10
_SLACK, _LIMIT = 0.75, 5.0
"""A cumulative sum of losses in standard deviations: what it forgives each period, and where it rings."""
_PERIODS_TO_LEARN = 4
_DRIFT_LEVEL = 0.001
_DRIFT_REFERENCE = 2_000


@dataclass(frozen=True)
class Policy:
    trigger: str
    """'never', 'cadence', 'alarm', or 'baseline' for a rule with no model."""
    data: str | None = None
    every: int | None = None
    """In periods."""


@dataclass(frozen=True)
class PolicyEvent:
    period: int
    kind: str
    """'alarm', 'retrained', 'one-class' or 'refit-failed'."""
    cause: str = ""


@dataclass
class Replay:
    """What a policy did. Arrays have a value for each row in service, or for each period."""

    policy: Policy
    answers: Predictions
    labels: Floats
    """How many it newly needed in each period."""
    trained_to: Floats
    """For each period: the last row that its model had seen."""
    events: list[PolicyEvent] = field(default_factory=list)

    @property
    def retrainings(self) -> list[int]:
        return [event.period for event in self.events if event.kind == "retrained"]


@dataclass(frozen=True)
class Trainer:
    simulation: Simulation
    first: Fitted
    window: int
    alarm: str

    def rows(self, period: int, data: str) -> slice:
        known = self.simulation.stream.known_at(period)
        span = {"all": known, "window": self.window, "reweight": _HALF_LIVES_KEPT * self.window // 2}[data]
        return slice(max(0, known - span), known)

    def fit(self, period: int, data: str) -> Fitted:
        """Reweighting halves a row's weight every half window."""
        rows = self.rows(period, data)
        ages = np.arange(rows.stop - rows.start)[::-1]
        weights = 0.5 ** (2 * ages / self.window) if data == "reweight" else None
        return self.simulation.learner.fit(self.simulation.stream.sample.take(rows), weights)

    def replay(self, policies: Sequence[Policy]) -> list[Replay]:
        """Policies that retrain on the same data at the same time share the model and its answers."""
        stream = self.simulation.stream
        runs = [_Run(self, policy) for policy in policies]
        for period in range(stream.periods):
            fits: dict[str | None, Fitted | CannotFit] = {}
            answers: dict[int, Predictions] = {}
            sample = stream.sample.take(slice(*stream.edges[period : period + 2]))
            for run in runs:
                run.prepare(period, fits)
                if id(run.model) not in answers:
                    answers[id(run.model)] = run.model.answer(sample)
                run.record(period, answers[id(run.model)])
        return [run.replay for run in runs]


class _Run:
    def __init__(self, trainer: Trainer, policy: Policy) -> None:
        stream = trainer.simulation.stream
        self.trainer, self.policy, self.model, self.bought = trainer, policy, trainer.first, stream.start
        nothing = trainer.first.predictor.adapter.nothing(len(stream.sample) - stream.start)
        self.replay = Replay(policy, nothing, np.zeros(stream.periods), np.full(stream.periods, float(stream.start)))
        self.alarm = Alarm(trainer.simulation, trainer.alarm) if policy.trigger == "alarm" else None

    def prepare(self, period: int, fits: dict[Any, Fitted | CannotFit]) -> None:
        stream, policy, replay = self.trainer.simulation.stream, self.policy, self.replay
        known = stream.known_at(period)
        if self.alarm is not None and self.trainer.alarm == "loss":
            self._buy(period, slice(0, known))
        is_due = policy.every is not None and period > 0 and period % policy.every == 0
        if self.alarm is not None and self.alarm.rings(period, replay.answers):
            is_due = True
            replay.events.append(PolicyEvent(period, "alarm"))
        if not is_due or policy.data is None or known <= replay.trained_to[period]:
            return
        if policy.data not in fits:
            try:
                fits[policy.data] = self.trainer.fit(period, policy.data)
            except CannotFit as error:
                fits[policy.data] = error
        self._buy(period, self.trainer.rows(period, policy.data))
        if isinstance(fitted := fits[policy.data], CannotFit):
            replay.events.append(PolicyEvent(period, fitted.kind, fitted.cause))
            return
        self.model, replay.trained_to[period:] = fitted, known
        replay.events.append(PolicyEvent(period, "retrained"))
        if self.alarm is not None:
            self.alarm.restart(period)

    def record(self, period: int, answers: Predictions) -> None:
        stream, recorded = self.trainer.simulation.stream, self.replay.answers
        rows = slice(*(stream.edges[period : period + 2] - stream.start))
        recorded.values[rows] = answers.values
        are_alike = (
            self.model.predictor.adapter.are_probabilities == self.trainer.first.predictor.adapter.are_probabilities
        )
        if recorded.scores is not None and answers.scores is not None and are_alike:
            recorded.scores[rows] = answers.scores

    def _buy(self, period: int, rows: slice) -> None:
        self.replay.labels[period] += rows.stop - max(rows.start, self.bought)
        self.bought = rows.stop


def replay_all(trainer: Trainer, cadences: Sequence[int], data: Sequence[str], workers: Workers) -> Iterator[Replay]:
    groups = [[Policy("never")]]
    groups += [[*(Policy("cadence", rows, every) for every in cadences), Policy("alarm", rows)] for rows in data]
    done = workers.map(trainer.replay, groups)
    for replays in progress(done, "Replaying", len(groups)):
        yield from replays


def baselines(simulation: Simulation) -> list[Replay]:
    """Rules that need no model. They learn of each label as soon as it arrives."""
    stream, truth = simulation.stream, simulation.stream.sample.truth
    rows = np.arange(stream.start, len(truth))
    time = stream.sample.time
    # A row cannot know the label of another from the same moment.
    before = rows if time is None else np.searchsorted(time, time[rows], side="left")
    known = np.maximum(stream.start, np.minimum(rows - stream.delay, before))
    first = truth[: stream.start]
    if simulation.scorer.labels:
        usual = float(
            np.argmax(np.bincount(first.astype(int), minlength=simulation.scorer.labels) * simulation.scorer.costs)
        )
    else:
        usual = float(first.mean() if simulation.scorer.name == "rmse" else np.median(first))
    sizes, never = np.diff(stream.edges).astype(float), np.full(stream.periods, float(stream.start))
    return [
        Replay(Policy("baseline", "constant"), Predictions(np.full(len(rows), usual)), 0 * sizes, never),
        Replay(Policy("baseline", "last-label"), Predictions(truth[known - 1]), sizes, never),
    ]


class Alarm:
    def __init__(self, simulation: Simulation, watches: str) -> None:
        self.simulation, self.watches = simulation, watches
        self.means: list[float] = []
        self.variances: list[float] = []
        self.excess, self.since = 0.0, 0
        self.restart(0)

    def restart(self, period: int) -> None:
        """A new model is in service from this period. Late labels of the old one say nothing against it."""
        self.excess, self.since = 0.0, period
        if self.watches == "inputs":
            stream = self.simulation.stream
            known = stream.known_at(period)
            self.check = DriftCheck.fit(stream.sample.take(slice(max(0, known - _DRIFT_REFERENCE), known)))

    def rings(self, period: int, answers: Predictions) -> bool:
        stream = self.simulation.stream
        if self.watches == "inputs":
            last = stream.sample.take(slice(*stream.edges[period - 1 : period + 1])) if period else None
            return last is not None and self.check.check(last).noticed(_DRIFT_LEVEL)
        while stream.edges[len(self.means) + 1] <= stream.known_at(period):
            first, end = stream.edges[len(self.means) : len(self.means) + 2]
            given = answers.take(slice(first - stream.start, end - stream.start))
            losses = self.simulation.scorer.per_row(given, stream.sample.truth[first:end])
            self._add(float(losses.mean()), float(losses.var() / len(losses)))
        has_rung, self.excess = self.excess > _LIMIT, self.excess * (self.excess <= _LIMIT)
        return has_rung

    def _add(self, mean: float, variance: float) -> None:
        if len(self.means) >= max(_PERIODS_TO_LEARN, self.since):
            # Steps between periods show the noise of dependent rows too, and a single jump hardly moves their median.
            between = 1.048 * float(np.median(np.abs(np.diff(self.means))))
            spread = max(between, float(np.sqrt(np.mean([*self.variances, variance]))), 1e-12)
            self.excess = max(0.0, self.excess + (mean - float(np.mean(self.means))) / spread - _SLACK)
        self.means.append(mean)
        self.variances.append(variance)
