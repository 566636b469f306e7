"""Figures that can give their interval at any confidence, and ways to combine them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from suffice.stats._arrays import Booleans, finite_or_none
from suffice.stats._confidence_sequences import anytime_interval

_SHARE_FOR_STOPPING = 0.2
"""In tiers, this much of the error rate pays for stopping early, and the rest for the interval on all rows."""


class Figure(Protocol):
    @property
    def value(self) -> float: ...

    def interval(self, confidence: float) -> tuple[float, float]: ...


@dataclass(frozen=True)
class Screened:
    """A mean over the rows that tiers got to."""

    values: NDArray[np.float32] | Booleans
    least: float
    most: float

    @property
    def value(self) -> float:
        return float(self.values.mean(dtype=float))

    def interval(self, confidence: float) -> tuple[float, float]:
        stricter = 1 - (1 - confidence) * _SHARE_FOR_STOPPING
        return anytime_interval(self.values.astype(float), stricter, self.least, self.most)


@dataclass(frozen=True)
class LastTier:
    figure: Figure

    @property
    def value(self) -> float:
        return self.figure.value

    def interval(self, confidence: float) -> tuple[float, float]:
        return self.figure.interval(1 - (1 - confidence) * (1 - _SHARE_FOR_STOPPING))


@dataclass(frozen=True)
class Biased:
    """A figure that may lie up to `above` over the truth, or `below` under it, on average."""

    figure: Figure
    above: float
    below: float = 0.0
    least: float = -math.inf

    @property
    def value(self) -> float:
        return self.figure.value

    def interval(self, confidence: float) -> tuple[float, float]:
        low, high = self.figure.interval(confidence)
        return max(low - self.above, self.least), high + self.below


@dataclass(frozen=True)
class Pooled:
    """The least, greatest or weighted mean of some figures, from intervals that hold for all of them at once."""

    figures: Sequence[Figure]
    how: str
    weights: Sequence[float] | None = None

    def _of(self, values: Sequence[float]) -> float:
        if not values:
            return math.nan
        return float(np.average(values, weights=self.weights) if self.how == "mean" else getattr(np, self.how)(values))

    @property
    def value(self) -> float:
        return self._of([figure.value for figure in self.figures])

    def interval(self, confidence: float) -> tuple[float, float]:
        ends = [figure.interval(1 - (1 - confidence) / len(self.figures)) for figure in self.figures]
        return self._of([low for low, _ in ends]), self._of([high for _, high in ends])


def ends_of(figure: Figure | None, confidence: float) -> tuple[float | None, float | None, float | None]:
    """The value and its limits."""
    low, high = (math.nan, math.nan) if figure is None else figure.interval(confidence)
    return finite_or_none(figure.value if figure else None), finite_or_none(low), finite_or_none(high)


def status_of(drop: Figure, max_drop: float, confidence: float) -> str:
    low, high = drop.interval(confidence)
    return "broken" if low > max_drop else "holds" if high <= max_drop else "open"
