"""The finished trials as curves, conditions, breaking points and harmful columns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby, takewhile
from typing import Any

from suffice._core._result import IntervalAt
from suffice.robustness._bench import EvaluationContext
from suffice.robustness._stress.figures import ends_of, status_of
from suffice.robustness._stress.measure import CleanBaseline, Measured
from suffice.robustness._stress.result import CLEAN, BreakingPoint, ColumnHarm, Condition, CurvePoint
from suffice.robustness._stress.trials import TrialResult
from suffice.stats._arrays import finite_or_none

Intervals = dict[tuple[str | int, ...], IntervalAt]


@dataclass
class Curves:
    bench: EvaluationContext
    points: list[CurvePoint] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    condition_rows: list[dict[str, Any]] = field(default_factory=list)
    breaking_points: list[BreakingPoint] = field(default_factory=list)
    columns: list[ColumnHarm] = field(default_factory=list)
    intervals: Intervals = field(default_factory=dict)
    gate_blockers: dict[tuple[str | int, ...], str] = field(default_factory=dict)

    @classmethod
    def of(cls, bench: EvaluationContext, gauges: Sequence[CleanBaseline], finished: Sequence[TrialResult]) -> "Curves":
        curves = cls(bench)
        main = [done for done in finished if done.trial.column is None]
        strict = 1 - (1 - bench.confidence) / max(1, len(main) * len(gauges))
        for model, gauge in enumerate(gauges):
            assert gauge.clean is not None
            curves._add(model, CLEAN, 0.0, gauge.clean, {"realised": 0.0, "status": "holds", "noticed": None})
            for _, own in groupby(main, lambda done: done.trial.perturbation.name):
                curves._add_perturbation(model, list(own), strict)
        curves._add_columns([done for done in finished if done.trial.column is not None])
        return curves

    def _add_perturbation(self, model: int, trials: Sequence[TrialResult], strict: float) -> None:
        bench, perturbation = self.bench, trials[0].trial.perturbation
        drops = [done.measured[model].drops[bench.scorer.metric] for done in trials]
        statuses = [status_of(drop, bench.max_drop, strict) for drop in drops]
        for done, status in zip(trials, statuses, strict=True):
            facts = {"realised": finite_or_none(done.realised), "status": status, "noticed": done.noticed}
            self._add(model, perturbation.name, done.trial.severity, done.measured[model], facts)
        severities = [done.trial.severity for done in trials]
        held = len(list(takewhile("holds".__eq__, statuses)))
        broken = [done for done, status in zip(trials, statuses, strict=True) if status == "broken"]
        point = BreakingPoint(
            perturbation=perturbation.name,
            model=bench.predictors[model].name,
            meaning=perturbation.meaning,
            realised_meaning=perturbation.realised_meaning or perturbation.meaning,
            status=worst_status(statuses),
            severity=next(
                (at for at, drop in zip(severities, drops, strict=True) if drop.value > bench.max_drop), None
            ),
            holds_to=severities[held - 1] if held else None,
            broken_at=broken[0].trial.severity if broken else None,
            worst_drop=max((drop.value for drop in drops if finite_or_none(drop.value) is not None), default=None),
            silent=any(done.noticed is False for done in broken),
        )
        if "open" in statuses:
            why = "Some severities are still open, so a break may have gone unseen. Gate on `holds_to` or `status`."
            self.gate_blockers |= {
                ("breaking_points", len(self.breaking_points), name): why for name in ("silent", "broken_at")
            }
        self.breaking_points.append(point)

    def _add(self, model: int, perturbation: str, severity: float, measured: Measured, facts: dict[str, Any]) -> None:
        confidence = self.bench.confidence
        where: dict[str, Any] = {
            "model": self.bench.predictors[model].name,
            "perturbation": perturbation,
            "severity": severity,
        }
        for metric, figure in measured.values.items():
            self.intervals["curves", len(self.points), "value"] = figure.interval
            if perturbation != CLEAN:
                self.intervals["curves", len(self.points), "drop"] = measured.drops[metric].interval
            drop = (0.0, 0.0, 0.0) if perturbation == CLEAN else ends_of(measured.drops[metric], confidence)
            names = ("value", "low", "high", "drop", "drop_low", "drop_high")
            figures: dict[str, Any] = dict(zip(names, (*ends_of(figure, confidence), *drop), strict=True))
            self.points.append(CurvePoint(**where, metric=metric, rows=measured.rows, **figures))
        limits: dict[str, Any] = {}
        for name, rate in measured.rates.items():
            self.intervals["conditions", len(self.conditions), name] = rate.interval
            facts[name], limits[f"{name}_low"], limits[f"{name}_high"] = ends_of(rate, confidence)
        if facts.get("failed_rate"):
            why = "Calibration leaves out the rows on which the model failed. Mend those first."
            names_of = [name for name in measured.rates if name.startswith("calibration")]
            self.gate_blockers |= {("conditions", len(self.conditions), name): why for name in names_of}
        self.conditions.append(Condition(**where, **facts, calibration_if_perfect=measured.perfect_calibration))
        self.condition_rows.append(asdict(self.conditions[-1]) | limits)

    def _add_columns(self, trials: Sequence[TrialResult]) -> None:
        bench = self.bench
        strict = 1 - (1 - bench.confidence) / max(1, len(trials) * len(bench.predictors))
        for model, predictor in enumerate(bench.predictors):
            drops = [done.measured[model].drops[bench.scorer.metric] for done in trials]
            for place in sorted(range(len(trials)), key=lambda place: -(finite_or_none(drops[place].value) or 0)):
                trial, failed = trials[place].trial, trials[place].measured[model].rates["failed_rate"]
                self.intervals["columns", len(self.columns), "drop"] = drops[place].interval
                self.intervals["columns", len(self.columns), "failed_rate"] = failed.interval
                drop, low, high = ends_of(drops[place], bench.confidence)
                harm = ColumnHarm(
                    column=str(trial.column),
                    model=predictor.name,
                    change=trial.perturbation.name,
                    drop=drop,
                    low=low,
                    high=high,
                    failed_rate=finite_or_none(failed.value),
                    status=status_of(drops[place], bench.max_drop, strict),
                )
                self.columns.append(harm)


def worst_status(statuses: Sequence[str]) -> str:
    return next((status for status in ("broken", "open") if status in statuses), "holds" if statuses else "open")
