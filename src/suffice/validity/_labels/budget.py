"""More items, or more votes on each (Dorner and Hardt 2024)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from suffice._base._errors import InputError
from suffice.stats._binomial import binom_cdf
from suffice.validity._labels.result import Allocation, Budget

# An even number of votes, with ties broken by a coin, is no better than one vote fewer.
_VOTES = (1, 3, 5, 7, 9, 15, 25)
_MOST_EXACT = 1e6


@dataclass(frozen=True, kw_only=True)
class BudgetOptions:
    total: float
    item_cost: float
    vote_cost: float
    gap: float
    disagreement: float

    def __post_init__(self) -> None:
        if self.gap > self.disagreement:
            raise InputError("--gap cannot exceed --disagreement: models differ only where just one is right.")
        if not self.item_cost + self.vote_cost:
            raise InputError("Items and votes are both free. Give --item-cost or --vote-cost a price.")
        if not 1 <= self.total / (self.item_cost + self.vote_cost) <= 1e15:
            raise InputError("--budget must buy from 1 to 10^15 items with a vote. Check it and the prices.")


def chance_of_winning(items: int, gap: float, disagreement: float) -> float:
    """That the better model scores strictly higher, where `gap` is the one that the noisy labels show."""
    expected = items * disagreement
    if expected > _MOST_EXACT:
        return float(special.ndtr(gap * math.sqrt(items / (disagreement - gap**2))))
    half_width = 10 * math.sqrt(expected) + 20
    differing = np.arange(max(1, int(expected - half_width)), min(items, int(expected + half_width)) + 1)
    proba = binom_cdf(differing, items, disagreement) - binom_cdf(differing - 1, items, disagreement)
    return min(1.0, float(proba @ (1 - binom_cdf(differing // 2, differing, (1 + gap / disagreement) / 2))))


def plan_budget(budget: BudgetOptions, vote_error: float) -> Budget | None:
    """None if a vote is no better than a coin, or its error is unknown."""
    if not vote_error < 0.5:
        return None
    allocations = []
    for votes in _VOTES:
        if items := int(budget.total / (budget.item_cost + votes * budget.vote_cost) + 1e-9):
            error = float(1 - binom_cdf(votes // 2, votes, vote_error))
            chance = chance_of_winning(items, budget.gap * (1 - 2 * error), budget.disagreement)
            allocations.append(Allocation(votes, items, error, chance))
    # Large budgets make every chance 1, so the ratio of signal to noise settles ties.
    best = max(
        allocations,
        key=lambda allocation: (
            round(allocation.chance, 9),
            (1 - 2 * allocation.label_error) * math.sqrt(allocation.items),
        ),
    )
    return Budget(best.votes, best.items, best.chance, vote_error, tuple(allocations))
