"""What `decide` returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._core._figures import Conclusion, Detection, Exact
from suffice._core._result import Result, internal
from suffice.completeness._certificate import Status
from suffice.tables._passthrough import Passthrough


@dataclass(frozen=True)
class InEngine:
    """Decisions that an engine holds. Without `collect` and `save`, they stream as any other table does."""

    native: Callable[[], Any]
    collect: Callable[[], pl.DataFrame] | None = None
    save: Callable[[PathLike], None] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class DecideResult(Result):
    """A certificate, applied to new rows."""

    kind: ClassVar[str] = "decide"
    _aggregates = ("assumptions", "decisions", "reasons", "next_probes")

    status: Conclusion[Status]
    """That of the certificate."""
    guarantee: Conclusion[str | None]
    assumptions: Exact[tuple[str, ...]]
    decided: Exact[int]
    acquire: Exact[int]
    decided_fraction: Exact[float | None]
    """None if there are no rows."""
    decisions: Exact[Mapping[Any, int]]
    reasons: Exact[Mapping[str, int]]
    next_probes: Exact[Mapping[str, int]]
    """Under a plan, how many rows need each probe next. They count among `acquire`."""
    shifted: Detection[bool]
    spot_checks: Exact[int | None] = None
    """How many decided rows are marked to be measured anyway. They count among `decided`."""
    _engine: InEngine | None = internal(lambda: None)

    @property
    def table(self) -> pl.DataFrame:
        """The input rows in order, with `decision` (null means acquire), `reason` and any `spot_check`."""
        return self._engine.collect() if self._engine and self._engine.collect else self._table("decisions")

    @property
    def native(self) -> Any:
        """The same rows, not yet computed: a DuckDB relation or Spark frame on those engines, else a LazyFrame."""
        return self._engine.native() if self._engine else self._tables["decisions"].lazy()

    def _next_steps(self) -> Iterator[str]:
        yield "-o FILE writes every row with its decision and reason."
        if self.spot_checks:
            yield "Measure the rows marked spot_check, and give the outcomes to `suffice monitor`."

    def _save(self, path: PathLike, raw: bool) -> list[Finding]:
        if self._engine and self._engine.save:
            self._engine.save(path)
            return []
        if isinstance(self._tables, Passthrough):
            return self._tables.save(path, raw)
        return super()._save(path, raw)
