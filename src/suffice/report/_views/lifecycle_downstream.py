"""The safety net's part of a lifecycle page."""

from suffice._base._format import format_interval, number, percent
from suffice.report._chart_kinds import Axis, Line, Lines
from suffice.report._page import Block, Paragraph, Section, Table
from suffice.robustness._lifecycle.result import Downstream, NetComparison

_ROW = Axis("Row", zero=False)


def sections(downstream: Downstream | None) -> list[Section]:
    if downstream is None:
        return []
    found = [Section("The safety net", _outcome(downstream))]
    if downstream.reviewers != "none" and downstream.demand:
        found.append(Section("The queue for review", _queue(downstream)))
    return found


def _compared(name: str, comparison: NetComparison) -> list[str]:
    change = number(comparison.change) + (
        f" ({format_interval(comparison.low, comparison.high)})" if comparison.low <= comparison.high else ""
    )
    return [name, number(comparison.with_net), number(comparison.alone), change, comparison.net_is]


def _line(net: Downstream, name: str, field: str, dashed: bool = False) -> Line:
    periods = net.net_periods
    return Line(name, [period.row for period in periods], [getattr(period, field) for period in periods], dashed=dashed)


def _marks(net: Downstream) -> dict[str, float]:
    return {"Gives way": net.collapse.row} if net.collapse else {}


def _outcome(net: Downstream) -> list[Block]:
    comparisons = [_compared("Loss", net.loss), _compared("Cost", net.cost)]
    if net.collapse:
        comparisons.append(_compared("Loss while it gives way", net.collapse.loss))
    routes = [
        [route.route, f"{route.cases:,}", percent(route.share), number(route.loss), number(route.loss_alone)]
        for route in net.routes
        if route.cases
    ]
    causes = (
        f"Sent to the net: {net.unsure:,} unsure, {net.timed_out:,} timed out, {net.failed:,} failed. Cases that no "
        f"one reviews get the fallback ({net.fallback})."
    )
    return [
        Paragraph(net.summary),
        Table(
            ["For each row", "With the net", "Model alone", "Change", "The net is"],
            comparisons,
            "Alone, the model gets the worst loss for each failure and time-out. Cost counts errors and reviews.",
        ),
        Table(["Route", "Rows", "Share", "Loss", "Model alone"], routes, causes),
        Lines(
            "Loss with and without the net",
            "The mean in each period. The net helps where its line is the lower one.",
            [_line(net, "With the net", "loss"), _line(net, "Model alone", "loss_alone", dashed=True)],
            _ROW,
            Axis("Loss"),
            _marks(net),
        ),
    ]


def _queue(net: Downstream) -> list[Block]:
    text = f"In hindsight, {number(net.capacity_needed)} reviews for every 100 rows would have been just enough."
    demand = Lines(
        "Demand for review",
        "Cases for every 100 rows. While they exceed the capacity, the backlog grows or cases expire.",
        [_line(net, "Demand", "demand")],
        _ROW,
        Axis("Cases in 100 rows"),
        _marks(net),
        {"Capacity": net.capacity} if net.capacity else {},
    )
    if net.reviewers == "unlimited":
        return [Paragraph(f"Without --review-capacity no case waits. {text}"), demand]
    waits = (
        f"The backlog peaks at {net.peak_backlog:,}. Reviewed cases wait {number(net.mean_wait)} rows on average, and "
        f"{number(net.longest_wait)} at most."
    )
    backlog = [_line(net, "Waiting", "backlog")]
    if any(period.expired for period in net.net_periods):
        backlog.append(_line(net, "Expired", "expired", dashed=True))
    counted = "Cases waiting at the end of each period, and any of its cases that expired."
    waited = "The mean among each period's cases that were reviewed."
    return [
        Paragraph(f"{waits} {text}"),
        demand,
        Lines("Backlog", counted, backlog, _ROW, Axis("Cases"), _marks(net)),
        Lines("Wait for review", waited, [_line(net, "Wait", "wait")], _ROW, Axis("Rows waited"), _marks(net)),
    ]
