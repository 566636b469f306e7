"""What `rank` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import polars as pl

from suffice._core._result import Result


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelRank:
    """`low` and `high` are for this model alone. The rank intervals hold for all models at once."""

    model: str
    score: float | None
    low: float | None
    high: float | None
    standard_error: float | None
    rank: int | None
    rank_low: int
    rank_high: int
    items: int | None
    failed: int
    best_case: float | None
    """The score if every failed item had been right. `score` counts them as wrong."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pair:
    """`a` minus `b`. The interval and `p` allow for every pair having been compared."""

    a: str
    b: str
    difference: float | None
    low: float | None
    high: float | None
    p: float | None
    p_unadjusted: float | None
    items: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Winner:
    model: str
    score: float
    corrected: float | None
    """As likely to be above the true score as below it, given that this model came first."""
    low: float | None
    high: float | None
    inflation_if_tied: float | None
    """How much of `score` would be luck, on average, if all that could be first were truly equal."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CostWinner:
    """The cheapest model on these items while a missed positive costs between so many false alarms."""

    model: str
    from_ratio: float
    to_ratio: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Analysis:
    """One way to compare two models. A positive advantage favours `a`."""

    choice: Mapping[str, str]
    advantage: float | None
    low: float | None
    high: float | None
    standardised: float
    items: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Choices:
    a: str
    b: str
    status: Literal["survives", "reverses", "unsettled"]
    analyses: tuple[Analysis, ...]
    share_for_a: float
    share_for_b: float
    median_advantage: float | None
    """None across different metrics."""
    most_influential: str | None
    p: float | None
    """For all the analyses together, against the two models being interchangeable."""


@dataclass(frozen=True, kw_only=True, repr=False)
class RankResult(Result):
    """Models from best to worst, and how sure that order is."""

    kind: ClassVar[str] = "rank"
    _aggregates = ("models", "pairs", "winner", "cost_winners", "choices", "analyses", "choice")

    shape: Literal["items", "tasks", "totals", "battles"]
    metric: str
    lower_is_better: bool
    is_share: bool
    paired: bool
    method: str
    items: int | None
    clusters: int | None
    could_be_first: int
    models: tuple[ModelRank, ...]
    pairs: tuple[Pair, ...]
    """With over 150 models, only the leader's and those of neighbours. The table has all."""
    winner: Winner | None
    tie_rate: float | None = None
    cost_winners: tuple[CostWinner, ...] = ()
    choices: Choices | None = None

    @property
    def table(self) -> pl.DataFrame:
        return self._table("models")
