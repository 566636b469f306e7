"""The page of `adjust`."""

import polars as pl

from suffice.report._chart_kinds import Axis, IntervalPlot, Line, Point, Scatter
from suffice.report._page import Block, Page, Section, Stat, Table, Tone
from suffice.validity._adjust.result import AdjustResult, format_estimate

_MOST_CHARTED = 3
_HEADINGS: dict[str, tuple[str, Tone]] = {
    "explained": ("Mostly preparation", "bad"),
    "shrinks": ("Partly preparation", "bad"),
    "persists": ("Lead persists", "good"),
}


def view(result: AdjustResult) -> Page:
    compared = {f"Lead, {name}": lead for name, lead in list(result.leads.items())[:_MOST_CHARTED]}
    figures = [
        Stat(
            label,
            f"{comparison.before.value:.3f}",
            "before fine-tuning" + (f"; after, {format_estimate(comparison.after)}" if comparison.after else ""),
        )
        for label, comparison in (*compared.items(), ("Agreement", result.agreement))
        if comparison is not None
    ]
    sections = [Section("Lead at equal compute", _leads(result))] if result.leads else []
    if result.agreement:
        sections.append(Section("Agreement between benchmarks", _agreement(result)))
    if result.leads:
        sections.append(Section("The fits", _fits(result), detail=True))
    statuses = {lead.status for lead in result.leads.values()}
    status, tone = _HEADINGS.get(min(statuses), ("", "open")) if len(statuses) == 1 else ("", "open")
    return Page("Training on the test task", status, tone, figures, sections)


def _leads(result: AdjustResult) -> list[Block]:
    leads = result.leads.items()
    rows = [[name, *map(format_estimate, (lead.before, lead.after, lead.change)), lead.status] for name, lead in leads]
    shown = {
        f"{name}, {stage}": figure
        for name, lead in leads
        for stage, figure in (("before", lead.before), ("after", lead.after))
        if figure
    }
    chart = IntervalPlot(
        "The newer models' lead",
        "An interval that holds zero does not show that the lead is zero: any value in it fits the scores.",
        list(shown),
        [figure.value for figure in shown.values()],
        [figure.low for figure in shown.values()],
        [figure.high for figure in shown.values()],
        Axis("Lead at equal compute"),
        {"No lead": 0},
    )
    return [Table(["Benchmark", "Before", "After", "Change", "Status"], rows), chart]


def _agreement(result: AdjustResult) -> list[Block]:
    agreement = result.agreement
    assert agreement is not None
    row = [str(agreement.benchmarks), *map(format_estimate, (agreement.before, agreement.after, agreement.change))]
    blocks: list[Block] = [Table(["Benchmarks", "Before", "After", "Change"], [row], "Mean Kendall tau-b over pairs.")]
    if result.has_after and agreement.benchmarks > 2:
        pairs = result.tables["agreement"].select("before", "after")
        least = min(0.0, *pairs["before"])
        chart = Scatter(
            "Each pair of benchmarks",
            "Pairs above the line rank the models more alike after fine-tuning.",
            [Point(*pair) for pair in pairs.iter_rows()],
            Axis("Kendall tau before"),
            Axis("Kendall tau after"),
            [Line("No change", [least, 1], [least, 1], dashed=True)],
        )
        blocks.append(chart)
    return blocks


def _fits(result: AdjustResult) -> list[Block]:
    charts: list[Block] = []
    for name in list(result.leads)[:_MOST_CHARTED]:
        rows = result.table.filter(pl.col("benchmark") == name).sort("log10_compute", maintain_order=True)
        for stage in ("before", "after")[: 1 + result.has_after]:
            cells = rows.select("log10_compute", f"{stage}_in_fit", "newer").iter_rows()
            chart = Scatter(
                f"{name}, {stage} fine-tuning",
                "The lead is the newer models' mean distance from the curve.",
                [Point(x, y, group="Newer" if newer else "Older") for x, y, newer in cells],
                Axis("Compute (log10)", zero=False),
                Axis("Score"),
                [Line("Fit without the lead", rows["log10_compute"].to_list(), rows[f"{stage}_curve"].to_list())],
            )
            charts.append(chart)
    return charts
