"""A rule that decides wherever a learned score says that an error is unlikely enough."""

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
)
from suffice.completeness._rules.features import FeatureEncoder, feature_matrix
from suffice.stats._arrays import Floats

_ROWS_AT_A_TIME = 20_000


class Linear(Stored):
    """A multinomial logistic model: a row of weights and an intercept for each action."""

    weights: tuple[tuple[float, ...], ...]
    intercepts: tuple[float, ...]

    def proba(self, features: Floats) -> Floats:
        # einsum, unlike BLAS, adds in an order that does not depend on the other rows of the batch.
        logits = np.einsum("rf,af->ra", features, np.array(self.weights)) + np.array(self.intercepts)
        return np.asarray(special.softmax(logits, axis=1))


class Tree(Stored):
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
    linear: Linear
    forest: tuple[Tree, ...] = ()

    def check(self, inputs: Sequence[Input], actions: Sequence[Label]) -> None:
        for coding, given in zip(self.codings, inputs, strict=True):
            coding.check(given)
        width = sum(coding.width for coding in self.codings)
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
        batches = [self._chances(batch) for batch in evidence.iter_slices(_ROWS_AT_A_TIME)]
        likeliest = assessed(np.concatenate(batches) if batches else np.ones((0, len(self.linear.intercepts))))
        reasons: list[str | None] = [None]
        refusal = np.zeros(evidence.height, dtype=np.int64)
        for coding, given, values in zip(self.codings, inputs, evidence, strict=True):
            for refused, reason in coding.out_of_support(given, values):
                refusal[refused & (refusal == 0)] = len(reasons)
                reasons.append(reason)
        error_probability = np.where(refusal == 0, likeliest.error_probability, np.inf)
        return Assessment(likeliest.codes, error_probability), pl.Series(reasons, dtype=pl.String).gather(refusal)

    def _chances(self, evidence: pl.DataFrame) -> Floats:
        features = feature_matrix(self.codings, evidence)
        proba = (1 - self.forest_share) * self.linear.proba(features)
        for tree in self.forest:
            proba += self.forest_share / len(self.forest) * tree.proba(features)
        return proba


def assessed(proba: Floats) -> Assessment:
    """The likeliest action. The others' chances are summed, since 1 - p would lose the smallest."""
    codes = proba.argmax(axis=1)
    return Assessment(codes, np.where(np.arange(proba.shape[1]) == codes[:, None], 0, proba).sum(axis=1))
