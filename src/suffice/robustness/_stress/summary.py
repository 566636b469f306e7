"""The finished trials as curves, breaking points, a few figures for each model, and each example's outcomes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import groupby, takewhile
from typing import Any

import numpy as np
import polars as pl

from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt
from suffice.robustness._context import EvaluationContext
from suffice.robustness._stress.breaking import BreakingLimits
from suffice.robustness._stress.measure import (
    Biased,
    CleanBaseline,
    Constant,
    Measurement,
    Pooled,
    Statistic,
    UnpairedDifference,
    ends_of,
    possible_statuses,
    status_of,
)
from suffice.robustness._stress.result import CLEAN, BreakingPoint, ColumnHarm, Condition, ModelSummary, SeverityPoint
from suffice.robustness._stress.trials import TrialResult, TrialStore, outcome_column
from suffice.stats._arrays import Floats, finite_or_none
from suffice.stats._means import Estimate

Intervals = dict[FigurePath, IntervalAt]
ConfidenceSets = dict[FigurePath, Callable[[float], Collection[str]]]
_NEARLY_NO_HARM = 0.01


@dataclass
class Curves:
    context: EvaluationContext
    points: list[SeverityPoint] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    condition_rows: list[dict[str, Any]] = field(default_factory=list)
    breaking_points: list[BreakingPoint] = field(default_factory=list)
    columns: list[ColumnHarm] = field(default_factory=list)
    intervals: Intervals = field(default_factory=dict)
    confidence_sets: ConfidenceSets = field(default_factory=dict)
    gate_blockers: dict[FigurePath, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, context: EvaluationContext, baselines: Sequence[CleanBaseline], finished: Sequence[TrialResult]
    ) -> "Curves":
        curves = cls(context)
        main = [done for done in finished if done.trial.column is None]
        strict = 1 - (1 - context.confidence) / max(1, len(main) * len(baselines))
        for model, baseline in enumerate(baselines):
            assert baseline.clean is not None
            facts = {"realised": 0.0, "status": "holds", "noticed": None}
            facts["unanswered"] = int((~baseline.clean_answers.answered).sum())
            curves._add(model, CLEAN, 0.0, baseline.clean, facts)
            for _, trials in groupby(main, lambda done: done.trial.perturbation.name):
                curves._add_perturbation(model, list(trials), strict)
        curves._add_columns([done for done in finished if done.trial.column is not None])
        return curves

    def _add_perturbation(self, model: int, trials: Sequence[TrialResult], strict: float) -> None:
        context, perturbation = self.context, trials[0].trial.perturbation
        drops = [done.measured[model].drops[context.scorer.name] for done in trials]
        statuses = [status_of(drop, context.max_drop, strict) for drop in drops]
        # The rows that went unanswered may be just those that would break it.
        is_whole = [
            context.predictors[model].clean.answered.all() and not done.usage[model].unanswered for done in trials
        ]
        statuses = [
            status if whole or status == "broken" else "open" for status, whole in zip(statuses, is_whole, strict=True)
        ]
        for done, drop, status in zip(trials, drops, statuses, strict=True):
            self._add_status(("conditions", len(self.conditions)), drop)
            facts = {"realised": finite_or_none(done.realised), "status": status, "noticed": done.noticed}
            facts["unanswered"] = done.usage[model].unanswered
            self._add(model, perturbation.name, done.trial.severity, done.measured[model], facts)
        severities = [done.trial.severity for done in trials]
        held = len(list(takewhile("holds".__eq__, statuses)))
        broken = [done for done, status in zip(trials, statuses, strict=True) if status == "broken"]
        point = BreakingPoint(
            perturbation=perturbation.name,
            model=context.predictors[model].name,
            meaning=perturbation.meaning,
            realised_meaning=perturbation.realised_meaning or perturbation.meaning,
            status=worst_status(statuses),
            severity=next(
                (at for at, drop in zip(severities, drops, strict=True) if drop.value > context.max_drop), None
            ),
            holds_to=severities[held - 1] if held else None,
            broken_at=broken[0].trial.severity if broken else None,
            worst_drop=max((drop.value for drop in drops if finite_or_none(drop.value) is not None), default=None),
            silent=any(done.noticed is False for done in broken),
        )
        limits = BreakingLimits(severities, drops, [done.noticed for done in trials], context.max_drop)
        path = ("breaking_points", len(self.breaking_points))
        self.intervals |= {(*path, name): interval for name, interval in limits.intervals().items()}
        self._add_status(path, limits.worst_drop)
        self.breaking_points.append(point)

    def _add_status(self, path: FigurePath, drop: Statistic) -> None:
        self.confidence_sets[*path, "status"] = partial(possible_statuses, drop.interval, self.context.max_drop)

    def _add(
        self, model: int, perturbation: str, severity: float, measured: Measurement, facts: dict[str, Any]
    ) -> None:
        confidence = self.context.confidence
        where: dict[str, Any] = {
            "model": self.context.predictors[model].name,
            "perturbation": perturbation,
            "severity": severity,
        }
        for metric, figure in measured.values.items():
            self.intervals["curves", len(self.points), "value"] = figure.interval
            change = Constant(0.0) if perturbation == CLEAN else measured.drops[metric]
            self.intervals["curves", len(self.points), "drop"] = change.interval
            drop = ends_of(change, confidence)
            names = ("value", "low", "high", "drop", "drop_low", "drop_high")
            figures: dict[str, Any] = dict(zip(names, (*ends_of(figure, confidence), *drop), strict=True))
            self.points.append(SeverityPoint(**where, metric=metric, rows=measured.rows, **figures))
        limits: dict[str, Any] = {}
        for name, rate in measured.rates.items():
            self.intervals["conditions", len(self.conditions), name] = rate.interval
            facts[name], limits[f"{name}_low"], limits[f"{name}_high"] = ends_of(rate, confidence)
        if facts.get("failed_rate"):
            why = "Calibration leaves out the rows on which the model failed. Fix those first."
            names_of = [name for name in measured.rates if name.startswith("calibration")]
            self.gate_blockers |= {("conditions", len(self.conditions), name): why for name in names_of}
        self.conditions.append(Condition(**where, **facts, calibration_if_perfect=measured.perfect_calibration))
        self.condition_rows.append(asdict(self.conditions[-1]) | limits)

    def _add_columns(self, trials: Sequence[TrialResult]) -> None:
        context = self.context
        strict = 1 - (1 - context.confidence) / max(1, len(trials) * len(context.predictors))
        for model, predictor in enumerate(context.predictors):
            drops = [done.measured[model].drops[context.scorer.name] for done in trials]
            for place in sorted(range(len(trials)), key=lambda place: -(finite_or_none(drops[place].value) or 0)):
                trial, failed = (
                    trials[place].trial,
                    trials[place].measured[model].rates.get("failed_rate", Estimate(np.nan)),
                )
                self.intervals["columns", len(self.columns), "drop"] = drops[place].interval
                self.intervals["columns", len(self.columns), "failed_rate"] = failed.interval
                self._add_status(("columns", len(self.columns)), drops[place])
                drop, low, high = ends_of(drops[place], context.confidence)
                harm = ColumnHarm(
                    column=str(trial.column),
                    model=predictor.name,
                    change=trial.perturbation.name,
                    drop=drop,
                    low=low,
                    high=high,
                    failed_rate=finite_or_none(failed.value),
                    status=status_of(drops[place], context.max_drop, strict),
                )
                self.columns.append(harm)


def worst_status(statuses: Sequence[str]) -> str:
    return next((status for status in ("broken", "open") if status in statuses), "holds" if statuses else "open")


@dataclass(frozen=True)
class Summary:
    models: tuple[ModelSummary, ...]
    headline: dict[str, Any]
    intervals: Intervals
    confidence_sets: ConfidenceSets


def summarise(store: TrialStore) -> Summary:
    context = store.runner.context
    worst = "max" if context.scorer.is_loss else "min"
    figures = [_figures(store, model, worst) for model in range(len(context.predictors))]
    stressed = np.array([statistics["stressed_score"].value for statistics in figures])
    best = int(np.nan_to_num(stressed if context.scorer.is_loss else -stressed, nan=np.inf).argmin())
    # The best was picked from all the pairs.
    strict = 1 - (1 - context.confidence) / max(1, len(figures) * (len(figures) - 1) // 2)
    models, intervals = [], Intervals()
    for model, statistics in enumerate(figures):
        intervals |= {("models", model, name): figure.interval for name, figure in statistics.items()}
        intervals["models", model, "behind"] = _behind_the_best(store, model, figures).interval
        behind = (0.0, 0.0, 0.0) if model == best else _behind(store, best, model, stressed, strict)
        values: dict[str, Any] = {"accuracy": None} | {
            name: finite_or_none(figure.value) for name, figure in statistics.items()
        }
        _, values["mean_drop_low"], values["mean_drop_high"] = ends_of(statistics["mean_drop"], context.confidence)
        values["behind"], values["behind_low"], values["behind_high"] = behind
        values["corruption_error"], values["relative_corruption_error"] = _corruption_errors(store, model)
        models.append(ModelSummary(model=context.predictors[model].name, **values))
    headline: dict[str, Any] = {"accuracy": None, "recommended": context.predictors[best].name}
    ways = {
        "accuracy": "min",
        "score": worst,
        "worst_score": worst,
        "failed_rate": "max",
        "worst_drop": "max",
        "mean_drop": "max",
    }
    for name, how in ways.items():
        if name in figures[0]:
            pooled = Pooled([statistics[name] for statistics in figures], how)
            headline[name], intervals[name,] = finite_or_none(pooled.value), pooled.interval
    behind_the_best = {summary.model: intervals["models", place, "behind"] for place, summary in enumerate(models)}
    confidence_sets: ConfidenceSets = {
        ("status",): partial(possible_statuses, intervals["worst_drop",], context.max_drop),
        ("recommended",): partial(_could_be_best, behind_the_best),
    }
    return Summary(tuple(models), headline, intervals, confidence_sets)


def _could_be_best(behind: dict[str, IntervalAt], confidence: float) -> list[str]:
    return [model for model, interval in behind.items() if not interval(confidence)[0] > 0]


def _behind_the_best(store: TrialStore, model: int, figures: Sequence[dict[str, Statistic]]) -> Statistic:
    """Whichever is truly the best: the recommended model may lead by luck."""
    scorer, gaps = store.runner.context.scorer, list[Statistic]()
    for rival in set(range(len(figures))) - {model}:
        if _is_paired(store):
            gaps.append(_paired_gap(store, rival, model))
        else:
            scores = [figures[place]["stressed_score"] for place in (rival, model)]
            gaps.append(UnpairedDifference(*(scores[::-1] if scorer.is_loss else scores)))
    return Pooled([Constant(0.0), *gaps], "max")


def _figures(store: TrialStore, model: int, worst: str) -> dict[str, Statistic]:
    scorer, clean = store.runner.context.scorer, store.runner.baselines[model].clean
    assert clean is not None
    trials = [done for done in store.in_order if done.trial.column is None]
    values, drops = (
        [getattr(done.measured[model], part)[scorer.name] for done in trials] for part in ("values", "drops")
    )
    weights = [store.weights[done.trial.perturbation.name] for done in trials]
    figures: dict[str, Statistic] = {
        "score": clean.values[scorer.name],
        "failed_rate": clean.rates["failed_rate"],
        "worst_score": Pooled(values, worst),
        "worst_drop": Pooled(drops, "max"),
        "mean_drop": Pooled(drops, "mean", weights),
        "stressed_score": Pooled(values, "mean", weights),
    }
    if _is_paired(store):
        biases = clean.biases[scorer.name], store.sums["biases"][model]
        figures["mean_drop"] = scorer.change(
            clean.contributions[scorer.name], store.sums["contributions"][model], biases
        )
        if np.isinf(ends := np.array([drop.interval(store.runner.context.confidence) for drop in drops])).any():
            figures["mean_drop"] = Biased(figures["mean_drop"], np.inf if np.isinf(ends[:, 0]).any() else 0, np.inf)
    return figures | ({"accuracy": clean.values["accuracy"]} if "accuracy" in clean.values else {})


def _is_paired(store: TrialStore) -> bool:
    """Means over trials can be paired row by row only if every trial scored all its rows, come what may."""
    scored = all(done.measured[0].rows for done in store.in_order)
    return store.runner.tiers is None and "contributions" in store.sums and scored


def _behind(
    store: TrialStore, best: int, model: int, stressed: Sequence[float] | Any, confidence: float
) -> tuple[Any, ...]:
    if not _is_paired(store):
        return finite_or_none(abs(stressed[best] - stressed[model])), None, None
    return ends_of(_paired_gap(store, best, model), confidence)


def _paired_gap(store: TrialStore, ahead: int, behind: int) -> Statistic:
    sums, biases = store.sums["contributions"], store.sums["biases"]
    return store.runner.context.scorer.change(sums[ahead], sums[behind], (biases[ahead], biases[behind]))


def _corruption_errors(store: TrialStore, model: int) -> tuple[float | None, float | None]:
    """Hendrycks and Dietterich's two ratios. A perturbation that hardly harms the first model is left out."""
    scorer, totals = store.runner.context.scorer, defaultdict[str, Any](float)
    if not (scorer.is_loss or scorer.is_share):
        return None, None  # Without a best possible score, there is no error to compare.
    for done in store.in_order:
        if done.trial.column is None and len(done.measured) > 1:
            pair = [done.measured[model], done.measured[0]]
            values = np.array([measured.values[scorer.name].value for measured in pair])
            drops = [measured.drops[scorer.name].value for measured in pair]
            totals[done.trial.perturbation.name] += np.array([values if scorer.is_loss else 1 - values, drops])

    def mean_ratio(part: int) -> float | None:
        ratios = [
            sums[part, 0] / sums[part, 1] for sums in totals.values() if sums[part, 1] > _NEARLY_NO_HARM * sums[0, 1]
        ]
        return finite_or_none(float(np.mean(ratios))) if ratios else None

    return mean_ratio(0), mean_ratio(1)


