"""From a comparison to ranks, pairs and the winner."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from suffice.leaderboards._rank.comparison import ModelComparison
from suffice.stats._arrays import Floats, Integers
from suffice.stats._multiple_testing import AdjustedPValues, adjust, rank_limits
from suffice.stats._winners_curse import corrected_winner, selection_bias


@dataclass(frozen=True, eq=False)
class RankedModels:
    comparison: ModelComparison
    family: AdjustedPValues
    order: Integers
    """The models from best to worst."""
    seed: int

    @classmethod
    def of(cls, comparison: ModelComparison, seed: int) -> "RankedModels":
        covariance = comparison.covariance if comparison.is_joint else None
        family = adjust(comparison.p_values, comparison.differences, covariance, seed)
        return cls(comparison, family, np.lexsort((np.array(comparison.results.models), sort_keys(comparison))), seed)

    @property
    def names(self) -> list[str]:
        return [self.comparison.results.models[model] for model in self.order]

    @property
    def sign(self) -> int:
        return -1 if self.comparison.lower_is_better else 1

    def ranks(self, confidence: float) -> tuple[Integers, Integers]:
        advantages = self.sign * self.comparison.differences
        return rank_limits(len(self.order), advantages, self.family.p_values, confidence)

    def pairs(self, confidence: float) -> pl.DataFrame:
        """Each pair with its better model first, in the order of the ranking."""
        comparison, places = self.comparison, np.argsort(self.order)
        first, second = (places[side] for side in np.triu_indices(len(places), 1))
        low, high = comparison.limits(self.family.level_of_each(confidence))
        if comparison.is_share:
            low, high = np.maximum(low, -1), np.minimum(high, 1)
        kept, names = first < second, pl.Series(comparison.results.models).gather(self.order)
        ahead, behind = np.minimum(first, second), np.maximum(first, second)
        columns = {
            "a": names.gather(ahead),
            "b": names.gather(behind),
            "difference": np.where(kept, comparison.differences, -comparison.differences) + 0.0,
            "low": np.where(kept, low, -high) + 0.0,
            "high": np.where(kept, high, -low) + 0.0,
            "p": self.family.p_values,
            "p_unadjusted": comparison.p_values,
            "items": comparison.pair_items.astype(float),
            "ahead": ahead,
            "behind": behind,
        }
        pairs = pl.DataFrame(columns, nan_to_null=True).with_columns(pl.col("items").cast(pl.Int64))
        return pairs.sort("ahead", "behind")

    def could_stand_at(self, place: int, confidence: float) -> list[str]:
        """The models whose true position, from 0, could be this one."""
        best, worst = self.ranks(confidence)
        return [
            self.comparison.results.models[model] for model in np.flatnonzero((best <= place + 1) & (place < worst))
        ]

    def at_once(self, model: int, confidence: float) -> tuple[float, float]:
        """A model's interval that holds together with all the others', and so however the model was picked."""
        return self.comparison.interval(model, 1 - (1 - confidence) / len(self.order))

    def corrected(self, confidence: float) -> tuple[float, float, float]:
        comparison, best = self.comparison, int(self.order[0])
        if comparison.covariance is None:
            return math.nan, math.nan, math.nan
        scores, covariance = self.sign * comparison.scores[self.order], comparison.covariance[np.ix_(*[self.order] * 2)]
        _, *ends = self.sign * np.array(
            corrected_winner(scores, covariance, confidence, self.seed, step=comparison.step)
        )
        if np.isnan(ends).any():
            return math.nan, math.nan, math.nan
        estimate = self.sign * (scores[0] - selection_bias(scores, covariance, self.seed))
        # In a near tie the method's interval shrinks to a sliver; it is never allowed inside the plain one.
        ends += (comparison.interval if comparison.is_joint else self.at_once)(best, confidence)
        found = np.array([estimate, np.min(ends), np.max(ends)])
        estimate, low, high = np.clip(found, 0, 1) if comparison.is_share else found
        return estimate, low, high


def sort_keys(comparison: ModelComparison) -> Floats:
    # Rounding makes equal means tie, whatever the order in which they were added up.
    sign = 1 if comparison.lower_is_better else -1
    return np.array([sign * float(f"{score:.12g}") for score in comparison.scores])
