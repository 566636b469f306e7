"""What `lint` returns, and what each check contributes to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import polars as pl

from suffice._base._format import join_names, pluralize
from suffice._core._result import IntervalAt, Result

_EXAMPLES = 5


@dataclass(frozen=True, slots=True)
class LintCheck:
    code: str
    status: Literal["pass", "warning", "not checked"]
    figure: float | None
    message: str
    remedy: str
    """For a warning, what to do. For a check that did not run, what it needs. Empty for a pass."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Subset:
    """Scores are means over the models that had no part in the choice. Each tau is against their full ranking."""

    items: int
    chosen_on: int
    checked_on: int
    by_family: bool
    score: float
    score_if_random: float
    kendall_tau: float | None
    kendall_tau_if_random: float | None
    beats_random: bool
    """Whether it is harder (`hard_subset`), or ranks better (`small_subset`), than 95% of random subsets."""


@dataclass(frozen=True, kw_only=True, repr=False)
class LintResult(Result):
    """The checks of a benchmark, and their key figures. A figure is None where its check lacks the input."""

    kind: ClassVar[str] = "lint"
    _aggregates = ("checks", "hard_subset", "small_subset")

    warnings: int
    not_checked: int
    metric: str
    is_share: bool
    lower_is_better: bool
    models: int
    items: int | None = None
    tasks: int | None = None
    underpowered: bool | None = None
    gap: float | None = None
    disagreement: float | None = None
    """The share of items that just one of two leading models solves, averaged over their pairs."""
    power: float | None = None
    detectable_gap: float | None = None
    items_needed: int | None = None
    saturated: bool | None = None
    best_score: float | None = None
    chance: float | None = None
    baseline: float | None = None
    human: float | None = None
    noise_ceiling: float | None = None
    ceiling: float | None = None
    headroom: float | None = None
    gain_per_year: float | None = None
    hidden_tasks: int | None = None
    """Tasks on which the leader is behind the median model."""
    solved_by_all: float | None = None
    solved_by_none: float | None = None
    duplicate_items: int | None = None
    suspect_items: int | None = None
    copied_pairs: int | None = None
    implausible_models: int | None = None
    participation_ratio: float | None = None
    participation_ratio_if_independent: float | None = None
    error_agreement: float | None = None
    error_agreement_if_independent: float | None = None
    fingerprint: str | None = None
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
