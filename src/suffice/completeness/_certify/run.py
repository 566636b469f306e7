"""From candidates to a certificate and its result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize
from suffice.completeness._audit.tables import bin_names
from suffice.completeness._benchmark_error import answer_keys, leak_finding
from suffice.completeness._candidates import Candidates
from suffice.completeness._certificate import Certificate, issue
from suffice.completeness._certify.calibrate import calibrate
from suffice.completeness._certify.cutoffs import cutoffs_of
from suffice.completeness._certify.learn import only_inputs, unanimous_rule
from suffice.completeness._certify.messages import Wording
from suffice.completeness._certify.outcomes import CalibrationFigures
from suffice.completeness._certify.result import CertifyResult, FiberDecision
from suffice.completeness._groups import Grouping
from suffice.completeness._labelled import LoadResult, load_labelled
from suffice.completeness._reference import reference_of
from suffice.completeness._resolution import ResolutionOptions
from suffice.completeness._risks import DEFAULT_RISK, AskedLimits
from suffice.completeness._rules.base import ACQUIRE, Value
from suffice.completeness._rules.fibers import FiberRule
from suffice.completeness._rules.thresholds import ThresholdRule
from suffice.completeness._sampling_checks import sampling_findings
from suffice.stats._risks import RiskTargets
from suffice.tables._names import named_apart

_FIBERS_SHOWN = 20


@dataclass(frozen=True, kw_only=True)
class CertifyOptions:
    limits: AskedLimits
    resolution: ResolutionOptions
    min_support: int
    seed: int
    by: Grouping | None = None


def certify_guaranteed(candidates: Candidates, options: CertifyOptions) -> CertifyResult:
    loaded, by, asked = load_labelled(candidates), options.by, options.limits
    rows, findings = loaded.rows, sampling_findings(loaded)
    if not asked:
        asked = AskedLimits(risk=DEFAULT_RISK, confidence=asked.confidence)
        findings.append(Finding("default-risk", f"No limit was given, so --risk is {DEFAULT_RISK}. Set your own."))
    limits = asked.resolve(rows.actions)
    calibrated = calibrate(
        rows, limits, options.seed, options.resolution.bins, by=by, needs_all_inputs=candidates.drops_incomplete
    )

    def name_group(group: Value) -> Any:
        return None if by is None else candidates.evidence[by.position].label(group)

    outcomes = CalibrationFigures(calibrated, limits, by, name_group)
    held, decided = (
        only_inputs(calibrated.calibration, calibrated.positions),
        int((calibrated.decisions != ACQUIRE).sum()),
    )
    reference = (
        reference_of(held.inputs, held.evidence, decided, loaded.with_inputs(calibrated.positions)) if decided else None
    )
    certificate = issue(
        candidates, held, calibrated.rule, "guaranteed" if decided else "insufficient", limits, reference
    )
    words = Wording(candidates, rows, calibrated, outcomes, limits, by)
    lack = None if decided else words.shortfall()
    return _result(
        replace(candidates, evidence=[candidates.evidence[position] for position in calibrated.positions]),
        loaded,
        certificate,
        [*findings, *words.findings(), *loaded.findings, *_unused(options)],
        verdict=words.verdict(lack),
        reason=lack and lack.reason,
        labels_needed=lack and lack.needed,
        labels_needed_low=lack and lack.low,
        labels_needed_high=lack and lack.high,
        _is_long_shot=bool(lack and lack.is_long_shot),
        settings={**(by.settings(candidates) if by else candidates.settings), "risk": asked.risk},
        decided_fraction=outcomes.decided_fraction,
        error_among_decided=outcomes.error_among_decided,
        fitting_rows=calibrated.fitting_rows,
        calibration_rows=len(held),
        by_action=outcomes.by_action,
        by_decision=outcomes.by_decision,
        groups=outcomes.groups,
        cutoffs=cutoffs_of(calibrated, name_group),
        curve=outcomes.curve,
        _intervals=outcomes.intervals,
        # That the evidence was not shown to fail does not show that labels are all that it lacks.
        _confidence_sets={("reason",): lambda confidence: ["evidence-does-not-separate"]}
        if lack and lack.needed
        else {},
    )


def certify_unanimous(candidates: Candidates, options: CertifyOptions) -> CertifyResult:
    """The rule uses every row; a trial on half of them estimates how much it will decide."""
    loaded = load_labelled(candidates)
    rows, min_support = loaded.rows, options.min_support
    order = rows.independent_rows(np.random.default_rng(options.seed))
    resolution = options.resolution.resolve(candidates, len(order))
    known, held = rows.take(order[len(order) // 2 :]), rows.take(order[: max(1, len(order) // 2)])
    decisions = unanimous_rule(known, resolution, min_support).apply(rows.inputs, rows.actions, held.evidence).codes
    decided, errors = int((decisions != ACQUIRE).sum()), int(((decisions != ACQUIRE) & (decisions != held.codes)).sum())
    used = rows.take(np.sort(order))
    rule = unanimous_rule(used, resolution, min_support)
    certificate = issue(
        candidates, rows, rule, "unguaranteed", RiskTargets(), reference_of(rows.inputs, used.evidence, None, loaded)
    )
    message = "The unanimous rule carries no guarantee: small fibers agree by luck. Leave out --rule for one that does."
    verdict = (
        f"The unanimous rule, with {resolution}, carries no guarantee; learned on half of the rows, it decided "
        f"{percent(decided / len(held))} of the other half, and was wrong in {errors:,} of "
        f"{pluralize(decided, 'decision')}."
    )
    return _result(
        candidates,
        loaded,
        certificate,
        [Finding("no-guarantee", message, "warning"), *sampling_findings(loaded), *loaded.findings],
        settings=candidates.settings,
        verdict=verdict,
        decided_fraction=decided / len(held),
        fitting_rows=len(used),
        calibration_rows=0,
        _gate_blockers={(): "The unanimous rule carries no guarantee."},
    )


def _result(
    candidates: Candidates, loaded: LoadResult, certificate: Certificate, findings: list[Finding], **fields: Any
) -> CertifyResult:
    rule = certificate.rule
    fibers = _fiber_decisions(candidates, rule) if isinstance(rule, FiberRule) else []
    leaks = [leak_finding(*leak) for leak in answer_keys(candidates).items()]
    return CertifyResult(
        **fields,
        status=certificate.status,
        guarantee=certificate.guarantee,
        assumptions=certificate.assumptions,
        rule=rule.score.type if isinstance(rule, ThresholdRule) else rule.type,
        fiber_decisions=tuple(fibers[:_FIBERS_SHOWN]),
        findings=(*leaks, *findings),
        used=len(loaded.rows),
        dropped_reasons=loaded.dropped,
        _certificate=certificate,
        _source=candidates.table.name,
        _tables={"fibers": _fiber_table(fibers)} if fibers else {},
    )


def _unused(options: CertifyOptions) -> list[Finding]:
    if options.resolution.window is None and options.resolution.neighbors is None and options.min_support == 1:
        return []
    message = (
        "--window, --neighbors and --min-support belong to --rule unanimous. The guaranteed rule does without them."
    )
    return [Finding("options-unused", message, "warning")]


def _fiber_decisions(candidates: Candidates, rule: FiberRule) -> list[FiberDecision]:
    """Every fiber of the rule, the largest first."""
    names = {position: bin_names(bins.edges) for position, bins in rule.bins.items()}

    def shown(position: int, value: Value) -> Any:
        if position in names and value is not None:
            return names[position][int(value)]
        return candidates.evidence[position].label(value)

    return [
        FiberDecision(
            {name: shown(position, entry.evidence[position]) for position, name in enumerate(candidates.names)},
            entry.action if entry.decided else None,
            entry.reason,
            entry.rows,
        )
        for entry in sorted(rule.fibers, key=lambda entry: -entry.rows)
    ]


def _fiber_table(fibers: list[FiberDecision]) -> pl.DataFrame:
    columns = [(name, [fiber.evidence[name] for fiber in fibers]) for name in fibers[0].evidence]
    columns += [(name, [getattr(fiber, name) for fiber in fibers]) for name in ("decision", "reason", "rows")]
    return pl.select(named_apart((name, pl.lit(pl.Series(cells, strict=False))) for name, cells in columns))
