"""The page of a predicted certificate."""

import numpy as np
import polars as pl

from suffice._base._format import format_value, number, percent, pluralize
from suffice.completeness._bound.result import BoundResult
from suffice.report._chart_kinds import Axis, Bars, IntervalPlot, Line, Lines
from suffice.report._page import Block, Bullets, Page, Paragraph, Section, Stat, Table, Tone

_MOST_INTERVALS = 16


def view(result: BoundResult) -> Page:
    assumed = Section("What this rests on", [Bullets(result.assumptions)])
    sections = [assumed, *_responses(result), *_intervals(result), *_plan(result)]
    return Page("Predicted certificate", *_status(result), _figures(result), sections)


def _status(result: BoundResult) -> tuple[str, Tone]:
    if not result.candidates:
        return ("Incomplete", "bad") if result.residual_size else ("Complete if assumed", "open")
    if result.coverage is not None and result.coverage < 1:
        return "Assumptions refuted", "bad"
    if not result.certified:
        return "None certified", "bad"
    return "Partly certified" if result.ambiguous else "Certified if assumed", "open"


def _figures(result: BoundResult) -> list[Stat]:
    figures = []
    if result.candidates:
        certified = f"{pluralize(result.certified or 0, 'candidate')} clear of the threshold"
        causes = [f"{name}: {count:,}" for name, count in list(result.statuses.items())[2:] if count]
        left = pluralize(result.ambiguous or 0, "candidate") + (f" ({'; '.join(causes)})" if causes else "")
        figures += [
            Stat("Certified", percent(result.certified_fraction), certified),
            Stat("Ambiguous", percent(result.ambiguous_fraction), left),
        ]
    if result.residual_size is not None:
        note = "the longest part of a deployment probe that is unmeasured"
        figures.append(Stat("Residual size", number(result.residual_size), note))
    if result.checked:
        note = f"of {pluralize(result.checked, 'true response')}; {result.false_certificates:,} certified wrongly"
        figures.append(Stat("Inside the interval", percent(result.coverage), note))
    return figures


def _responses(result: BoundResult) -> list[Section]:
    responses = result.responses
    names = [response.name for response in responses]
    columns = {"Response": names}
    charts: list[Block] = []
    if result.measured_rank is not None:
        columns["Residual size"] = [number(response.residual_size) for response in responses]
        columns["Unmeasured"] = [percent(response.unmeasured_share) for response in responses]
    if result.candidates:
        counts = {
            "Below": [response.below or 0 for response in responses],
            "Ambiguous": [response.ambiguous or 0 for response in responses],
            "Above": [response.above or 0 for response in responses],
        }
        columns |= {title: [f"{count:,}" for count in values] for title, values in counts.items()}
        columns["Median width"] = [number(response.median_width) for response in responses]
        shares = {title: [count / result.candidates for count in values] for title, values in counts.items()}
        description = "A candidate is certified if its interval is above or below the threshold for every response."
        charts.append(Bars("Side of the threshold", description, names, shares, Axis("Candidates", percent=True)))
    else:
        description = "The share of each deployment probe's length that lies outside what is measured."
        unmeasured = {"Unmeasured": [response.unmeasured_share for response in responses]}
        charts.append(Bars("What is not measured", description, names, unmeasured, Axis("Unmeasured", percent=True)))
    return [Section("By response", [*charts, Table(list(columns), list(zip(*columns.values(), strict=True)))])]


def _intervals(result: BoundResult) -> list[Section]:
    if not result.candidates:
        return []
    worst = max(result.responses, key=lambda response: (response.median_width is not None, response.ambiguous))
    ending = f"_{worst.name}" if len(result.responses) > 1 else ""
    rows = result.table.select(
        pl.first().alias("id"), **{name: result.table[name + ending] for name in ("low", "high", "threshold")}
    ).filter(pl.col("low").is_finite(), pl.col("high").is_finite(), pl.col("threshold").is_not_null())
    if rows.is_empty():
        return []
    is_shared = rows["threshold"].n_unique() == 1
    mark = rows["threshold"][0] if is_shared else 0.0
    if not is_shared:
        rows = rows.with_columns(pl.col("low", "high") - pl.col("threshold"))
    rows = rows.with_columns(middle=(pl.col("low") + pl.col("high")) / 2).sort("middle", maintain_order=True)
    shown = rows[np.linspace(0, rows.height - 1, min(rows.height, _MOST_INTERVALS)).round().astype(int)]
    sample = (
        f" These are {shown.height} of {rows.height:,}, evenly spaced by rank." if shown.height < rows.height else ""
    )
    prefix = "row " if result.table.columns[0] == "row" else ""
    chart = IntervalPlot(
        f"Intervals for {worst.name}",
        f"An interval that reaches the threshold certifies nothing.{sample}",
        [prefix + format_value(name) for name in shown["id"]],
        shown["middle"].to_list(),
        shown["low"].to_list(),
        shown["high"].to_list(),
        Axis("Response" if is_shared else "Response less its threshold", zero=False),
        {"threshold": mark},
    )
    return [Section("Candidates", [chart], detail=True)]


def _plan(result: BoundResult) -> list[Section]:
    if not result.plan:
        return []
    costs = [0, *(step.cost for step in result.plan)]
    sizes = [result.residual_size, *(step.residual_size for step in result.plan)]
    shares = [result.certified_fraction, *(step.forecast_fraction for step in result.plan)]
    columns = {
        "Add": ["(nothing)", *(step.probe for step in result.plan)],
        "Cost so far": [number(cost) for cost in costs],
        "Residual size": [number(size) for size in sizes],
    }
    description = "Each probe in turn is the one that lowers the largest residual size most for its price."
    line, axis, caption = Line("Residual size", costs, sizes), Axis("Largest residual size"), ""
    if result.candidates:
        columns["Certified, forecast"] = [percent(share) for share in shares]
        line, axis = Line("Forecast", costs, shares), Axis("Certified, forecast", percent=True)
        caption = "The forecast keeps every estimate where it is. New readings will move them, so run this again."
    blocks: list[Block] = [
        Lines("What further probes would buy", description, [line], Axis("Cost"), axis),
        Table(list(columns), list(zip(*columns.values(), strict=True))),
    ]
    return [Section("What to measure next", [*blocks, *([Paragraph(caption)] if caption else [])])]
