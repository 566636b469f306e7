"""The page of a campaign."""

from suffice._base._format import format_value, join_names, percent
from suffice.completeness._campaign.result import CampaignResult, Simulation
from suffice.report._chart_kinds import Axis, Bars, Line, Lines
from suffice.report._page import Block, Bullets, Page, Paragraph, Section, Stat, Table, Tone

_TONES: dict[str, Tone] = {"certified": "good", "insufficient": "bad"}


def view(result: CampaignResult) -> Page:
    found = join_names([f"{format_value(action)} in {count:,}" for action, count in result.found.items() if count], 3)
    left = "not known yet" if result.measurements_left is None else f"{result.measurements_left:,}"
    figures = [
        Stat(
            "Measured",
            f"{result.measured:,}",
            f"{result.settings['action']} is {found}" if found else f"of {result.candidates:,}",
        ),
        Stat("Decided unmeasured", f"{result.decided:,}", f"{percent(result.decided_fraction)} of the library"),
        Stat("To measure next", f"{result.requested:,}", f"left in all: {left}"),
    ]
    sections = [_costs(result.simulation)] if result.simulation else []
    if result.history:
        sections.append(_rounds(result))
    if result.attempts:
        header = ["Attempt", "Pool", "Drawn", "Errors" if result.hits is None else "Hits", "Without a result"]
        rows = [
            [f"{count:,}" for count in (number, attempt.pool, attempt.drawn, attempt.bad, attempt.without_result)]
            for number, attempt in enumerate(result.attempts, 1)
        ]
        sections.append(Section("The random check", [Table(header, rows)]))
    sections.append(Section("What the guarantee assumes", [Bullets(result.assumptions)], detail=True))
    if result.head:
        sections.append(Section("Head, to give as --expect", [Paragraph(result.head)]))
    return Page("Campaign", result.status.capitalize(), _TONES.get(result.status, "open"), figures, sections)


def _costs(simulation: Simulation) -> Section:
    costs = {
        "This campaign": simulation.cost,
        "certify, at its best sample size": simulation.certify_cost,
        "Measuring everything": simulation.measure_all_cost,
    }
    series = {"Measurements": list(costs.values())}
    blocks: list[Block] = [
        Bars("Cost", "Measurements until every row is settled.", list(costs), series, Axis("Measurements")),
        Table(["Method", "Measurements"], [[name, f"{cost:,}"] for name, cost in costs.items()]),
    ]
    if simulation.actual_rate is not None:
        blocks.append(Paragraph(f"The rate that the goal limits turned out to be {percent(simulation.actual_rate)}."))
    return Section("The saving", blocks)


def _rounds(result: CampaignResult) -> Section:
    history, numbers = result.history, range(1, len(result.history) + 1)
    counts = [Line("Measured", numbers, [entry.measured for entry in history])]
    has_hits = history[-1].hits is not None
    if has_hits:
        counts.append(Line("Hits found", numbers, [entry.hits for entry in history]))
    blocks: list[Block] = [Lines("Progress", "The totals after each round.", counts, Axis("Round"), Axis("Rows"))]
    estimates = {number: entry.estimate for number, entry in enumerate(history, 1) if entry.estimate is not None}
    bounds = {number: entry.bound for number, entry in enumerate(history, 1) if entry.bound is not None}
    rates = [
        Line("Model's estimate", list(estimates), list(estimates.values()), dashed=True),
        Line("Bound from the draw", list(bounds), list(bounds.values())),
    ]
    if rates := [line for line in rates if len(line.y)]:
        limit = result.settings["risk"] or next(iter(result.settings["miss"].values()))
        axis = Axis("Errors" if result.hits is None else "Hits missed", percent=True)
        description = f"The share of {'errors' if result.hits is None else 'all hits'} among the rows with no result."
        blocks.append(Lines("The bound", description, rates, Axis("Round"), axis, y_marks={"limit": limit}))
    rows = [
        [f"{number}", entry.phase, f"{entry.results:,}", f"{entry.failed:,}"]
        + [f"{entry.hits or 0:,}"] * has_hits
        + ["" if rate is None else percent(rate) for rate in (entry.estimate, entry.bound)]
        for number, entry in zip(numbers, history, strict=True)
    ]
    header = ["Round", "Phase", "Results", "Failed", *["Hits so far"] * has_hits, "Model's estimate", "Bound"]
    blocks.append(Table(header, rows[::-1], terminal_rows=4))
    return Section("Rounds", blocks)
