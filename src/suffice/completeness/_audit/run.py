"""An audit from start to finish."""

from collections import Counter
from dataclasses import replace

from suffice._base._format import percent, pluralize
from suffice.completeness._audit.each import audit_each
from suffice.completeness._audit.result import AuditResult, Figures
from suffice.completeness._audit.single import audit_evidence
from suffice.completeness._audit.tables import candidate_table, fiber_table
from suffice.completeness._benchmark_error import answer_keys, benchmark_errors, leak_finding
from suffice.completeness._candidates import Candidates
from suffice.completeness._resolution import ResolutionOptions
from suffice.tables._combine import likely_id
from suffice.tables._open import reading_errors

_SCOPE = "this exact certificate speaks for this set only, not for new candidates"


def run_audit(candidates: Candidates, asked: ResolutionOptions, min_support: int, each: bool) -> AuditResult:
    table = candidates.table
    in_use = [column.name for column in (*candidates.evidence, *candidates.action.columns, candidates.truth) if column]
    with reading_errors(table.name):
        candidates = replace(candidates, table=replace(table, ids=table.ids or likely_id(table, in_use)))
        result = (audit_each if each else _audit_together)(candidates, asked, min_support)
    return result._replace(
        verdict=f"{result.verdict}; {_SCOPE}.",
        findings=(*result.findings, *candidates.findings),
        settings=candidates.settings,
        dropped_reasons=dict(Counter(table.dropped) + Counter(result.dropped_reasons)),
        _source=table.name,
    )


def _audit_together(candidates: Candidates, asked: ResolutionOptions, min_support: int) -> AuditResult:
    errors = benchmark_errors(candidates) if candidates.truth and len(candidates.evidence) == 1 else None
    error = errors.by_column[candidates.names[0]] if errors else None
    audited = audit_evidence(
        candidates, asked, min_support, error, error if errors and errors.metric == "mae" else None
    )
    leaks = [leak_finding(*leak) for leak in answer_keys(candidates).items()]
    return AuditResult(
        **vars(audited.figures),
        verdict=_verdict(audited.figures, candidates.action.text, bool(leaks)),
        benchmark_metric=errors.metric if errors else None,
        findings=(*leaks, *audited.findings),
        used=audited.figures.candidates,
        dropped_reasons=audited.fibers.tally.dropped,
        _tables={
            "candidates": candidate_table(candidates, audited.fibers),
            "fibers": fiber_table(candidates, audited.fibers),
        },
        _gate_blockers={(): audited.doubt} if audited.doubt else {},
    )


def _verdict(figures: Figures, action: str, has_leak: bool) -> str:
    assert figures.resolution is not None
    exact = figures.resolution.method == "exact"
    evidence = "evidence" if exact else f"evidence, with {figures.resolution},"
    everyone = pluralize(figures.candidates, "candidate")
    if figures.status == "complete":
        caveat = ", but it seems to hold the answer itself" if has_leak else ""
        return f"The {evidence} determines {action} for all {everyone}{caveat}"
    if figures.status == "untested":
        return f"Too few of the {everyone} share their evidence to tell whether the {evidence} determines {action}"
    return (
        f"The {evidence} does not suffice: it leaves {action} open for {figures.ambiguous:,} of {everyone} "
        f"({percent(figures.ambiguous_fraction)})"
    )
