"""What `adjust` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import polars as pl

from suffice._core._result import Result

Status = Literal["explained", "shrinks", "persists", "unsettled", "no-lead-shown", "not-estimable", "no-after"]


@dataclass(frozen=True, slots=True)
class Figure:
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Lead:
    """Theta: how far newer models lead older ones of equal compute. On a loss, too, a lead is positive."""

    status: Status
    models: int
    newer: int
    chance: float
    before: Figure
    after: Figure | None = None
    change: Figure | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Agreement:
    """Mean Kendall tau-b between pairs of benchmarks, on the scores as recorded."""

    benchmarks: int
    before: Figure
    after: Figure | None = None
    change: Figure | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class AdjustResult(Result):
    """The newer models' lead, and the agreement between benchmarks, before and after equal fine-tuning."""

    kind: ClassVar[str] = "adjust"
    _aggregates = ("leads",)

    models: int
    families: int
    has_after: bool
    leads: Mapping[str, Lead]
    """By benchmark. Empty without compute."""
    agreement: Agreement | None

    @property
    def table(self) -> pl.DataFrame:
        """Each model's scores on each benchmark, and with compute the older models' curve at that model."""
        return self._table("scores")
