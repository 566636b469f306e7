"""Everything that is measured of one model under one condition."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from suffice.robustness._adapter import Predictions
from suffice.robustness._bench import EvaluationContext
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Sample
from suffice.robustness._stress.figures import Biased, Figure, LastTier, Screened
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._calibration import Calibration, calibration_of
from suffice.stats._means import mean_estimate


@dataclass(frozen=True)
class Measured:
    rows: int
    values: Mapping[str, Figure]
    drops: Mapping[str, Figure]
    rates: Mapping[str, Figure]
    """By the name of their field in the result."""
    perfect_calibration: float | None = None
    outcome: Floats | None = None
    """For each row: 1 if it is right, or the size of its error. NaN where it was not scored."""
    contributions: Mapping[str, Floats] = field(default_factory=dict)
    own_scores: Floats | None = None
    """Each row's own score on the main metric."""

    def in_last_tier(self) -> "Measured":
        values, drops, rates = (
            {n: LastTier(f) for n, f in own.items()} for own in (self.values, self.drops, self.rates)
        )
        return replace(self, values=values, drops=drops, rates=rates)

    def with_open_ends(self, metrics: Sequence[str], *, is_only_upper: bool) -> "Measured":
        above = 0.0 if is_only_upper else math.inf
        values, drops = (
            {name: Biased(figure, above, math.inf) if name in metrics else figure for name, figure in own.items()}
            for own in (self.values, self.drops)
        )
        return replace(self, values=values, drops=drops)

    def light(self) -> "Measured":
        """Without what it holds for each row."""
        return replace(self, outcome=None, contributions={}, own_scores=None)


@dataclass(frozen=True)
class CleanBaseline:
    """One model's clean results, to measure others against."""

    bench: EvaluationContext
    within: float
    are_probabilities: bool
    clean_answers: Predictions
    clean: Measured | None = None

    @classmethod
    def of(cls, bench: EvaluationContext, predictor: Predictor, within: float) -> "CleanBaseline":
        # A gauge travels to other processes, and needs neither the data nor the models there.
        gauge = cls(replace(bench, predictors=()), within, predictor.asker.are_probabilities, predictor.clean)
        return replace(gauge, clean=gauge.on_all_rows(predictor.clean, bench.dataset.clean))

    def on_all_rows(self, answers: Predictions, sample: Sample, *, is_brief: bool = False) -> Measured:
        bench, kept = self.bench, slice(None) if sample.kept is None else sample.kept
        scorers = bench.scorers[:1] if is_brief else bench.scorers
        scored = {
            scorer.metric: scorer.score(answers, sample.truth, sample.kept, self.clean_answers) for scorer in scorers
        }
        before = self.clean.contributions if self.clean else {name: own.contributions for name, own in scored.items()}
        drops = {s.metric: s.change(before[s.metric], scored[s.metric].contributions) for s in scorers}
        rates: dict[str, Figure] = {
            name: mean_estimate(events[among].astype(float), bench.scorer.on(among).clusters, most=1.0)
            for name, (events, among) in self._events(answers, sample.truth, sample.kept).items()
            if among.any() and (name == "failed_rate" or not is_brief)
        }
        contributions, perfect = {name: own.contributions for name, own in scored.items()}, None
        if self.are_probabilities and not is_brief and (answered := _among(~answers.failed, sample.kept)).any():
            calibration = _calibration(answers.take(answered), sample.truth[answered])
            contributions["calibration"], perfect = _on_all_rows(calibration, answered), calibration.if_perfect
            rates |= self._calibration_rates(contributions["calibration"], perfect)
        outcome = np.full(len(sample), np.nan)
        outcome[kept] = self.outcome(answers, sample.truth)[kept]
        values = {name: own.estimate for name, own in scored.items()}
        own_scores = bench.scorer.per_row(answers, sample.truth)
        return Measured(
            int((~np.isnan(outcome)).sum()), values, drops, rates, perfect, outcome, contributions, own_scores
        )

    def on_first_rows(self, answers: Predictions, truth: Floats, positions: Integers) -> Measured:
        """For tiers: `positions` are the rows so far, in the random order in which they were taken."""
        assert self.clean is not None
        values, drops = {}, {}
        for scorer in self.bench.scorers:
            now, most = scorer.per_row(answers, truth), scorer.most or 1.0
            gaps = now - self.clean.contributions[scorer.metric][positions]
            values[scorer.metric] = Screened(now.astype(np.float32), 0, most)
            drops[scorer.metric] = Screened((gaps if scorer.is_loss else -gaps).astype(np.float32), -most, most)
        events = self._events(answers, truth, None)
        rates = {name: Screened(own[among], 0, 1) for name, (own, among) in events.items() if among.any()}
        outcome = np.full(self.clean.rows, np.nan)
        outcome[positions] = self.outcome(answers, truth)
        return Measured(len(positions), values, drops, rates, outcome=outcome)

    def outcome(self, answers: Predictions, truth: Floats) -> Floats:
        if self.bench.scorer.labels:
            return np.asarray(answers.values == truth, dtype=float)
        return np.where(answers.failed, np.inf, np.abs(answers.values - truth))

    def _events(
        self, answers: Predictions, truth: Floats, kept: Booleans | None
    ) -> dict[str, tuple[Booleans, Booleans]]:
        """Each rate's events, and the rows that it is counted among."""
        everyone, outcome = _among(np.ones(len(truth), dtype=bool), kept), self.outcome(answers, truth)
        wrong = outcome == 0 if self.bench.scorer.labels else outcome > self.within
        events = {"failed_rate": (answers.failed, everyone), "error_rate": (wrong, everyone)}
        if self.bench.scorer.labels == 2:
            events |= {
                "miss_rate": (wrong, everyone & (truth == 1)),
                "false_alarm_rate": (wrong, everyone & (truth == 0)),
            }
        return events

    def _calibration_rates(self, contributions: Floats, perfect: float) -> dict[str, Figure]:
        clusters = self.bench.scorer.clusters
        rates: dict[str, Figure] = {
            "calibration_error": Biased(mean_estimate(contributions, clusters), perfect, least=0)
        }
        if self.clean and self.clean.perfect_calibration is not None:
            rise = mean_estimate(contributions - self.clean.contributions["calibration"], clusters)
            rates["calibration_rise"] = Biased(rise, perfect, self.clean.perfect_calibration)
        return rates


def _among(rows: Booleans, kept: Booleans | None) -> Booleans:
    return rows if kept is None else rows & kept


def _calibration(answers: Predictions, truth: Floats) -> Calibration:
    """Of the likeliest label's probability, whichever label the threshold picks."""
    assert answers.scores is not None
    likeliest = answers.scores.argmax(axis=1)
    return calibration_of(answers.scores[np.arange(len(truth)), likeliest], likeliest == truth)


def _on_all_rows(calibration: Calibration, answered: Booleans) -> Floats:
    contributions = np.full(len(answered), calibration.error)
    contributions[answered] += (calibration.contributions - calibration.error) / answered.mean()
    return contributions
