"""What one check contributes to the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from suffice._core._result import IntervalAt
from suffice.validity._lint.result import Check

_EXAMPLES = 5


@dataclass(frozen=True)
class Outcome:
    check: Check
    examples: tuple[str, ...] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the result."""
    intervals: Mapping[str, IntervalAt] = field(default_factory=dict)
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    def giving(self, **figures: Any) -> "Outcome":
        return replace(self, figures={**self.figures, **figures})

    def within(self, **intervals: IntervalAt) -> "Outcome":
        return replace(self, intervals={**self.intervals, **intervals})

    def listing(self, **tables: pl.DataFrame) -> "Outcome":
        return replace(self, tables={**self.tables, **tables})


def judged(
    code: str, warns: Any, figure: float | None, message: str, remedy: str, examples: Sequence[str] = ()
) -> Outcome:
    value = None if figure is None else float(figure)
    check = Check(code, "warning" if warns else "pass", value, message, remedy if warns else "")
    return Outcome(check, tuple(examples[:_EXAMPLES]))


def unchecked(code: str, needs: str) -> Outcome:
    return Outcome(Check(code, "not checked", None, "Not checked.", f"It needs {needs}."))
