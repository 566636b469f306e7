"""Reasons to doubt a line through models."""

from collections.abc import Iterator

import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import number, percent, pluralize
from suffice._core._result import IntervalAt
from suffice.leaderboards._transfer.line import Line, groups_needed
from suffice.leaderboards._transfer.pairs import ScorePairs
from suffice.leaderboards._transfer.result import Prediction, TransferResult
from suffice.leaderboards._transfer.sample_size import distance, level
from suffice.stats._arrays import Floats
from suffice.stats._binomial import clopper_pearson

_NEARBY = 20


def share_interval(share: float, count: int) -> IntervalAt:
    return lambda confidence: clopper_pearson(share * count, count, confidence)


def outlier_findings(result: TransferResult, rest: Line, drops: Floats) -> Iterator[Finding]:
    if result.outliers and rest.is_determined:
        drop = float(drops.mean())
        message = (
            f"Far off the line, but kept in every figure: {pluralize(len(result.outliers), 'model')}. Without them the "
            f"mean drop is {distance(drop, result.unit)} and the slope {number(rest.slope)}. Check how they were "
            "scored."
        )
        yield Finding("outliers", message, "warning", {"mean_drop": drop, "slope": rest.slope}, result.outliers[:5])


def cautions(result: TransferResult, pairs: ScorePairs, line: Line, confidence: float) -> Iterator[Finding]:
    guess, unit = result.prediction, result.unit
    if guess:
        yield from _nearby(result, guess, confidence)
    if guess and guess.extrapolated:
        message = "The benchmark score is outside those of the fitted models, where nothing shows that the line holds."
        yield Finding("extrapolation", message, "warning")
    if (new := result.table.filter(pl.col("deployment").is_null())).height:
        beyond = int(new["extrapolated"].sum())
        message = (
            f"Predicted, for lack of a deployment score: {pluralize(new.height, 'model')}, {beyond:,} by extrapolation."
        )
        yield Finding("predicted-models", message, "warning" if beyond else "info", examples=tuple(new["model"][:3]))
    if result.coverage is None:
        message = "No interval could be tested: too few models or families differ, or all lie exactly on a line."
        yield Finding("coverage-unknown", message, "warning")
    elif result._intervals["coverage",](0.95)[1] < confidence:
        message = f"Intervals held only {percent(result.coverage)} of the models left out, so they are too narrow."
        yield Finding("low-coverage", message, "warning")
    for band in result.coverage_by_score:
        if share_interval(band.coverage, band.models)(0.99)[1] < confidence:
            is_own = guess is not None and band.start <= (guess.benchmark or 0) <= band.end
            message = (
                f"For benchmark scores from {level(band.start, unit)} to {level(band.end, unit)}, intervals held only "
                f"{percent(band.coverage)} of the models left out."
            )
            yield Finding("low-coverage" if is_own else "uneven-coverage", message, "warning")
    if result.interval == "student":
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


def _nearby(result: TransferResult, guess: Prediction, confidence: float) -> Iterator[Finding]:
    """Where the true relation bends, the line can be wrong at one end and still cover well overall."""
    tested = result.table.drop_nulls(["deployment", "low"]).filter(pl.col("model").ne_missing(guess.model))
    if tested.height < 2 * _NEARBY:
        return
    near = tested.sort((pl.col("benchmark") - guess.benchmark).abs(), maintain_order=True).head(_NEARBY)
    inside = near.filter(pl.col("deployment").is_between("low", "high")).height
    above = near.filter(pl.col("deployment") > pl.col("predicted")).height
    opening = f"Of the {_NEARBY} models nearest in benchmark score,"
    if clopper_pearson(inside, _NEARBY, 0.99)[1] < confidence:
        yield Finding("low-coverage", f"{opening} only {inside} were inside their own interval.", "warning")
    if clopper_pearson(min(above, _NEARBY - above), _NEARBY, 0.999)[1] < 0.5:
        side = f"{above} scored above" if 2 * above > _NEARBY else f"{_NEARBY - above} scored below"
        yield Finding("line-bends", f"{opening} {side} the line. Go by the interval, not by its centre.", "warning")
