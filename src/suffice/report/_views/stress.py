"""The dashboard of a stress test."""

from collections.abc import Sequence

from suffice._base._format import UNKNOWN, number, percent
from suffice.report._chart_kinds import Axis, Heat, Line, Lines
from suffice.report._page import Block, Page, Section, Stat, Table, Tone
from suffice.report._views.stress_diagnoses import diagnoses
from suffice.robustness._stress.messages import drop_span, span, written, written_drop
from suffice.robustness._stress.result import CLEAN, BreakingPoint, Condition, SeverityPoint, StressResult

_STATUS: dict[str, tuple[str, Tone]] = {
    "holds": ("Holds", "good"),
    "broken": ("Breaks", "bad"),
    "open": ("Not settled", "open"),
}
_MOST_CURVES = 6


def view(result: StressResult) -> Page:
    points = [point for point in result.breaking_points if point.model == result.recommended]
    points.sort(key=lambda point: -(point.worst_drop or 0))
    sections = [
        *([_models(result)] if len(result.models) > 1 else []),
        *([_breaking_points(result, points), _curves(result, points)] if points else []),
        *diagnoses(result),
        _conditions(result),
    ]
    status, tone = _STATUS[result.status]
    if any(finding.level == "error" for finding in result.findings):
        status, tone = "Model fails", "bad"
    elif result.status != "broken" and any(shift.status == "broken" for shift in result.shifts):
        status, tone = _STATUS["broken"]
    return Page("Stress", status, tone, _figures(result, points), sections, result.next_steps)


def _figures(result: StressResult, points: Sequence[BreakingPoint]) -> list[Stat]:
    best = next(summary for summary in result.models if summary.model == result.recommended)
    clean = _curve(result, best.model, CLEAN)[0]
    broken = [point for point in points if point.status == "broken"]
    return [
        Stat(f"Clean {result.metric}", written(result, clean.value), span(result, clean.low, clean.high)),
        Stat(
            "Mean drop",
            written_drop(result, best.mean_drop),
            drop_span(result, best.mean_drop_low, best.mean_drop_high),
        ),
        Stat(
            "Breaks under",
            f"{len(broken):,} of {len(points):,}",
            f"a drop of over {written_drop(result, result.max_drop)}",
        ),
        Stat("Harmful and silent", f"{sum(point.silent for point in broken):,}", "missed by a drift check"),
    ]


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
            written(result, summary.score),
            written(result, summary.stressed_score),
            written(result, summary.worst_score),
            "best" if summary.model == result.recommended else drop_span(result, summary.behind_low, summary.behind_high),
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
            written_drop(result, point.worst_drop).removesuffix(" points"),
            point.meaning,
        ]
        for point in points
    ]
    header = [
        "Perturbation",
        "Status",
        "Holds to",
        "Broken at",
        "Worst drop" + ", points" * (not result.lower_is_better),
        "Severity is",
    ]
    caption = "The statuses hold for all perturbations at once. 'Silent' is broken, and missed by a drift check."
    return Section("Breaking points", [_heat(result, points), Table(header, rows, caption, terminal_rows=8)])


def _heat(result: StressResult, points: Sequence[BreakingPoint]) -> Heat:
    curves = [_curve(result, result.recommended, point.perturbation) for point in points]
    steps, scale = max(map(len, curves)), 1 if result.lower_is_better else 100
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
    axis = Axis("Drop", percent=not result.lower_is_better)
    return Heat(
        "Drop at each severity", description, [point.perturbation for point in points], columns, values, texts, axis
    )


def _curves(result: StressResult, points: Sequence[BreakingPoint]) -> Section:
    charts: list[Block] = []
    for point in points[:_MOST_CURVES]:
        lines = []
        for model in result.models:
            curve = _curve(result, model.model, CLEAN) + _curve(result, model.model, point.perturbation)
            x, y, low, high = ([getattr(point, name) for point in curve] for name in ("severity", "value", "low", "high"))
            lines.append(Line(model.model, x, y, low, high))
        clean = _curve(result, result.recommended, CLEAN)[0].value or 0.0
        limit = {"limit": clean + (result.max_drop if result.lower_is_better else -result.max_drop)}
        y_axis = Axis(result.metric, percent=not result.lower_is_better, zero=False)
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
            f"{written(result, point.value)} ({written(result, point.low)} to {written(result, point.high)})",
            *(percent(getattr(condition, name)) for name in rates.values()),
            *([UNKNOWN if condition.calibration_error is None else calibration] if is_calibrated else []),
            {True: "yes", False: "no", None: "-"}[condition.noticed],
        ]

    header = ["Perturbation", "Severity (realised)", result.metric, *rates]
    header += ["Calibration error (if perfect)"] * is_calibrated + ["Noticed"]
    return Section("Every condition", [Table(header, list(map(row, conditions, points)))], detail=True)
