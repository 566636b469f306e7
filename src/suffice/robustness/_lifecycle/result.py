"""What `lifecycle` returns. Times are in rows of the stream, counted from 0."""

from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from suffice._core._result import Result
from suffice.robustness._lifecycle.downstream.entries import Downstream
from suffice.robustness._lifecycle.feedback.entries import Response, Rounds, Selective


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyLife:
    """Over the whole time in service. `cost` is the mean for a row."""

    policy: str
    trigger: str
    data: str | None
    cadence: int | None
    loss: float
    low: float | None
    high: float | None
    accuracy: float | None
    cost: float
    cost_low: float | None
    cost_high: float | None
    total_cost: float
    retrainings: int
    labels: int
    model_age: float | None
    """How far the newest training row lies behind, on average."""
    depth: float | None
    recovery: int | None
    """None if there was no shock, or if it never recovers."""
    failed_rate: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Recommendation:
    """`saving` is for each row of the later part, against the policy `against`."""

    action: str
    """'keep' (no retraining), 'retrain' or 'retire'."""
    policy: str
    cadence: int | None
    chosen_before: int
    against: str
    saving: float
    saving_low: float | None
    saving_high: float | None
    check: str
    """'confirmed', 'open' or 'refuted'."""
    cheaper_later: str | None
    """A policy that the later part shows to be cheaper. It has had no check of its own."""


@dataclass(frozen=True, kw_only=True, repr=False)
class LifecycleResult(Result):
    """How each way of running a model would have gone. `loss` and `cost` are the choice's, in the later part."""

    kind: ClassVar[str] = "lifecycle"
    _aggregates = (
        "recommendation",
        "policies",
        "baselines",
        "next_steps",
        "selective",
        "response",
        "rounds",
        "downstream",
        "routes",
        "net_periods",
        "collapse",
        "loss",
        "cost",
        "runs",
        "steps",
    )

    metric: str
    start: int
    period: int
    window: int
    changed: bool
    """Whether the first model's loss changes over time."""
    shock: int | None
    loss: float
    cost: float
    recommendation: Recommendation
    policies: tuple[PolicyLife, ...]
    baselines: tuple[PolicyLife, ...]
    repeat_rate: float | None
    """The share of all rows whose label is that of the row before."""
    selective: Selective | None = None
    response: Response | None = None
    rounds: Rounds | None = None
    downstream: Downstream | None = None
    next_steps: tuple[str, ...] = ()

    @property
    def table(self) -> pl.DataFrame:
        """Each policy's loss and events in each period."""
        return self._table("timeline")
