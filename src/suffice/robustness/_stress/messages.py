"""The verdict of a stress test, what went wrong in it, and what to do."""

from collections.abc import Iterator

from suffice._base._findings import Finding
from suffice._base._format import join_names, number, percent, pluralize, quoted
from suffice.robustness._context import EvaluationContext
from suffice.robustness._stress.result import BreakingPoint, StressResult

_MOSTLY = 0.5


def written(result: StressResult, value: float | None) -> str:
    return number(value) if result.lower_is_better else percent(value)


def written_drop(result: StressResult, drop: float | None) -> str:
    return number(drop) if result.lower_is_better or drop is None else f"{number(round(100 * drop, 1))} points"


def span(result: StressResult, low: float | None, high: float | None) -> str:
    return "not estimable" if low is None or high is None else f"{written(result, low)} to {written(result, high)}"


def drop_span(result: StressResult, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "not estimable"
    return f"{written_drop(result, low).removesuffix(' points')} to {written_drop(result, high)}"


def failures(context: EvaluationContext) -> Iterator[Finding]:
    for predictor in context.predictors:
        name, usage, failed = quoted(predictor.name), predictor.usage, predictor.clean.failed
        example = (usage.error,) if usage.error else ()
        if failed.any():
            message = (
                f"The model {name} raises or returns NaN on {percent(failed.mean())} of the clean rows. They count as "
                "wrong."
            )
            level = "error" if failed.mean() >= _MOSTLY else "warning"
            yield Finding("model-fails", message, level, {"share": float(failed.mean())}, example)  # type: ignore[arg-type]
        elif usage.error:
            message = f"The model {name} raises on some perturbed rows. They count as wrong."
            yield Finding("model-raises", message, "warning", examples=example)
        if not predictor.is_steady:
            message = (
                f"The model {name} answers the same row differently when asked again among fewer rows. The figures "
                "hold for batches of this size, and the intervals, which treat answers as independent, may be too "
                "narrow."
            )
            yield Finding("answers-vary", message, "warning")
        if usage.assumed_failures:
            message = (
                f"Where {name} raised on every row tried with some defect, all rows with it were counted as failed, "
                "as were any that the search for the failing rows did not reach."
            )
            yield Finding("failures-assumed", message, details={"predictions": usage.assumed_failures})


def _points(result: StressResult) -> list[BreakingPoint]:
    """The recommended model's, worst first."""
    points = [point for point in result.breaking_points if point.model == result.recommended]
    return sorted(points, key=lambda point: -(point.worst_drop or 0))


def verdict(result: StressResult) -> str:
    best = next(summary for summary in result.models if summary.model == result.recommended)
    subject = (
        "The model" if len(result.models) == 1 else f"{best.model}, the best of {len(result.models)} under stress,"
    )
    if (best.failed_rate or 0) >= _MOSTLY:
        return (
            f"{subject} fails on {percent(best.failed_rate)} of the clean rows, so this says nothing about its "
            "robustness."
        )
    points, limit = _points(result), written_drop(result, result.max_drop)
    clean = f"{result.metric} {written(result, best.score)} on clean rows"
    broken, open_ = ([point for point in points if point.status == status] for status in ("broken", "open"))
    shifted = [shift for shift in result.shifts if shift.model == best.model and shift.status == "broken"]
    real = f"; it also breaks under real shift, by {join_names(sorted({shift.by for shift in shifted}))}" if shifted else ""
    if broken:
        silent = sum(point.silent for point in broken)
        unseen = f"; a drift check would miss {silent:,} of those" if silent else ""
        return (
            f"{subject} has {clean}, and worsens by over {limit} under {len(broken):,} of "
            f"{pluralize(len(points), 'perturbation')}, most under {broken[0].perturbation}{unseen}{real}."
        )
    if open_ or not points:
        return (
            f"The evidence does not suffice: {pluralize(result.used, 'row')} cannot show that {result.metric} "
            f"({written(result, best.score)} clean) stays within {limit} under {len(open_):,} of "
            f"{pluralize(len(points), 'perturbation')}{real}."
        )
    tried = pluralize(len(points), "perturbation")
    return (
        f"{subject} has {clean}, and stays within {limit} under the {tried} "
        f"tried{real.replace('; it also', ', but it')}."
    )


def next_steps(result: StressResult) -> Iterator[str]:
    """Most pressing first. They name columns and stages, never values."""
    codes = {finding.code for finding in result.findings}
    if "leak" in codes:
        yield "Remove the leak, refit, and run this again: the figures flatter a model that can see its target."
    if "model-fails" in codes:
        yield "Mend the model's failures on clean rows first."
    yield from _choice(result)
    yield from _guards(result)
    broken = [point for point in _points(result) if point.status == "broken"]
    if silent := [point.perturbation for point in broken if point.silent]:
        yield f"Monitor with fresh labels: a check of the inputs misses harmful {join_names(silent, 4)}."
    noticed = {condition.perturbation for condition in result.conditions if condition.noticed and condition.status == "broken"}
    if loud := [point.perturbation for point in broken if not point.silent and point.perturbation in noticed]:
        yield f"Monitor the inputs for drift: that catches harmful {join_names(loud, 4)}."
    if any(point.status == "open" for point in _points(result)):
        yield "Add labelled rows to settle the perturbations that are still open, if they can happen to you."
    yield "To ask whether clean results tell which rows are robust, write the outcomes with -o and run `suffice audit`."


def _choice(result: StressResult) -> Iterator[str]:
    rivals = [summary for summary in result.models if summary.model != result.recommended]
    if close := [rival.model for rival in rivals if rival.behind_low is None or rival.behind_low <= 0]:
        yield f"Choose between {join_names([result.recommended, *close])} on other grounds: stress does not separate them."
    elif rivals:
        lead = written_drop(result, min(rival.behind or 0 for rival in rivals))
        yield f"Prefer {result.recommended}: over these perturbations it leads by {lead} on average."


def _guards(result: StressResult) -> Iterator[str]:
    harms = [harm for harm in result.columns if harm.model == result.recommended and (harm.low or 0) > 0]
    crashes = [harm.column for harm in harms if harm.change == "emptied" and (harm.failed_rate or 0) >= _MOSTLY]
    if crashes:
        yield f"Fill or refuse empty cells before the model, which fails on them in {join_names(crashes, 4)}."
    if relied := list(
        dict.fromkeys(harm.column for harm in harms if harm.change == "shuffled" or harm.column not in crashes)
    ):
        most = written_drop(result, next(harm.drop for harm in harms if harm.column == relied[0]))
        yield f"Guard {join_names(relied[:3])}: a wrong or empty column costs up to {most}."
    for stage in result.stages:
        if stage.at_fault and stage.model == result.recommended:
            yield f"Look at the pipeline's stage {stage.stage}: the harm starts there."
    if slices := [slice_.column for slice_ in result.slices if slice_.model == result.recommended and slice_.confirmed]:
        yield f"Report results by {slices[0]}: some of those rows do worse than the rest."
