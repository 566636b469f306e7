"""A rule that decides wherever a learned score says that an error is unlikely enough."""

from collections import Counter
from collections.abc import Sequence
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
    Input,
    Label,
    Support,
    Value,
    equals_value,
    usual_range,
)
from suffice.stats._arrays import Floats

_KNOTS = 21
_MOST_INDICATORS = 50
_CLIP = 6.0
_ROWS_AT_A_TIME = 20_000


class NumericScale(Stored):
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
    scale: NumericScale | None = None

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
        span = (self.scale.low, self.scale.high) if self.scale and given.kind == "continuous" else None
        return Support(levels=self.levels, span=span)


def fit_encoder(given: Input, values: pl.Series) -> FeatureEncoder:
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
    scale = NumericScale(
        centre=float(trimmed.mean()),
        spread=float(trimmed.std() or numbers.std() or 1.0),
        low=low,
        high=high,
        knots=tuple(knots.tolist()),
        heights=tuple(heights.tolist()),
    )
    return FeatureEncoder(levels=levels, scale=scale)


def feature_matrix(encoders: Sequence[FeatureEncoder], evidence: pl.DataFrame) -> Floats:
    """Rounded to single precision, in which scikit-learn's trees split."""
    columns = [
        column for encoder, values in zip(encoders, evidence, strict=True) for column in encoder.features(values)
    ]
    return np.column_stack(columns).astype(np.float32).astype(float)


class LogisticModel(Stored):
    """A multinomial logistic model: a row of weights and an intercept for each action."""

    weights: tuple[tuple[float, ...], ...]
    intercepts: tuple[float, ...]

    def proba(self, features: Floats) -> Floats:
        # einsum, unlike BLAS, adds in an order that does not depend on the other rows of the batch.
        logits = np.einsum("rf,af->ra", features, np.array(self.weights)) + np.array(self.intercepts)
        return np.asarray(special.softmax(logits, axis=1))


class DecisionTree(Stored):
    """Node i sends a row left if its feature is at most the threshold. A negative child is the leaf `~child`."""

    features: tuple[int, ...]
    thresholds: tuple[float, ...]
    left: tuple[int, ...]
    right: tuple[int, ...]
    leaves: tuple[tuple[float, ...], ...] = Field(min_length=1)

    def check(self, width: int, actions: int) -> None:
        nodes = zip(self.features, self.thresholds, self.left, self.right, strict=True)
        for node, (feature, _, *children) in enumerate(nodes):
            # Children come after their parent, so that every walk ends.
            leads_on = all(node < child < len(self.features) or 0 <= ~child < len(self.leaves) for child in children)
            if not (0 <= feature < width and leads_on):
                raise ValueError("a tree is malformed")
        if any(len(leaf) != actions for leaf in self.leaves):
            raise ValueError("a leaf does not fit the actions")

    def proba(self, features: Floats) -> Floats:
        tested, thresholds = np.array(self.features), np.array(self.thresholds)
        children = np.array([self.left, self.right])
        nodes = np.full(len(features), 0 if self.features else ~0)
        walking = np.flatnonzero(nodes >= 0)
        while len(walking):
            at = nodes[walking]
            nodes[walking] = at = children[(features[walking, tested[at]] > thresholds[at]).view(np.int8), at]
            walking = walking[at >= 0]
        return np.asarray(np.array(self.leaves)[~nodes])


class ScoreRule(BaseRule):
    type: Literal["score"] = "score"
    threshold: float = -1.0
    """Rows are decided if their estimated chance of error is at most this."""
    forest_share: float = Field(ge=0, le=1)
    codings: tuple[FeatureEncoder, ...]
    linear: LogisticModel
    forest: tuple[DecisionTree, ...] = ()

    def check(self, inputs: Sequence[Input], actions: Sequence[Label]) -> None:
        for encoder, given in zip(self.codings, inputs, strict=True):
            encoder.check(given)
        width = sum(encoder.width for encoder in self.codings)
        shape = [len(row) for row in self.linear.weights]
        if not width or shape != [width] * len(actions) or len(self.linear.intercepts) != len(actions):
            raise ValueError("the weights do not fit the inputs or the actions")
        for tree in self.forest:
            tree.check(width, len(actions))

    def at(self, threshold: float) -> "ScoreRule":
        return self.model_copy(update={"threshold": threshold})

    def assess(self, inputs: Sequence[Input], evidence: pl.DataFrame) -> Assessment:
        return self._assess(inputs, evidence)[0]

    def apply(self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame) -> Decisions:
        assessment, out_of_support = self._assess(inputs, evidence)
        decided = assessment.error_probability <= self.threshold
        reasons = out_of_support.fill_null(pl.Series([UNSETTLED, CERTIFIED]).gather(decided.astype(np.int64)))
        return Decisions(np.where(decided, assessment.codes, ACQUIRE), reasons)

    def _assess(self, inputs: Sequence[Input], evidence: pl.DataFrame) -> tuple[Assessment, pl.Series]:
        batches = [self._proba(batch) for batch in evidence.iter_slices(_ROWS_AT_A_TIME)]
        likeliest = assessed(np.concatenate(batches) if batches else np.ones((0, len(self.linear.intercepts))))
        reasons: list[str | None] = [None]
        refusal = np.zeros(evidence.height, dtype=np.int64)
        for encoder, given, values in zip(self.codings, inputs, evidence, strict=True):
            for refused, reason in encoder.support(given).out_of_support(given, values):
                refusal[refused & (refusal == 0)] = len(reasons)
                reasons.append(reason)
        error_probability = np.where(refusal == 0, likeliest.error_probability, np.inf)
        return Assessment(likeliest.codes, error_probability), pl.Series(reasons, dtype=pl.String).gather(refusal)

    def _proba(self, evidence: pl.DataFrame) -> Floats:
        features = feature_matrix(self.codings, evidence)
        proba = (1 - self.forest_share) * self.linear.proba(features)
        for tree in self.forest:
            proba += self.forest_share / len(self.forest) * tree.proba(features)
        return proba


def assessed(proba: Floats) -> Assessment:
    """The likeliest action. The others' chances are summed, since 1 - p would lose the smallest."""
    codes = proba.argmax(axis=1)
    return Assessment(codes, np.where(np.arange(proba.shape[1]) == codes[:, None], 0, proba).sum(axis=1))
