"""Testing each of a certificate's limits against the outcomes so far."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import format_value, percent, pluralize
from suffice._core._result import IntervalAt
from suffice.completeness._certificate import Certificate
from suffice.completeness._monitor.outcomes import Outcomes
from suffice.completeness._monitor.result import LimitCheck, MonitorResult
from suffice.completeness._rules.base import ACQUIRE
from suffice.stats._arrays import Booleans, Integers
from suffice.stats._confidence_sequences import log_evidence, log_recent_evidence, rate_limits
from suffice.stats._risks import RISKS, Cases, Risk, SelectiveRisk

_PATH = dict.fromkeys(("check", "row", "checked", "errors"), pl.Int64) | {"log10_evidence": pl.Float64}
_UNLIMITED: Risk = SelectiveRisk(1.0)
"""The risk among the decided is reported even where it has no limit."""
_PERIOD = 10_000


def run_monitor(
    certificate: Certificate, outcomes: Outcomes, confidence: float, false_alarms: float | None
) -> MonitorResult:
    planned = _planned(certificate, outcomes.of_all_rows)
    tests = sum(check.status == "not refuted" for check, _, _ in planned)
    # The chance of a false alarm is shared equally, so that an alarm can name its limit.
    needed = math.log10(max(tests, 1) / (1 - confidence))
    rows = outcomes.rows
    cases = Cases(rows["code"].to_numpy(), rows["truth"].to_numpy())
    checks, paths = [], [pl.DataFrame(schema=_PATH)]
    intervals: dict[tuple[str | int, ...], IntervalAt] = {}
    for position, (check, risk, group) in enumerate(planned):
        events, among = risk.masks(cases, cases.predicted != ACQUIRE)
        if group is not None:
            among = among & (rows["group"] == group).to_numpy()
            events = events & among
        if check.status != "not checked" and among.any():
            errors, checked = int(events.sum()), int(among.sum())
            interval = intervals["checks", position, "rate"] = partial(rate_limits, errors, checked)
            low, high = interval(confidence)
            check = replace(check, checked=checked, errors=errors, rate=errors / checked, low=low, high=high)
            if check.limit is not None:
                paths.append(_path(position, rows["row"].to_numpy()[among], events[among], check.limit))
                check = _judged(check, paths[-1], needed)
                if false_alarms:
                    recent = log_recent_evidence(events[among], risk.limit)
                    check = _alarmed(check, paths[-1]["row"].filter(recent >= math.log(tests * _PERIOD / false_alarms)))
        checks.append(check)
    overall = checks[0]
    if overall.checked:
        intervals[("risk",)] = intervals["checks", 0, "rate"]
    first = min((check for check in checks if check.refuted_at), key=lambda check: check.refuted_at or 0, default=None)
    alarm = min((check for check in checks if check.alarm_at), key=lambda check: check.alarm_at or 0, default=None)
    return MonitorResult(
        verdict=_alarm_verdict(alarm, false_alarms)
        if alarm and not first
        else _verdict(certificate, checks, first, outcomes),
        gate="fail" if first or alarm else "inconclusive",
        gate_reason=_gate_reason(first, alarm),
        status=certificate.status,
        guarantee=certificate.guarantee,
        assumptions=_assumptions(certificate, outcomes.of_all_rows),
        refuted=first is not None,
        refuted_at=first.refuted_at if first else None,
        alarm=alarm is not None if false_alarms else None,
        alarm_at=alarm.alarm_at if alarm else None,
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


def _planned(certificate: Certificate, of_all_rows: bool) -> list[tuple[LimitCheck, Risk, int | None]]:
    """Each rate and the position of its group, before any outcome is read. The risk among all the decided is first."""
    actions = certificate.actions
    risks = certificate.limits.resolve(actions, "The certificate").risks if certificate.status == "guaranteed" else ()
    planned: list[tuple[LimitCheck, Risk, int | None]] = []
    groups: dict[int | None, str | None] = {None: None}
    if certificate.by is not None:
        column = certificate.inputs[certificate.by].name
        groups = {
            place: f"{column} is empty" if value is None else f"{column} = {format_value(value)}"
            for place, value in enumerate(certificate.groups)
        }
    if certificate.by is not None or not any(risk.name == _UNLIMITED.name for risk in risks):
        planned.append((LimitCheck(name=_UNLIMITED.name, limit=None, status="no limit"), _UNLIMITED, None))
    for risk, (place, group) in itertools.product(risks, groups.items()):
        check = LimitCheck(
            name=risk.name,
            action=None if risk.action is None else actions[risk.action],
            group=group,
            limit=risk.limit,
            # Spot checks sample the decided rows, so they say nothing of a rate that counts the others.
            status="not refuted" if risk.only_decided or of_all_rows else "not checked",
        )
        planned.append((check, risk, place))
    return planned


def _path(position: int, rows: Integers, events: Booleans, limit: float) -> pl.DataFrame:
    evidence = log_evidence(events, limit) / math.log(10)
    columns = [np.full(len(rows), position), rows, np.arange(len(rows)) + 1, events.cumsum(), evidence]
    return pl.DataFrame(dict(zip(_PATH, columns, strict=True)), schema=_PATH)


def _judged(check: LimitCheck, path: pl.DataFrame, needed: float) -> LimitCheck:
    check = replace(check, log10_evidence=float(path["log10_evidence"].to_numpy().max()))
    alarms = path.filter(pl.col("log10_evidence") >= needed)["row"]
    return replace(check, status="refuted", refuted_at=alarms[0]) if len(alarms) else check


def _alarmed(check: LimitCheck, rows: pl.Series) -> LimitCheck:
    if rows.is_empty():
        return check
    return replace(check, alarm_at=rows[0], status="refuted" if check.refuted_at else "alarm")


def _limit_name(check: LimitCheck) -> str:
    return RISKS[check.name].limit_name + (f" where {check.group}" if check.group else "")


def _gate_reason(refuted: LimitCheck | None, alarm: LimitCheck | None) -> str:
    if refuted:
        return f"The {_limit_name(refuted)} was refuted at row {refuted.refuted_at:,}."
    if alarm:
        return f"The {_limit_name(alarm)} raised an alarm at row {alarm.alarm_at:,}."
    return "Outcomes can refute a guarantee, but never prove it."


def _alarm_verdict(alarm: LimitCheck, false_alarms: float | None) -> str:
    return (
        f"Alarm: by row {alarm.alarm_at:,}, recent errors had come too fast for the {percent(alarm.limit)} "
        f"{_limit_name(alarm)}; a sound certificate raises at most {false_alarms:g} such alarms per {_PERIOD:,} checks."
    )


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
            f"{_limit_name(first)}{caveat}."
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
