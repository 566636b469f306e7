"""What `labels` returns. For ratings on a scale, each error and disagreement is a mean absolute difference."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

import polars as pl

from suffice._base._format import format_interval, number, percent, pluralize
from suffice._core._figures import Estimated, Exact, FigurePath, LowerLimit, Ranked, UpperLimit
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
    rater: Exact[str]
    votes: Exact[int]
    disagreement: Estimated[float | None]
    """With the other raters of the same items."""
    disagreement_low: Annotated[float | None, LowerLimit("disagreement")]
    disagreement_high: Annotated[float | None, UpperLimit("disagreement")]
    estimated_accuracy: Estimated[float | None]
    """By Dawid-Skene."""
    error: Estimated[float | None]
    """Against the truth."""
    error_low: Annotated[float | None, LowerLimit("error")]
    error_high: Annotated[float | None, UpperLimit("error")]


@dataclass(frozen=True, slots=True)
class RelabelledModel:
    """`score` is against the reference labels, and `scores` against each labelling."""

    model: Exact[str]
    score: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("score")]
    high: Annotated[float | None, UpperLimit("score")]
    scores: Estimated[Mapping[str, float | None]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Relabelling:
    """How the order changes from that under the reference labels."""

    labels: Exact[str]
    kendall_tau: Estimated[float | None]
    leader_stays: Estimated[bool]
    swapped_pairs: Estimated[int]
    settled_pairs_lost: Estimated[int]
    """Pairs that the reference settles, and that now tie or swap."""
    reversed_pairs: Estimated[int]
    """Pairs that are settled both times, in opposite directions."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RankingStability:
    status: Estimated[str]
    """survives, reverses or unsettled."""
    reference: Exact[str]
    items: Exact[int]
    pairs: Exact[int]
    settled_pairs: Estimated[int]
    leader_keeps_first: Estimated[float]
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

    level: Exact[str]
    items: Exact[int]
    votes: Exact[int]
    classes: Exact[int]
    alpha: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("alpha")]
    high: Annotated[float | None, UpperLimit("alpha")]
    agreement: Estimated[float | None]
    """The chance that two votes on an item are equal."""
    unanimous: Exact[int]
    """Items with two or more votes, all equal."""
    ties: Exact[int]
    ceiling: Interval
    """The best accuracy that a model can expect against one vote; for ratings, the best correlation."""
    ceiling_assumes: Exact[str]
    errors: Mapping[str, Interval]
    """Disagreement with the truth of a `vote`, the `majority` or `mean`, `dawid_skene`, and the `worst_vote`."""
    raters: tuple[Rater, ...]
    models: Ranked[tuple[RelabelledModel, ...]]
    ranking: RankingStability | None
    budget: Estimated[Budget | None]

    @property
    def table(self) -> pl.DataFrame:
        """The consensus on each item."""
        return self._table("consensus")

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        return code != "results-incomplete" or path[0] in ("models", "ranking")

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
