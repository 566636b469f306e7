"""The page of a certificate in service."""

import polars as pl

from suffice._base._format import format_interval, format_value, percent
from suffice.completeness._monitor.result import LimitCheck, MonitorResult
from suffice.report._chart_kinds import Axis, IntervalPlot, Line, Lines
from suffice.report._page import Block, Bullets, Page, Paragraph, Section, Stat, Table
from suffice.stats._risks import RISKS

_STRETCHES = 200


def view(result: MonitorResult) -> Page:
    risk = result.checks[0]
    figures = [Stat("Decisions checked", f"{result.checked:,}", f"{result.errors:,} wrong")]
    if risk.checked:
        figures.append(Stat("Risk so far", percent(risk.rate), format_interval(risk.low, risk.high, percent)))
    if result.refuted_at:
        figures.append(Stat("Refuted at row", f"{result.refuted_at:,}", "later rows cannot undo that"))
    if result.alarm_at:
        figures.append(Stat("Alarm at row", f"{result.alarm_at:,}", "by the test of recent errors"))
    promise = [Paragraph(result.guarantee)] if result.guarantee else []
    sections = [
        Section("Limits", [_limits(result), *_chart(result)]),
        Section("What is tested", [*promise, Paragraph("The test assumes:"), Bullets(result.assumptions)]),
    ]
    is_tested = any(check.log10_evidence is not None for check in result.checks)
    status = "Refuted" if result.refuted else "Alarm" if result.alarm else "Not refuted" if is_tested else "Not checked"
    return Page(
        "Certificate in service", status, "bad" if result.refuted or result.alarm else "open", figures, sections
    )


def _name(check: LimitCheck) -> str:
    return RISKS[check.name].heading.format(value=format_value(check.action)) + (
        f", {check.group}" if check.group else ""
    )


def _limits(result: MonitorResult) -> Table:
    rows = [
        [
            _name(check),
            percent(check.limit),
            f"{check.errors:,} of {check.checked:,}" if check.checked else "",
            f"{percent(check.rate)} ({format_interval(check.low, check.high, percent)})" if check.checked else "",
            check.status + (f" at row {row:,}" if (row := check.refuted_at or check.alarm_at) else ""),
        ]
        for check in result.checks
    ]
    caption = (
        "Each range holds however often it is read. Rates cover the whole history, so a recent rise can refute a "
        "limit while the rate is still under it."
    )
    return Table(["Rate", "Limit", "Errors", "So far", "Standing"], rows, caption)


def _chart(result: MonitorResult) -> list[Block]:
    lines = [_line(_name(result.checks[path["check"][0]]), path) for path in result.table.partition_by("check")]
    if lines and result.log10_evidence_needed is not None:
        return [
            Lines(
                "Evidence against the guarantee",
                "Errors raise the evidence and right decisions lower it. A limit is refuted once it reaches the line.",
                lines,
                Axis("Row of the outcomes"),
                Axis("Evidence (powers of ten)"),
                {"refuted": result.refuted_at} if result.refuted_at else {},
                {"enough to refute": result.log10_evidence_needed},
            )
        ]
    risk = result.checks[0]
    if not risk.checked:
        return []
    axis = Axis("Errors", percent=True)
    return [
        IntervalPlot(
            "Risk so far", "No limit on it is tested.", [_name(risk)], [risk.rate], [risk.low], [risk.high], axis
        )
    ]


def _line(name: str, path: pl.DataFrame) -> Line:
    """The peak of each stretch, so that thinning hides no crossing."""
    stretch = pl.int_range(pl.len()) * _STRETCHES // pl.len()
    peaks = path.with_columns(stretch=stretch).filter(
        pl.col("log10_evidence") == pl.col("log10_evidence").max().over("stretch")
    )
    peaks = peaks.unique("stretch", keep="first", maintain_order=True)
    return Line(name, peaks["row"].to_list(), peaks["log10_evidence"].to_list())
