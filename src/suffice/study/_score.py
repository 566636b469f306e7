"""The claim's score: measured from predictions and the truth, and held against any that was declared."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_interval, format_score, pluralize
from suffice._base._source import Reading, Source
from suffice._core._result import IntervalAt
from suffice._core._verb import VERBS
from suffice.stats._arrays import Integers, finite_or_none
from suffice.stats._binomial import clopper_pearson
from suffice.stats._metrics import ACCURACY, AUC, MAE, Metric, Target, find_metric
from suffice.study._package import ClaimStatus, DeclaredCheck, Score
from suffice.study._steps import Runner
from suffice.study._study import DeclaredScore
from suffice.tables._columns import has_many_values, typed_columns
from suffice.tables._labels import dense_codes
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table

_UNNAMED = DeclaredScore.model_fields["metric"].default


@dataclass(frozen=True)
class Measured:
    score: Score
    metric: Metric
    interval: IntervalAt
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class ClaimScore:
    measured: Measured | None = None
    declared: DeclaredCheck | None = None
    findings: tuple[Finding, ...] = field(default=())

    @property
    def score(self) -> Score | None:
        if self.measured is None and self.declared is not None:
            stated = self.declared
            return Score(metric=stated.metric, value=stated.value, declared=True, source=stated.source)
        return self.measured.score if self.measured else None


def claim_score(runner: Runner, evidence: list[str]) -> ClaimScore:
    claim = runner.study.claim
    prediction = claim.prediction or (evidence[0] if len(evidence) == 1 else None)
    has_columns = prediction and "truth" in claim.options and "table" in claim.options
    measure = _from_columns(runner, prediction) if prediction and has_columns else lambda _: _from_ranking(runner)
    measured = measure(None)
    findings = measured.findings if measured else ()
    if (declared := claim.declared_score) is None:
        return ClaimScore(measured, None, findings)
    wanted = find_metric(declared.metric) or (measured.metric if measured and declared.metric == _UNNAMED else None)
    same = measured if measured is None or wanted in (None, measured.metric) else measure(wanted)
    check = _checked(declared, same if same and same.metric == wanted else None, wanted, runner.accepted)
    return ClaimScore(measured, check, (*findings, *_declared_findings(check, measured)))


def _checked(
    declared: DeclaredScore, measured: Measured | None, metric: Metric | None, accepted: frozenset[str]
) -> DeclaredCheck:
    is_share = metric is not None and metric.is_share
    value = declared.value / 100 if is_share and 1 < declared.value <= 100 else declared.value
    status: ClaimStatus = "open"
    if measured and (low := measured.score.low) is not None and (high := measured.score.high) is not None:
        is_sound = all(finding.code in accepted for finding in measured.findings)
        worst, best = (high, low) if measured.metric.is_loss else (low, high)
        sign = -1 if measured.metric.is_loss else 1
        if is_sound and sign * (best - value) < 0:
            status = "refuted"
        elif is_sound and sign * (worst - value) >= 0:
            status = "supported"
    return DeclaredCheck(
        metric=measured.score.metric if measured else declared.metric,
        value=value,
        source=declared.source,
        is_share=is_share,
        measured=measured.score if measured else None,
        status=status,
    )


def declared_text(check: DeclaredCheck) -> str:
    """'The declared accuracy of 93% is refuted: ...', without a full stop."""

    def write(value: float) -> str:
        return format_score(value, check.is_share)

    opening = f"The declared {check.metric} of {write(check.value)}"
    if check.measured is None:
        return f"{opening} was not checked"
    outcome = {"refuted": "is refuted", "supported": "holds", "open": "is neither shown nor refuted"}[check.status]
    score = check.measured
    return (
        f"{opening} {outcome}: it measures {write(score.value)} ({format_interval(score.low, score.high, write)}) on "
        f"{pluralize(score.rows or 0, 'row')}"
    )


def _declared_findings(check: DeclaredCheck, measured: Measured | None) -> list[Finding]:
    if check.status == "refuted" and check.measured:
        details = {"declared": check.value} | check.measured.model_dump(include={"value", "low", "high"})
        return [Finding("claim-refuted", f"{declared_text(check)}.", "warning", details)]
    if check.measured is None and measured is not None:
        message = f"{declared_text(check)}: the study measures {measured.score.metric}, which is another metric."
        return [Finding("claim-unchecked", message, "warning")]
    return []


def _from_ranking(runner: Runner) -> Measured | None:
    """For a declared score: what a `rank` step measured of its only model."""
    for done in runner.finished if runner.study.claim.declared_score else ():
        ranking: Any = done.result
        if ranking is not None and ranking.kind == "rank" and len(ranking.models) == 1:
            model, is_rate = ranking.models[0], ranking.is_share and not ranking.lower_is_better
            metric = find_metric(ranking.metric or "") or (ACCURACY if is_rate else None)
            interval = ranking._intervals.get(("models", 0, "score"))
            if metric and interval and model.score is not None:
                score = Score(metric=metric.name, value=model.score, low=model.low, high=model.high, rows=model.items)
                return Measured(score, metric, interval, tuple(done.broken_assumptions))
    return None


def _from_columns(runner: Runner, prediction: str) -> Callable[[Metric | None], Measured | None]:
    given = {**runner.defaults, **runner.study.claim.options}
    known = {**VERBS["certify"].options, **VERBS["audit"].options}
    options = {name: option.check(given.get(name)) for name, option in known.items() if name in given}
    written, reading = given["table"], Reading.among(options)

    def measure(metric: Metric | None) -> Measured | None:
        try:
            paths = [runner.recorded(path, reading) for path in (written if isinstance(written, list) else [written])]
            table = open_table(Source(paths, reading), id=options.get("id"))
            with reading_errors(table.name):
                names = [table.resolve(prediction, "prediction"), table.one(options["truth"], "truth")]
                names += [table.one(options["cluster"], "cluster")] if "cluster" in options else []
                return _measure(table, names, metric, options["confidence"])
        except InputError as error:
            raise InputError(f"The claim's score cannot be computed: {str(error).rstrip('.')}.") from None

    return measure


def _measure(table: Table, names: list[str], metric: Metric | None, confidence: float) -> Measured | None:
    """By default accuracy for classes, AUC for scores of two classes, and MAE for measurements.

    None if the columns cannot give the `metric` that is asked for.
    """
    predicted, actual, *cluster = typed_columns(table, names)
    if predicted.kind == "text" and actual.kind == "number":
        typed_columns(table, names[:2], numbers=names[:2])
    groups = cluster[0].values if cluster else pl.lit(None)
    rows = table.frame.select(p=predicted.values, t=actual.values, c=groups).drop_nulls("t").collect()
    rows = rows.sort("t", "p", "c")  # So that sums do not depend on the order of the rows.
    are_classes = [
        column.kind == "text" or not (has_many_values(table, column) or (rows[key] != rows[key].round()).any())
        for column, key in ((predicted, "p"), (actual, "t"))
    ]
    scored = rows.drop_nulls("p")
    if scored.is_empty():
        raise InputError(f"no row has both {names[0]} and {names[1]}")
    labels = rows["t"].unique().sort()
    if all(are_classes) and predicted.kind == actual.kind and (metric is None or metric.needs == "classes"):
        metric, scored = metric or ACCURACY, rows  # A missing prediction is not a right one.
        codes = {label: float(code) for code, label in enumerate(labels)}
        target = Target(dense_codes(rows["t"]).astype(float), tuple(labels))
        values = rows["p"].replace_strict(codes, default=-1.0, return_dtype=pl.Float64).to_numpy()
    elif are_classes[1] and scored["t"].n_unique() == 2 == len(labels) and (metric is None or metric.needs_scores):
        metric, target = metric or AUC, Target(dense_codes(scored["t"]).astype(float), tuple(labels))
        values = dense_codes(scored["p"]).astype(float) if metric == AUC else scored["p"].to_numpy()
        if metric != AUC and (predicted.kind == "text" or not ((values >= 0) & (values <= 1)).all()):
            return None
    elif metric is not None and (metric.needs != "measurements" or actual.kind == "text"):
        return None
    elif actual.kind == "text":
        raise InputError(f"{names[0]} holds numbers, but {names[1]} holds more than two words")
    else:
        values, truth = scored.select("p", "t").cast(pl.Float64).to_numpy().T
        if not (np.isfinite(values).all() and np.isfinite(truth).all()):
            raise InputError(f"{names[0]} or {names[1]} holds an infinite value")
        metric, target = metric or MAE, Target(truth)
    clusters = dense_codes(scored["c"]) if cluster else None
    name = f"AUC for {actual.label(labels[1])}" if metric == AUC else "MAE" if metric == MAE else metric.name
    return _estimated(name, metric, target, values, clusters, rows.height - scored.height, confidence)


def _estimated(
    name: str, metric: Metric, target: Target, values: Any, clusters: Integers | None, missing: int, confidence: float
) -> Measured:
    inputs = metric.inputs(target, values[:, None])[:, 0]
    estimate = metric.estimate(target, inputs, clusters)

    def interval(level: float) -> tuple[float, float]:
        if metric == ACCURACY and clusters is None:
            return clopper_pearson(int(inputs.sum()), len(inputs), level)
        low, high = estimate.interval(level)
        return low if math.isnan(low) else max(low, metric.bounds[0]), high

    low, high = map(finite_or_none, interval(confidence))
    lacking = f"leaves out {pluralize(missing, 'row')} with no prediction" if missing else None
    score = Score(metric=name, value=estimate.value, low=low, high=high, rows=len(inputs), source=lacking)
    message = f"The score {lacking}, of {len(inputs) + missing:,}. The model may do far worse on those."
    findings = (Finding("score-incomplete", message, "warning", {"missing": missing}),) if missing else ()
    return Measured(score, metric, interval, findings)
