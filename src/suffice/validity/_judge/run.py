"""From scores to the result of `judge`."""

import math
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._core._result import IntervalAt
from suffice.stats._arrays import finite_or_none
from suffice.stats._means import mean_estimate
from suffice.stats._prediction_powered import Contrast, Corrected, GoldMean
from suffice.validity._judge import checks, messages
from suffice.validity._judge.models import gaps, mean_of_known, standings
from suffice.validity._judge.plan import plan_for
from suffice.validity._judge.result import Interval, JudgedModel, JudgedPair, JudgeResult
from suffice.validity._judge.scores import Scores

Intervals = dict[tuple[str | int, ...], IntervalAt]
_WITHOUT_INTERVAL = ("effective_labels", "gain", "gain_limit", "correlation", "judge_picks_first", "humans_pick_first")


def run_judge(scores: Scores, width: float | None, confidence: float) -> JudgeResult:
    if width == 0:
        raise InputError("--width must be above 0. Give the distance from low to high, such as 0.05.")
    fit = scores.mean_of(np.arange(len(scores.judge)))
    intervals: Intervals = {("estimate",): fit.interval}

    def figure(name: str, own: Corrected | Contrast | GoldMean) -> Interval:
        intervals[name, "value"] = own.interval
        return Interval(*map(finite_or_none, (own.value, *own.interval(confidence))))

    bias, by_length = checks.bias(scores), checks.length_bias(scores)
    p, trait = checks.sampling_test(scores)
    models, pairs = _models(scores, confidence, intervals)
    low, high = fit.interval(confidence)
    effective = fit.effective_labels(confidence)
    result = JudgeResult(
        verdict="",
        estimate=finite_or_none(fit.value),
        low=finite_or_none(low),
        high=finite_or_none(high),
        labels=fit.labels,
        unlabelled=fit.rows - fit.labels,
        effective_labels=effective,
        gain=effective / fit.labels if fit.labels else None,
        gain_limit=finite_or_none(fit.gain_limit),
        weight=fit.weight,
        correlation=finite_or_none(fit.correlation),
        agreement=_agreement(scores, intervals),
        judge_mean=finite_or_none(mean_of_known(scores.judge)),
        human_only=figure("human_only", fit.gold),
        bias=figure("bias", bias),
        are_battles=scores.are_verdicts,
        position_bias=figure("position_bias", bias) if scores.are_verdicts else None,
        judge_picks_first=finite_or_none(checks.picks_first(scores.judge)) if scores.are_verdicts else None,
        humans_pick_first=finite_or_none(checks.picks_first(scores.human)) if scores.are_verdicts else None,
        length_bias=None if by_length is None else figure("length_bias", by_length),
        random_sample_p=finite_or_none(p),
        plan=plan_for(fit, width, confidence),
        models=models,
        pairs=pairs,
        used=scores.account["used"],
        dropped_reasons=scores.account["dropped"],
        _source=scores.account["source"],
        _intervals=intervals,
    )
    gate_blockers: dict[tuple[str | int, ...], str] = {
        (name,): f"{name} has no interval. Gate on estimate, agreement or bias.value." for name in _WITHOUT_INTERVAL
    }
    for path in [("judge_mean",), *(("models", place, "judge_mean") for place in range(len(models)))]:
        gate_blockers[path] = "The judge's raw mean is not corrected. Gate on estimate."
    for place in range(len(pairs)):
        gate_blockers["pairs", place, "judge_difference"] = (
            "The judge's raw difference is not corrected. Gate on difference."
        )
    for part, entries in (("models", models), ("pairs", pairs)):
        gate_blockers |= {
            (part, place, "effective_labels"): gate_blockers["effective_labels",] for place in range(len(entries))
        }
    if p < messages.UNLIKELY:
        gate_blockers[()] = "The labelled rows do not look like a random sample."
    return result._replace(
        verdict=messages.verdict(result),
        findings=(*scores.account["findings"], *messages.findings(result, scores, trait)),
        _tables=_tables(result),
        _gate_blockers=gate_blockers,
    )


def _agreement(scores: Scores, intervals: Intervals) -> float | None:
    both = ~np.isnan(scores.judge + scores.human)
    if not both.any():
        return None
    same = np.isclose(scores.judge[both], scores.human[both], atol=0).astype(float)
    clusters = scores.clusters_of(both)
    share = mean_estimate(same, None if clusters is None else np.unique(clusters, return_inverse=True)[1], most=1.0)
    intervals["agreement",] = share.interval
    return share.value


def _among(interval: IntervalAt, count: int) -> Callable[[float], tuple[float, float]]:
    return lambda confidence: interval(1 - (1 - confidence) / count)


def _models(
    scores: Scores, confidence: float, intervals: Intervals
) -> tuple[tuple[JudgedModel, ...], tuple[JudgedPair, ...]]:
    ranked = standings(scores)
    models, pairs = [], []
    for place, own in enumerate(ranked):
        intervals["models", place, "estimate"] = own.fit.interval
        low, high = own.fit.interval(confidence)
        models.append(
            JudgedModel(
                model=scores.names[own.code],
                estimate=finite_or_none(own.fit.value),
                low=finite_or_none(low),
                high=finite_or_none(high),
                judge_mean=finite_or_none(own.judge_mean),
                rows=own.fit.rows,
                labels=own.fit.labels,
                effective_labels=own.fit.effective_labels(confidence),
            )
        )
    for place, gap in enumerate(gaps(scores, ranked)):
        interval = intervals["pairs", place, "difference"] = _among(gap.fit.interval, math.comb(len(ranked), 2))
        low, high = interval(confidence)
        pairs.append(
            JudgedPair(
                a=scores.names[gap.a],
                b=scores.names[gap.b],
                difference=finite_or_none(gap.fit.value),
                low=finite_or_none(low),
                high=finite_or_none(high),
                judge_difference=finite_or_none(gap.judge_difference),
                method=gap.method,
                labels=gap.labels,
                effective_labels=gap.fit.effective_labels(confidence) if isinstance(gap.fit, Corrected) else None,
            )
        )
    return tuple(models), tuple(pairs)


def _tables(result: JudgeResult) -> dict[str, pl.DataFrame]:
    names = ("estimate", "low", "high", "judge_mean", "labels", "effective_labels")
    rows = {
        "estimates": [asdict(own) for own in result.models] or [{name: getattr(result, name) for name in names}],
        "pairs": [asdict(pair) for pair in result.pairs],
    }
    return {name: pl.DataFrame(own, infer_schema_length=None) for name, own in rows.items() if own}
