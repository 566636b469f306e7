"""What `labels` returns. For ratings on a scale, each error and disagreement is a mean absolute difference."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from suffice._base._format import format_interval, number, percent, pluralize
from suffice._core._result import Interval, Result

# Krippendorff's conventions.
RELIABLE, TENTATIVE = 0.8, 0.667
_RANKINGS = {
    "survives": "every settled pair of models keeps its order under other labels",
    "reverses": "other labels reverse the order of some models",
    "unsettled": "the order of the models is not settled under every labelling",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Rater:
    rater: str
    votes: int
    disagreement: float | None
    """With the other raters of the same items."""
    disagreement_low: float | None
    disagreement_high: float | None
    estimated_accuracy: float | None
    """By Dawid-Skene."""
    error: float | None
    """Against the truth."""
    error_low: float | None
    error_high: float | None


@dataclass(frozen=True, slots=True)
class RelabelledModel:
    """`score` is against the reference labels, and `scores` against each labelling."""

    model: str
    score: float | None
    low: float | None
    high: float | None
    scores: Mapping[str, float | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Relabelling:
    """How the order changes from that under the reference labels."""

    labels: str
    kendall_tau: float | None
    leader_stays: bool
    swapped_pairs: int
    settled_pairs_lost: int
    """Pairs that the reference settles, and that now tie or swap."""
    reversed_pairs: int
    """Pairs that are settled both times, in opposite directions."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RankingStability:
    status: str
    """survives, reverses or unsettled."""
    reference: str
    items: int
    pairs: int
    settled_pairs: int
    leader_keeps_first: float
    """The share of redraws, of one vote for each item, that the reference's leader wins."""
    relabellings: tuple[Relabelling, ...]


@dataclass(frozen=True, slots=True)
class Allocation:
    votes: int
    items: int
    label_error: float
    chance: float
    """That the better of two models scores higher."""


@dataclass(frozen=True, slots=True)
class Budget:
    """The best way to spend it, and all that were tried."""

    votes: int
    items: int
    chance: float
    vote_error: float
    options: tuple[Allocation, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class LabelsResult(Result):
    """How far raters agree, and what their noise does to a benchmark."""

    kind: ClassVar[str] = "labels"
    _aggregates = ("errors", "models", "scores", "relabellings", "options")

    level: str
    items: int
    votes: int
    classes: int
    alpha: float | None
    low: float | None
    high: float | None
    agreement: float | None
    """The chance that two votes on an item are equal."""
    unanimous: int
    """Items with two or more votes, all equal."""
    ties: int
    ceiling: Interval
    """The best accuracy that a model can expect against one vote; for ratings, the best correlation."""
    ceiling_assumes: str
    errors: Mapping[str, Interval]
    """Disagreement with the truth of a `vote`, the `majority` or `mean`, `dawid_skene`, and the `worst_vote`."""
    raters: tuple[Rater, ...]
    models: tuple[RelabelledModel, ...]
    ranking: RankingStability | None
    budget: Budget | None

    @property
    def table(self) -> pl.DataFrame:
        """The consensus on each item."""
        return self._table("consensus")

    def _verdict(self) -> str:
        parts = [self._on_agreement()]
        if self.ranking:
            parts.append(_RANKINGS[self.ranking.status])
        elif self.level == "nominal" and self.ceiling.high is not None and self.ceiling.high < 1:
            parts.append(f"against one vote, no model can expect over {percent(self.ceiling.high)}")
        if self.budget:
            items, votes = pluralize(self.budget.items, "item"), pluralize(self.budget.votes, "vote")
            parts.append(f"the budget is best spent on {items} with {votes} each")
        return "; ".join(parts) + "."

    def _on_agreement(self) -> str:
        if self.alpha is None:
            why = (
                "no item has two votes" if self.agreement is None else "the votes that can be compared are all the same"
            )
            return f"Agreement is not estimable, since {why}"
        opening = {
            "reliable": "The raters agree well",
            "tentative": "The raters agree enough for tentative conclusions",
            "unreliable": "The raters agree too little to rely on one vote",
        }.get(reliability(self.low, self.high), "It is not settled whether the raters agree enough")
        span = "with no interval" if self.low is None else format_interval(self.low, self.high)
        return f"{opening} (alpha {number(self.alpha)}, {span})"

    def _next_steps(self) -> Iterator[str]:
        if reliability(self.low, self.high) in ("not estimable", "unsettled"):
            yield "Have two or more raters label more items."
        if self.unanimous < self.items:
            yield "Save the consensus with -o, and review the items with the lowest share first."
        if not self.models:
            yield "Give --models to see whether their ranking survives other labels."
        if self.budget is None and self.level == "nominal":
            yield "Give --budget to weigh more items against more votes."


def reliability(low: float | None, high: float | None) -> str:
    """What an interval for alpha shows of the raters."""
    if low is None or high is None:
        return "not estimable"
    if low >= RELIABLE:
        return "reliable"
    if high < TENTATIVE:
        return "unreliable"
    return "tentative" if low >= TENTATIVE else "unsettled"
