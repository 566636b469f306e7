"""Transfer by reweighting each item's result to the user's own cases."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import numpy as np
import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import number, percent, pluralize, quoted
from suffice._core._result import IntervalAt
from suffice.leaderboards._transfer.line import tau_of_scores
from suffice.leaderboards._transfer.mixes import Mix
from suffice.leaderboards._transfer.result import Prediction, TransferResult, Unit
from suffice.leaderboards._transfer.sample_size import TransferOptions, plan_labels
from suffice.stats._arrays import Floats, finite_or_none
from suffice.stats._reweighting import Weighting, effective_size

Limits = tuple[float, float]
_CLOSE = 0.02
_SCORES = dict.fromkeys(("benchmark", "predicted", "low", "high"), pl.Float64)


def reweighted(mix: Mix, options: TransferOptions) -> TransferResult:
    scores, weighting, confidence = mix.scores, mix.weighting, options.confidence
    values, sign = scores.values, -1 if scores.lower_is_better else 1
    limits = (0.0, 1.0) if scores.is_share else (-math.inf, math.inf)
    missing = np.isnan(values)
    whole = ~missing.any(axis=0)
    before, after = values.mean(axis=0), weighting.weights @ values
    models = [_estimate(name, values[:, at], weighting, limits, confidence) for at, name in enumerate(scores.models)]
    # A model is not made the leader by the items that it failed.
    worst = np.nanmin(sign * values)
    leader = int(np.argmax(np.where(missing, worst, sign * values).mean(axis=0)))
    chosen = leader if options.predict is None else _named(scores.models, options.predict)
    intervals: dict[tuple[str | int, ...], IntervalAt] = {
        ("models", at, "value"): partial(weighting.interval, values[:, at], limits) for at in range(len(models))
    }
    intervals["prediction", "value"] = intervals["models", chosen, "value"]
    intervals["slope",] = intervals["kendall_tau",] = lambda _: (-math.inf, math.inf)
    drop = slope = None
    if whole.any():
        average = values[:, whole].mean(axis=1)
        typical = _estimate("", average, weighting, limits, confidence).value
        drop = None if typical is None else sign * (float(average.mean()) - typical)

        def drop_interval(level: float) -> Limits:
            low, high = sorted(
                sign * (float(average.mean()) - end) for end in weighting.interval(average, limits, level)
            )
            return low, high

        intervals["mean_drop",] = drop_interval
        if drop is not None and np.ptp(before[whole]) > 1e-12:
            slope = float(np.polyfit(before[whole], after[whole], 1)[0])
    rows = [(model.model, model.benchmark, model.value, model.low, model.high) for model in models]
    tables = {
        "models": pl.DataFrame(rows, {"model": pl.String, **_SCORES}, orient="row"),
        "weights": pl.DataFrame({"item": scores.items, "weight": weighting.weights}),
    }
    if mix.strata:
        tables["strata"] = pl.DataFrame([asdict(stratum) for stratum in mix.strata])
    findings = (*scores.findings, *_findings(mix, int((~whole).sum()), options.predict is None))
    is_unbalanced = any(finding.code == "unbalanced" for finding in findings)
    unit: Unit = "fraction" if scores.is_share else None
    plan = plan_labels(
        models[chosen],
        options,
        unit=unit,
        scores=(float(np.nanmin(values)), float(np.nanmax(values))),
        lower_is_better=scores.lower_is_better,
        is_in_doubt=is_unbalanced,
        variance=None if scores.is_binary else _variance(values[:, chosen], weighting.weights),
    )
    return TransferResult(
        method="strata" if mix.strata else "classifier",
        unit=unit,
        mean_drop=drop,
        slope=slope,
        kendall_tau=tau_of_scores(before[whole], after[whole]),
        prediction=models[chosen],
        effective_sample_size=effective_size(weighting.weights),
        uncovered=weighting.uncovered,
        leader_holds=_holds(sign * values, leader, weighting, limits, confidence),
        models=tuple(models),
        strata=mix.strata,
        goal=plan.goal,
        meets_goal=plan.meets_goal,
        margin=plan.margin,
        labels_needed=plan.labels_needed,
        findings=findings,
        _intervals=intervals,
        _tables=tables,
        _gate_blockers={(): "The weights do not match your cases."} if is_unbalanced else {},
        **scores.account,
    )


def _named(models: tuple[str, ...], wanted: float | str) -> int:
    name = wanted if isinstance(wanted, str) else f"{wanted:g}"
    if name not in models:
        raise InputError(
            f"When reweighting, --predict names a model, and there is no {quoted(name)}.{did_you_mean(name, models)}"
        )
    return models.index(name)


def _estimate(name: str, scores: Floats, weighting: Weighting, limits: Limits, confidence: float) -> Prediction:
    lower_bound, upper_bound = weighting.bounds(scores, limits)
    low, high = weighting.interval(scores, limits, confidence)
    # The middle of the bounds is a fair figure only while they are close, or the smaller part of the doubt.
    is_pinned = math.isfinite(upper_bound - lower_bound) and upper_bound - lower_bound <= max((high - low) / 3, _CLOSE)
    value = (lower_bound + upper_bound) / 2 if is_pinned and effective_size(weighting.weights) > 1.5 else None
    return Prediction(
        model=name,
        benchmark=finite_or_none(scores.mean()),
        value=value,
        low=finite_or_none(low),
        high=finite_or_none(high),
    )


def _holds(values: Floats, leader: int, weighting: Weighting, limits: Limits, confidence: float) -> bool | None:
    """By paired differences, with Bonferroni's correction for every pair, since the data chose the leader."""
    count, span = values.shape[1], limits[1] - limits[0]
    if count < 2:
        return None
    level = 1 - (1 - confidence) / math.comb(count, 2)
    gaps = [
        weighting.interval(values[:, leader] - values[:, rival], (-span, span), level)
        for rival in range(count)
        if rival != leader
    ]
    return True if all(low > 0 for low, _ in gaps) else False if any(high < 0 for _, high in gaps) else None


