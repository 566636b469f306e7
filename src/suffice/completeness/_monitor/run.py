"""Testing each of a certificate's limits against the outcomes so far."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize
from suffice._core._result import IntervalAt
from suffice.completeness._certificate import Certificate
from suffice.completeness._monitor.outcomes import Outcomes
from suffice.completeness._monitor.result import LimitCheck, MonitorResult
from suffice.completeness._rules.base import ACQUIRE
from suffice.stats._arrays import Booleans, Integers
from suffice.stats._confidence_sequences import log_evidence, rate_limits
from suffice.stats._risks import RISKS, Cases, Risk, SelectiveRisk

_PATH = dict.fromkeys(("check", "row", "checked", "errors"), pl.Int64) | {"log10_evidence": pl.Float64}
_UNLIMITED: Risk = SelectiveRisk(1.0)
"""The risk among the decided is reported even where it has no limit."""


def run_monitor(certificate: Certificate, outcomes: Outcomes, confidence: float) -> MonitorResult:
    planned = _planned(certificate, outcomes.of_all_rows)
    tests = sum(check.status == "not refuted" for check, _ in planned)
    # The chance of a false alarm is shared equally, so that an alarm can name its limit.
    needed = math.log10(max(tests, 1) / (1 - confidence))
    rows = outcomes.rows
    cases = Cases(rows["code"].to_numpy(), rows["truth"].to_numpy())
    checks, paths = [], [pl.DataFrame(schema=_PATH)]
    intervals: dict[tuple[str | int, ...], IntervalAt] = {}
    for position, (check, risk) in enumerate(planned):
        events, among = risk.masks(cases, cases.predicted != ACQUIRE)
        if check.status != "not checked" and among.any():
            errors, checked = int(events.sum()), int(among.sum())
            interval = intervals["checks", position, "rate"] = partial(rate_limits, errors, checked)
            low, high = interval(confidence)
            check = replace(check, checked=checked, errors=errors, rate=errors / checked, low=low, high=high)
            if check.limit is not None:
                paths.append(_path(position, rows["row"].to_numpy()[among], events[among], check.limit))
                check = _judged(check, paths[-1], needed)
        checks.append(check)
    overall = checks[0]
    if overall.checked:
        intervals[("risk",)] = intervals["checks", 0, "rate"]
    first = min((check for check in checks if check.refuted_at), key=lambda check: check.refuted_at or 0, default=None)
    return MonitorResult(
        verdict=_verdict(certificate, checks, first, outcomes),
        gate="fail" if first else "inconclusive",
        gate_reason=(
            f"The {RISKS[first.name].limit_name} was refuted at row {first.refuted_at:,}."
            if first
            else "Outcomes can refute a guarantee, but never prove it."
        ),
        status=certificate.status,
        guarantee=certificate.guarantee,
        assumptions=_assumptions(certificate, outcomes.of_all_rows),
        refuted=first is not None,
        refuted_at=first.refuted_at if first else None,
        checked=overall.checked,
        errors=overall.errors,
        risk=overall.rate,
        checks=tuple(checks),
        log10_evidence_needed=needed if tests else None,
        findings=(*outcomes.findings, *_scope(checks)),
        used=rows.height,
        dropped_reasons=outcomes.dropped,
        _source=outcomes.name,
        _tables={"evidence": pl.concat(paths)},
        _intervals=intervals,
    )


def _planned(certificate: Certificate, of_all_rows: bool) -> list[tuple[LimitCheck, Risk]]:
    """Each rate before any outcome is read, with the risk among the decided first."""
    actions, planned = certificate.actions, []
    risks = certificate.limits.resolve(actions, "The certificate").risks if certificate.status == "guaranteed" else ()
    if not any(isinstance(risk, SelectiveRisk) for risk in risks):
        planned.append((LimitCheck(name=_UNLIMITED.name, limit=None, status="no limit"), _UNLIMITED))
    for risk in risks:
        check = LimitCheck(
            name=risk.name,
            action=None if risk.action is None else actions[risk.action],
            limit=risk.limit,
            # Spot checks sample the decided rows, so they say nothing of a rate that counts the others.
            status="not refuted" if risk.only_decided or of_all_rows else "not checked",
        )
        planned.append((check, risk))
    return planned


def _path(position: int, rows: Integers, events: Booleans, limit: float) -> pl.DataFrame:
    evidence = log_evidence(events, limit) / math.log(10)
    columns = [np.full(len(rows), position), rows, np.arange(len(rows)) + 1, events.cumsum(), evidence]
    return pl.DataFrame(dict(zip(_PATH, columns, strict=True)), schema=_PATH)


def _judged(check: LimitCheck, path: pl.DataFrame, needed: float) -> LimitCheck:
    check = replace(check, log10_evidence=float(path["log10_evidence"].to_numpy().max()))
    alarms = path.filter(pl.col("log10_evidence") >= needed)["row"]
    return replace(check, status="refuted", refuted_at=alarms[0]) if len(alarms) else check


def _verdict(
    certificate: Certificate, checks: Sequence[LimitCheck], first: LimitCheck | None, outcomes: Outcomes
) -> str:
    risk = checks[0]
    so_far = f"{risk.errors:,} of {pluralize(risk.checked, 'checked decision')} wrong ({percent(risk.rate)})"
    if certificate.status == "insufficient":
        return "The certificate is insufficient and decides nothing, so there is no guarantee to test."
    if certificate.status == "unguaranteed":
        return "The certificate carries no guarantee to test" + (f"; so far, {so_far}." if risk.checked else ".")
    if first:
        subject = (
            "The certificate is over its limit" if RISKS[first.name].test == "mean" else "The guarantee is refuted"
        )
        caveats = {
            "unknown-actions": "some measured actions are unknown to it",
            "plan-unfinished": "some rows have not finished the plan",
        }
        caveat = next(
            (f", but {caveats[finding.code]}" for finding in outcomes.findings if finding.code in caveats), ""
        )
        return (
            f"{subject}: by row {first.refuted_at:,}, errors had come too fast for the {percent(first.limit)} "
            f"{RISKS[first.name].limit_name}{caveat}."
        )
    unchecked = sum(check.status == "not checked" for check in checks)
    if not any(check.status == "not refuted" for check in checks):
        return "The guarantee was not checked: its limits need a random sample of all rows, not spot checks."
    if not any(check.checked for check in checks):
        return "There are no outcomes to test the guarantee on yet."
    rest = f", and {pluralize(unchecked, 'limit')} could not be checked" if unchecked else ""
    return (
        f"The guarantee is not refuted, which is no proof that it holds{f': {so_far}' if risk.checked else ''}{rest}."
    )


def _scope(checks: Sequence[LimitCheck]) -> list[Finding]:
    if any(check.status == "not checked" for check in checks):
        message = (
            "Limits on misses and on the false rate are not checked without a random sample of all rows (--sample all)."
        )
        return [Finding("not-checked", message, "warning")]
    if any(RISKS[check.name].test == "mean" for check in checks):
        message = (
            "The false rate is tested as an operating limit. It was promised only on average over calibration sets, "
            "so this certificate may exceed it though nothing has changed."
        )
        return [Finding("operating-limit", message)]
    return []


def _assumptions(certificate: Certificate, of_all_rows: bool) -> tuple[str, ...]:
    stated = [
        f"The measured rows are a random sample of {'all' if of_all_rows else 'the decided'} rows, measured rightly.",
        "The table is the whole history in order of arrival, and that order does not depend on the outcomes.",
    ]
    if certificate.cluster:
        stated.append(
            "Clusters are independent, the first row of each is like a random one, and large clusters are no more "
            "likely to be in the table than small ones."
        )
    return tuple(stated)
