"""Transfer by a line through the models that have both scores, and the reasons to doubt it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import number, percent, pluralize, quoted
from suffice._core._result import IntervalAt
from suffice.leaderboards._as_given import as_given
from suffice.leaderboards._transfer.line import LineFit, agreement_intervals, groups_needed, left_out, tau_of_scores
from suffice.leaderboards._transfer.pairs import ScorePairs
from suffice.leaderboards._transfer.result import (
    LINE_IN_DOUBT,
    Band,
    Prediction,
    TransferResult,
    Unit,
    format_difference,
    format_level,
)
from suffice.leaderboards._transfer.sample_size import TransferOptions, in_units, plan_labels
from suffice.stats._arrays import Booleans, Floats, finite_or_none
from suffice.stats._binomial import clopper_pearson

_MOST_REFITS = 3_000
_NEARBY = 20


@dataclass(frozen=True)
class _Coverage:
    """How the intervals did on models that they were built without."""

    share: float | None
    interval: IntervalAt
    bands: tuple[Band, ...]


def across_models(pairs: ScorePairs, options: TransferOptions) -> TransferResult:
    known, confidence = ~np.isnan(pairs.deployment), options.confidence
    plain = LineFit(pairs.benchmark, pairs.deployment, pairs.groups).take(known)
    line = LineFit(pairs.to_line(plain.x), pairs.to_line(plain.y), plain.groups)
    drops = (plain.x - plain.y) * (-1 if pairs.lower_is_better else 1)
    tau = tau_of_scores(plain.x, plain.y)
    groups = np.unique(line.groups)
    if len(groups) > _MOST_REFITS:
        groups = np.random.default_rng(options.seed).choice(groups, _MOST_REFITS, replace=False)
    limits = np.empty((3, len(known)))
    limits[:, known] = held = left_out(line, confidence, groups)
    limits[:, ~known] = line.predict(pairs.to_line(pairs.benchmark[~known]), confidence)
    coverage = _coverage(line, plain.x, held[1], held[2])
    far = line.outliers(confidence) if line.is_determined else np.zeros(len(drops), dtype=bool)
    table = _table(pairs, limits, far)
    outliers = tuple(table.filter("outlier")["model"])
    intervals = agreement_intervals(plain, drops, tau)
    intervals["coverage",] = coverage.interval
    for at, band in enumerate(coverage.bands):
        intervals["coverage_by_score", at, "coverage"] = _share_interval(band.coverage, band.models)
    prediction = None
    if options.predict is not None:
        prediction, intervals["prediction", "value"] = _predict(pairs, line, options.predict, confidence)
        intervals |= as_given(("prediction",), prediction, "benchmark")
    findings = [
        *_outlier_findings(outliers, pairs.unit, plain.take(~far), drops[~far]),
        *_prediction_findings(table, prediction, confidence),
        *_coverage_findings(coverage, prediction, pairs.unit, confidence),
        *_assumption_findings(pairs, line, confidence),
    ]
    if len(groups) < line.group_count:
        message = f"Coverage and held-out predictions are for {len(groups):,} models or families, drawn at random."
        findings.append(Finding("sampled-coverage", message))
    plan = plan_labels(
        prediction,
        options,
        unit=pairs.unit,
        scores=(float(plain.y.min()), float(plain.y.max())),
        lower_is_better=pairs.lower_is_better,
        is_in_doubt=any(finding.code in LINE_IN_DOUBT for finding in findings),
    )
    return TransferResult(
        method="linear" if pairs.edge is None else "probit",
        unit=pairs.unit,
        mean_drop=float(drops.mean()),
        slope=plain.slope if plain.is_determined else None,
        kendall_tau=tau,
        prediction=prediction,
        interval="order-statistic" if line.is_ranked(confidence) else "student",
        coverage=coverage.share,
        coverage_by_score=coverage.bands,
        outliers=outliers,
        goal=plan.goal,
        meets_goal=plan.meets_goal,
        margin=plan.margin,
        labels_needed=plan.labels_needed,
        findings=(*pairs.findings, *findings),
        used=len(known),
        dropped_reasons=dict(pairs.dropped),
        _source=pairs.source,
        _intervals=intervals,
        _confidence_sets={("prediction", "model"): lambda _: ()},  # The user named it.
        _tables={"models": table, "line": _drawn(pairs, line, confidence)},
    )


def _coverage(line: LineFit, benchmark: Floats, low: Floats, high: Floats) -> _Coverage:
    # An unbounded interval holds every score, which is no evidence that intervals work.
    tested = np.isfinite(low)
    inside = ((low <= line.y) & (line.y <= high))[tested]
    share = float(inside.mean()) if tested.any() else None
    interval = _share_interval(share or 0, len(np.unique(line.groups[tested])))
    return _Coverage(share, interval, _bands(benchmark[tested], inside))


def _table(pairs: ScorePairs, limits: Floats, far: Booleans) -> pl.DataFrame:
    known = ~np.isnan(pairs.deployment)
    outlier = np.zeros(len(known), dtype=bool)
    outlier[known] = far
    x = pairs.benchmark
    scores = {"benchmark": x, "deployment": pairs.deployment} | _named(pairs, limits)
    beyond = (x < x[known].min()) | (x > x[known].max())
    return pl.DataFrame({"model": pairs.names, **scores, "outlier": outlier, "extrapolated": beyond}).fill_nan(None)


def _named(pairs: ScorePairs, limits: Floats) -> dict[str, Floats]:
    scores = pairs.from_line(np.where(np.isfinite(limits), limits, np.nan))
    return dict(zip(("predicted", "low", "high"), scores, strict=True))


def _drawn(pairs: ScorePairs, line: LineFit, confidence: float) -> pl.DataFrame:
    x = np.unique(
        np.concatenate(
            [
                np.linspace(pairs.benchmark.min(), pairs.benchmark.max(), 40),
                np.quantile(pairs.benchmark, np.linspace(0, 1, 40)),
            ]
        )
    )
    return pl.DataFrame(
        {"benchmark": x} | _named(pairs, np.array(line.predict(pairs.to_line(x), confidence)))
    ).fill_nan(None)


def _bands(x: Floats, inside: Booleans) -> tuple[Band, ...]:
    thirds = np.array_split(np.argsort(x, kind="stable"), 3) if len(x) >= 30 else []
    return tuple(
        Band(start=float(x[third[0]]), end=float(x[third[-1]]), models=len(third), coverage=float(inside[third].mean()))
        for third in thirds
    )


def _row(names: list[str], wanted: float | str) -> int | None:
    """The row that a name means, whole or as the first part of an id. None for a number that is no name."""
    if not isinstance(wanted, str):
        return None
    rows = [i for i, name in enumerate(names) if wanted in (name, name.replace(" / ", ","))]
    rows = rows or [i for i, name in enumerate(names) if name.startswith(f"{wanted} / ")]
    if len(rows) > 1:
        raise InputError(
            f"--predict matches {len(rows)} rows. Give the whole id, such as {quoted(names[rows[0]], 200)}, with --id "
            "naming the columns that tell them apart."
        )
    if not rows:
        try:
            float(wanted.removesuffix("%"))
        except ValueError:
            raise InputError(
                f"--predict {quoted(wanted)} is neither a number nor a model with a benchmark "
                f"score.{did_you_mean(wanted, names)}"
            ) from None
    return rows[0] if rows else None


def _predict(pairs: ScorePairs, line: LineFit, wanted: float | str, confidence: float) -> tuple[Prediction, IntervalAt]:
    row = _row(pairs.names, wanted)
    score = (
        in_units(wanted, "--predict", pairs.unit, pairs.benchmark.min()) if row is None else float(pairs.benchmark[row])
    )
    observed = None if row is None else finite_or_none(pairs.deployment[row])
    if row is not None and observed is not None:
        line = line.take(line.groups != pairs.groups[row])
    x = pairs.to_line(np.array([score]))

    def limits(at: float) -> list[float]:
        return [float(scores[0]) for scores in _named(pairs, np.array(line.predict(x, at))).values()]

    def interval(at: float) -> tuple[float, float]:
        # A gate may ask for more confidence than the residuals can give; it must never get a narrower interval.
        _, low, high = limits(at)
        if at > confidence:
            _, stated_low, stated_high = limits(confidence)
            return float(np.minimum(low, stated_low)), float(np.maximum(high, stated_high))
        return low, high

    value, low, high = map(finite_or_none, limits(confidence))
    beyond = not line.x.min(initial=np.inf) <= x[0] <= line.x.max(initial=-np.inf)
    name = None if row is None else pairs.names[row]
    return Prediction(
        model=name, benchmark=score, value=value, low=low, high=high, extrapolated=beyond, observed=observed
    ), interval


def _share_interval(share: float, count: int) -> IntervalAt:
    return lambda confidence: clopper_pearson(share * count, count, confidence)


def _outlier_findings(outliers: tuple[str, ...], unit: Unit, rest: LineFit, drops: Floats) -> Iterator[Finding]:
    if outliers and rest.is_determined:
        drop = float(drops.mean())
        message = (
            f"Far off the line, but kept in every figure: {pluralize(len(outliers), 'model')}. Without them the "
            f"mean drop is {format_difference(drop, unit)} and the slope {number(rest.slope)}. Check how they "
            "were scored."
        )
        yield Finding("outliers", message, "warning", {"mean_drop": drop, "slope": rest.slope}, outliers[:5])


def _prediction_findings(table: pl.DataFrame, prediction: Prediction | None, confidence: float) -> Iterator[Finding]:
    if prediction:
        yield from _nearby(table, prediction, confidence)
    if prediction and prediction.extrapolated:
        message = "The benchmark score is outside those of the fitted models, where nothing shows that the line holds."
        yield Finding("extrapolation", message, "warning")
    if (new := table.filter(pl.col("deployment").is_null())).height:
        beyond = int(new["extrapolated"].sum())
        message = (
            f"Predicted, for lack of a deployment score: {pluralize(new.height, 'model')}, {beyond:,} by extrapolation."
        )
        yield Finding("predicted-models", message, "warning" if beyond else "info", examples=tuple(new["model"][:3]))


def _coverage_findings(
    coverage: _Coverage, prediction: Prediction | None, unit: Unit, confidence: float
) -> Iterator[Finding]:
    if coverage.share is None:
        message = "No interval could be tested: too few models or families differ, or all lie exactly on a line."
        yield Finding("coverage-unknown", message, "warning")
    elif coverage.interval(0.95)[1] < confidence:
        message = f"Intervals held only {percent(coverage.share)} of the models left out, so they are too narrow."
        yield Finding("low-coverage", message, "warning")
    for band in coverage.bands:
        if _share_interval(band.coverage, band.models)(0.99)[1] < confidence:
            holds_prediction = prediction is not None and band.start <= (prediction.benchmark or 0) <= band.end
            message = (
                f"For benchmark scores from {format_level(band.start, unit)} to {format_level(band.end, unit)}, "
                f"intervals held only {percent(band.coverage)} of the models left out."
            )
            yield Finding("low-coverage" if holds_prediction else "uneven-coverage", message, "warning")


def _assumption_findings(pairs: ScorePairs, line: LineFit, confidence: float) -> Iterator[Finding]:
    if not line.is_ranked(confidence):
        message = (
            "The interval assumes normal errors about the line. One that does not needs "
            f"{groups_needed(confidence):,} {'families' if pairs.has_families else 'models'} with both scores; there "
            f"are {line.group_count:,}."
        )
        yield Finding("few-models", message, "warning")
    message = (
        "Intervals are for a model like those fitted, on this same deployment set: they leave out that set's own "
        "sampling error."
    )
    yield Finding(
        "like-those-fitted", message + ("" if pairs.has_families else " For a new kind of model, give --family.")
    )


def _nearby(table: pl.DataFrame, prediction: Prediction, confidence: float) -> Iterator[Finding]:
    """Where the true relation bends, the line can be wrong at one end and still cover well overall."""
    tested = table.drop_nulls(["deployment", "low"]).filter(pl.col("model").ne_missing(prediction.model))
    if tested.height < 2 * _NEARBY:
        return
    near = tested.sort((pl.col("benchmark") - prediction.benchmark).abs(), maintain_order=True).head(_NEARBY)
    inside = near.filter(pl.col("deployment").is_between("low", "high")).height
    above = near.filter(pl.col("deployment") > pl.col("predicted")).height
    opening = f"Of the {_NEARBY} models nearest in benchmark score,"
    if clopper_pearson(inside, _NEARBY, 0.99)[1] < confidence:
        yield Finding("low-coverage", f"{opening} only {inside} were inside their own interval.", "warning")
    if clopper_pearson(min(above, _NEARBY - above), _NEARBY, 0.999)[1] < 0.5:
        side = f"{above} scored above" if 2 * above > _NEARBY else f"{_NEARBY - above} scored below"
        yield Finding("line-bends", f"{opening} {side} the line. Go by the interval, not by its centre.", "warning")
