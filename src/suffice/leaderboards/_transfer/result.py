"""What `transfer` returns. Scores are in the table's own units."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import polars as pl

from suffice._core._result import Result


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction:
    """A model's score on the user's data. A limit that cannot be set is None."""

    model: str | None
    benchmark: float | None
    value: float | None
    """None where uncovered cases or missing scores leave too much open."""
    low: float | None
    high: float | None
    extrapolated: bool = False
    observed: float | None = None
    """Its own deployment score, which the prediction has not seen."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Band:
    """The coverage among models with benchmark scores from `start` to `end`."""

    start: float
    end: float
    models: int
    coverage: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Stratum:
    name: str
    share: float
    benchmark_share: float
    items: int


@dataclass(frozen=True, kw_only=True, repr=False)
class TransferResult(Result):
    """How level and ordering carry over from a benchmark."""

    kind: ClassVar[str] = "transfer"
    _aggregates = ("prediction", "coverage_by_score", "models")

    method: Literal["probit", "linear", "strata", "classifier"]
    unit: Literal["fraction", "percent"] | None
    mean_drop: float | None
    """How much worse models do on the user's data; negative if they do better."""
    slope: float | None
    kendall_tau: float | None
    prediction: Prediction | None = None
    interval: Literal["order-statistic", "student"] | None = None
    coverage: float | None = None
    """The share of models inside an interval that was built without them, or without their family."""
    coverage_by_score: tuple[Band, ...] = ()
    outliers: tuple[str, ...] = ()
    effective_sample_size: float | None = None
    uncovered: float | None = None
    """The share of the user's cases that no item stands for."""
    leader_holds: bool | None = None
    """After reweighting: whether the benchmark's best model is still the best. None if that is open."""
    models: tuple[Prediction, ...] = ()
    strata: tuple[Stratum, ...] = ()
    goal: float | None = None
    meets_goal: bool | None = None
    margin: float | None = None
    labels_needed: int | None = None
    """The user's own labelled cases that would decide `goal`, or else measure the score to within `margin`."""

    @property
    def table(self) -> pl.DataFrame:
        """Each model's scores and prediction."""
        return self._table("models")
