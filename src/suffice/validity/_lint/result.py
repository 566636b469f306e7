"""What `lint` returns, and what each check contributes to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import polars as pl

from suffice._base._format import join_names, pluralize
from suffice._core._figures import Conclusion, Detection, Estimated, Exact
from suffice._core._result import IntervalAt, Result
from suffice.validity._evidence import between

_EXAMPLES = 5


@dataclass(frozen=True, slots=True)
class LintCheck:
    code: Exact[str]
    status: Estimated[Literal["pass", "warning", "not checked"]]
    figure: Estimated[float | None]
    message: Estimated[str]
    remedy: Estimated[str]
    """For a warning, what to do. For a check that did not run, what it needs. Empty for a pass."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Subset:
    """Scores are means over the models that had no part in the choice. Each tau is against their full ranking."""

    items: Exact[int]
    chosen_on: Exact[int]
    checked_on: Exact[int]
    by_family: Exact[bool]
    score: Estimated[float]
    score_if_random: Estimated[float]
    kendall_tau: Estimated[float | None]
    kendall_tau_if_random: Estimated[float | None]
    beats_random: Detection[bool]
    """Whether it is harder (`hard_subset`), or ranks better (`small_subset`), than 95% of random subsets."""


@dataclass(frozen=True, kw_only=True, repr=False)
class LintResult(Result):
    """The checks of a benchmark, and their key figures. A figure is None where its check lacks the input."""

    kind: ClassVar[str] = "lint"
    _aggregates = ("checks", "hard_subset", "small_subset")

    warnings: Conclusion[int]
    not_checked: Exact[int]
    metric: Exact[str]
    is_share: Exact[bool]
    lower_is_better: Exact[bool]
    models: Exact[int]
    items: Exact[int | None] = None
    tasks: Exact[int | None] = None
    underpowered: Estimated[bool | None] = None
    gap: Exact[float | None] = None
    disagreement: Estimated[float | None] = None
    """The share of items that just one of two leading models solves, averaged over their pairs."""
    power: Estimated[float | None] = None
    detectable_gap: Estimated[float | None] = None
    items_needed: Estimated[int | None] = None
    saturated: Estimated[bool | None] = None
    best_score: Estimated[float | None] = None
    chance: Exact[float | None] = None
    baseline: Exact[float | None] = None
    human: Exact[float | None] = None
    noise_ceiling: Exact[float | None] = None
    ceiling: Exact[float | None] = None
    headroom: Estimated[float | None] = None
    gain_per_year: Estimated[float | None] = None
    hidden_tasks: Estimated[int | None] = None
    """Tasks on which the leader is behind the median model."""
    solved_by_all: Estimated[float | None] = None
    solved_by_none: Estimated[float | None] = None
    duplicate_items: Exact[int | None] = None
    suspect_items: Estimated[int | None] = None
    copied_pairs: Exact[int | None] = None
    implausible_models: Estimated[int | None] = None
    participation_ratio: Estimated[float | None] = None
    participation_ratio_if_independent: Estimated[float | None] = None
    error_agreement: Estimated[float | None] = None
    error_agreement_if_independent: Estimated[float | None] = None
    fingerprint: Exact[str | None] = None
    hard_subset: Subset | None = None
    small_subset: Subset | None = None
    checks: tuple[LintCheck, ...] = ()

    @property
    def table(self) -> pl.DataFrame:
        """A row for each check."""
        return self._table("checks")

    def _verdict(self) -> str:
        warned = [check.code for check in self.checks if check.status == "warning"]
        ran = len(self.checks) - self.not_checked
        if not ran:
            return "Nothing could be checked: every check lacks its input."
        rest = f"; {self.not_checked} more lack their input." if self.not_checked else "."
        if not warned:
            return f"No fault was found in {pluralize(ran, 'check')}{rest}"
        found = f"{pluralize(len(warned), 'warning')} in {pluralize(ran, 'check')}"
        return f"The benchmark has {found}: {join_names(warned)}{rest}"

    def _next_steps(self) -> Iterator[str]:
        yield from (f"{check.code}: {check.remedy}" for check in self.checks if check.status == "warning")
        if self.not_checked:
            yield "Give what the checks under 'Not checked' need: they have not passed."


@dataclass(frozen=True)
class CheckOutcome:
    check: LintCheck
    examples: tuple[str, ...] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the result."""
    intervals: Mapping[str, IntervalAt] = field(default_factory=dict)
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    figure_interval: IntervalAt | None = None
    warning_interval: IntervalAt | None = None
    """Whether the fault is truly there, from 0 to 1. Without it, a warning stands and a pass proves nothing."""

    def with_evidence(self, figure: IntervalAt | None = None, warning: IntervalAt | None = None) -> "CheckOutcome":
        return replace(self, figure_interval=figure, warning_interval=warning)

    def as_fact(self) -> "CheckOutcome":
        """For a check that counts or reads what is at hand, and estimates nothing."""
        figure, warns = self.check.figure, self.check.status == "warning"
        return self.with_evidence(None if figure is None else between(figure, figure), between(warns, warns))

    def statuses(self, confidence: float) -> list[str]:
        """Those that the evidence leaves possible."""
        if self.check.status == "not checked":
            return ["not checked", "pass", "warning"]
        low, high = (self.warning_interval or between(self.check.status == "warning", 1))(confidence)
        return ["pass"] * (low != 1) + ["warning"] * (high != 0)

    def with_figures(self, **figures: Any) -> "CheckOutcome":
        return replace(self, figures={**self.figures, **figures})

    def with_intervals(self, **intervals: IntervalAt) -> "CheckOutcome":
        return replace(self, intervals={**self.intervals, **intervals})

    def with_tables(self, **tables: pl.DataFrame) -> "CheckOutcome":
        return replace(self, tables={**self.tables, **tables})


def judged(
    code: str, warns: Any, figure: float | None, message: str, remedy: str, examples: Sequence[str] = ()
) -> CheckOutcome:
    value = None if figure is None else float(figure)
    check = LintCheck(code, "warning" if warns else "pass", value, message, remedy if warns else "")
    return CheckOutcome(check, tuple(examples[:_EXAMPLES]))


def unchecked(code: str, needs: str) -> CheckOutcome:
    return CheckOutcome(LintCheck(code, "not checked", None, "Not checked.", f"It needs {needs}."))


def lies_below(interval: IntervalAt, limit: float) -> IntervalAt:
    """The interval of the flag that a figure is at most `limit`."""

    def flag(confidence: float) -> tuple[float, float]:
        low, high = interval(confidence)
        return float(high <= limit), float(not low > limit)

    return flag
