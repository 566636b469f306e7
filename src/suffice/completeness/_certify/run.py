"""From candidates to a certificate and its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import format_value, percent, pluralize
from suffice.completeness._audit.tables import bin_names
from suffice.completeness._benchmark_error import answer_keys, leak_finding
from suffice.completeness._candidates import Candidates
from suffice.completeness._certificate import Certificate, issue
from suffice.completeness._certify.calibrate import Calibrated, calibrate, shortfall
from suffice.completeness._certify.learn import unanimous_rule
from suffice.completeness._certify.result import ActionOutcome, CertifyResult, FiberDecision, RulePoint
from suffice.completeness._labelled import LabelledData, LoadResult, load_labelled
from suffice.completeness._reference import reference_of
from suffice.completeness._resolution import ResolutionOptions
from suffice.completeness._risks import DEFAULT_RISK, AskedLimits, guarantee_text
from suffice.completeness._rules.base import ACQUIRE, Value
from suffice.completeness._rules.fibers import FiberRule
from suffice.stats._arrays import Integers
from suffice.stats._risk_control import RiskCurve, nested_share_interval
from suffice.stats._risks import MissRate, RiskTargets
from suffice.tables._names import named_apart

_FIBERS_SHOWN = 20
_MISSED_SHARE_TO_MENTION = 0.2
_CURVE_POINTS = 50


@dataclass(frozen=True, kw_only=True)
class CertifyOptions:
    limits: AskedLimits
    resolution: ResolutionOptions
    min_support: int
    seed: int


def certify_guaranteed(candidates: Candidates, options: CertifyOptions) -> CertifyResult:
    loaded = load_labelled(candidates)
    rows, findings, asked = loaded.rows, _dependence(loaded.rows), options.limits
    if not asked:
        asked = AskedLimits(risk=DEFAULT_RISK, confidence=asked.confidence)
        findings.append(Finding("default-risk", f"No limit was given, so --risk is {DEFAULT_RISK}. Set your own."))
    limits = asked.resolve(rows.actions)
    calibrated = calibrate(rows, limits, options.seed, options.resolution.bins)
    held = calibrated.calibration
    decisions = calibrated.rule.apply(rows.inputs, rows.actions, held.evidence).codes
    decided = int((decisions != ACQUIRE).sum())
    share = decided / len(held)
    outcomes = _action_outcomes(held, decisions)
    reference = reference_of(rows.inputs, held.evidence, decided) if decided else None
    certificate = issue(
        candidates, rows, calibrated.rule, "guaranteed" if decided else "insufficient", limits, reference
    )
    if decided:
        clause = guarantee_text(limits, candidates.action.text, rows.actions)
        scope = " (a random row of each new cluster)" if candidates.cluster else ""
        fields = {
            "verdict": f"The evidence suffices to decide about {percent(share)} of new candidates{scope}: {clause}."
        }
    else:
        fields = _insufficient(calibrated, rows, limits, candidates)
    return _result(
        candidates,
        loaded,
        certificate,
        [*findings, *_missed_actions(outcomes, limits, candidates.action.text), *loaded.findings, *_unused(options)],
        **fields,
        settings={**candidates.settings, "risk": asked.risk},
        decided_fraction=share,
        fitting_rows=calibrated.fitting_rows,
        calibration_rows=len(held),
        by_action=outcomes,
        curve=_curve_of(calibrated.curve),
        _intervals={("decided_fraction",): partial(nested_share_interval, share, len(held))} if decided else {},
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
        candidates, rows, rule, "unguaranteed", RiskTargets(), reference_of(rows.inputs, used.evidence, None)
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
        [Finding("no-guarantee", message, "warning"), *loaded.findings],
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
        rule=rule.type,
        fiber_decisions=tuple(fibers[:_FIBERS_SHOWN]),
        findings=(*leaks, *findings),
        used=len(loaded.rows),
        dropped_reasons=loaded.dropped,
        _certificate=certificate,
        _source=candidates.table.name,
        _tables={"fibers": _fiber_table(fibers)} if fibers else {},
    )


def _insufficient(
    calibrated: Calibrated, rows: LabelledData, limits: RiskTargets, candidates: Candidates
) -> dict[str, Any]:
    reason, needed, is_floor = shortfall(calibrated, rows, limits)
    wanted = guarantee_text(limits, candidates.action.text, rows.actions)
    if needed is None:
        verdict = (
            f"The evidence does not suffice: it does not separate the actions well enough to promise that, {wanted}, "
            "even for the tenth of candidates that look safest."
        )
    else:
        have = calibrated.fitting_rows + len(calibrated.calibration)
        unit = "cluster" if candidates.cluster else "row"
        caveat = (
            ", and so far the errors are over the limit, so better evidence may be too"
            if is_floor and calibrated.curve
            else ""
        )
        verdict = (
            f"There are too few labels ({pluralize(have, unit)}) to promise that, {wanted}: "
            f"{'at least' if is_floor else 'about'} {needed:,} are needed in all{caveat}."
        )
    return {"verdict": verdict, "reason": reason, "labels_needed": needed}


def _missed_actions(outcomes: tuple[ActionOutcome, ...], limits: RiskTargets, action: str) -> list[Finding]:
    """A low overall error can hide that most candidates of a rare action are decided wrongly."""
    limited = {risk.action for risk in limits.risks if isinstance(risk, MissRate)}
    shares: Mapping[int, float] = {
        code: outcome.decided_wrongly / outcome.rows
        for code, outcome in enumerate(outcomes)
        if outcome.rows and code not in limited
    }
    worst = max(shares, key=lambda code: shares[code], default=None)
    if worst is None or shares[worst] < _MISSED_SHARE_TO_MENTION:
        return []
    value = format_value(outcomes[worst].action)
    message = (
        f"The rule decided wrongly {percent(shares[worst])} of the calibration rows whose {action} is {value}. "
        f"The guarantee allows that. If those are the ones that matter, add --miss {value}=RATE."
    )
    return [
        Finding("action-often-missed", message, "warning", {"action": outcomes[worst].action, "rate": shares[worst]})
    ]


def _unused(options: CertifyOptions) -> list[Finding]:
    if options.resolution.window is None and options.resolution.neighbors is None and options.min_support == 1:
        return []
    message = (
        "--window, --neighbors and --min-support belong to --rule unanimous. The guaranteed rule does without them."
    )
    return [Finding("options-unused", message, "warning")]


def _dependence(rows: LabelledData) -> list[Finding]:
    """Copies of a row are the commonest way for rows not to be independent."""
    if rows.clusters is not None or all(given.kind != "continuous" for given in rows.inputs):
        return []
    measured = [f"e{position}" for position, given in enumerate(rows.inputs) if given.kind == "continuous"]
    complete = rows.evidence.with_columns(code=rows.codes).drop_nulls(measured)
    distinct = complete.n_unique()
    # Values on a coarse grid repeat by chance, but then they meet both actions too.
    is_consistent = complete.drop("code").n_unique() == distinct
    if not is_consistent or distinct >= 0.7 * complete.height:
        return []
    message = (
        f"Only {distinct:,} of {pluralize(complete.height, 'row')} are distinct. If the others are copies or repeated "
        "measurements, the guarantee does not hold: name what they share with --cluster."
    )
    return [Finding("repeated-rows", message, "warning")]


def _action_outcomes(rows: LabelledData, decisions: Integers) -> tuple[ActionOutcome, ...]:
    masks = np.ones(len(rows), dtype=bool), decisions == rows.codes, (decisions != rows.codes) & (decisions != ACQUIRE)
    counts = [np.bincount(rows.codes[mask], minlength=len(rows.actions)).tolist() for mask in masks]
    return tuple(ActionOutcome(*parts) for parts in zip(rows.actions, *counts, strict=True))


def _curve_of(curve: RiskCurve | None) -> tuple[RulePoint, ...]:
    if curve is None:
        return ()
    wanted = np.linspace(0, curve.decided[-1], _CURVE_POINTS + 1)[1:]
    rules = np.unique(np.searchsorted(curve.decided, wanted))
    return tuple(
        RulePoint(float(curve.decided[rule] / curve.rows), float(curve.errors[rule] / curve.decided[rule]))
        for rule in rules
        if curve.decided[rule]
    )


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
