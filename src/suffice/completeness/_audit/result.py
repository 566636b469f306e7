"""What an audit returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._core._result import Result
from suffice.completeness._resolution import Resolution

_NO_ROWS = (
    "An audit on DuckDB or Spark brings back counts, so it has no table of each candidate's status. Use "
    "fiber_table or --tables, or give --engine polars."
)


@dataclass(frozen=True, slots=True)
class Witness:
    """Two candidates that the evidence cannot tell apart, and that need different actions."""

    ids: tuple[str, str]
    """Their ids, or their row numbers from 1 if the table has no id."""
    actions: tuple[Any, Any]
    evidence: Mapping[str, Any]
    """The evidence of their fiber."""
    values: tuple[Mapping[str, float], Mapping[str, float]]
    """Each one's own continuous evidence."""


@dataclass(frozen=True, slots=True)
class Fiber:
    """Candidates with the same evidence. For windows and neighbours, `evidence` is the centre."""

    evidence: Mapping[str, Any]
    size: int | None
    errors: int | None
    actions: Mapping[Any, int]
    status: Literal["mixed", "pure", "too small"]


@dataclass(frozen=True, slots=True)
class SweepPoint:
    """The audit at another number of bins or neighbours."""

    value: int
    fibers: int
    certified_fraction: float
    chance_fraction: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Figures:
    """The figures of one set of evidence. With `each` they stand in `models`, and are None at the top."""

    status: Literal["complete", "incomplete", "untested"] | None = None
    candidates: int
    fibers: int | None = None
    mixed_fibers: int | None = None
    certified: int | None = None
    ambiguous: int | None = None
    certified_fraction: float | None = None
    ambiguous_fraction: float | None = None
    unsupported: int | None = None
    """Ambiguous only because their fiber is smaller than `min_support`."""
    unavoidable_errors: int | None = None
    """None for windows and neighbours, whose fibers overlap."""
    certified_by_chance: float | None = None
    benchmark_error: float | None = None
    resolution: Resolution | None = None
    sweep: tuple[SweepPoint, ...] = ()
    action_counts: Mapping[Any, int] = field(default_factory=dict)
    worst_fibers: tuple[Fiber, ...] = ()
    witnesses: tuple[Witness, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class _Named:
    model: str


@dataclass(frozen=True, kw_only=True)
class ModelAudit(Figures, _Named):
    """The audit of one evidence column."""

    dropped: int
    equals_truth: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class AuditResult(Figures, Result):
    """For which candidates of this set the evidence determines the action."""

    kind: ClassVar[str] = "audit"
    _aggregates = ("models", "sweep", "resolution", "action_counts")

    certificate: Literal["exact"] = "exact"
    benchmark_metric: str | None = None
    models: tuple[ModelAudit, ...] = ()
    best_by_error: str | None = None
    best_by_certified: str | None = None
    orderings_agree: bool | None = None

    @property
    def table(self) -> pl.DataFrame:
        """Each row's id, evidence, action and status, in the order of the input."""
        self._check_has_rows()
        return self._table("candidates")

    @property
    def fiber_table(self) -> pl.DataFrame:
        """Every fiber, the most harmful first."""
        return self._table("fibers")

    def _next_steps(self) -> Iterator[str]:
        if self.models:
            yield "Audit one model, or several together, without --each to see fibers and witnesses."
        elif self.status == "untested":
            yield "Use fewer or coarser evidence columns, or more rows, so that candidates can be compared."
        else:
            if self.status == "incomplete":
                yield "Look at the witnesses: whatever sets each pair apart is the evidence that is missing."
                yield "To find the cheapest further measurements, run `suffice complete` with --probes."
            yield "To decide new candidates at a guaranteed error rate, run `suffice certify`."
            yield "Write every candidate's status with -o FILE, and every fiber with --tables FOLDER."

    def _save(self, path: PathLike, raw: bool) -> list[Finding]:
        self._check_has_rows()
        return super()._save(path, raw)

    def _check_has_rows(self) -> None:
        if "candidates" not in self._tables:
            raise InputError(_NO_ROWS)
