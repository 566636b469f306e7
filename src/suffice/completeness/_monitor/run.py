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
from suffice.completeness._monitor.outcomes import DECIDED, Outcomes
from suffice.completeness._monitor.result import Check, MonitorResult
from suffice.completeness._risks import action_code
from suffice.stats._confidence_sequences import log_evidence, rate_limits

_PATH = dict.fromkeys(("check", "row", "checked", "errors"), pl.Int64) | {"log10_evidence": pl.Float64}
_LIMITS = {"risk": "limit on risk", "miss": "limit on misses", "false_rate": "operating limit on false decisions"}


def run_monitor(certificate: Certificate, outcomes: Outcomes, confidence: float) -> MonitorResult:
    planned = _planned(certificate, outcomes.of_all_rows)
    tests = sum(check.status == "not refuted" for check, _ in planned)
    # The chance of a false alarm is shared equally, so that an alarm can name its limit.
    needed = math.log10(max(tests, 1) / (1 - confidence))
    rows = outcomes.rows.with_columns(wrong=DECIDED & (pl.col("code") != pl.col("truth")))
    checks, paths = [], [pl.DataFrame(schema=_PATH)]
    intervals: dict[tuple[str | int, ...], IntervalAt] = {}
    for position, (check, among) in enumerate(planned):
        own = rows.filter(among)
        if check.status != "not checked" and own.height:
            errors = int(own["wrong"].sum())
            limits = intervals["checks", position, "rate"] = partial(rate_limits, errors, own.height)
            low, high = limits(confidence)
            check = replace(check, checked=own.height, errors=errors, rate=errors / own.height, low=low, high=high)
            if check.limit is not None:
                paths.append(_path(position, own, check.limit))
                check = _judged(check, paths[-1], needed)
        checks.append(check)
    risk = checks[0]
    if risk.checked:
        intervals[("risk",)] = intervals["checks", 0, "rate"]
    first = min((check for check in checks if check.refuted_at), key=lambda check: check.refuted_at or 0, default=None)
    return MonitorResult(
        verdict=_verdict(certificate, checks, first, outcomes),
        gate="fail" if first else "inconclusive",
        gate_reason=(
            f"The {_LIMITS[first.name]} was refuted at row {first.refuted_at:,}."
            if first
            else "Outcomes can refute a guarantee, but never prove it."
        ),
        status=certificate.status,
        guarantee=certificate.guarantee,
        assumptions=_assumptions(certificate, outcomes.of_all_rows),
        refuted=first is not None,
        refuted_at=first.refuted_at if first else None,
        checked=risk.checked,
        errors=risk.errors,
        risk=risk.rate,
        checks=tuple(checks),
        log10_evidence_needed=needed if tests else None,
        findings=(*outcomes.findings, *_scope(checks)),
        used=rows.height,
        dropped_reasons=outcomes.dropped,
        _source=outcomes.name,
        _tables={"evidence": pl.concat(paths)},
        _intervals=intervals,
    )


def _planned(certificate: Certificate, of_all_rows: bool) -> list[tuple[Check, pl.Expr]]:
    """Each rate, risk first, and the rows that it is a share of."""
    limits, is_guaranteed = certificate.limits, certificate.status == "guaranteed"
    risk = limits.risk if is_guaranteed else None
    planned = [(Check(name="risk", limit=risk, status="not refuted" if risk else "no limit"), DECIDED)]
    if not is_guaranteed:
        return planned
    other = partial(Check, status="not refuted" if of_all_rows else "not checked")
    for written, limit in limits.miss.items():
        code = action_code(written, certificate.actions, "The certificate")
        planned.append((other(name="miss", action=certificate.actions[code], limit=limit), pl.col("truth") == code))
    if limits.false_rate is not None:
        planned.append((other(name="false_rate", limit=limits.false_rate), pl.lit(True)))
    return planned


def _path(position: int, rows: pl.DataFrame, limit: float) -> pl.DataFrame:
    wrong = rows["wrong"].to_numpy()
    evidence = log_evidence(wrong, limit) / math.log(10)
    columns = [
        np.full(len(wrong), position),
        rows["row"].to_numpy(),
        np.arange(len(wrong)) + 1,
        wrong.cumsum(),
        evidence,
    ]
    return pl.DataFrame(dict(zip(_PATH, columns, strict=True)), schema=_PATH)


def _judged(check: Check, path: pl.DataFrame, needed: float) -> Check:
    check = replace(check, log10_evidence=float(path["log10_evidence"].to_numpy().max()))
    alarms = path.filter(pl.col("log10_evidence") >= needed)["row"]
    return replace(check, status="refuted", refuted_at=alarms[0]) if len(alarms) else check


def _verdict(certificate: Certificate, checks: Sequence[Check], first: Check | None, outcomes: Outcomes) -> str:
    risk = checks[0]
    so_far = f"{risk.errors:,} of {pluralize(risk.checked, 'checked decision')} wrong ({percent(risk.rate)})"
    if certificate.status == "insufficient":
        return "The certificate is insufficient and decides nothing, so there is no guarantee to test."
    if certificate.status == "unguaranteed":
        return "The certificate carries no guarantee to test" + (f"; so far, {so_far}." if risk.checked else ".")
    if first:
        subject = "The certificate is over its limit" if first.name == "false_rate" else "The guarantee is refuted"
        gate_blockers = {
            "unknown-actions": "some measured actions are unknown to it",
            "plan-unfinished": "some rows have not finished the plan",
        }
        caveat = next(
            (f", but {gate_blockers[own.code]}" for own in outcomes.findings if own.code in gate_blockers), ""
        )
        return (
            f"{subject}: by row {first.refuted_at:,}, errors had come too fast for the {percent(first.limit)} "
            f"{_LIMITS[first.name]}{caveat}."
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


def _scope(checks: Sequence[Check]) -> list[Finding]:
    if any(check.status == "not checked" for check in checks):
        message = (
            "Limits on misses and on the false rate are not checked without a random sample of all rows (--sample all)."
        )
        return [Finding("not-checked", message, "warning")]
    if any(check.name == "false_rate" for check in checks):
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
