"""The page of an audit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from suffice._base._format import format_value, number, percent, pluralize
from suffice.completeness._audit.result import AuditResult, Fiber, ModelAudit, Witness
from suffice.report._chart_kinds import Axis, Bars, Line, Lines, Point, Scatter
from suffice.report._page import Block, Page, Paragraph, Section, Stat, Table, Tone

_TITLE = "Audit"
_STATUS: dict[str | None, tuple[str, Tone]] = {
    "complete": ("Complete for this set", "good"),
    "incomplete": ("Does not suffice", "bad"),
    "untested": ("Cannot tell", "open"),
}
_METRICS = {"mae": "MAE", "error_rate": "Error rate"}
_FIBERS = (
    "A fiber is a group of candidates with the same evidence. If they all need the same action, they are "
    "certified. If not, the fiber is mixed and they are ambiguous: the evidence cannot say which needs what."
)


def view(result: AuditResult) -> Page:
    if result.models:
        return _comparison(result)
    status, tone = _STATUS[result.status]
    if any(finding.code == "evidence-equals-truth" for finding in result.findings) and tone == "good":
        tone = "open"
    sections = [_fibers(result), *_witnesses(result), *_sweep(result)]
    return Page(_TITLE, status, tone, _figures(result), sections)


def _figures(result: AuditResult) -> list[Stat]:
    small = f"; {result.unsupported:,} only for lack of support" if result.unsupported else ""
    figures = [
        Stat(
            "Certified",
            percent(result.certified_fraction),
            f"{result.certified:,} of {result.candidates:,}: all with the same evidence need the same action",
        ),
        Stat(
            "Ambiguous",
            percent(result.ambiguous_fraction),
            f"{result.ambiguous:,}: the evidence leaves the action open{small}",
        ),
        Stat(
            "Mixed fibers",
            f"{result.mixed_fibers:,} of {result.fibers:,}",
            "groups with the same evidence but different actions",
        ),
        Stat("Certified by chance", number(result.certified_by_chance), "expected if the actions were shuffled"),
    ]
    if result.unavoidable_errors is not None:
        blind = result.candidates - max(result.action_counts.values())
        note = f"the fewest that any rule on this evidence makes; ignoring the evidence makes {blind:,}"
        figures.insert(3, Stat("Unavoidable errors", f"{result.unavoidable_errors:,}", note))
    if result.benchmark_metric:
        figures.append(Stat(_METRICS[result.benchmark_metric], number(result.benchmark_error), "against the truth"))
    return figures


def evidence_in_words(evidence: Mapping[str, Any]) -> str:
    """One fiber's evidence. A value that most columns share is said once."""
    written = {
        name: format_value(value) if not isinstance(value, float) else f"{value:.5g}"
        for name, value in evidence.items()
    }
    [(usual, times)] = Counter(written.values()).most_common(1)
    if len(written) < 4 or times < 3:
        usual = ""
    parts = [
        f"{name} {value}" if value[0] in "<>" else f"{name}: {value}"
        for name, value in written.items()
        if value != usual
    ]
    if len(parts) > 8:
        return ", ".join(parts[:8]) + f" and {len(written) - 8} more"
    return ", ".join([*parts, *([f"{'the rest' if parts else 'all'} {usual}"] if usual else [])])


def _fibers(result: AuditResult) -> Section:
    overlapping = result.unavoidable_errors is None
    fibers = result.worst_fibers
    rows = [
        [
            str(place),
            evidence_in_words(fiber.evidence),
            number(fiber.size),
            _actions(fiber),
            number(fiber.errors),
            fiber.status,
        ]
        for place, fiber in enumerate(fibers, 1)
    ]
    header = ["#", "Centre" if overlapping else "Evidence", "Size", "Actions", "Errors", "Status"]
    overlap = " Here each candidate is the centre of its own fiber, so fibers overlap." if overlapping else ""
    caption = "Errors are the members that the fiber's most common action gets wrong."
    blocks: list[Block] = [Paragraph(_FIBERS + overlap), _outcome_chart(result)]
    if harmful := [(place, fiber) for place, fiber in enumerate(fibers[:10], 1) if fiber.errors]:
        labels = [f"#{place} ({pluralize(fiber.size or 0, 'member')})" for place, fiber in harmful]
        errors = {"Errors": [fiber.errors for _, fiber in harmful]}
        description = "Errors in the most harmful fibers, numbered as in the table."
        blocks.append(Bars("Where the errors are", description, labels, errors, Axis("Errors")))
    blocks.append(Table(header, rows, caption, terminal_rows=5, total_rows=result.fibers))
    return Section("Fibers, most harmful first", blocks)


def _actions(fiber: Fiber) -> str:
    commonest = sorted(fiber.actions.items(), key=lambda item: -item[1])
    return "; ".join(f"{format_value(action)}: {count:,}" for action, count in commonest[:4]) + (
        "; ..." if commonest[4:] else ""
    )


