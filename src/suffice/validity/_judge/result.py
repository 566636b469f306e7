"""What `judge` returns."""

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
class JudgedModel:
    """A model's mean score, or its win rate against the opponents that it met."""

    model: str
    estimate: float | None
    low: float | None
    high: float | None
    judge_mean: float | None
    rows: int
    labels: int
    effective_labels: float


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgedPair:
    """`a` minus `b`. The intervals hold for all pairs at once."""

    a: str
    b: str
    difference: float | None
    low: float | None
    high: float | None
    judge_difference: float | None
    method: str
    """paired, separate (each model corrected by its own labels) or win-rates."""
    labels: int
    effective_labels: float | None


@dataclass(frozen=True, slots=True)
class Step:
    labels: int
    width: float
    width_without_judge: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """What a narrower interval would take, if further labels are like the present ones."""

    width: float
    more_labels: int
    more_labels_without_judge: int
    more_rows: int
    """Rows to add to the table, where labelling all of it would not do."""
    curve: tuple[Step, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class JudgeResult(Result):
    """The mean score that people would give, and what the judge adds to their labels."""

    kind: ClassVar[str] = "judge"
    _aggregates = ("models", "pairs", "curve")

    estimate: float | None
    low: float | None
    high: float | None
    labels: int
    unlabelled: int
    effective_labels: float
    """How many human labels alone would be as precise."""
    gain: float | None
    gain_limit: float | None
    """1 / (1 - correlation squared). None if that is unknown or unbounded."""
    weight: float
    """How far the estimate leans on the judge, from 0 to 1: the lambda of PPI++."""
    correlation: float | None
    agreement: float | None
    """The share of rows with both scores on which they are equal."""
    judge_mean: float | None
    human_only: Interval
    bias: Interval
    """The judge's mean minus people's, on the rows that the judge scored."""
    are_battles: bool
    position_bias: Interval | None
    """In battles: the share of the points that the judge gives the first side, minus the share that people do."""
    judge_picks_first: float | None
    """Among the verdicts that are not ties."""
    humans_pick_first: float | None
    length_bias: Interval | None
    """In battles, the extra share that the judge gives the longer side; else its bias on long minus short answers."""
    random_sample_p: float | None
    """Small if the labelled rows differ from the others."""
    plan: Plan | None
    models: tuple[JudgedModel, ...]
    pairs: tuple[JudgedPair, ...]

    @property
    def table(self) -> pl.DataFrame:
        """The estimate of each model, or else that of the whole table."""
        return self._table("estimates")
