"""What an audit returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._core._figures import Estimated, Exact
from suffice._core._result import Result
from suffice.completeness._resolution import Resolution

_NO_ROWS = (
    "An audit on DuckDB or Spark brings back counts, so it has no table of each candidate's status. Use "
    "fiber_table or --tables, or give --engine polars."
)


@dataclass(frozen=True, slots=True)
class Witness:
    """Two candidates that the evidence cannot tell apart, and that need different actions."""

    ids: Exact[tuple[str, str]]
    """Their ids, or their row numbers from 1 if the table has no id."""
    actions: Exact[tuple[Any, Any]]
    evidence: Exact[Mapping[str, Any]]
    """The evidence of their fiber."""
    values: Exact[tuple[Mapping[str, float], Mapping[str, float]]]
    """Each one's own continuous evidence."""


@dataclass(frozen=True, slots=True)
class Fiber:
    """Candidates with the same evidence. For windows and neighbours, `evidence` is the centre."""

    evidence: Exact[Mapping[str, Any]]
    size: Exact[int | None]
    errors: Exact[int | None]
    actions: Exact[Mapping[Any, int]]
    status: Exact[Literal["mixed", "pure", "too small"]]


@dataclass(frozen=True, slots=True)
class SweepPoint:
    """The audit at another number of bins or neighbours."""

    value: Exact[int]
    fibers: Exact[int]
    certified_fraction: Exact[float]
    chance_fraction: Estimated[float]


@dataclass(frozen=True, kw_only=True, repr=False)
class Figures:
    """The figures of one set of evidence. With `each` they stand in `models`, and are None at the top."""

    status: Exact[Literal["complete", "incomplete", "untested"] | None] = None
    candidates: Exact[int]
    fibers: Exact[int | None] = None
    mixed_fibers: Exact[int | None] = None
    certified: Exact[int | None] = None
    ambiguous: Exact[int | None] = None
    certified_fraction: Exact[float | None] = None
    ambiguous_fraction: Exact[float | None] = None
    unsupported: Exact[int | None] = None
    """Ambiguous only because their fiber is smaller than `min_support`."""
    unavoidable_errors: Exact[int | None] = None
    """None for windows and neighbours, whose fibers overlap."""
    certified_by_chance: Estimated[float | None] = None
    benchmark_error: Exact[float | None] = None
    resolution: Resolution | None = None
    sweep: tuple[SweepPoint, ...] = ()
    action_counts: Exact[Mapping[Any, int]] = field(default_factory=dict)
    worst_fibers: tuple[Fiber, ...] = ()
    witnesses: tuple[Witness, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class _Named:
    model: Exact[str]


@dataclass(frozen=True, kw_only=True)
class ModelAudit(Figures, _Named):
    """The audit of one evidence column."""

    dropped: Exact[int]
    equals_truth: Exact[bool]


@dataclass(frozen=True, kw_only=True, repr=False)
class AuditResult(Figures, Result):
    """For which candidates of this set the evidence determines the action."""

    kind: ClassVar[str] = "audit"
    _aggregates = ("models", "sweep", "resolution", "action_counts")

    certificate: Exact[Literal["exact"]] = "exact"
    benchmark_metric: Exact[str | None] = None
    models: tuple[ModelAudit, ...] = ()
    best_by_error: Exact[str | None] = None
    best_by_certified: Exact[str | None] = None
    orderings_agree: Exact[bool | None] = None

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
