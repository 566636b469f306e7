"""The page of a shortlist."""

import polars as pl

from suffice._base._format import format_value, number, percent
from suffice.completeness._shortlist.result import ShortlistResult
from suffice.report._chart_kinds import Axis, Line, Lines
from suffice.report._page import Page, Section, Stat, Table, Tone
from suffice.report._views.certify import guarantee_section

_ROWS_SHOWN = 20
_COLUMNS_SHOWN = 3


def view(result: ShortlistResult) -> Page:
    in_doubt = any(finding.code in ("distribution-shift", "same-rows", "repeated-rows") for finding in result.findings)
    status = "Empty list" if not result.listed else "Rate in doubt" if in_doubt else "Listed"
    tone: Tone = "good" if status == "Listed" else "open"
    figures = [
        Stat("Listed", f"{result.listed:,}", f"of {result.used:,}, ranked by {result.ranked_by}"),
        Stat("False discovery rate", percent(result.fdr), "at most, on average over lists"),
        Stat("Labelled hits", f"{result.labelled_hits:,}", f"of {result.labelled_rows:,} labelled rows"),
    ]
    chart = Lines(
        "Length of the list",
        "How many candidates each false discovery rate would list. Only a rate that was fixed beforehand is promised.",
        [Line("Listed", [point.fdr for point in result.curve], [point.listed for point in result.curve])],
        Axis("False discovery rate", percent=True),
        Axis("Candidates listed"),
        {"asked": result.fdr},
    )
    sections = [Section("Other rates", [chart])] if result.used else []
    if result.listed:
        sections = [
            Section("The list", [_top(result)]),
            *sections,
            *guarantee_section(result.guarantee, result.assumptions),
        ]
    return Page("Shortlist", status, tone, figures, sections)


def _top(result: ShortlistResult) -> Table:
    every = result._tables["shortlist"].lazy()
    names = every.collect_schema().names()[:-3][:_COLUMNS_SHOWN]
    shown = every.select(*map(pl.nth, range(len(names))), "rank", "p_value")
    listed = shown.filter(pl.col("rank") <= min(result.listed, _ROWS_SHOWN)).sort("rank").collect()
    rows = [
        [str(row[-2]), *("" if cell is None else format_value(cell) for cell in row[: len(names)]), number(row[-1])]
        for row in listed.iter_rows()
    ]
    return Table(["Rank", *names, "p-value"], rows, terminal_rows=5, total_rows=result.listed)
