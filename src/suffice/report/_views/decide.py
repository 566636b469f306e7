"""The page of a batch of decisions."""

from suffice._base._format import format_value, percent
from suffice.completeness._decide.result import DecideResult
from suffice.report._chart_kinds import Axis, Bars
from suffice.report._page import Page, Section, Stat, Table
from suffice.report._views.certify import STATUS, guarantee_section


def view(result: DecideResult) -> Page:
    status, tone = STATUS[result.status]
    is_reused = any(finding.code == "same-rows" for finding in result.findings)
    if (result.shifted or is_reused) and result.status == "guaranteed":
        status, tone = "Guarantee in doubt", "open"
    chosen = "; ".join(f"{format_value(action)}: {count:,}" for action, count in list(result.decisions.items())[:4])
    figures = [
        Stat("Decided", f"{result.decided:,}", chosen),
        Stat("To be measured", f"{result.acquire:,}", percent(result.acquire / result.used) if result.used else ""),
    ]
    if result.spot_checks is not None:
        figures.append(Stat("Spot checks", f"{result.spot_checks:,}", "decided rows to be measured anyway"))
    reasons = {why: rows for why, rows in result.reasons.items() if rows}
    description = "Why each row was decided, or sent to be measured."
    chart = Bars("Reasons", description, list(reasons), {"Rows": list(reasons.values())}, Axis("Rows"))
    table = Table(["Reason", "Rows"], [[why, f"{rows:,}"] for why, rows in reasons.items()])
    sections = [Section("Reasons", [chart, table])] if reasons else []
    if probes := [[probe, f"{rows:,}"] for probe, rows in result.next_probes.items() if rows]:
        sections.append(Section("What to measure next", [Table(["Probe", "Rows"], probes)]))
    sections += guarantee_section(result.guarantee, result.assumptions)
    return Page("Decisions", status, tone, figures, sections)
