"""The audit of one set of evidence."""

from dataclasses import dataclass

import polars as pl

from suffice._base._findings import Finding
from suffice.completeness._audit.messages import is_mostly_chance, pure_by_chance, resolution_findings
from suffice.completeness._audit.result import Figures, SweepPoint
from suffice.completeness._audit.tables import described_fiber
from suffice.completeness._audit.witnesses import find_witnesses
from suffice.completeness._candidates import Candidates
from suffice.completeness._dropped import dropped_rows_differ
from suffice.completeness._fibers import Fibers, find_fibers
from suffice.completeness._resolution import Resolution, ResolutionOptions, swept
from suffice.tables._table import WEIGHT

_FIBERS_SHOWN = 20
_WITNESSES = 10


@dataclass(frozen=True)
class Audited:
    candidates: Candidates
    fibers: Fibers
    figures: Figures
    findings: list[Finding]

    @property
    def doubt(self) -> str | None:
        """Why these figures should pass no gate."""
        if is_mostly_chance(self.fibers.by_chance, self.figures.candidates):
            return "The fibers are so small that most candidates would be certified by chance."
        return None


def audit_evidence(
    candidates: Candidates, asked: ResolutionOptions, min_support: int, error: float | None, mae: float | None
) -> Audited:
    needs_count = candidates.continuous_keys and not asked
    resolution = asked.resolve(candidates, _used_rows(candidates) if needs_count else 0, mae)
    fibers = find_fibers(candidates, resolution, min_support)
    frame, tally = fibers.frame, fibers.tally
    worst = list(fibers.worst(_FIBERS_SHOWN))
    total, certified, mixed = tally.used, fibers.certified, int(frame["mixed"].sum())
    is_shown = certified == total and not is_mostly_chance(fibers.by_chance, total)
    figures = Figures(
        status="incomplete" if mixed else "complete" if is_shown else "untested",
        candidates=total,
        fibers=frame.height,
        mixed_fibers=mixed,
        certified=certified,
        ambiguous=total - certified,
        certified_fraction=certified / total,
        ambiguous_fraction=(total - certified) / total,
        unsupported=int(frame.filter(~pl.col("mixed") & ~pl.col("supported"))["own"].sum()),
        unavoidable_errors=None if fibers.overlapping else int(frame["errors"].sum()),
        certified_by_chance=fibers.by_chance,
        benchmark_error=error,
        resolution=resolution,
        sweep=_sweep(candidates, resolution, min_support, fibers) if resolution.automatic else (),
        action_counts={candidates.action.label(value): count for value, count in tally.totals.items()},
        worst_fibers=tuple(described_fiber(candidates, fibers, row) for row, _ in worst),
        witnesses=find_witnesses(candidates, fibers, [pair for _, pair in worst if pair][:_WITNESSES]),
    )
    findings = dropped_rows_differ(candidates.action, tally.totals, tally.incomplete)
    return Audited(
        candidates, fibers, figures, findings + pure_by_chance(figures) + resolution_findings(figures, fibers)
    )


def _used_rows(candidates: Candidates) -> int:
    return int(candidates.weighed.filter(candidates.is_used).select(pl.col(WEIGHT).sum()).collect().item())


def _sweep(candidates: Candidates, chosen: Resolution, min_support: int, known: Fibers) -> tuple[SweepPoint, ...]:
    from suffice.completeness._edges import with_edges

    total = known.tally.used
    resolutions = swept(chosen, total, len(candidates.continuous_keys))
    values = [resolution.value for resolution in resolutions]
    prepared = with_edges(candidates, values) if chosen.method == "bins" else [candidates] * len(values)
    points = []
    for resolution, own in zip(resolutions, prepared, strict=True):
        fibers = known if resolution.value == chosen.value else find_fibers(own, resolution, min_support)
        points.append(
            SweepPoint(resolution.value, fibers.frame.height, fibers.certified / total, fibers.by_chance / total)
        )
    return tuple(points)
