"""From scores to the result of `judge`."""

import math
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._core._result import Interval
from suffice.stats._arrays import Booleans, Floats, finite_or_none
from suffice.stats._means import mean_estimate
from suffice.stats._prediction_powered import FEWEST_TO_WEIGH, Contrast, Corrected, GoldMean
from suffice.validity._judge import checks
from suffice.validity._judge.models import Intervals, judge_models, mean_of_known, model_findings, possible_models
from suffice.validity._judge.result import JudgeResult, LabelPlan, PlanPoint
from suffice.validity._judge.scores import JudgeScores

_WITHOUT_INTERVAL = ("effective_labels", "gain", "gain_limit", "correlation")


def run_judge(scores: JudgeScores, *, width: float | None, confidence: float) -> JudgeResult:
    if width == 0:
        raise InputError("--width must be above 0. Give the distance from low to high, such as 0.05.")
    fit = scores.mean_of(np.arange(len(scores.judge)))
    intervals: Intervals = {("estimate",): fit.interval}

    def figure(name: str, estimate: Corrected | Contrast | GoldMean) -> Interval:
        intervals[name, "value"] = estimate.interval
        return Interval(*map(finite_or_none, (estimate.value, *estimate.interval(confidence))))

    def share(name: str, holds: Booleans, among: Booleans) -> float | None:
        if not among.any():
            return None
        clusters = scores.clusters_of(among)
        groups = None if clusters is None else np.unique(clusters, return_inverse=True)[1]
        estimate = mean_estimate(holds[among].astype(float), groups, upper_bound=1.0)
        intervals[name,] = estimate.interval
        return estimate.value

    def picks_first(name: str, verdicts: Floats) -> float | None:
        return share(name, verdicts > 0.5, np.abs(verdicts - 0.5) > 0) if scores.are_verdicts else None

    bias_fit, length_fit = checks.bias(scores), checks.length_bias(scores)
    bias, length_bias = figure("bias", bias_fit), None if length_fit is None else figure("length_bias", length_fit)
    both_scored = ~np.isnan(scores.judge + scores.human)
    p, trait = checks.sampling_test(scores)
    models, pairs = judge_models(scores, confidence, intervals)
    estimate, low, high = map(finite_or_none, (fit.value, *fit.interval(confidence)))
    effective, judge_mean = fit.effective_labels(confidence), finite_or_none(mean_of_known(scores.judge))
    overall = {"estimate": estimate, "low": low, "high": high, "judge_mean": judge_mean}
    tables = {
        "estimates": list(map(asdict, models)) or [overall | {"labels": fit.labels, "effective_labels": effective}],
        "pairs": list(map(asdict, pairs)),
    }
    return JudgeResult(
        estimate=estimate,
        low=low,
        high=high,
        labels=fit.labels,
        unlabelled=fit.rows - fit.labels,
        effective_labels=effective,
        gain=effective / fit.labels if fit.labels else None,
        gain_limit=finite_or_none(fit.gain_limit),
        weight=fit.weight,
        correlation=finite_or_none(fit.correlation),
        agreement=share("agreement", np.isclose(scores.judge, scores.human, atol=0), both_scored),
        judge_mean=judge_mean,
        human_only=figure("human_only", fit.gold),
        bias=bias,
        are_battles=scores.are_verdicts,
        position_bias=figure("position_bias", bias_fit) if scores.are_verdicts else None,
        judge_picks_first=picks_first("judge_picks_first", scores.judge),
        humans_pick_first=picks_first("humans_pick_first", scores.human),
        length_bias=length_bias,
        random_sample_p=finite_or_none(p),
        plan=_plan(fit, width, confidence),
        models=models,
        pairs=pairs,
        findings=(
            *scores.account["findings"],
            *_label_findings(fit, has_interval=low is not None),
            *checks.sampling_findings(scores, p, trait),
            *checks.bias_findings(scores, bias, length_bias),
            *model_findings(scores, models, pairs),
        ),
        used=scores.account["used"],
        dropped_reasons=scores.account["dropped"],
        _source=scores.account["source"],
        _tables={name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in tables.items() if rows},
        _intervals=intervals,
        _confidence_sets=possible_models(models, pairs, intervals),
        _gate_blockers=_gate_blockers(len(models), len(pairs)),
    )


def _label_findings(fit: Corrected, *, has_interval: bool) -> Iterator[Finding]:
    if not fit.labels:
        yield Finding("no-labels", "No row has a human label. Label 100 or more, drawn at random.", "warning")
    elif not has_interval:
        message = "One cluster, one label, or equal labels on an unknown scale show no spread. Label more rows."
        yield Finding("not-estimable", message, "warning")
    elif fit.labels == fit.rows:
        yield Finding("all-labelled", "Every row has a human label, so the estimate is their mean.")
    elif not fit.weight:
        message = (
            f"The judge was not used: that takes {FEWEST_TO_WEIGH} labelled items or clusters, on which its scores "
            "rise with the human ones."
        )
        yield Finding("judge-unused", message)


def _gate_blockers(models: int, pairs: int) -> dict[tuple[str | int, ...], str]:
    blockers: dict[tuple[str | int, ...], str] = {
        (name,): f"{name} has no interval. Gate on estimate, agreement or bias.value." for name in _WITHOUT_INTERVAL
    }
    for path in [("judge_mean",), *(("models", place, "judge_mean") for place in range(models))]:
        blockers[path] = "The judge's raw mean is not corrected. Gate on estimate."
    for place in range(pairs):
        blockers["pairs", place, "judge_difference"] = (
            "The judge's raw difference is not corrected. Gate on difference."
        )
    for part, count in (("models", models), ("pairs", pairs)):
        blockers |= {(part, place, "effective_labels"): blockers["effective_labels",] for place in range(count)}
    return blockers


def _plan(fit: Corrected, wanted: float | None, confidence: float) -> LabelPlan | None:
    """How many more labels a wanted width takes.

    With n of T rows labelled, the variance goes as (1 - r) / n + r / T, where r is what the judge explains.
    """
    low, high = fit.interval(confidence)
    if not (now := high - low) > 0:
        return None
    wanted = wanted or now / 2
    gain = max(1.0, fit.effective_labels(confidence) / fit.labels)
    explained = min(1.0, (1 - 1 / gain) / (1 - fit.labels / fit.rows)) if gain > 1 else 0.0
    # In units of the present squared width, so that the scale of the scores cannot overflow.
    spread, target = gain * fit.labels, max((wanted / now) ** 2, 1e-12)
    alone = math.ceil(spread / target - 1e-9)
    room = target - spread * explained / fit.rows
    needed = alone if alone >= fit.rows or room <= 0 else math.ceil(spread * (1 - explained) / room - 1e-9)
    last = min(fit.rows, max(2 * needed, 4 * fit.labels))
    curve = [
        PlanPoint(
            n, now * math.sqrt(spread * ((1 - explained) / n + explained / fit.rows)), now * math.sqrt(spread / n)
        )
        for n in sorted({round(size) for size in np.geomspace(fit.labels, last, 16).tolist()})
    ]
    return LabelPlan(
        width=wanted,
        more_labels=max(0, needed - fit.labels),
        more_labels_without_judge=max(0, alone - fit.labels),
        more_rows=max(0, needed - fit.rows),
        curve=tuple(curve),
    )
