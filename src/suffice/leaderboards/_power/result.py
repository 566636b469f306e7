"""What `power` returns."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import polars as pl

from suffice._core._result import Result


@dataclass(frozen=True, slots=True, kw_only=True)
class Exact:
    """The same figures for the exact McNemar test, which needs more items than the normal formula says."""

    items: int | None
    detectable_gap: float | None
    power: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Repeats:
    repeats: int
    items: int | None
    detectable_gap: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class PowerResult(Result):
    """Items needed for `gap`, and the gap that `size` items detect. A figure that lacks its input is None."""

    kind: ClassVar[str] = "power"
    _aggregates = ("exact", "by_repeats", "models")

    design: Literal["paired", "unpaired"]
    gap: float | None
    size: int | None
    items: int | None = None
    """By the normal formula. For an unpaired design, the items of each model."""
    items_low: float | None = None
    items_high: float | None = None
    """With a table: the interval that comes from having measured the variance."""
    clusters: int | None = None
    """How many clusters `items` makes."""
    detectable_gap: float | None = None
    power: float | None = None
    """The chance that `size` items detect `gap`."""
    suffices: bool | None = None
    """Whether that chance is enough, by the exact test where there is one. None if the variance leaves it open."""
    exact: Exact | None = None
    disagreement: float | None = None
    variance: float | None = None
    design_effect: float | None = None
    models: tuple[str, ...] = ()
    is_share: bool = False
    by_repeats: tuple[Repeats, ...] = ()

    @property
    def table(self) -> pl.DataFrame:
        """The detectable gap, and the power for `gap`, at a range of sizes."""
        return self._table("curve")
