"""An audit from start to finish: of all the evidence together, or of each column as a model."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, number, percent, pluralize
from suffice._base._row_counts import RowCounts
from suffice.completeness._action import ACTION
from suffice.completeness._audit.evidence import Audited, AuditOptions, audit_evidence
from suffice.completeness._audit.result import AuditResult, Figures, ModelAudit
from suffice.completeness._audit.tables import candidate_table, fiber_table
from suffice.completeness._benchmark_error import answer_keys, benchmark_errors, leak_finding
from suffice.completeness._candidates import NO_ACTION, Candidates
from suffice.tables._combine import likely_id
from suffice.tables._names import unused_name
from suffice.tables._open import reading_errors
from suffice.tables._table import WEIGHT

_SCOPE = "this exact certificate speaks for this set only, not for new candidates"
_MODEL_COLUMNS = (
    *("model", "benchmark_error", "certified_fraction", "certified", "certified_by_chance", "ambiguous"),
    *("unavoidable_errors", "fibers", "mixed_fibers", "candidates", "dropped"),
)


def run_audit(candidates: Candidates, options: AuditOptions) -> AuditResult:
    table = candidates.table
    in_use = [column.name for column in (*candidates.evidence, *candidates.action.columns, candidates.truth) if column]
    with reading_errors(table.name):
        candidates = replace(candidates, table=replace(table, ids=table.ids or likely_id(table, in_use)))
        return (_audit_each if options.each else _audit_together)(candidates, options)


def _audit_together(candidates: Candidates, options: AuditOptions) -> AuditResult:
    errors = benchmark_errors(candidates) if candidates.truth and len(candidates.evidence) == 1 else None
    audited = audit_evidence(candidates, options, errors)
    leaks = [leak_finding(*leak) for leak in answer_keys(candidates).items()]
    statuses = {"candidates": candidate_table(candidates, audited.fibers)} if candidates.positions is None else {}
    return AuditResult(
        **vars(audited.figures),
        verdict=f"{_verdict(audited.figures, candidates.action.text, bool(leaks))}; {_SCOPE}.",
        benchmark_metric=errors.metric.name if errors else None,
        findings=(*leaks, *audited.findings, *candidates.findings),
        settings=candidates.settings,
        used=audited.figures.candidates,
        dropped_reasons=RowCounts(candidates.table.dropped, audited.fibers.tally.dropped),
        _source=candidates.table.name,
        _tables={**statuses, "fibers": fiber_table(candidates, audited.fibers)},
        _intervals=audited.intervals,
        _gate_blockers={(): audited.gate_blocker} if audited.gate_blocker else {},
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


def _audit_each(candidates: Candidates, options: AuditOptions) -> AuditResult:
    """Every evidence column as a model of its own."""
    totals = dict(candidates.count_by({}).sort(ACTION).select(ACTION, WEIGHT).iter_rows())
    no_action = totals.pop(None, 0)
    candidates.action.check_values(list(totals), candidates.table.name)
    errors = benchmark_errors(candidates) if candidates.truth else None
    leaks = answer_keys(candidates)
    audits: dict[str, Audited] = {}
    skipped = []
    for column in candidates.evidence:
        alone = candidates.alone(column)
        if alone.drops_incomplete and _actions_left(alone) < 2:
            skipped.append(column.name)
        else:
            audits[column.name] = audit_evidence(alone, options, errors)
    if not audits:
        raise InputError("With --missing drop, no model has rows for two different actions. Use --missing keep.")
    rows = sum(totals.values()) + no_action + sum(candidates.table.dropped.values())
    models = [
        ModelAudit(
            model=name,
            **vars(audit.figures),
            dropped=rows - audit.figures.candidates,
            equals_truth=name in leaks,
        )
        for name, audit in audits.items()
    ]
    honest = [model for model in models if not model.equals_truth] or models
    by_error, by_certified, agree = _leaders(honest)
    findings = [leak_finding(*leak) for leak in leaks.items()]
    findings += _disagreement(honest) if agree is False else []
    findings += [*(errors.findings if errors else ()), *_merged(audits)]
    if skipped:
        message = f"Left out {join_names(skipped)}: after --missing drop, fewer than two actions remain."
        findings.append(Finding("models-skipped", message, "warning"))
    verdict = _verdict_of_models(len(models), candidates.action.text, by_error, by_certified, agree)
    return AuditResult(
        verdict=f"{verdict}; {_SCOPE}.",
        candidates=sum(totals.values()),
        action_counts={candidates.action.label(value): count for value, count in totals.items()},
        models=tuple(models),
        benchmark_metric=errors.metric.name if errors else None,
        best_by_error=by_error.model if by_error else None,
        best_by_certified=by_certified.model if by_certified else None,
        orderings_agree=agree,
        findings=(*findings, *candidates.findings),
        settings=candidates.settings,
        used=sum(totals.values()),
        dropped_reasons=RowCounts(candidates.table.dropped, {NO_ACTION: no_action}),
        _source=candidates.table.name,
        _tables=_model_tables(audits, models),
        _intervals={
            ("models", place, *path): interval
            for place, audit in enumerate(audits.values())
            for path, interval in audit.intervals.items()
        },
        _gate_blockers={
            ("models", place): audit.gate_blocker for place, audit in enumerate(audits.values()) if audit.gate_blocker
        },
    )


def _actions_left(candidates: Candidates) -> int:
    used = candidates.typed(candidates.counted.frame).filter(candidates.is_used)
    return int(used.select(pl.col(ACTION).n_unique()).collect().item())


def _share(model: ModelAudit) -> float:
    return model.certified_fraction or 0.0


def _error(model: ModelAudit) -> float:
    return float("inf") if model.benchmark_error is None else model.benchmark_error


def _inversions(models: Sequence[ModelAudit]) -> list[tuple[ModelAudit, ModelAudit]]:
    """Pairs in which the model with the lower error certifies less."""
    scored = sorted((model for model in models if model.benchmark_error is not None), key=_error)
    return [(a, b) for a, b in itertools.combinations(scored, 2) if _error(a) < _error(b) and _share(a) < _share(b)]


def _leaders(models: Sequence[ModelAudit]) -> tuple[ModelAudit | None, ModelAudit | None, bool | None]:
    by_error = min(models, key=lambda model: (_error(model), -_share(model)))
    by_certified = min(models, key=lambda model: (-_share(model), _error(model)))
    has_errors = by_error.benchmark_error is not None
    can_compare = has_errors and len(set(map(_share, models))) > 1
    return (
        by_error if has_errors else None,
        by_certified if by_certified.certified else None,
        not _inversions(models) if can_compare else None,
    )


def _disagreement(models: Sequence[ModelAudit]) -> list[Finding]:
    inversions = _inversions(models)
    better, worse = max(inversions, key=lambda pair: _share(pair[1]) - _share(pair[0]))
    pairs = len(models) * (len(models) - 1) // 2
    message = (
        f"Benchmark error and certified fraction disagree on {len(inversions):,} of {pluralize(pairs, 'pair')} of "
        f"models. {better.model} has a lower error than {worse.model} ({number(better.benchmark_error)} against "
        f"{number(worse.benchmark_error)}) but certifies less ({percent(_share(better))} against "
        f"{percent(_share(worse))})."
    )
    return [Finding("orderings-disagree", message, "warning", {"pairs": pairs, "reversed": len(inversions)})]


def _merged(audits: dict[str, Audited]) -> list[Finding]:
    """One finding for each code, naming the models that it concerns."""
    by_code: dict[str, dict[str, Finding]] = {}
    for name, audit in audits.items():
        for finding in audit.findings:
            by_code.setdefault(finding.code, {})[name] = finding
    merged = []
    for by_model in by_code.values():
        (name, finding), *others = by_model.items()
        also = f" The like holds for {join_names([other for other, _ in others], 4)}." if others else ""
        details = {**finding.details, "models": list(by_model)}
        merged.append(replace(finding, message=f"{name}: {finding.message}{also}", details=details))
    return merged


def _verdict_of_models(
    count: int, action: str, by_error: ModelAudit | None, best: ModelAudit | None, agree: bool | None
) -> str:
    if best is None:
        lowest = f", not even {by_error.model}, which has the lowest benchmark error" if by_error else ""
        return f"None of the {pluralize(count, 'model')} determines {action} for any candidate{lowest}"
    luck = " (largely by chance)" if 2 * (best.certified_by_chance or 0) >= (best.certified or 0) else ""
    verdict = (
        f"Of {pluralize(count, 'model')}, {best.model} determines {action} for the most candidates, "
        f"{percent(best.certified_fraction)}{luck}"
    )
    if by_error is not None and by_error is not best:
        return f"{verdict}, though {by_error.model} has the lowest benchmark error: the two orderings disagree"
    if by_error is not None:
        return f"{verdict}, and has the lowest benchmark error" + (
            ", though the orderings disagree below it" if agree is False else ""
        )
    return verdict


def _model_tables(audits: dict[str, Audited], models: Sequence[ModelAudit]) -> dict[str, pl.LazyFrame]:
    statuses, fibers = [], []
    for name, audit in audits.items():
        rows = candidate_table(audit.candidates, audit.fibers, with_evidence=False)
        label = unused_name("model", rows.collect_schema().names())
        statuses.append(rows.select(pl.lit(name).alias(label), pl.all()))
        anonymous = replace(audit.candidates.evidence[0], name="evidence")
        continuous = frozenset(["evidence"] if audit.candidates.continuous_keys else [])
        table = fiber_table(replace(audit.candidates, evidence=[anonymous], continuous=continuous), audit.fibers)
        fibers.append(table.select(pl.lit(name).alias("model"), pl.all()).cast({"evidence": pl.String}))
    summary = pl.DataFrame(
        [{column: getattr(model, column) for column in _MODEL_COLUMNS} for model in models],
        infer_schema_length=None,
    )
    return {
        "candidates": pl.concat(statuses, how="vertical_relaxed"),
        "fibers": pl.concat(fibers, how="diagonal_relaxed"),
        "models": summary.lazy(),
    }
