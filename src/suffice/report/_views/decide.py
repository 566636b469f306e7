"""The page of a batch of decisions."""

from suffice._base._format import format_value, percent
from suffice.completeness._decide.result import DecideResult
from suffice.report._chart_kinds import Axis, Bars
from suffice.report._page import Page, Section, Stat, Table
from suffice.report._views.certify import STATUS, guarantee_section


def view(result: DecideResult) -> Page:
    status, tone = STATUS[result.status]
    if result.shifted and result.status == "guaranteed":
        status, tone = "Guarantee in doubt", "open"
    chosen = "; ".join(f"{format_value(action)}: {count:,}" for action, count in list(result.decisions.items())[:4])
    figures = [
        Stat("Decided", f"{result.decided:,}", chosen),
        Stat("To be measured", f"{result.acquire:,}", percent(result.acquire / result.used) if result.used else ""),
    ]
    if result.spot_checks is not None:
        figures.append(Stat("Spot checks", f"{result.spot_checks:,}", "decided rows to be measured anyway"))
    reasons = list(result.reasons.items())
    description = "Why each row was decided, or sent to be measured."
    chart = Bars("Reasons", description, list(result.reasons), {"Rows": list(result.reasons.values())}, Axis("Rows"))
    sections = [Section("Reasons", [chart, Table(["Reason", "Rows"], [[why, f"{rows:,}"] for why, rows in reasons])])]
    if result.next_probes:
        probes = [[probe, f"{rows:,}"] for probe, rows in result.next_probes.items()]
        sections.append(Section("What to measure next", [Table(["Probe", "Rows"], probes)]))
    sections += guarantee_section(result.guarantee, result.assumptions)
    return Page("Decisions", status, tone, figures, sections)
