"""The page of completion curves, costs and the adaptive plan."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from suffice._base._format import format_value, join_names, number, percent
from suffice.completeness._complete.result import BudgetPoint, CompleteResult, PlanLine
from suffice.report._chart_kinds import Axis, Bars, Line, Lines
from suffice.report._page import Page, Paragraph, Section, Stat, Table, Tone, Tree
from suffice.report._views.audit import evidence_in_words
from suffice.report._views.certify import guarantee_section

_STRATEGIES = {"no_probes": "No probes", "best_panel": "Best fixed panel", "adaptive": "Adaptive plan"}
_BUDGET = Axis("Budget for probes, a candidate")
_CERTIFIED = Axis("Held-out candidates certified", percent=True)


def view(result: CompleteResult) -> Page:
    status: tuple[str, Tone] = ("Goal reached", "good")
    if result.policy == "oracle":
        status = "Only a bound", "open"
    elif result.completion_cost is None:
        status = "Goal not reached", "bad"
    elif any(finding.code == "goal-barely-reached" for finding in result.findings):
        status = "Goal barely reached", "open"
    guarantee = guarantee_section(result.guarantee, result.assumptions)
    sections = [_curve(result), _policies(result), *_costs(result), *_plan(result), *guarantee]
    return Page("Completion", *status, _figures(result), sections)


def _figures(result: CompleteResult) -> list[Stat]:
    point = next((point for point in result.curve if point.budget == result.completion_cost), result.curve[-1])
    cost = "not reached" if result.completion_cost is None else number(result.completion_cost)
    start = percent(result.curve[0].certified_fraction)
    figures = [
        Stat("Completion cost", cost, f"in probes a candidate, to certify {percent(result.goal)}"),
        Stat("Certified", percent(point.certified_fraction), f"at a budget of {number(point.budget)}; {start} at 0"),
        Stat("False decisions", percent(point.false_rate), "of all held-out candidates, at that budget"),
    ]
    if result.costs is not None:
        note = f"a candidate in all; {number(result.costs.no_probes)} without probes"
        figures.append(Stat("Adaptive plan", number(result.costs.adaptive), note))
    return figures


def _line(name: str, curve: Sequence[BudgetPoint], figure: str, *, dashed: bool = False) -> Line:
    return Line(name, [point.budget for point in curve], [getattr(point, figure) for point in curve], dashed=dashed)


def _curve(result: CompleteResult) -> Section:
    chart = Lines(
        "What each budget certifies",
        f"Means of {result.splits:,} splits. Probes are chosen on some rows and scored on the others.",
        [_line("Certified", result.curve, "certified_fraction"), _line("False decisions", result.curve, "false_rate")],
        _BUDGET,
        Axis("Share of held-out candidates", percent=True),
        {"completion cost": result.completion_cost} if result.completion_cost else {},
        {"goal": result.goal},
    )
    changes = [
        point
        for before, point in zip([None, *result.curve], result.curve, strict=False)
        if before is None or (before.certified_fraction, before.probes) != (point.certified_fraction, point.probes)
    ]
    rows = [
        [
            number(point.budget),
            join_names(point.probes) or "none",
            *map(percent, (point.probes_share, point.certified_fraction, point.false_rate)),
        ]
        for point in changes
    ]
    caption = (
        f"Panels by the {result.policy} policy. A fiber certifies if its {result.min_support:,} or more calibration "
        "rows all agree, which is no guarantee."
    )
    grid = Table(["Budget", "Usual panel", "In splits", "Certified", "False"], rows, caption, terminal_rows=12)
    return Section("Completion curve", [*([Paragraph(result.reason)] if result.reason else []), chart, grid])


def _policies(result: CompleteResult) -> Section:
    names = {name: "oracle (only a bound)" if name == "oracle" else name for name in result.curves}
    lines = [_line(names[n], curve, "certified_fraction", dashed=n == "oracle") for n, curve in result.curves.items()]
    description = "The oracle picks by the held-out actions, so no real policy can promise as much."
    budgets = [point.budget for point in result.curve]
    # Failing a completion cost, a budget with which every policy has bought something.
    place = bisect_left(budgets, result.completion_cost or max(result.settings["probes"].values()), hi=len(budgets) - 1)
    rows = [
        [
            names[name],
            join_names(curve[place].probes) or "none",
            percent(curve[place].certified_fraction),
            percent(curve[place].false_rate),
        ]
        for name, curve in result.curves.items()
    ]
    grid = Table(["Policy", "Usual panel", "Certified", "False"], rows, f"At a budget of {number(budgets[place])}.")
    return Section("Policies", [Lines("Ways to choose probes", description, lines, _BUDGET, _CERTIFIED), grid], True)


def _costs(result: CompleteResult) -> list[Section]:
    if result.costs is None:
        return []
    outcomes = [result.outcomes[name] for name in _STRATEGIES]
    parts = {
        "Probes": [outcome.probe_cost for outcome in outcomes],
        "Acquisitions": [(1 - outcome.decided_fraction) * result.costs.acquire_all for outcome in outcomes],
        "False decisions": [outcome.false_rate * result.settings["error_cost"] for outcome in outcomes],
    }
    description = f"Acquiring every candidate would cost {number(result.costs.acquire_all)}."
    chart = Bars("Where the cost goes", description, list(_STRATEGIES.values()), parts, Axis("Cost, a candidate"))
    rows = [
        [
            label,
            *map(number, (getattr(result.costs, name), getattr(result.costs, f"{name}_sd"), outcome.probe_cost)),
            *map(percent, (outcome.decided_fraction, outcome.false_rate)),
        ]
        for (name, label), outcome in zip(_STRATEGIES.items(), outcomes, strict=True)
    ]
    caption = (
        f"On held-out rows, after learning from {percent(result.settings['calibration_share'])} of the rows. A "
        "candidate is decided where that is cheaper than acquiring it, unanimous or not. "
        f"The best fixed panel on all rows is {join_names(result.panel or ()) or 'no probe at all'}."
    )
    grid = Table(["Strategy", "Cost", "Spread", "Of it probes", "Decided", "False"], rows, caption)
    return [Section("Cost of a candidate", [chart, grid])]


def _plan(result: CompleteResult) -> list[Section]:
    if not result.plan:
        return []
    standing = {
        "guaranteed": f"and then tested whole on {result.calibration_rows:,} others",
        "insufficient": f"but no part of it passed the tests on {result.calibration_rows:,} others",
        "unguaranteed": "and pruned by cross-validation. It carries no guarantee",
    }[result.status or "unguaranteed"]
    opening = f"Learned from {result.fitting_rows:,} rows, {standing}. The percentages are shares of candidates."
    return [Section("The adaptive plan", [Paragraph(opening), _tree(result.plan, result.settings["probes"])])]


def _tree(steps: Sequence[PlanLine], prices: dict[str, float]) -> Tree:
    step = steps[0]
    starts = [place for place, later in enumerate(steps) if later.depth == step.depth + 1]
    branches = [_tree(steps[start:end], prices) for start, end in zip(starts, [*starts[1:], None], strict=False)]
    text = {
        "check": f"check {step.column or 'the evidence'}",
        "measure": f"measure {step.column} (price {number(prices.get(step.column or ''))})",
        "decide": f"decide {format_value(step.decision)}",
        "acquire": "acquire the true action",
    }[step.do]
    condition = evidence_in_words(step.condition) if isinstance(step.condition, Mapping) else step.condition
    return Tree(condition or "", text, percent(step.share), branches, stressed=step.do == "measure")
