"""The dashboard of a stress test."""

from collections.abc import Iterator, Sequence

from suffice._base._format import UNKNOWN, format_interval, number, percent
from suffice.report._chart_kinds import Axis, Heat, IntervalPlot, Line, Lines
from suffice.report._page import Block, Gallery, Page, Section, Stat, Table, Tone
from suffice.robustness._stress.result import (
    CLEAN,
    BreakingPoint,
    Condition,
    SeverityPoint,
    StressResult,
    format_drop,
    format_metric,
    worst_first,
)

_STATUS: dict[str, tuple[str, Tone]] = {
    "holds": ("Holds", "good"),
    "broken": ("Breaks", "bad"),
    "open": ("Not settled", "open"),
}
_MOST_CURVES = 6
_MOST_ROWS = 15


def view(result: StressResult) -> Page:
    if not result.models:
        return Page("Stress", "Rows written")
    points = worst_first(result)
    sections = [
        *([_models(result)] if len(result.models) > 1 else []),
        *([_breaking_points(result, points), _curves(result, points)] if points else []),
        *_examples(result),
        *_diagnoses(result),
        _conditions(result),
    ]
    status, tone = _STATUS[result.status]
    if result.unanswered:
        status, tone = "Incomplete", "open"
    elif any(finding.level == "error" for finding in result.findings):
        status, tone = "Model fails", "bad"
    elif result.status == "holds" and any(finding.code == "no-better-than-chance" for finding in result.findings):
        status, tone = _STATUS["open"]
    elif result.status != "broken" and any(shift.status == "broken" for shift in result.shifts):
        status, tone = _STATUS["broken"]
    return Page("Stress", status, tone, _figures(result, points), sections)


def _bare_drop(result: StressResult, drop: float | None) -> str:
    """Without its unit."""
    return format_drop(result, drop).partition(" ")[0]


def _metric_interval(result: StressResult, low: float | None, high: float | None) -> str:
    return format_interval(low, high, lambda value: format_metric(result, value))