def _outcome_chart(result: AuditResult) -> Bars:
    shares = [result.certified_fraction or 0.0, (result.certified_by_chance or 0.0) / result.candidates]
    return Bars(
        "Certified, against chance",
        f"{percent(shares[0])} are certified. With the actions shuffled, {percent(shares[1])} would be.",
        ["Real actions", "Shuffled actions"],
        {"Certified": shares, "Ambiguous": [1 - share for share in shares]},
        Axis("Share of candidates", percent=True),
    )


def _witnesses(result: AuditResult) -> list[Section]:
    if not result.witnesses:
        return []
    prefix = "" if result.settings.get("id") else "row "

    def member(witness: Witness, side: int) -> list[str]:
        values = witness.values[side]
        readings = f" ({evidence_in_words(values)})" if 0 < len(values) <= 2 else ""
        return [f"{prefix}{witness.ids[side]}{readings}", format_value(witness.actions[side])]

    rows = [[str(place), *member(witness, 0), *member(witness, 1)] for place, witness in enumerate(result.witnesses, 1)]
    grid = Table(["Fiber", "Candidate", "Action", "Look-alike", "Action"], rows, terminal_rows=3)
    return [Section("Witnesses: same evidence, different action", [grid])]


def _sweep(result: AuditResult) -> list[Section]:
    if not result.sweep or result.resolution is None:
        return []
    unit = "Bins" if result.resolution.method == "bins" else "Neighbours"
    values = [point.value for point in result.sweep]
    lines = [
        Line("Real actions", values, [point.certified_fraction for point in result.sweep]),
        Line("Shuffled actions", values, [point.chance_fraction for point in result.sweep], dashed=True),
    ]
    lesson = "Fine enough groups make any evidence look complete. Only the gap above chance means anything."
    chart = Lines(
        "Certified, by resolution",
        lesson,
        lines,
        Axis(unit, log=True),
        Axis("Certified", percent=True),
        {"used": result.resolution.value},
    )
    rows = [
        [
            f"{p.value:,}" + (" (used)" if p.value == result.resolution.value else ""),
            f"{p.fibers:,}",
            percent(p.certified_fraction),
            percent(round(p.chance_fraction, 6)),
        ]
        for p in result.sweep
    ]
    grid = Table([unit, "Fibers", "Certified", "By chance"], rows, lesson, terminal_rows=len(rows))
    return [Section("How the answer depends on the resolution", [chart, grid])]


def _comparison(result: AuditResult) -> Page:
    models = sorted(result.models, key=lambda model: (-(model.certified_fraction or 0), model.benchmark_error or 0))
    metric = _METRICS.get(result.benchmark_metric or "")
    by_name = {model.model: model for model in models}
    figures = [Stat("Models", f"{len(models):,}", f"each audited on up to {pluralize(result.candidates, 'candidate')}")]
    best = by_name.get(result.best_by_certified or "")
    figures.append(
        Stat(
            "Most certified",
            percent(best.certified_fraction) if best else "0%",
            best.model if best else "by any model",
        )
    )
    if metric and result.best_by_error:
        figures.append(
            Stat(
                f"Lowest {metric}",
                number(by_name[result.best_by_error].benchmark_error),
                result.best_by_error,
            )
        )
    rows = [
        [
            model.model + (" (answer key?)" if model.equals_truth else ""),
            *([number(model.benchmark_error)] if metric else []),
            percent(model.certified_fraction),
            percent(round((model.certified_by_chance or 0) / model.candidates, 6)),
            number(model.unavoidable_errors),
        ]
        for model in models
    ]
    header = ["Model", *([metric] if metric else []), "Certified", "By chance", "Unavoidable errors"]
    resolutions = {str(model.resolution) for model in models}
    caption = f"Evidence compared by {resolutions.pop()}." if len(resolutions) == 1 else ""
    blocks = [
        Paragraph(_FIBERS),
        *_model_charts(result, models, metric),
        Table(header, rows, caption, terminal_rows=20),
    ]
    complete = any(model.status == "complete" and not model.equals_truth for model in models)
    status, tone = _STATUS[
        "complete" if complete else "incomplete" if best is None or best.status == "incomplete" else "untested"
    ]
    return Page(_TITLE, status, tone, figures, [Section("Models", blocks)])


def _model_charts(result: AuditResult, models: Sequence[ModelAudit], metric: str | None) -> list[Block]:
    shown = models[:30]
    shares = [model.certified_fraction or 0.0 for model in shown]
    charts: list[Block] = [
        Bars(
            "Certified, by model",
            "The share of candidates whose action each model determines.",
            [model.model for model in shown],
            {"Certified": shares, "Ambiguous": [1 - share for share in shares]},
            Axis("Share of candidates", percent=True),
        )
    ]
    if metric:
        leaders = (result.best_by_error, result.best_by_certified)
        points = [
            Point(
                model.benchmark_error,
                model.certified_fraction or 0.0,
                model.model if model.model in leaders else "",
            )
            for model in models
            if model.benchmark_error is not None
        ]
        description = "If the benchmark measured what the decision needs, the points would fall from left to right."
        charts.append(
            Scatter(
                "Benchmark error against certified fraction",
                description,
                points,
                Axis(metric),
                Axis("Certified", percent=True),
            )
        )
    return charts