def _variance(scores: Floats, weights: Floats) -> float | None:
    kept = ~np.isnan(scores) & (weights > 0)
    return float(np.cov(scores[kept], aweights=weights[kept])) or None if kept.sum() > 1 else None


def _findings(mix: Mix, incomplete: int, is_leader: bool) -> Iterator[Finding]:
    weighting = mix.weighting
    if weighting.uncovered:
        absent = tuple(stratum.name for stratum in mix.strata if stratum.share and not stratum.items)
        message = (
            f"No item stands for {percent(weighting.uncovered)} of your cases. The intervals allow any score on them; "
            "only labels of such cases can narrow that."
        )
        yield Finding(
            "uncovered",
            message,
            "warning" if absent or weighting.uncovered > 0.01 else "info",
            {"share": weighting.uncovered},
            absent[:5],
        )
    if weighting.effective_clusters < 30:
        units = "items" if weighting.clusters is None else "clusters"
        message = (
            f"The weight rests on about {number(weighting.effective_clusters, 2)} {units}, so the intervals are rough."
        )
        yield Finding("few-effective-items", message, "warning")
    if incomplete:
        message = (
            f"Some scores are missing for {pluralize(incomplete, 'model')}. Their intervals allow any score there, and "
            "they are left out of the drop, slope and tau."
        )
        yield Finding("incomplete-models", message, "warning")
    if is_leader and len(mix.scores.models) > 1:
        message = (
            "The prediction is for the benchmark's best model, which being chosen flatters a little. --predict names "
            "another."
        )
        yield Finding("leader-predicted", message)
    message = (
        "Reweighting corrects only the mix: it assumes that cases of one kind are as hard for you as in the benchmark."
    )
    yield Finding("same-difficulty", message)
