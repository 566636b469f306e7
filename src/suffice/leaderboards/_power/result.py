"""What `power` returns."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import polars as pl

from suffice._base._format import format_gap, percent, pluralize
from suffice._core._figures import Conclusion, Estimated, Exact, LowerLimit, Ranked, UpperLimit
from suffice._core._result import Result, internal


@dataclass(frozen=True, slots=True, kw_only=True)
class ExactTest:
    """The same figures for the exact McNemar test, which needs more items than the normal formula says."""

    items: Estimated[int | None]
    detectable_gap: Estimated[float | None]
    power: Estimated[float | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Repeats:
    repeats: Exact[int]
    items: Estimated[int | None]
    detectable_gap: Estimated[float | None]


@dataclass(frozen=True, kw_only=True, repr=False)
class PowerResult(Result):
    """Items needed for `gap`, and the gap that `size` items detect. A figure that lacks its input is None."""

    kind: ClassVar[str] = "power"
    _aggregates = ("exact", "by_repeats", "models")

    design: Exact[Literal["paired", "unpaired"]]
    gap: Exact[float | None]
    size: Exact[int | None]
    items: Estimated[int | None] = None
    """By the normal formula. For an unpaired design, the items of each model."""
    items_low: Annotated[float | None, LowerLimit("items")] = None
    items_high: Annotated[float | None, UpperLimit("items")] = None
    """With a table: the interval that comes from having measured the variance."""
    clusters: Estimated[int | None] = None
    """How many clusters `items` makes."""
    detectable_gap: Estimated[float | None] = None
    power: Estimated[float | None] = None
    """The chance that `size` items detect `gap`."""
    suffices: Conclusion[bool | None] = None
    """Whether that chance is enough, by the exact test where there is one. None if the variance leaves it open."""
    exact: ExactTest | None = None
    disagreement: Estimated[float | None] = None
    variance: Estimated[float | None] = None
    design_effect: Estimated[float | None] = None
    models: Ranked[Exact[tuple[str, ...]]] = ()
    is_share: Exact[bool] = False
    by_repeats: tuple[Repeats, ...] = ()

    _wanted_power: float = internal(float)
    _unknown: str = internal(str)
    """Why no plan can be made."""

    @property
    def table(self) -> pl.DataFrame:
        """The detectable gap, and the power for `gap`, at a range of sizes."""
        return self._table("curve")

    def _verdict(self) -> str:
        if self._unknown:
            return f"Not estimable: {self._unknown}."
        exact, size = self.exact, self.size
        at_hand = pluralize(size or 0, "item")
        smallest = exact.detectable_gap if exact else self.detectable_gap
        detected = f"a gap of {format_gap(smallest, self.is_share)} or more" if smallest else "no gap"
        if self.gap is None or self.items is None:
            test = " by the exact test" if exact else ""
            return f"{at_hand} can detect {detected}{test}, with {percent(self._wanted_power)} power."
        needs = pluralize(self.items, "item") + (" for each model" if self.design == "unpaired" else "")
        needs += f" in {pluralize(self.clusters, 'cluster')}" if self.clusters else ""
        needs += f" ({exact.items:,} by the exact test)" if exact and exact.items else ""
        plan = f"gap of {format_gap(self.gap, self.is_share)} needs {needs} for {percent(self._wanted_power)} power"
        if size is None:
            return f"A {plan}."
        if self.power is None:
            return f"A {plan}; {at_hand} can detect {detected}."
        answer = {True: "enough", False: "not enough", None: "borderline"}[self.suffices]
        chance = (exact.power if exact else self.power) or 0
        shown = "over 99.9%" if chance > 0.999 else percent(round(chance, 3))
        return f"A test set of {at_hand} is {answer}, at {shown} power: a {plan}."

    def _next_steps(self) -> list[str]:
        if self.variance is None:
            return ["Score more items, from several clusters, or state --disagreement or --variance."]
        if self.items is None:
            return ["Give --gap, the smallest difference that would change your decision, for the items that it needs."]
        needed = (self.exact and self.exact.items) or self.items
        if self.size is None:
            return [
                f"Collect {pluralize(needed, 'item')} before looking at the scores, or give --size to judge a test set."
            ]
        if needed > self.size:
            return [
                f"Add {pluralize(needed - self.size, 'item')}. Until then, 'no significant difference' does not mean "
                "that the models are equal."
            ]
        if self.suffices is None and self.items_high:
            return [
                "The variance is measured too loosely to be sure of the size. Score more items, and run this again."
            ]
        return ["Compare the models with `suffice rank`."]
