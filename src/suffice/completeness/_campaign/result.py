"""What `campaign` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import polars as pl

from suffice._base._format import pluralize
from suffice._core._figures import Conclusion, Estimated, Exact
from suffice._core._result import Result

Status = Literal["learning", "checking", "certified", "insufficient"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Round:
    """One submission. `measured`, `hits` and `decided` are the totals after it."""

    phase: Exact[str]
    results: Exact[int]
    failed: Exact[int]
    measured: Exact[int]
    hits: Exact[int | None]
    """Under `risk`, where the actions are yes and no, the rows measured as yes."""
    decided: Conclusion[int]
    estimate: Estimated[float | None]
    """The model's own guess at the limited rate among the unmeasured rows, before this round."""
    bound: Estimated[float | None]
    """What the draw shows of that rate."""


@dataclass(frozen=True, slots=True)
class Attempt:
    pool: Exact[int]
    rate: Exact[float]
    drawn: Exact[int]
    bad: Exact[int]
    without_result: Exact[int]
    alpha: Exact[float]


@dataclass(frozen=True, slots=True)
class Simulation:
    """One simulated campaign. Costs are numbers of measurements."""

    cost: Exact[int]
    certify_cost: Exact[int]
    certify_labels: Exact[int | None]
    """The best of a few sizes of random sample, chosen with hindsight."""
    measure_all_cost: Exact[int]
    actual_rate: Exact[float | None]


@dataclass(frozen=True, kw_only=True, repr=False)
class CampaignResult(Result):
    """Where a campaign stands, and what to measure next."""

    kind: ClassVar[str] = "campaign"
    _aggregates = ("assumptions", "history", "attempts", "simulation", "found")

    status: Conclusion[Status]
    candidates: Exact[int]
    measured: Exact[int]
    failed: Exact[int]
    decided: Conclusion[int]
    """Rows that have a decision under the guarantee, and no result."""
    decided_fraction: Conclusion[float]
    requested: Exact[int]
    """How many rows `to_measure` has."""
    measurements_left: Estimated[int | None]
    found: Exact[Mapping[Any, int]]
    """The measured rows, by action."""
    hits: Exact[int | None]
    guarantee: Conclusion[str | None]
    error_bound: Conclusion[float | None]
    """The guaranteed rate: of errors among the decided rows, or of hits missed."""
    assumptions: Exact[tuple[str, ...]]
    history: tuple[Round, ...]
    attempts: tuple[Attempt, ...]
    simulation: Simulation | None
    library_digest: Exact[str]
    head: Exact[str | None]
    """For `status`: the hash of the file's last entry. Keep it elsewhere, and give it as `expect`."""

    @property
    def to_measure(self) -> pl.DataFrame:
        """The library's rows to measure next. Once the campaign is over, those that it could not decide."""
        return self._table("to_measure")

    @property
    def table(self) -> pl.DataFrame:
        """The library in order, with `decision` and `reason`: certified, measured, failed, requested or undecided."""
        return self._table("decisions")

    def _verdict(self) -> str:
        total = pluralize(self.candidates, "row")
        so_far = f"{self.measured:,} of {total} measured" + (
            "" if self.hits is None else f" ({pluralize(self.hits, 'hit')})"
        )
        if self.status == "certified":
            rest = self.candidates - self.measured - self.decided
            remainder = f", and {rest:,} still need a result" if rest else ""
            if not self.decided:
                return f"Every row that was decided has since been measured: {so_far}{remainder}."
            decided = f"Decided {self.decided:,} rows unmeasured, with {so_far}{remainder}"
            if any(finding.code == "no-better-than-constant" for finding in self.findings):
                return f"{decided}; {self.guarantee}, but a constant answer might do as well."
            return f"{decided}; {self.guarantee}."
        if self.status == "insufficient":
            return f"No row can be decided within the limit, so all need a result: {so_far}."
        left = "" if self.measurements_left is None else f", of about {self.measurements_left:,} still to come"
        return f"{so_far}; measure {self.requested:,} next{left}."

    def _next_steps(self) -> Iterator[str]:
        if self.status in ("learning", "checking"):
            yield "Measure the rows that -o FILE writes, and give the results to `suffice campaign submit`."
            yield "Submit a row that failed or is late with an empty result. It can still be given later."
            if self.decided:
                yield f"If you stop now, {self.decided:,} rows are decided: {self.guarantee}."
            return
        if self.requested:
            yield f"Measure the {pluralize(self.requested, 'row')} that -o FILE writes."
        if self.status == "insufficient":
            yield (
                "Or start a campaign with a looser goal or better evidence, from a library that holds these results. "
                "That is another chance to pass by luck, so raise --confidence for it."
            )
        yield "--tables FOLDER writes decisions.csv: every row, with its decision and reason."
