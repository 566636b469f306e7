"""A rule that decides wherever a learned score says that an error is unlikely enough."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field
from scipy import special

from suffice._core._stored import Stored
from suffice.completeness._rules.base import (
    ACQUIRE,
    CERTIFIED,
    UNSETTLED,
    Assessment,
    BaseRule,
    Decisions,
    Extensible,
    Input,
    Label,
    Support,
    Value,
    equals_value,
    is_outside,
    usual_range,
)
from suffice.completeness._rules.forest import DecisionTree, Forest
from suffice.stats._arrays import Booleans, Floats

_KNOTS = 21
_MOST_INDICATORS = 50
_CLIP = 6.0
_WIDTHS_TOLERATED = 3
_ROWS_AT_A_TIME = 16_384
_CHANCES_AT_A_TIME = 2_000_000


class NumericScale(Stored):
    """A numeric column's spread. `knots` are quantiles, and `heights` their normal scores."""

    centre: float
    spread: float = Field(gt=0)
    low: float
    high: float
    knots: tuple[float, ...] = Field(min_length=1)
    heights: tuple[float, ...]


class FeatureEncoder(Extensible):
    """One input. `levels` are the values seen, most common first; of a continuous input, only 'empty' can be one."""

    levels: tuple[Value, ...]
    scale: NumericScale | None = None
    ordinal: bool = False
    """Whether a discrete number is read as if it were continuous."""

    _since_format_2 = ("ordinal",)

    @property
    def width(self) -> int:
        return min(len(self.levels), _MOST_INDICATORS) + (2 if self.scale else 0)

    def check(self, given: Input) -> None:
        given.check(self.levels)
        if self.scale and (given.kind == "text" or len(self.scale.knots) != len(self.scale.heights)):
            raise ValueError(f"the scale of {given.name!r} does not fit it")

    def features(self, values: pl.Series) -> list[Floats]:
        columns = [equals_value(values, level).astype(float) for level in self.levels[:_MOST_INDICATORS]]
        if scale := self.scale:
            numbers = np.clip(values.to_numpy(), scale.low, scale.high)
            standard = np.clip((numbers - scale.centre) / scale.spread, -_CLIP, _CLIP)
            columns += [np.nan_to_num(standard), np.nan_to_num(np.interp(numbers, scale.knots, scale.heights))]
        return columns

    def support(self, given: Input) -> Support:
        """A discrete number has a scale too, but only its levels were seen."""
        span = (
            (self.scale.low, self.scale.high) if self.scale and (given.kind == "continuous" or self.ordinal) else None
        )
        return Support(levels=self.levels, span=span)


def fit_encoder(given: Input, values: pl.Series, *, ordinal: bool = False) -> FeatureEncoder:
    if given.kind == "text":
        return FeatureEncoder(levels=tuple(level for level, _ in Counter(values.sort()).most_common()))
    numbers = values.to_numpy()
    counted: dict[Value, int] = {None: values.null_count()} if values.has_nulls() else {}
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if given.kind == "number" and not ordinal:
        counted |= dict(zip(distinct.tolist(), counts.tolist(), strict=True))
    levels, numbers = tuple(level for level, _ in Counter(counted).most_common()), numbers[np.isfinite(numbers)]
    if np.isfinite(distinct).sum() <= (2 if given.kind == "number" and not ordinal else 0):
        return FeatureEncoder(levels=levels)
    # The outer knots are the extremes, so that the most extreme rows keep their order.
    places = np.linspace(0, 1, _KNOTS)
    knots, which = np.unique(np.quantile(numbers, places), return_inverse=True)
    heights = special.ndtri(np.clip(np.bincount(which, places) / np.bincount(which), 0.005, 0.995))
    trimmed = np.clip(numbers, *np.quantile(numbers, [0.01, 0.99]))
    low, high = usual_range(numbers)
    scale = NumericScale(
        centre=float(trimmed.mean()),
        spread=float(trimmed.std() or numbers.std() or 1.0),
        low=low,
        high=high,
        knots=tuple(knots.tolist()),
        heights=tuple(heights.tolist()),
    )
    return FeatureEncoder(levels=levels, scale=scale, ordinal=ordinal)


def feature_matrix(encoders: Sequence[FeatureEncoder], evidence: pl.DataFrame) -> Floats:
    """Rounded to single precision, in which scikit-learn's trees split."""
    columns = [
        column for encoder, values in zip(encoders, evidence, strict=True) for column in encoder.features(values)
    ]
    return np.array(columns, dtype=np.float32).T.astype(float, order="C")


class LogisticModel(Stored):
    """A multinomial logistic model: a row of weights and an intercept for each action."""

    weights: tuple[tuple[float, ...], ...]
    intercepts: tuple[float, ...]

    def proba(self, features: Floats) -> Floats:
        # einsum, unlike BLAS, adds in an order that does not depend on the other rows of the batch.
        logits = np.einsum("rf,af->ra", features, np.array(self.weights)) + np.array(self.intercepts)
        return np.asarray(special.softmax(logits, axis=1))