def outcomes_table(store: TrialStore) -> pl.DataFrame:
    context, baselines = store.runner.context, store.runner.baselines
    dataset, labels, models = context.dataset, context.dataset.labels, len(context.predictors)
    columns: dict[str, Any] = {"row": np.tile(dataset.clean.rows + 1, models)}
    if dataset.ids is not None:
        columns["id"] = pl.concat([dataset.ids] * models)
    columns["model"] = pl.Series([predictor.name for predictor in context.predictors]).gather(
        np.arange(models).repeat(len(dataset.clean))
    )
    answers = [predictor.clean for predictor in context.predictors]
    if dataset.clean.references is not None:
        columns["truth"] = list(map(str, dataset.clean.references)) * models
        columns["grade"] = np.concatenate([np.ravel(np.asarray(given.scores)) for given in answers])
    else:
        columns["truth"] = _written(np.tile(dataset.clean.truth, models), labels)
        columns["prediction"] = _written(np.concatenate([given.values for given in answers]), labels)
    if not dataset.clean.has_target:
        del columns["truth"]
    if any(baseline.are_probabilities for baseline in baselines):
        confidences = [
            predictor.clean.scores.max(axis=1)
            if predictor.clean.scores is not None and predictor.adapter.are_probabilities
            else np.full(len(dataset.clean), np.nan)
            for predictor in context.predictors
        ]
        columns["confidence"] = np.concatenate(confidences).round(9)
    clean = outcome_column([baseline.clean.outcome for baseline in baselines if baseline.clean], bool(labels))
    columns |= {"correct": clean} if labels else {"error": clean, "correct": clean <= np.float32(baselines[0].within)}
    trials = {store.trials[place].name: store.outcomes[place] for place in sorted(store.outcomes)}
    tests = [done.trial.name for done in store.in_order if done.trial.column is None and done.changes_inputs]
    passed = [
        pl.col("correct"),
        *(trials[name] if labels else trials[name] <= np.float32(baselines[0].within) for name in tests),
    ]
    passed = [pl.lit(series).alias(str(place)) if place else series for place, series in enumerate(passed)]
    table = pl.DataFrame(columns | trials, nan_to_null=True)
    return table.with_columns(survived=pl.mean_horizontal(passed), robust=pl.all_horizontal(passed))


def _written(values: Floats, labels: Sequence[Any]) -> pl.Series:
    if not labels:
        return pl.Series(values, nan_to_null=True)
    same_type = len(set(map(type, labels))) == 1
    written = pl.Series([*(labels if same_type else map(str, labels)), None])
    return written.gather(np.nan_to_num(values, nan=-1).astype(int))
