"""Alarms that know only what an operator would know by then."""

import numpy as np

from suffice.robustness._adapter import Predictions
from suffice.robustness._drift import DriftCheck
from suffice.robustness._lifecycle.stream import Simulation

_SLACK, _LIMIT = 0.75, 5.0
"""A cumulative sum of losses in standard deviations: what it forgives each period, and where it rings."""
_PERIODS_TO_LEARN = 4
_DRIFT_LEVEL = 0.001
_DRIFT_REFERENCE = 2_000


class Alarm:
    def __init__(self, life: Simulation, watches: str) -> None:
        self.life, self.watches = life, watches
        self.means: list[float] = []
        self.variances: list[float] = []
        self.excess, self.since = 0.0, 0
        self.restart(0)

    def restart(self, period: int) -> None:
        """A new model is in service from this period. Late labels of the old one say nothing against it."""
        self.excess, self.since = 0.0, period
        if self.watches == "inputs":
            stream = self.life.stream
            known = stream.known_at(period)
            self.check = DriftCheck.fit(stream.sample.take(slice(max(0, known - _DRIFT_REFERENCE), known)))

    def rings(self, period: int, answers: Predictions) -> bool:
        stream = self.life.stream
        if self.watches == "inputs":
            last = stream.sample.take(slice(*stream.edges[period - 1 : period + 1])) if period else None
            return last is not None and self.check.check(last).noticed(_DRIFT_LEVEL)
        while stream.edges[len(self.means) + 1] <= stream.known_at(period):
            first, end = stream.edges[len(self.means) : len(self.means) + 2]
            own = answers.take(slice(first - stream.start, end - stream.start))
            losses = self.life.scorer.per_row(own, stream.sample.truth[first:end])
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
