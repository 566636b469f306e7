"""The audit of one set of evidence, and the ways in which it can mislead."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import number, percent
from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt
from suffice.completeness._audit.result import Figures, SweepPoint
from suffice.completeness._audit.tables import described_fiber, find_witnesses
from suffice.completeness._benchmark_error import BenchmarkErrors
from suffice.completeness._candidates import Candidates, dropped_rows_differ
from suffice.completeness._fibers import Fibers, find_fibers, with_edges
from suffice.completeness._resolution import Resolution, ResolutionOptions, swept
from suffice.tables._table import WEIGHT

_FIBERS_SHOWN = 20
_WITNESSES = 10
_MOSTLY = 0.5


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    resolution: ResolutionOptions
    min_support: int = 1
    each: bool = False


@dataclass(frozen=True)
class Audited:
    candidates: Candidates
    fibers: Fibers
    figures: Figures
    findings: list[Finding]
    intervals: dict[FigurePath, IntervalAt]
    """The figures for chance that were computed from every fiber. Those from a sample have no interval."""

    @property
    def gate_blocker(self) -> str | None:
        """Why these figures should pass no gate."""
        if _is_mostly_chance(self.fibers.by_chance, self.figures.candidates):
            return "The fibers are so small that most candidates would be certified by chance."
        return None


def audit_evidence(candidates: Candidates, options: AuditOptions, errors: BenchmarkErrors | None = None) -> Audited:
    """`errors` holds the benchmark error of the evidence, if that is one column and there is a truth."""
    error = errors.by_column[candidates.names[0]] if errors else None
    mae = error if errors and errors.metric.needs == "measurements" else None
    min_support = options.min_support
    needs_count = candidates.continuous_keys and not options.resolution
    resolution = options.resolution.resolve(candidates, _used_rows(candidates) if needs_count else 0, mae)
    fibers = find_fibers(candidates, resolution, min_support)
    frame, tally = fibers.frame, fibers.tally
    worst = list(fibers.worst(_FIBERS_SHOWN))
    total, certified, mixed = tally.used, fibers.certified, int(frame["mixed"].sum())
    is_shown = certified == total and not _is_mostly_chance(fibers.by_chance, total)
    sweep = _sweep(candidates, resolution, min_support, fibers) if resolution.automatic else []
    figures = Figures(
        status="incomplete" if mixed else "complete" if is_shown else "untested",
        candidates=total,
        fibers=frame.height,
        mixed_fibers=mixed,
        certified=certified,
        ambiguous=total - certified,
        certified_fraction=certified / total,
        ambiguous_fraction=(total - certified) / total,
        unsupported=int(frame.filter(~pl.col("mixed") & ~pl.col("supported"))["holders"].sum()),
        unavoidable_errors=None if fibers.overlapping else int(frame["errors"].sum()),
        certified_by_chance=fibers.by_chance,
        benchmark_error=error,
        resolution=resolution,
        sweep=tuple(point for point, _ in sweep),
        action_counts={candidates.action.label(value): count for value, count in tally.totals.items()},
        worst_fibers=tuple(described_fiber(candidates, fibers, row) for row, _ in worst),
        witnesses=find_witnesses(candidates, fibers, [pair for _, pair in worst if pair][:_WITNESSES]),
    )
    findings = dropped_rows_differ(candidates.action, tally.totals, tally.incomplete)
    findings += _pure_by_chance(figures) + _resolution_findings(figures, fibers)
    known: dict[FigurePath, float] = {} if fibers.sampled else {("certified_by_chance",): fibers.by_chance}
    for place, (point, is_sampled) in enumerate(sweep):
        if not is_sampled:
            known["sweep", place, "chance_fraction"] = point.chance_fraction
    intervals: dict[FigurePath, IntervalAt] = {path: partial(_exactly, value) for path, value in known.items()}
    return Audited(candidates, fibers, figures, findings, intervals)


def _exactly(value: float, confidence: float) -> tuple[float, float]:
    return value, value


def _used_rows(candidates: Candidates) -> int:
    return int(candidates.weighed.filter(candidates.is_used).select(pl.col(WEIGHT).sum()).collect().item())


def _sweep(
    candidates: Candidates, chosen: Resolution, min_support: int, known: Fibers
) -> list[tuple[SweepPoint, bool]]:
    """Each point, and whether its figure for chance comes from a sample."""
    total = known.tally.used
    resolutions = swept(chosen, total, len(candidates.continuous_keys))
    values = [resolution.value for resolution in resolutions]
    prepared = with_edges(candidates, values) if chosen.method == "bins" else [candidates] * len(values)
    points = []
    for resolution, binned in zip(resolutions, prepared, strict=True):
        fibers = known if resolution.value == chosen.value else find_fibers(binned, resolution, min_support)
        point = SweepPoint(resolution.value, fibers.frame.height, fibers.certified / total, fibers.by_chance / total)
        points.append((point, fibers.sampled))
    return points


def _is_mostly_chance(by_chance: float, of: int) -> bool:
    return of > 0 and by_chance >= _MOSTLY * of


def _pure_by_chance(figures: Figures) -> list[Finding]:
    certified, by_chance = figures.certified or 0, figures.certified_by_chance or 0.0
    if not _is_mostly_chance(by_chance, certified):
        return []
    message = (
        f"Small groups agree by luck: with the actions shuffled, about {number(by_chance)} would be certified, "
        f"against {certified:,} with the real ones. Do not rely on them; raise --min-support or use coarser evidence."
    )
    return [Finding("pure-by-chance", message, "warning", {"certified": certified, "certified_by_chance": by_chance})]


def _resolution_findings(figures: Figures, fibers: Fibers) -> list[Finding]:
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
