"""The page of a release gate."""

from suffice._base._format import format_gap, number, percent, pluralize
from suffice.leaderboards._compare.result import CompareResult, Cost, Slice
from suffice.report._chart_kinds import Axis, IntervalPlot
from suffice.report._page import Page, Paragraph, Section, Stat, Table
from suffice.report._parts import GATE_TONES

_MOST_ROWS = 50
_MOST_CHARTED = 30
_REGRESSIONS_SHOWN = 10
_STATUSES = {"pass": "May replace it", "fail": "Do not release", "inconclusive": "Not settled"}
_WORST_FIRST = {"fail": "worse", "inconclusive": "too few to tell", "pass": "passes"}


def view(result: CompareResult) -> Page:
    order = list(_WORST_FIRST)
    slices = sorted(result.slices, key=lambda entry: (order.index(entry.status), entry.difference or 0))
    sections = [Section("Difference", [_chart(result, slices[:_MOST_CHARTED])])]
    if slices:
        sections.append(Section("Slices", [_slices(result, slices)]))
    if result.costs:
        sections.append(Section("Cost", [_costs(result)]))
    if result.regressed is not None:
        sections.append(Section("What got worse", [_regressions(result)]))
    gate = result.gate or "inconclusive"
    return Page("Comparison", _STATUSES[gate], GATE_TONES[gate], _figures(result), sections)


def _figures(result: CompareResult) -> list[Stat]:
    difference = result._signed(result.difference) + " points" * result.is_share
    figures = [
        Stat("Difference", difference, result._range(result.low, result.high)),
        Stat("Candidate", result._format(result.candidate_score), result.candidate),
        Stat("Baseline", result._format(result.baseline_score), result.baseline),
    ]
    if result.items:
        clusters = f", in {pluralize(result.clusters, 'cluster')}" if result.clusters else ""
        metric = f"{result.metric}, where {'lower' if result.lower_is_better else 'higher'} is better"
        mean = ", mean over tasks" * (result.average == "tasks" and result.shape == "items")
        figures.append(Stat(f"{result._unit.capitalize()}s", f"{result.items:,}", f"metric: {metric}{mean}{clusters}"))
    return figures


def _chart(result: CompareResult, slices: list[Slice]) -> IntervalPlot:
    parts: list[CompareResult | Slice] = [result, *slices]
    first, second = (result.candidate, result.baseline)[:: -1 if result.lower_is_better else 1]
    level, scale = percent(result.settings.get("confidence", 0.95)), 100 if result.is_share else 1
    description = f"{first} minus {second}. A {level} interval passes if all of it lies right of the line."
    values, low, high = (
        [value and value * scale for value in (getattr(part, name) for part in parts)]
        for name in ("difference", "low", "high")
    )
    mark = f"Margin: {format_gap(result.margin, result.is_share)}" if result.margin else "No gain"
    return IntervalPlot(
        "The candidate's advantage",
        description,
        ["All items" if slices else "Overall", *(entry.name for entry in slices)],
        values,
        low,
        high,
        Axis(f"Difference{' in points' * result.is_share} (above 0 is better)"),
        {mark: -result.margin * scale},
    )


def _slices(result: CompareResult, slices: list[Slice]) -> Table:
    rows = [
        [
            entry.name,
            _WORST_FIRST[entry.status],
            f"{entry.items:,}",
            result._format(entry.baseline_score),
            result._format(entry.candidate_score),
            result._signed(entry.difference),
            result._range(entry.low, entry.high),
        ]
        for entry in slices[:_MOST_ROWS]
    ]
    header = ["Slice", "Result", "Items", "Baseline", "Candidate", "Gap", "Interval"]
    caption = f"The worst first{', with gaps in points' * result.is_share}. The intervals hold together."
    return Table(header, rows, caption, terminal_rows=10, total_rows=len(slices))


def _costs(result: CompareResult) -> Table:
    def row(cost: Cost) -> list[str]:
        def change(increase: float | None) -> str:
            if increase is None or cost.baseline <= 0:
                return number(increase)
            return f"{increase / cost.baseline:+.1%}"

        interval = (
            "exact" if cost.low is not None and cost.low == cost.high else f"{change(cost.low)} to {change(cost.high)}"
        )
        return [cost.name, number(cost.baseline), number(cost.candidate), change(cost.increase), interval]

    caption = "Means for each item. " * (result.shape == "items") + "The gate ignores them unless --require names them."
    return Table(["Column", "Baseline", "Candidate", "Change", "Interval"], list(map(row, result.costs)), caption)


def _regressions(result: CompareResult) -> Table | Paragraph:
    def score(value: float | None) -> str:
        return "failed" if value is None else number(value)

    rows = [
        [entry.item, *[entry.slice or ""] * bool(result.slices), score(entry.baseline), score(entry.candidate)]
        for entry in result.regressions[:_REGRESSIONS_SHOWN]
    ]
    header = [result._unit.capitalize(), *["Slice"] * bool(result.slices), "Baseline", "Candidate"]
    worse, better = (
        ("went from right to wrong", "from wrong to right") if result._is_binary else ("got worse", "got better")
    )
    caption = f"{pluralize(result.regressed or 0, result._unit)} {worse}, and {number(result.improved)} {better}."
    return Table(header, rows, caption, 5, result.regressed) if rows else Paragraph(caption)
