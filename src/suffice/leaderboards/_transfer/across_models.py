"""Transfer by a line through the models that have both scores."""

import numpy as np
import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import quoted
from suffice._core._result import IntervalAt
from suffice.leaderboards._transfer import agreement
from suffice.leaderboards._transfer.line import Line, left_out
from suffice.leaderboards._transfer.messages import cautions, outlier_findings, share_interval
from suffice.leaderboards._transfer.pairs import ScorePairs
from suffice.leaderboards._transfer.result import Band, Prediction, TransferResult
from suffice.leaderboards._transfer.sample_size import TransferOptions, finite, in_units, settled
from suffice.stats._arrays import Booleans, Floats

_MOST_REFITS = 3_000


def across_models(pairs: ScorePairs, asked: TransferOptions) -> TransferResult:
    known, confidence = ~np.isnan(pairs.deployment), asked.confidence
    plain = Line(pairs.benchmark, pairs.deployment, pairs.groups).take(known)
    line = Line(pairs.to_line(plain.x), pairs.to_line(plain.y), plain.groups)
    drops = (plain.x - plain.y) * (-1 if pairs.lower_is_better else 1)
    tau = agreement.kendall_tau(plain.x, plain.y)
    groups = np.unique(line.groups)
    if len(groups) > _MOST_REFITS:
        groups = np.random.default_rng(asked.seed).choice(groups, _MOST_REFITS, replace=False)
    limits = np.empty((3, len(known)))
    limits[:, known] = held = left_out(line, confidence, groups)
    limits[:, ~known] = line.predict(pairs.to_line(pairs.benchmark[~known]), confidence)
    # An unbounded interval holds every score, which is no evidence that intervals work.
    tested = np.isfinite(held[1])
    inside = ((held[1] <= line.y) & (line.y <= held[2]))[tested]
    far = line.outliers(confidence) if line.is_determined else np.zeros(len(drops), dtype=bool)
    table = _table(pairs, limits, far)
    intervals = agreement.intervals(plain, drops, tau)
    intervals["coverage",] = share_interval(
        float(inside.mean()) if tested.any() else 0, len(np.unique(line.groups[tested]))
    )
    bands = _bands(plain.x[tested], inside)
    intervals |= {
        ("coverage_by_score", i, "coverage"): share_interval(own.coverage, own.models) for i, own in enumerate(bands)
    }
    prediction = None
    if asked.predict is not None:
        prediction, intervals["prediction", "value"] = _predict(pairs, line, asked.predict, confidence)
    result = TransferResult(
        verdict="",
        method="linear" if pairs.edge is None else "probit",
        unit=pairs.unit,
        mean_drop=float(drops.mean()),
        slope=plain.slope if plain.is_determined else None,
        kendall_tau=tau,
        prediction=prediction,
        interval="order-statistic" if line.is_ranked(confidence) else "student",
        coverage=float(inside.mean()) if tested.any() else None,
        coverage_by_score=bands,
        outliers=tuple(table.filter("outlier")["model"]),
        used=len(known),
        dropped_reasons=dict(pairs.dropped),
        _source=pairs.source,
        _intervals=intervals,
        _tables={"models": table, "line": _drawn(pairs, line, confidence)},
    )
    findings = [*outlier_findings(result, plain.take(~far), drops[~far]), *cautions(result, pairs, line, confidence)]
    if len(groups) < line.group_count:
        message = f"Coverage and held-out predictions are for {len(groups):,} models or families, drawn at random."
        findings.append(Finding("sampled-coverage", message))
    reasons = " ".join(own.message for own in findings if own.code in ("extrapolation", "low-coverage"))
    result = result._replace(
        findings=(*pairs.findings, *findings), _gate_blockers={("prediction",): reasons} if reasons else {}
    )
    return settled(
        result, asked, scores=(float(plain.y.min()), float(plain.y.max())), lower_is_better=pairs.lower_is_better
    )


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


def _drawn(pairs: ScorePairs, line: Line, confidence: float) -> pl.DataFrame:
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
        Band(start=float(x[own[0]]), end=float(x[own[-1]]), models=len(own), coverage=float(inside[own].mean()))
        for own in thirds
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


def _predict(pairs: ScorePairs, line: Line, wanted: float | str, confidence: float) -> tuple[Prediction, IntervalAt]:
    row = _row(pairs.names, wanted)
    score = (
        in_units(wanted, "--predict", pairs.unit, pairs.benchmark.min()) if row is None else float(pairs.benchmark[row])
    )
    observed = None if row is None else finite(pairs.deployment[row])
    if row is not None and observed is not None:
        line = line.take(line.groups != pairs.groups[row])
    x = pairs.to_line(np.array([score]))

    def limits(at: float) -> list[float]:
        return [float(own[0]) for own in _named(pairs, np.array(line.predict(x, at))).values()]

    def interval(at: float) -> tuple[float, float]:
        # A gate may ask for more confidence than the residuals can give; it must never get a narrower interval.
        _, low, high = limits(at)
        if at > confidence:
            _, own_low, own_high = limits(confidence)
            return float(np.minimum(low, own_low)), float(np.maximum(high, own_high))
        return low, high

    value, low, high = map(finite, limits(confidence))
    beyond = not line.x.min(initial=np.inf) <= x[0] <= line.x.max(initial=-np.inf)
    name = None if row is None else pairs.names[row]
    return Prediction(
        model=name, benchmark=score, value=value, low=low, high=high, extrapolated=beyond, observed=observed
    ), interval
