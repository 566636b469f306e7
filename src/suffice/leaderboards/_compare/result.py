"""What `compare` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import polars as pl

from suffice._base._format import format_gap, format_score, join_names, number, pluralize
from suffice._core._figures import Conclusion, Estimated, Exact, FigurePath, LowerLimit, UpperLimit
from suffice._core._result import Outcome, Result, internal
from suffice.leaderboards._rank.result import InputShape


@dataclass(frozen=True, slots=True, kw_only=True)
class Slice:
    """The intervals of all slices hold together."""

    name: Exact[str]
    status: Conclusion[Outcome]
    difference: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("difference")]
    high: Annotated[float | None, UpperLimit("difference")]
    candidate_score: Estimated[float | None]
    baseline_score: Estimated[float | None]
    items: Exact[int]
    items_needed: Estimated[int | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Regression:
    """An item on which the candidate does worse. A score is None where the model failed."""

    item: Exact[str]
    slice: Exact[str | None] = None
    baseline: Exact[float | None]
    candidate: Exact[float | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Cost:
    """Means for each item, of a column such as cost or latency."""

    name: Exact[str]
    candidate: Estimated[float]
    baseline: Estimated[float]
    increase: Estimated[float]
    low: Annotated[float | None, LowerLimit("increase")]
    high: Annotated[float | None, UpperLimit("increase")]


@dataclass(frozen=True, kw_only=True, repr=False)
class CompareResult(Result):
    """Whether the candidate may replace the baseline."""

    kind: ClassVar[str] = "compare"
    _aggregates = ("costs",)

    candidate: Exact[str]
    baseline: Exact[str]
    margin: Exact[float]
    status: Conclusion[Outcome]
    """Of the overall difference alone. `gate` also takes in the slices, broken assumptions and --require."""
    difference: Estimated[float | None]
    """Candidate minus baseline, or for a loss the reverse: above 0 is better."""
    low: Annotated[float | None, LowerLimit("difference")]
    high: Annotated[float | None, UpperLimit("difference")]
    candidate_score: Estimated[float | None]
    baseline_score: Estimated[float | None]
    items: Exact[int | None]
    items_needed: Estimated[int | None]
    """About how many more would settle the gate. 0 once it is settled; None if more items are not the remedy."""
    slices: tuple[Slice, ...]
    candidate_failed: Exact[int | None]
    baseline_failed: Exact[int | None]
    regressed: Exact[int | None]
    improved: Exact[int | None]
    regressions: tuple[Regression, ...]
    """The 100 largest. The table `changes` has all."""
    costs: tuple[Cost, ...]
    shape: Exact[InputShape]
    metric: Exact[str]
    lower_is_better: Exact[bool]
    is_share: Exact[bool]
    method: Exact[str]
    sequential: Exact[bool]
    clusters: Exact[int | None]
    average: Exact[Literal["items", "tasks"] | None]
    _is_binary: bool = internal(bool)
    _awaits_slices: bool = internal(bool)

    @property
    def table(self) -> pl.DataFrame:
        """The items whose score changed. Empty for totals and battles."""
        return self._table("changes") if "changes" in self._tables else pl.DataFrame()

    @property
    def _unit(self) -> str:
        return {"battles": "battle", "tasks": "task"}.get(self.shape, "item")

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        return code != "costs-incomplete" or path[0] == "costs"

    def _format(self, score: float | None) -> str:
        return format_score(score, self.is_share, 4)

    def _signed(self, gap: float | None) -> str:
        """In points for a share, without the word."""
        return "+" * (gap is not None and gap > 0) + number(gap and gap * (100 if self.is_share else 1))

    def _range(self, low: float | None, high: float | None) -> str:
        if low is None or high is None:
            one = f"at least {self._signed(low)}" if high is None else f"at most {self._signed(high)}"
            return "not estimable" if low is high else one
        return f"{self._signed(low)} to {self._signed(high)}"

    def _with_status(self, status: Outcome) -> list[str]:
        return [entry.name for entry in self.slices if entry.status == status]

    def _verdict(self) -> str:
        new, old, margin = self.candidate, self.baseline, format_gap(self.margin, self.is_share)
        found = f"{self._signed(self.difference)}{' points' * self.is_share} ({self._range(self.low, self.high)})"
        worse = f"worse than {old}" + f" by more than {margin}" * bool(self.margin)
        is_better = not self.margin or (self.low is not None and self.low > 0)
        good = f"better than {old}" if is_better else f"within {margin} of {old}, or better"
        if self.status == "fail":
            return f"{new} is {worse}: the difference is {found}."
        if failed := self._with_status("fail"):
            where = f"{'the slice' if len(failed) == 1 else 'the slices'} {join_names(failed)}"
            worst = min(entry.difference or 0 for entry in self.slices if entry.status == "fail")
            where += f" ({'at worst ' * (len(failed) > 1)}{self._signed(worst)}{' points' * self.is_share})"
            return f"{new} is {worse} in {where}; overall the difference is {found}."
        more = f"; about {pluralize(_rounded(self.items_needed or 0), f'more {self._unit}')} would settle it"
        more *= bool(self.items_needed)
        if self.status == "inconclusive":
            failures = (self.candidate_failed or 0) + (self.baseline_failed or 0)
            found += f", with {pluralize(failures, 'score')} missing" * bool(failures)
            return f"The evidence does not show whether {new} is {good}: the difference is {found}{more}."
        if self.gate == "pass":
            return f"{new} is {good}: the difference is {found}."
        if not self._awaits_slices:
            return f"{new} seems {good}, at {found}, but a warning keeps that from being a pass."
        open_ = pluralize(len(self._with_status("inconclusive")), "slice")
        return f"Overall {new} is {good}, at {found}, but the evidence does not show that for {open_}{more}."

    def _next_steps(self) -> Iterator[str]:
        if self.gate == "fail" and self.regressed:
            yield "Read the items that got worse: --tables FOLDER writes them all."
        if self.gate == "inconclusive":
            if self.candidate_failed or self.baseline_failed:
                yield "Rerun the items that failed or are missing: the interval allows for any score on them."
            if self.shape == "totals":
                yield "Get each model's score on each item: a paired comparison needs far fewer items."
            if self.items_needed:
                more = pluralize(_rounded(self.items_needed), f"more {self._unit}")
                yield f"Score both models on about {more}. That assumes that the difference stays as it is."
                if not self.sequential and self.shape == "items":
                    yield "Rerunning this gate until it passes lets worse models through. For that, use --sequential."
            elif self.status == "inconclusive":
                yield "If a larger loss is acceptable, set --margin to it. `suffice power` plans a test of fixed size."
        if self.gate == "pass" and self.shape in ("items", "battles") and self.clusters is None:
            yield "If items come in related groups, such as one repository or prompt, give --cluster."


def rule_sentence(margin: float, is_share: bool, slices_required: bool | None) -> str:
    """`slices_required` is None without slices."""
    rule = f"any loss is shown to be under {format_gap(margin, is_share)}" if margin else "a gain is shown"
    where = {None: "", True: ", overall and in every slice", False: " and no slice is shown to be worse"}
    return f"It passes if {rule}{where[slices_required]}{' than that' * bool(margin and slices_required is False)}"


def _rounded(items: int) -> int:
    """Up to two significant digits."""
    step = 10 ** max(len(str(items)) - 2, 0)
    return int(-(-items // step) * step)