class ScoreRule(BaseRule):
    type: Literal["score"] = "score"
    threshold: float = -1.0
    """Rows are decided if their estimated chance of error is at most this."""
    forest_share: float = Field(ge=0, le=1)
    codings: tuple[FeatureEncoder, ...]
    linear: LogisticModel
    only: tuple[int, ...] = ()
    """If given, the positions of the only actions that may be decided."""
    sharpness: float = Field(default=1.0, ge=1, le=10)
    """The power to which the chances are raised. Votes of trees are too even."""
    open_ended: bool = False
    """Whether a finite number beyond the fitted range is decided like one at its end."""
    tolerated: int = Field(default=0, ge=0)
    """How many inputs may hold a number that fitting never saw."""
    forest: tuple[DecisionTree, ...] = ()

    _since_format_2 = ("only", "sharpness", "open_ended", "tolerated")

    def check(self, inputs: Sequence[Input], actions: Sequence[Label]) -> None:
        for encoder, given in zip(self.codings, inputs, strict=True):
            encoder.check(given)
        width = sum(encoder.width for encoder in self.codings)
        shape = [len(row) for row in self.linear.weights]
        if not width or shape != [width] * len(actions) or len(self.linear.intercepts) != len(actions):
            raise ValueError("the weights do not fit the inputs or the actions")
        if not set(self.only) <= set(range(len(actions))):
            raise ValueError("the actions to decide are not among the actions")
        for tree in self.forest:
            tree.check(width, len(actions))

    def at(self, threshold: float) -> "ScoreRule":
        return self.model_copy(update={"threshold": threshold})

    def assess(self, inputs: Sequence[Input], evidence: pl.DataFrame) -> Assessment:
        return self.assess_with_refusals(inputs, evidence)[0]

    def apply(self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame) -> Decisions:
        assessment, out_of_support = self.assess_with_refusals(inputs, evidence)
        decided = assessment.error_probability <= self.threshold
        reasons = out_of_support.fill_null(pl.Series([UNSETTLED, CERTIFIED]).gather(decided.astype(np.int64)))
        return Decisions(np.where(decided, assessment.codes, ACQUIRE), reasons)

    def assess_with_refusals(self, inputs: Sequence[Input], evidence: pl.DataFrame) -> tuple[Assessment, pl.Series]:
        """The assessment, and the reason for each row that is unlike the fitting rows."""
        size = min(_ROWS_AT_A_TIME, _CHANCES_AT_A_TIME // len(self.linear.intercepts))
        batches = [assessed(self._proba(batch), self.only) for batch in evidence.iter_slices(size)]
        codes = np.concatenate([np.zeros(0, dtype=np.int64), *(batch.codes for batch in batches)])
        error_probability = np.concatenate([np.zeros(0), *(batch.error_probability for batch in batches)])
        reasons: list[str | None] = [None]
        refusal, novelties = np.zeros((2, evidence.height), dtype=np.int64)
        for encoder, given, values in zip(self.codings, inputs, evidence, strict=True):
            support = encoder.support(given)
            if self.open_ended:
                support = Support(levels=support.levels, span=(-sys.float_info.max, sys.float_info.max))
            for refused, reason in support.out_of_support(given, values):
                if refused.any():
                    refusal[refused & (refusal == 0)] = len(reasons)
                    reasons.append(reason)
                    novelties += refused * (1 + self.tolerated * ~_is_mild(given, support, values))
        refusal[novelties <= self.tolerated] = 0
        error_probability[refusal > 0] = np.inf
        return Assessment(codes, error_probability), pl.Series(reasons, dtype=pl.String).gather(refusal)

    @cached_property
    def _trees(self) -> Forest:
        return Forest(self.forest, self.forest_share)

    def _proba(self, evidence: pl.DataFrame) -> Floats:
        features = feature_matrix(self.codings, evidence)
        proba = self._trees.add_to((1 - self.forest_share) * self.linear.proba(features), features)
        return sharpened(proba, self.sharpness)


def _is_mild(given: Input, support: Support, values: pl.Series) -> Booleans:
    """Whether a value, if it is new, may be tolerated: a number that is not far out. Text and empty cells never are."""
    if given.kind == "text":
        return np.zeros(len(values), dtype=bool)
    numbers, (low, high) = values.to_numpy(), support.span or (-np.inf, np.inf)
    reach = _WIDTHS_TOLERATED * (high - low)
    return np.asarray(np.isfinite(numbers) & ~is_outside(numbers, low - reach, high + reach))


def sharpened(proba: Floats, power: float) -> Floats:
    if power == 1:
        return proba
    raised = proba**power
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def assessed(proba: Floats, only: Sequence[int] = ()) -> Assessment:
    """The most likely action, among `only` if given. The others' chances are summed: 1 - p would lose the smallest."""
    codes = np.array(only)[proba[:, list(only)].argmax(axis=1)] if only else proba.argmax(axis=1)
    return Assessment(codes, np.where(np.arange(proba.shape[1]) == codes[:, None], 0, proba).sum(axis=1))
