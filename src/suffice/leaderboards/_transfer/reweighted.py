"""Transfer by reweighting each item's result to the user's own cases."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import combinations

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
from suffice.stats._binomial import clopper_pearson
from suffice.stats._ranks import tau_limits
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
    unweighted = Weighting(np.full(len(values), 1 / len(values)), None, weighting.clusters)
    intervals |= {
        ("models", at, "benchmark"): partial(unweighted.interval, values[:, at], limits) for at in range(len(models))
    }
    # Bonferroni: any of the models could have come first.
    choices = len(models) if options.predict is None else 1
    for name in ("value", "benchmark"):
        intervals["prediction", name] = partial(_among, intervals["models", chosen, name], choices)
    least, most = map(finite_or_none, intervals["prediction", "value"](confidence))
    prediction = replace(models[chosen], low=least, high=most)
    intervals["kendall_tau",] = partial(_tau_interval, values[:, whole], unweighted, weighting, limits)
    intervals["uncovered",] = partial(_share_of_cases, weighting.uncovered, weighting.cases)
    for at, stratum in enumerate(mix.strata):
        intervals["strata", at, "share"] = partial(_share_of_cases, stratum.share, weighting.cases)

    def could_be_predicted(level: float) -> list[str]:
        gaps = _gaps(sign * values, leader, unweighted, limits, level) if choices > 1 else {}
        return [scores.models[rival] for rival, (low, _) in gaps.items() if not low > 0]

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
        prediction,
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
        prediction=prediction,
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
        _confidence_sets={("prediction", "model"): could_be_predicted},
        _tables=tables,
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


def _among(interval: IntervalAt, choices: int, confidence: float) -> Limits:
    return interval(confidence if choices == 1 else 1 - (1 - confidence) / choices)


def _share_of_cases(share: float, cases: float, confidence: float) -> Limits:
    """A stated mix has no sampling error."""
    return (share, share) if math.isinf(cases) else clopper_pearson(share * cases, round(cases), confidence)


def _gap(values: Floats, pair: tuple[int, int], weighting: Weighting, limits: Limits, confidence: float) -> Limits:
    """A paired difference, with Bonferroni's correction for every pair, since the data chose the order."""
    span, level = limits[1] - limits[0], 1 - (1 - confidence) / math.comb(values.shape[1], 2)
    return weighting.interval(values[:, pair[0]] - values[:, pair[1]], (-span, span), level)


def _gaps(values: Floats, leader: int, weighting: Weighting, limits: Limits, confidence: float) -> dict[int, Limits]:
    rivals = [rival for rival in range(values.shape[1]) if rival != leader]
    return {rival: _gap(values, (leader, rival), weighting, limits, confidence) for rival in rivals}


def _holds(values: Floats, leader: int, weighting: Weighting, limits: Limits, confidence: float) -> bool | None:
    if not (gaps := _gaps(values, leader, weighting, limits, confidence).values()):
        return None
    return True if all(low > 0 for low, _ in gaps) else False if any(high < 0 for _, high in gaps) else None


def _tau_interval(values: Floats, before: Weighting, after: Weighting, limits: Limits, confidence: float) -> Limits:
    """For these models: a pair whose order is not shown under both mixes may count either way."""

    def orders(weighting: Weighting) -> Floats:
        pairs = combinations(range(values.shape[1]), 2)
        low, high = np.transpose([_gap(values, pair, weighting, limits, (1 + confidence) / 2) for pair in pairs])
        return np.where(low > 0, 1.0, np.where(high < 0, -1.0, 0.0))

    return tau_limits(orders(before), orders(after))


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
            "The prediction is for the benchmark's best model, which being chosen flatters a little. Its interval is "
            "widened for that. --predict names a model."
        )
        yield Finding("leader-predicted", message)
    message = (
        "Reweighting corrects only the mix: it assumes that cases of one kind are as hard for you as in the benchmark."
    )
    yield Finding("same-difficulty", message)
