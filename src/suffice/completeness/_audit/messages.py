"""The ways in which an audit misleads."""

from suffice._base._findings import Finding
from suffice._base._format import number, percent
from suffice.completeness._audit.result import Figures
from suffice.completeness._fibers import Fibers

_MOSTLY = 0.5


def is_mostly_chance(by_chance: float, of: int) -> bool:
    return of > 0 and by_chance >= _MOSTLY * of


def pure_by_chance(figures: Figures) -> list[Finding]:
    certified, by_chance = figures.certified or 0, figures.certified_by_chance or 0.0
    if not is_mostly_chance(by_chance, certified):
        return []
    message = (
        f"Small groups agree by luck: with the actions shuffled, about {number(by_chance)} would be certified, "
        f"against {certified:,} with the real ones. Do not rely on them; raise --min-support or use coarser evidence."
    )
    return [Finding("pure-by-chance", message, "warning", {"certified": certified, "certified_by_chance": by_chance})]


def resolution_findings(figures: Figures, fibers: Fibers) -> list[Finding]:
    findings = []
    if figures.sweep:
        shares = [point.certified_fraction for point in figures.sweep]
        message = (
            f"No resolution was given for the continuous evidence, so the audit used {figures.resolution}. Across the "
            f"sweep, {percent(min(shares))} to {percent(max(shares))} are certified. Set --window to the evidence's "
            "measurement error, or --bins or --neighbors."
        )
        findings.append(Finding("resolution-chosen", message))
    if fibers.sampled:
        message = (
            "The fibers overlap too much to count every one. Statuses are exact; fiber sizes and the figure for "
            "chance come from an evenly spaced sample of fibers."
        )
        findings.append(Finding("chance-estimated", message))
    return findings
