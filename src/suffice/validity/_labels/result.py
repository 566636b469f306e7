"""What `labels` returns. For ratings on a scale, each error and disagreement is a mean absolute difference."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from suffice._core._result import Result


@dataclass(frozen=True, slots=True)
class Interval:
    value: float | None
    low: float | None
    high: float | None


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
class Ranking:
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
class Spending:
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
    options: tuple[Spending, ...]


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
    ranking: Ranking | None
    budget: Budget | None

    @property
    def table(self) -> pl.DataFrame:
        """The consensus on each item."""
        return self._table("consensus")