def _drop_interval(result: StressResult, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return format_interval(low, high)
    return f"{_bare_drop(result, low)} to {format_drop(result, high)}"


def _figures(result: StressResult, points: Sequence[BreakingPoint]) -> list[Stat]:
    best = next(summary for summary in result.models if summary.model == result.recommended)
    clean = _curve(result, best.model, CLEAN)[0]
    broken = [point for point in points if point.status == "broken"]
    figures = [
        Stat(
            f"Clean {result.metric}",
            format_metric(result, clean.value),
            _metric_interval(result, clean.low, clean.high),
        ),
        Stat(
            "Mean drop",
            format_drop(result, best.mean_drop),
            _drop_interval(result, best.mean_drop_low, best.mean_drop_high),
        ),
        Stat(
            "Breaks under",
            f"{len(broken):,} of {len(points):,}",
            f"a drop of over {format_drop(result, result.max_drop)}",
        ),
        Stat("Harmful and silent", f"{sum(point.silent for point in broken):,}", "missed by a drift check"),
    ]
    # Without a target, the clean answers are perfect by definition.
    return figures[1:] if result.settings.get("target") is None else figures


def _curve(result: StressResult, model: str, perturbation: str) -> list[SeverityPoint]:
    return [
        point
        for point in result.curves
        if (point.model, point.perturbation, point.metric) == (model, perturbation, result.metric)
    ]


def _models(result: StressResult) -> Section:
    rows = [
        [
            summary.model,
            format_metric(result, summary.score),
            format_metric(result, summary.stressed_score),
            format_metric(result, summary.worst_score),
            "best"
            if summary.model == result.recommended
            else _drop_interval(result, summary.behind_low, summary.behind_high),
        ]
        for summary in result.models
    ]
    caption = f"By {result.metric}, on the same perturbed rows. The rest of this page is about {result.recommended}."
    return Section("Models", [Table(["Model", "Clean", "Mean under stress", "Worst", "Behind by"], rows, caption)])


def _breaking_points(result: StressResult, points: Sequence[BreakingPoint]) -> Section:
    def flag(point: BreakingPoint) -> str:
        return "silent" if point.silent else point.status

    def severity(value: float | None) -> str:
        return "-" if value is None else number(value)

    rows = [
        [
            point.perturbation,
            flag(point),
            severity(point.holds_to),
            severity(point.broken_at),
            _bare_drop(result, point.worst_drop),
            point.meaning,
        ]
        for point in points
    ]
    header = [
        "Perturbation",
        "Status",
        "Holds to",
        "Broken at",
        "Worst drop" + ", points" * (result._is_share),
        "Severity is",
    ]
    caption = "The statuses hold for all perturbations at once. 'Silent' is broken, and missed by a drift check."
    return Section("Breaking points", [_heat(result, points), Table(header, rows, caption, terminal_rows=8)])


def _heat(result: StressResult, points: Sequence[BreakingPoint]) -> Heat:
    curves = [_curve(result, result.recommended, point.perturbation) for point in points]
    steps, scale = max(map(len, curves)), 100 if result._is_share else 1
    values = [[point.drop for point in curve] + [None] * (steps - len(curve)) for curve in curves]
    texts = [
        ["" if drop is None else number(round(scale * drop, 1) if scale > 1 else drop) for drop in row]
        for row in values
    ]
    columns = [f"level {step + 1}" for step in range(steps)]
    description = (
        f"How much {result.metric} worsens{', in points,' if scale > 1 else ''} from the mildest severity to the "
        "harshest."
    )
    axis = Axis("Drop", percent=result._is_share)
    return Heat(
        "Drop at each severity", description, [point.perturbation for point in points], columns, values, texts, axis
    )


def _curves(result: StressResult, points: Sequence[BreakingPoint]) -> Section:
    charts: list[Block] = []
    for point in points[:_MOST_CURVES]:
        lines = []
        for model in result.models:
            curve = _curve(result, model.model, CLEAN) + _curve(result, model.model, point.perturbation)
            x, y, low, high = (
                [getattr(point, name) for point in curve] for name in ("severity", "value", "low", "high")
            )
            lines.append(Line(model.model, x, y, low, high))
        clean = _curve(result, result.recommended, CLEAN)[0].value or 0.0
        limit = {"limit": clean + (result.max_drop or 0.0) * (1 if result.lower_is_better else -1)}
        y_axis = Axis(result.metric, percent=result._is_share, zero=False)
        description = f"{result.metric} under {point.perturbation}, with its interval. Severity 0 is the clean table."
        charts.append(
            Lines(point.perturbation, description, lines, Axis(f"Severity: {point.meaning}"), y_axis, y_marks=limit)
        )
    return Section(f"Curves of the {len(charts)} worst" if len(charts) < len(points) else "Curves", charts)


def _conditions(result: StressResult) -> Section:
    conditions = [condition for condition in result.conditions if condition.model == result.recommended]
    points = [point for point in result.curves if point.model == result.recommended and point.metric == result.metric]
    rates = {"Failed": "failed_rate", "Missed": "miss_rate", "False alarms": "false_alarm_rate"}
    rates |= {} if result.within is None else {f"Off by over {number(result.within)}": "error_rate"}
    rates = {title: name for title, name in rates.items() if any(getattr(condition, name) for condition in conditions)}
    is_calibrated = any(condition.calibration_error is not None for condition in conditions)

    def row(condition: Condition, point: SeverityPoint) -> list[str]:
        calibration = f"{number(condition.calibration_error, 2)} ({number(condition.calibration_if_perfect, 2)})"
        return [
            condition.perturbation,
            f"{number(condition.severity)} ({number(condition.realised, 2)})",
            f"{format_metric(result, point.value)} ({_metric_interval(result, point.low, point.high)})",
            *(percent(getattr(condition, name)) for name in rates.values()),
            *([UNKNOWN if condition.calibration_error is None else calibration] if is_calibrated else []),
            {True: "yes", False: "no", None: "-"}[condition.noticed],
        ]

    header = ["Perturbation", "Severity (realised)", result.metric, *rates]
    header += ["Calibration error (if perfect)"] * is_calibrated + ["Noticed"]
    rows = list(map(row, conditions, points))
    if result.unanswered:
        header.append("Unanswered")
        rows = [[*cells, f"{condition.unanswered:,}"] for cells, condition in zip(rows, conditions, strict=True)]
    return Section("Every condition", [Table(header, rows)], detail=True)


def _examples(result: StressResult) -> Iterator[Section]:
    """Each perturbation at its most severe."""
    examples, title = result._examples, "What was tested"
    if examples and isinstance(clean := examples[0].clean, bytes):
        images = [(shown.condition, shown.perturbed) for shown in examples if isinstance(shown.perturbed, bytes)]
        yield Section(title, [Gallery([(CLEAN, clean), *images])])
    elif examples:
        # A browser would show two spaces as one.
        rows = [
            [shown.condition, *(str(text).replace("  ", " · ") for text in (shown.clean, shown.perturbed))]
            for shown in examples
        ]
        caption = "A doubled space is shown as ·." if any("  " in str(shown.perturbed) for shown in examples) else ""
        yield Section(title, [Table(["Condition", "Clean", "Perturbed"], rows, caption, terminal_rows=3)])


def _diagnoses(result: StressResult) -> Iterator[Section]:
    """The sections that say where the model breaks."""
    for part in (_shifts, _columns, _stages, _slices, _flips, _timing):
        yield from part(result)


def _shifts(result: StressResult) -> Iterator[Section]:
    if shifts := [shift for shift in result.shifts if shift.model == result.recommended]:
        names = [f"{shift.by}: {shift.group}" for shift in shifts]
        values, low, high = ([getattr(shift, name) for shift in shifts] for name in ("value", "low", "high"))
        axis = Axis(result.metric, percent=result._is_share, zero=False)
        chart = IntervalPlot(
            "Real shift", f"{result.metric} in each group, with its interval.", names, values, low, high, axis
        )
        rows = [
            [
                name,
                f"{shift.rows:,}",
                format_metric(result, shift.value),
                "reference"
                if shift.drop is None and shift.by == "time"
                else _drop_interval(result, shift.drop_low, shift.drop_high),
                ("-" if shift.drop is None else shift.status)
                + (", silently" if shift.status == "broken" and shift.noticed is False else ""),
            ]
            for name, shift in zip(names, shifts, strict=True)
        ]
        caption = "Each period against the first, each site against the others, each domain against the table."
        yield Section("Real shift", [chart, Table(["Group", "Rows", result.metric, "Drop", "Status"], rows, caption)])


def _columns(result: StressResult) -> Iterator[Section]:
    if harms := [harm for harm in result.columns if harm.model == result.recommended]:
        rows = [
            [
                harm.column,
                harm.change,
                format_drop(result, harm.drop),
                _drop_interval(result, harm.low, harm.high),
                percent(harm.failed_rate),
            ]
            for harm in harms[:_MOST_ROWS]
        ]
        caption = "One column at a time, shuffled among the rows or emptied."
        yield Section(
            "Worst columns", [Table(["Column", "Change", "Drop", "Interval", "Failed"], rows, caption, 4, len(harms))]
        )


def _stages(result: StressResult) -> Iterator[Section]:
    if stages := [stage for stage in result.stages if stage.model == result.recommended]:
        rows = [
            [
                stage.stage,
                format_drop(result, stage.drop),
                percent(stage.failed_rate),
                f"at fault: {stage.why}" if stage.at_fault else "-",
            ]
            for stage in stages
        ]
        caption = "What happens when each stage's own input is disturbed."
        yield Section("Pipeline stages", [Table(["Stage", "Drop", "Failed", "Finding"], rows, caption)])


def _slices(result: StressResult) -> Iterator[Section]:
    if slices := [slice_ for slice_ in result.slices if slice_.model == result.recommended]:
        rows = [
            [
                slice_.condition,
                slice_.under,
                f"{slice_.rows:,}",
                _metric_interval(result, slice_.low, slice_.high),
                format_metric(result, slice_.rest),
                "yes" if slice_.confirmed else "no",
            ]
            for slice_ in slices
        ]
        caption = "Chosen on one half of the rows, and scored on the other."
        header = ["Slice", "Under", "Rows", "Score", "The rest", "Confirmed"]
        yield Section(
            "Worst slices", [Table(header, rows, caption, 3)], detail=not any(slice_.confirmed for slice_ in slices)
        )


def _flips(result: StressResult) -> Iterator[Section]:
    if flips := [flip for flip in result.flips if flip.model == result.recommended and flip.flipped_share]:
        flips.sort(key=lambda flip: -flip.flipped_share)
        rows = [
            [
                flip.column,
                percent(flip.flipped_share),
                *(("another value",) * 2 if flip.smallest is None else (number(flip.smallest), number(flip.median))),
            ]
            for flip in flips[:_MOST_ROWS]
        ]
        caption = f"Changing one column of {flips[0].rows_tried:,} rows. Sizes are in the column's own units."
        table = Table(["Column", "Rows flipped", "Smallest change", "Median change"], rows, caption, 3, len(flips))
        yield Section("Smallest changes that flip a decision", [table])


def _timing(result: StressResult) -> Iterator[Section]:
    if result.settings.get("timing"):
        rows = [
            [
                timing.model,
                number(timing.rows_per_second),
                *(number(s and 1000 * s) for s in (timing.latency_median, timing.latency_slowest)),
            ]
            for timing in result.timing
        ]
        header = ["Model", "Rows a second", "One row, ms", "Slowest, ms"]
        yield Section("Speed", [Table(header, rows, "Measured on this machine. These differ from run to run.")])
