"""The page of a power analysis."""

from suffice._base._format import format_gap, format_interval, join_names, number, percent, pluralize
from suffice.leaderboards._power.result import PowerResult
from suffice.report._chart_kinds import Axis, Line, Lines
from suffice.report._page import Block, Page, Section, Stat, Table, Tone

_STATUS: dict[bool | None, tuple[str, Tone]] = {
    True: ("Enough", "good"),
    False: ("Not enough", "bad"),
    None: ("", "open"),
}


def view(result: PowerResult) -> Page:
    if result.variance is None:
        return Page("Power", "Not estimable")
    sections = [Section("Size against gap", _charts(result)), Section("Repeated samples", _repeats(result))]
    return Page(
        "Power", *_STATUS[result.suffices], _figures(result), [section for section in sections if section.blocks]
    )


def _gap(result: PowerResult, gap: float | None) -> str:
    return "none" if gap is None else format_gap(gap, result.is_share)


def _figures(result: PowerResult) -> list[Stat]:
    exact, figures = result.exact, []
    if result.items:
        notes = [format_interval(result.items_low, result.items_high)] if result.items_high else []
        notes += [f"exact test: {number(exact.items)}"] if exact else []
        figures.append(Stat("Items needed", number(result.items), "; ".join(notes) or "by the normal formula"))
    if result.size:
        note = f"with {pluralize(result.size, 'item')}" + (
            f"; exact test: {_gap(result, exact.detectable_gap)}" if exact else ""
        )
        figures.append(Stat("Detectable gap", _gap(result, result.detectable_gap), note))
    if result.disagreement is not None:
        figures.append(Stat("Disagreement", percent(result.disagreement), join_names(result.models) or "as stated"))
    else:
        figures.append(Stat("Variance", number(result.variance), join_names(result.models) or "of the difference"))
    if result.design_effect != 1:
        figures.append(Stat("Design effect", number(result.design_effect), "times the items, because of clusters"))
    return figures


def _charts(result: PowerResult) -> list[Block]:
    curve, items = result.table, Axis("Items", log=True, zero=False)
    marks = {name: float(count) for name, count in (("At hand", result.size), ("Needed", result.items)) if count}
    charts: list[Block] = []
    for column, title, caption, level in (
        ("detectable_gap", "Detectable gap", "Halving the gap takes four times the items.", result.gap),
        ("power", "Power", "The chance of detecting the stated gap, by the normal formula.", result.settings["power"]),
    ):
        if (known := curve.drop_nulls(column)).height:
            line = Line(title, known["items"].to_list(), known[column].to_list())
            axis = Axis(title, percent=result.is_share or column == "power")
            charts.append(Lines(title, caption, [line], items, axis, marks, {"Wanted": level} if level else {}))
    return charts


def _repeats(result: PowerResult) -> list[Block]:
    rows = [
        [str(plan.repeats), number(plan.items), _gap(result, plan.detectable_gap) if result.size else "n/a"]
        for plan in result.by_repeats
    ]
    caption = "Repeats remove the noise between samples of an item, but not that between items."
    return [Table(["Samples of each item", "Items needed", "Detectable gap"], rows, caption)] if rows else []
