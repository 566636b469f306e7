"""The page of a benchmark's checks."""

from suffice._base._format import format_score, number
from suffice.report._chart_kinds import Axis, Bars, Line, Lines
from suffice.report._page import Block, Page, Paragraph, Section, Stat, Table
from suffice.validity._lint.result import LintResult


def view(result: LintResult) -> Page:
    ran = sorted(
        (check for check in result.checks if check.status != "not checked"), key=lambda check: check.status == "pass"
    )
    skipped = [
        [check.code, check.remedy.removeprefix("It needs ")] for check in result.checks if check.status == "not checked"
    ]
    rows = [[check.code, check.status, check.message] for check in ran]
    parts: dict[str, list[Block]] = {
        "Checks": [Table(["Check", "Status", "What was found"], rows, terminal_rows=len(rows))] if rows else [],
        "Power": _power(result),
        "Floor and ceiling": _levels(result),
        "Subsets": _subsets(result),
        "Not checked": [Table(["Check", "It needs"], skipped, terminal_rows=len(skipped))] if skipped else [],
    }
    sections = [
        Section(title, blocks, title in ("Power", "Floor and ceiling")) for title, blocks in parts.items() if blocks
    ]
    if result.fingerprint:
        sections.append(Section("Fingerprint of the items", [Paragraph(result.fingerprint)]))
    if result.warnings:
        return Page("Lint", "Has faults", "bad", _figures(result), sections)
    return Page(
        "Lint", "No fault found" if ran else "Not checked", "good" if ran else "open", _figures(result), sections
    )


def _figures(result: LintResult) -> list[Stat]:
    figures = [Stat("Warnings", str(result.warnings), f"in {len(result.checks) - result.not_checked} checks")]
    if result.items_needed is not None:
        note = f"to detect a gain of {format_score(result.gap, result.is_share)}" + (
            f"; it has {result.items:,}" if result.items else ""
        )
        figures.append(Stat("Items needed", number(result.items_needed), note))
    if result.headroom is not None:
        best, ceiling = (format_score(score, result.is_share) for score in (result.best_score, result.ceiling))
        note = f"from {best} to {ceiling}"
        figures.append(Stat("Headroom", format_score(result.headroom, result.is_share), note))
    return figures


def _power(result: LintResult) -> list[Block]:
    if (curve := result.tables.get("power")) is None:
        return []
    chart = Lines(
        f"The chance of detecting a gain of {format_score(result.gap, result.is_share)}",
        "The benchmark is large enough where the curve is above 80%.",
        [Line("Power", curve["items"].to_list(), curve["power"].to_list())],
        Axis("Items", log=True, zero=False),
        Axis("Power", percent=True),
        {"This benchmark": result.items} if result.items else {},
        {"80%": 0.8},
    )
    return [chart]


def _levels(result: LintResult) -> list[Block]:
    tables, blocks = result.tables, list[Block]()
    axis = Axis("Score, lower is better" if result.lower_is_better else "Score", percent=result.is_share)
    if "models" in tables:
        scores = tables["models"]["score"].to_list()
        levels = {
            "Chance": result.chance,
            "Trivial baseline": result.baseline,
            "Worst model": scores[-1],
            "Median model": scores[len(scores) // 2],
            "Best model": result.best_score,
            "Human level": result.human,
            "Label noise ceiling": result.noise_ceiling,
        }
        known = {name: value for name, value in levels.items() if value is not None}
        description = "The models, beside the levels that are known."
        blocks.append(Bars("From floor to ceiling", description, list(known), {"Score": list(known.values())}, axis))
    if (trend := tables.get("trend")) is not None:
        days = ((trend["year"] - trend["year"][0]) * 365.2425).to_list()
        line = Line("Record", days, trend["record"].to_list())
        marks = {} if result.ceiling is None else {"Ceiling": result.ceiling}
        since = Axis("Days since the first model")
        blocks.append(Lines("The record over time", "The best score up to each date.", [line], since, axis, {}, marks))
    return blocks


def _subsets(result: LintResult) -> list[Block]:
    hard, small = result.hard_subset, result.small_subset
    if hard is None or small is None:
        return []
    rows = [
        [
            name,
            number(subset.items),
            format_score(subset.score, result.is_share),
            number(subset.kendall_tau, 2),
            aim if subset.beats_random else "no",
        ]
        for name, subset, aim in (("hard_subset", hard, "is harder"), ("small_subset", small, "ranks better"))
    ]
    rows.append(
        [
            "random",
            number(hard.items),
            format_score(hard.score_if_random, result.is_share),
            number(hard.kendall_tau_if_random, 2),
            "",
        ]
    )
    caption = (
        f"Chosen on {hard.chosen_on:,} models and checked on {hard.checked_on:,} others"
        + (" from other families." if hard.by_family else "; relatives flatter the check, so give --family.")
        + " Tau compares their ranking with the full one. --tables writes the items."
    )
    return [Table(["Subset", "Items", "Mean score", "Kendall tau", "Beats random"], rows, caption)]
