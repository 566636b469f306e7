"""Evidence as numbers for a learner, and the filter for evidence unlike any seen in fitting."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import Field
from scipy import special

from suffice._core._stored import Stored
from suffice.completeness._rules.base import OUT_OF_RANGE, UNSEEN, Input, Value
from suffice.stats._arrays import Booleans, Floats

_KNOTS = 21
_MOST_INDICATORS = 50
_RANGE_MARGIN = 0.2
_CLIP = 6.0


class Scale(Stored):
    """A numeric column's spread. `knots` are quantiles, and `heights` their normal scores."""

    centre: float
    spread: float = Field(gt=0)
    low: float
    high: float
    knots: tuple[float, ...] = Field(min_length=1)
    heights: tuple[float, ...]


class FeatureEncoder(Stored):
    """One input. `levels` are the values seen, commonest first; of a continuous input, only 'empty' can be one."""

    levels: tuple[Value, ...]
    scale: Scale | None = None

    @property
    def width(self) -> int:
        return min(len(self.levels), _MOST_INDICATORS) + (2 if self.scale else 0)

    def check(self, given: Input) -> None:
        given.check(self.levels)
        if self.scale and (given.kind == "text" or len(self.scale.knots) != len(self.scale.heights)):
            raise ValueError(f"the scale of {given.name!r} does not fit it")

    def features(self, values: pl.Series) -> list[Floats]:
        columns = [_equals(values, level).astype(float) for level in self.levels[:_MOST_INDICATORS]]
        if scale := self.scale:
            numbers = np.clip(values.to_numpy(), scale.low, scale.high)
            standard = np.clip((numbers - scale.centre) / scale.spread, -_CLIP, _CLIP)
            columns += [np.nan_to_num(standard), np.nan_to_num(np.interp(numbers, scale.knots, scale.heights))]
        return columns

    def out_of_support(self, given: Input, values: pl.Series) -> list[tuple[Booleans, str]]:
        """Which rows hold something that fitting never saw, and what to say of them."""
        seen = values.is_in(pl.Series(self.levels, dtype=given.dtype).implode(), nulls_equal=True).to_numpy()
        if given.kind != "continuous" or self.scale is None:
            return [(~seen, f"{UNSEEN}: {given.name}")]
        numbers = values.to_numpy()
        outside = (numbers < self.scale.low) | (numbers > self.scale.high)
        return [
            (np.isnan(numbers) & ~seen, f"{UNSEEN}: {given.name} is empty"),
            (outside, f"{OUT_OF_RANGE}: {given.name}"),
        ]


def _equals(values: pl.Series, level: Value) -> Booleans:
    return (values.is_null() if level is None else values.eq_missing(level)).to_numpy()


def usual_range(values: Floats) -> tuple[float, float]:
    """The range of the values, widened so that a small sample does not turn away its own tails."""
    margin = _RANGE_MARGIN * float(np.subtract(*np.quantile(values, [0.99, 0.01])))
    return float(values.min()) - margin, float(values.max()) + margin


def coding_of(given: Input, values: pl.Series) -> FeatureEncoder:
    if given.kind == "continuous":
        levels: tuple[Value, ...] = (None,) if values.has_nulls() else ()
    else:
        levels = tuple(level for level, _ in Counter(values.sort()).most_common())
    present = values.drop_nulls().filter(values.drop_nulls().is_finite()) if given.kind != "text" else None
    if present is None or present.is_empty() or (given.kind == "number" and present.n_unique() <= 2):
        return FeatureEncoder(levels=levels)
    numbers = present.to_numpy()
    # The outer knots are the extremes, so that the most extreme rows keep their order.
    places = np.linspace(0, 1, _KNOTS)
    knots, which = np.unique(np.quantile(numbers, places), return_inverse=True)
    heights = special.ndtri(np.clip(np.bincount(which, places) / np.bincount(which), 0.005, 0.995))
    trimmed = np.clip(numbers, *np.quantile(numbers, [0.01, 0.99]))
    low, high = usual_range(numbers)
    scale = Scale(
        centre=float(trimmed.mean()),
        spread=float(trimmed.std() or numbers.std() or 1.0),
        low=low,
        high=high,
        knots=tuple(knots.tolist()),
        heights=tuple(heights.tolist()),
    )
    return FeatureEncoder(levels=levels, scale=scale)


def feature_matrix(codings: Sequence[FeatureEncoder], evidence: pl.DataFrame) -> Floats:
    """Rounded to single precision, in which scikit-learn's trees split."""
    columns = [column for coding, values in zip(codings, evidence, strict=True) for column in coding.features(values)]
    return np.column_stack(columns).astype(np.float32).astype(float)
