"""What `monitor` returns."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import polars as pl

from suffice._core._figures import Conclusion, Detection, Estimated, Exact, LowerLimit, UpperLimit
from suffice._core._result import Result
from suffice.completeness._certificate import Status

Standing = Literal["refuted", "alarm", "not refuted", "not checked", "no limit"]


@dataclass(frozen=True, slots=True, kw_only=True)
class LimitCheck:
    """One rate, and the test of its limit."""

    name: Exact[str]
    """'risk', 'precision', 'miss' or 'false_rate'."""
    action: Exact[Any] = None
    """For 'miss' and 'precision': the action that it is about."""
    group: Exact[str | None] = None
    """For a certificate made with --by: the group, as 'column = value'."""
    limit: Exact[float | None]
    """On the rate of errors, which for 'precision' is 1 less the precision."""
    status: Estimated[Standing]
    checked: Exact[int] = 0
    errors: Exact[int] = 0
    rate: Estimated[float | None] = None
    """Over the whole history, so it lags behind a recent rise."""
    low: Annotated[float | None, LowerLimit("rate")] = None
    high: Annotated[float | None, UpperLimit("rate")] = None
    log10_evidence: Exact[float | None] = None
    """The most that the e-process has reached."""
    refuted_at: Conclusion[int | None] = None
    """The row of the outcomes, counted from 1."""
    alarm_at: Conclusion[int | None] = None
    """With --false-alarms: the row at which that test first raised an alarm."""


@dataclass(frozen=True, kw_only=True, repr=False)
class MonitorResult(Result):
    """Whether the outcomes so far refute a certificate."""

    kind: ClassVar[str] = "monitor"
    _aggregates = ("checks", "assumptions")

    status: Conclusion[Status]
    """That of the certificate, when it was made."""
    guarantee: Conclusion[str | None]
    assumptions: Exact[tuple[str, ...]]
    """Those of the test."""
    refuted: Detection[bool]
    refuted_at: Conclusion[int | None]
    """The first row of the outcomes, counted from 1, at which a limit was refuted."""
    alarm: Detection[bool | None]
    """Whether the test that --false-alarms adds has raised an alarm; None without it."""
    alarm_at: Conclusion[int | None]
    checked: Exact[int]
    """The decisions that were compared with a measured action."""
    errors: Exact[int]
    risk: Estimated[float | None]
    checks: tuple[LimitCheck, ...]
    log10_evidence_needed: Exact[float | None]

    @property
    def table(self) -> pl.DataFrame:
        """For each tested limit, by its position in `checks`: the counts and evidence after each row."""
        return self._table("evidence")

    def _next_steps(self) -> list[str]:
        if self.refuted:
            return [
                "Stop deciding with this certificate, and review the decisions made since the evidence began to climb.",
                "Label a fresh random sample of today's candidates, certify again, and start a new log of outcomes.",
            ]
        if self.alarm:
            return [
                "Review the recent decisions, and label a fresh random sample to see whether the limit still holds.",
                "If it does, start a new log of outcomes: the rate of false alarms holds across restarts.",
            ]
        if self.status != "guaranteed":
            return ["Get a guarantee with `suffice certify --risk RATE`, then monitor that certificate."]
        steps = [
            "Keep measuring the rows that `decide --spot-check RATE` marks, add them at the end, and run this again."
        ]
        if any(check.status == "not checked" for check in self.checks):
            steps.append("To test the other limits, measure a random sample of all rows and give --sample all.")
        return steps
