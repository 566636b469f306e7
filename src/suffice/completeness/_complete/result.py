"""What `complete` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._core._result import Result
from suffice.completeness._certificate import Certificate, Status
from suffice.completeness._complete.request import NO_PLAN


@dataclass(frozen=True, slots=True, kw_only=True)
class CurvePoint:
    """Means over splits, on held-out rows, with at most `budget` spent on each candidate's probes."""

    budget: float
    probes: tuple[str, ...]
    """The panel that was chosen most often, in `probes_share` of the splits."""
    probes_share: float
    certified_fraction: float
    certified_fraction_sd: float | None
    false_rate: float
    false_rate_sd: float | None
    error_among_certified: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Costs:
    """The mean cost of a held-out candidate: its probes, its acquisition and any false decision."""

    no_probes: float
    no_probes_sd: float | None
    best_panel: float
    best_panel_sd: float | None
    adaptive: float
    adaptive_sd: float | None
    acquire_all: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What is behind a strategy's cost."""

    decided_fraction: float
    decided_fraction_sd: float | None
    false_rate: float
    false_rate_sd: float | None
    probe_cost: float
    probe_cost_sd: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanStep:
    """A line of the plan. It follows from the last line before it that is less deep, if `condition` holds."""

    depth: int
    condition: str | Mapping[str, Any] | None
    """In words, or as the evidence of one fiber."""
    do: Literal["check", "measure", "decide", "acquire"]
    column: str | None = None
    """What to check or measure. None, in a check, is the evidence as a whole."""
    decision: Any = None
    share: float
    """Of the rows that the plan was learned from."""


@dataclass(frozen=True, kw_only=True, repr=False)
class CompleteResult(Result):
    """What further probes would certify and cost. From `costs` on, the fields need both prices."""

    kind: ClassVar[str] = "complete"
    _aggregates = ("curve", "curves", "probes", "completion_probes", "costs", "outcomes", "panel", "assumptions")

    policy: str
    goal: float
    completion_cost: float | None
    completion_probes: tuple[str, ...] | None
    reason: str | None
    """Why there is no completion cost."""
    splits: int
    min_support: int
    curve: tuple[CurvePoint, ...]
    curves: Mapping[str, tuple[CurvePoint, ...]]
    """Of every policy. The oracle's is only a bound."""
    costs: Costs | None = None
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    panel: tuple[str, ...] | None = None
    """The best fixed panel, chosen like the plan from all of the rows."""
    plan: tuple[PlanStep, ...] = ()
    status: Status | None = None
    """That of the plan. The curve never carries a guarantee."""
    guarantee: str | None = None
    assumptions: tuple[str, ...] = ()
    fitting_rows: int | None = None
    calibration_rows: int | None = None

    _certificate: Certificate | None = field(default=None, repr=False, compare=False)

    @property
    def table(self) -> pl.DataFrame:
        """Every policy's curve."""
        return self._table("curves")

    def _save(self, path: PathLike, raw: bool) -> list[Finding]:
        if self._certificate is None:
            raise InputError(NO_PLAN)
        self._certificate.save(path)
        return []

    def _documents(self) -> dict[str, str]:
        return {} if self._certificate is None else {"plan.json": self._certificate.to_json()}
