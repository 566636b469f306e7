"""What `transfer` returns. Scores are in the table's own units."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import polars as pl

from suffice._base._format import format_gap, format_interval, number, percent, pluralize
from suffice._core._figures import Conclusion, Estimated, Exact, FigurePath, LowerLimit, UpperLimit
from suffice._core._result import Result

Unit = Literal["fraction", "percent"] | None
WHOLE: dict[Unit, float] = {"fraction": 1.0, "percent": 100.0}
LINE_IN_DOUBT = ("extrapolation", "low-coverage")
"""Findings that invalidate a prediction, but not the drop, slope or tau."""
_FEWEST_TO_ORDER = 5


def format_level(value: float | None, unit: Unit) -> str:
    return percent(round(value / WHOLE[unit], 4)) if unit and value is not None else number(value, 4)


def format_difference(value: float, unit: Unit) -> str:
    return format_gap(value / WHOLE.get(unit, 1.0), is_share=unit is not None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction:
    """A model's score on the user's data. A limit that cannot be set is None."""

    model: Estimated[str | None]
    benchmark: Estimated[float | None]
    value: Estimated[float | None]
    """None where uncovered cases or missing scores leave too much open."""
    low: Annotated[float | None, LowerLimit("value")]
    high: Annotated[float | None, UpperLimit("value")]
    extrapolated: Exact[bool] = False
    observed: Exact[float | None] = None
    """Its own deployment score, which the prediction has not seen."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Band:
    """The coverage among models with benchmark scores from `start` to `end`."""

    start: Exact[float]
    end: Exact[float]
    models: Exact[int]
    coverage: Estimated[float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Stratum:
    name: Exact[str]
    share: Estimated[float]
    benchmark_share: Exact[float]
    items: Exact[int]


@dataclass(frozen=True, kw_only=True, repr=False)
class TransferResult(Result):
    """How level and ordering carry over from a benchmark."""

    kind: ClassVar[str] = "transfer"
    _aggregates = ("prediction", "coverage_by_score", "models")

    method: Exact[Literal["probit", "linear", "strata", "classifier"]]
    unit: Exact[Literal["fraction", "percent"] | None]
    mean_drop: Estimated[float | None]
    """How much worse models do on the user's data; negative if they do better."""
    slope: Estimated[float | None]
    kendall_tau: Estimated[float | None]
    prediction: Prediction | None = None
    interval: Exact[Literal["order-statistic", "student"] | None] = None
    coverage: Estimated[float | None] = None
    """The share of models inside an interval that was built without them, or without their family."""
    coverage_by_score: tuple[Band, ...] = ()
    outliers: Estimated[tuple[str, ...]] = ()
    effective_sample_size: Exact[float | None] = None
    uncovered: Estimated[float | None] = None
    """The share of the user's cases that no item stands for."""
    leader_holds: Conclusion[bool | None] = None
    """After reweighting: whether the benchmark's best model is still the best. None if that is open."""
    models: tuple[Prediction, ...] = ()
    strata: tuple[Stratum, ...] = ()
    goal: Exact[float | None] = None
    meets_goal: Conclusion[bool | None] = None
    margin: Exact[float | None] = None
    labels_needed: Estimated[int | None] = None
    """The user's own labelled cases that would decide `goal`, or else measure the score to within `margin`."""

    @property
    def table(self) -> pl.DataFrame:
        """Each model's scores and prediction."""
        return self._table("models")

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        return code not in LINE_IN_DOUBT or path[0] in ("prediction", "meets_goal", "labels_needed")

    def _format_interval(self, low: float | None, high: float | None) -> str:
        return format_interval(low, high, lambda score: format_level(score, self.unit))

    def _verdict(self) -> str:
        clauses = [self._level_and_order(), *([self._expected(self.prediction)] if self.prediction else [])]
        if self.labels_needed:
            aim = f"should {'settle' if self.meets_goal is None else 'confirm'} it, if that prediction is right"
            if self.margin is not None:
                what = "it" if self.prediction else "a model"
                aim = f"would measure {what} to within {format_difference(self.margin, self.unit)}"
            clauses.append(f"{pluralize(self.labels_needed, 'label')} of your own {aim}")
        return "; ".join(clauses) + "."

    def _level_and_order(self) -> str:
        drop, tau = self.mean_drop, self.kendall_tau
        change = "The change in level is not determined"
        if drop is not None:
            who = "The model does" if len(self.models) == 1 else "On average models do"
            change = (
                f"{who} {format_difference(abs(drop), self.unit)} {'worse' if drop >= 0 else 'better'} on your data"
            )
        if tau is None:
            return f"{change}, with no ordering to compare"
        if self.used < _FEWEST_TO_ORDER and self.method in ("probit", "linear"):
            return f"{change}, with too few models to judge the ordering (tau {tau:.2f})"
        kept = "largely holds" if tau >= 0.8 else "partly holds" if tau >= 0.4 else "does not hold"
        return f"{change}, and the ordering {kept}{' on the covered cases' if self.uncovered else ''} (tau {tau:.2f})"

    def _expected(self, prediction: Prediction) -> str:
        unit = self.unit
        who = (
            "the model"
            if prediction.benchmark is None
            else f"a benchmark score of {format_level(prediction.benchmark, unit)}"
        )
        if prediction.low is None or prediction.high is None:
            return f"no interval can be set for {who}"
        span = self._format_interval(prediction.low, prediction.high)
        text = f"for {who} expect " + (
            f"anything from {span}" if prediction.value is None else f"{format_level(prediction.value, unit)} ({span})"
        )
        text += ", by extrapolation" if prediction.extrapolated else ""
        if self.goal is None:
            return text
        answer = {True: "meets", False: "misses", None: "may or may not meet"}[self.meets_goal]
        return f"{text}, which {answer} the goal of {format_level(self.goal, unit)}"

    def _next_steps(self) -> list[str]:
        steps = []
        if self.prediction is None:
            steps.append("Give --predict, a model's name or benchmark score, for what it would score on your data.")
        elif self.goal is None:
            steps.append("Give --goal, the score that you need, to see whether this evidence settles it.")
        if self.labels_needed is None:
            remedy = (
                "Use `suffice power` with the variance of one case's score"
                if self.uncovered is None
                else "Give --margin"
            )
            return [*steps, f"{remedy} for the number of labels that would settle it."]
        aim = (
            "that has an 80% chance of deciding the goal, if the prediction is right"
            if self.margin is None
            else f"that measures it to within {format_difference(self.margin, self.unit)}"
        )
        return [
            *steps,
            f"Label {pluralize(self.labels_needed, 'case')} of your own, drawn at random, and score the model: {aim}.",
        ]
