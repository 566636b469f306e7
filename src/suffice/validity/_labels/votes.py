"""Votes, in one form however they came, and how noisy they are: each rater's, and the ceiling that they set."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from suffice.stats._agreement import Alpha
from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import Estimate, mean_estimate

EMPTY = -1


@dataclass(frozen=True, kw_only=True)
class Votes:
    """`item`, `label`, `weight` and `rater` have an entry for each vote, or each count of equal votes.

    Labels are positions in `classes`, which also holds those that only the truth or a model uses.
    """

    item: Integers
    label: Integers
    weight: Floats
    rater: Integers | None
    raters: tuple[str, ...]
    ids: pl.Series
    classes: pl.Series
    values: Floats | None
    """The number that each class stands for, if the votes are ratings on a scale."""
    level: str
    truth: Integers | None
    models: tuple[str, ...]
    predictions: Integers
    """Items by models."""
    clusters: Integers | None
    account: dict[str, Any]

    @cached_property
    def counts(self) -> sparse.csr_array:
        return sparse.csr_array((self.weight, (self.item, self.label)), shape=(len(self.ids), len(self.classes)))

    @cached_property
    def sizes(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1))

    def distance(self, first: Integers, second: Integers) -> Floats:
        """Whether two labels differ, or how far apart two ratings are. An empty rating gives NaN."""
        if self.values is None:
            return np.asarray(first != second, dtype=float)
        values = np.append(self.values, np.nan)
        return np.asarray(np.abs(values[first] - values[second]))

    def mean(self, values: Floats, items: Integers | None = None, *, is_share: bool = False) -> Estimate:
        """The mean of a share or distance over these items, or all, without those where it is NaN."""
        known = ~np.isnan(values)
        if not known.any():
            return Estimate(np.nan)
        clusters = None
        if self.clusters is not None:
            clusters = np.unique(
                (self.clusters if items is None else self.clusters[items])[known], return_inverse=True
            )[1]
        return mean_estimate(values[known], clusters, upper_bound=1.0 if is_share or self.values is None else None)


@dataclass(frozen=True)
class CeilingFit:
    """The best score against one vote, which rises with the agreement between two."""

    agreement: Estimate | Alpha
    classes: int | None
    """None for ratings, whose ceiling is a correlation."""

    def _at(self, agreement: float) -> float:
        if math.isnan(agreement):
            return math.nan
        if self.classes is None:
            return math.sqrt(max(0.0, agreement))
        chance = 1 / self.classes
        return chance + math.sqrt((1 - chance) * max(0.0, agreement - chance))

    @property
    def value(self) -> float:
        return self._at(self.agreement.value)

    def interval(self, confidence: float) -> tuple[float, float]:
        """For classes it starts at the agreement itself, which is the ceiling if hard items are pure guesses."""
        low, high = self.agreement.interval(confidence)
        if math.isnan(low):
            return math.nan, math.nan
        return (self._at(low) if self.classes is None else max(low, 1 / self.classes)), self._at(high)


def pair_agreement(votes: Votes) -> Floats:
    """For each item, the share of its pairs of votes that agree."""
    pairs = votes.sizes * (votes.sizes - 1)
    return np.asarray((votes.counts.power(2).sum(axis=1) - votes.sizes) / np.where(pairs > 0, pairs, np.nan))


def rater_disagreements(votes: Votes) -> list[tuple[int, Estimate, Estimate]]:
    """Each rater's number of votes, and disagreement with the other votes on the same items and with the truth."""
    if votes.rater is None:
        return []
    sizes = votes.sizes[votes.item]
    others = np.where(sizes > 1, sizes - 1, np.nan)
    if votes.values is None:
        apart = (sizes - votes.counts[votes.item, votes.label]) / others
    else:
        rating = votes.values[votes.label]
        apart = np.abs(rating - ((votes.counts @ votes.values)[votes.item] - rating) / others)
    wrong = np.full(len(apart), np.nan)
    if votes.truth is not None:
        truth = votes.truth[votes.item]
        wrong = np.where(truth == EMPTY, np.nan, votes.distance(votes.label, truth))
    groups = np.split(np.argsort(votes.rater, kind="stable"), np.cumsum(np.bincount(votes.rater))[:-1])
    return [(len(at), votes.mean(apart[at], votes.item[at]), votes.mean(wrong[at], votes.item[at])) for at in groups]
